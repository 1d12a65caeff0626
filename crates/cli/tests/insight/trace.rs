use std::sync::Arc;

use serde_json::{Value, json};
use subgrant::{Action, Keyring, MemoryStore, Token, Verifier};
use subgrant_host::Home;

use crate::support::Machine;
use crate::{HOSTILE, assert_inert, calls, example, hop, quoted};

fn trace(machine: &Machine, arguments: &str) -> Value {
    machine.run(&format!("trace --json {arguments}"), "").json()
}

fn agents(trace: &Value) -> Vec<&str> {
    let hops =
        trace["runs"].as_array().unwrap().iter().flat_map(|run| run["hops"].as_array().unwrap());
    hops.map(|hop| hop["agent"].as_str().unwrap()).collect()
}

/// A verifier in this process that writes the machine's log.
fn library(machine: &Machine) -> Verifier {
    let home = Home::at(machine.home());
    let keyring: Keyring = home.keyring_file().load().unwrap();
    home.audited(Verifier::new(&keyring, Arc::new(MemoryStore::new())))
}

#[test]
fn the_sample_log_opens() {
    let trace = trace(&example(), "audit.jsonl");
    assert_eq!(
        agents(&trace),
        ["support", "summarizer", "researcher", "researcher/crawler", "mailer"]
    );
    let summarizer = hop(&trace, "summarizer");
    assert_eq!((&summarizer["steps"], &summarizer["denials"]), (&json!(3), &json!({ "scope": 2 })));
    assert_eq!(summarizer["used"]["scopes"], json!(["crm.read", "tickets.read", "tickets.write"]));
    assert_eq!(summarizer["status"], "expired");
}

#[test]
fn a_run_is_drawn_as_a_tree() {
    let machine = Machine::new();
    let lead = machine.mint("--agent lead --scope Read --scope Bash --scope Mail --ttl 1h");
    let first =
        machine.delegate(&lead, "--agent first --scope Read --purpose 'read logs' --budget 1");
    let below = machine.delegate(&first, "--agent below");
    let second = machine.delegate(&lead, "--agent second --scope Mail --approve Mail");
    calls(&machine, &second, &[("--scope Mail", 3)]);
    calls(&machine, &first, &[("--scope Read --cost 0.25", 0), ("--scope Bash --cost 0", 1)]);
    calls(&machine, &below, &[("--scope Read --cost 0.5", 0), ("--scope Read --cost 0.5", 1)]);
    calls(&machine, &lead, &[("--scope Bash --dry-run", 0)]);
    calls(&machine, &lead[..40], &[("--scope Bash", 1)]);

    let drawn = machine.run("trace", "").ok();
    let expected = r#"lead [active]
│ 0 steps
│ with those below: 2 steps, spent 0.75, 2 denied (scope 1, budget 1), 1 held for approval
│ never used: Bash, Mail
├─ first [out of budget] "read logs"
│  │ 1 step, spent 0.25, 1 denied (scope 1)
│  │ with those below: 2 steps, spent 0.75, 2 denied (scope 1, budget 1)
│  └─ below [out of budget]
│       1 step, spent 0.50, 1 denied (budget 1)
└─ second [needs approval]
     0 steps, 1 held for approval
     never used: Mail

1 call had no authentic token (malformed 1).
1 dry run left out."#;
    assert_eq!(drawn.split_once('\n').unwrap().1, expected);
}

#[test]
fn a_status_follows_revocations_suspensions_and_steps() {
    let machine = Machine::new();
    let lead = machine.mint("--agent lead --scope Read --ttl 1h");
    let [revoked, paused, resumed, spent, unpriced] =
        ["revoked", "paused", "resumed", "spent --steps 0", "unpriced --budget 1"]
            .map(|flags| machine.delegate(&lead, &format!("--agent {flags}")));
    let id = Token::parse(&revoked).unwrap().id();
    machine
        .shell(&format!(
            "subgrant revoke {id}; subgrant agent suspend paused; subgrant agent suspend resumed"
        ))
        .ok();
    for token in [&machine.delegate(&revoked, "--agent heir"), &paused, &resumed, &spent, &unpriced]
    {
        calls(&machine, token, &[("--scope Read", 1)]);
    }
    machine.run("agent resume resumed", "").ok();
    calls(&machine, &resumed, &[("--scope Read", 0)]);

    let trace = trace(&machine, "");
    for (agent, status) in [
        ("lead", "active"),
        ("revoked", "revoked"),
        ("heir", "revoked"),
        ("paused", "suspended"),
        ("resumed", "active"),
        ("spent", "steps"),
        ("unpriced", "active"),
    ] {
        assert_eq!(hop(&trace, agent)["status"], status, "{agent}");
    }
}

#[test]
fn a_charge_stands_past_the_budget_and_is_no_step() {
    let machine = Machine::new();
    let lead = machine.mint("--agent lead --scope Read --ttl 1h");
    let [thinker, rogue] = ["thinker --budget 1", "rogue"]
        .map(|flags| machine.delegate(&lead, &format!("--agent {flags}")));
    let verifier = library(&machine);
    let verified = verifier.verify(&thinker).unwrap();
    verifier.charge(&verified, "0.75".parse().unwrap()).unwrap();
    assert!(verifier.charge(&verified, "0.75".parse().unwrap()).is_err());
    let rogue = verifier.authorize(&rogue, &Action::new("Read")).unwrap().hop();
    verifier.revoke(&verifier.verify(&lead).unwrap(), &rogue, None).unwrap();

    let trace = trace(&machine, "");
    let thinker = hop(&trace, "thinker");
    let seen = ["steps", "spent", "denied", "status"].map(|field| &thinker[field]);
    assert_eq!(json!(seen), json!([0, "1.50", 0, "budget"]));
    assert_eq!(hop(&trace, "rogue")["status"], "revoked");
    assert_eq!(hop(&trace, "lead")["total"]["steps"], 1);
}

#[test]
fn filters_pick_a_run_an_agent_and_a_time() {
    let machine = example();
    calls(&machine, &machine.mint("--agent other --scope Read --ttl 1h"), &[("--scope Read", 0)]);
    let both =
        |filter: &str| trace(&machine, &format!("audit.jsonl ../subgrant/audit.jsonl {filter}"));
    assert_eq!(both("")["runs"].as_array().unwrap().len(), 2);

    let run = machine.audit()[0]["run"].as_str().unwrap()[..8].to_uppercase();
    assert_eq!(agents(&both(&format!("--run {run}"))), ["other"]);
    assert_eq!(agents(&both("--since 10m")), ["other"]);
    assert_eq!(
        agents(&both("--agent researcher")),
        ["support", "researcher", "researcher/crawler"]
    );
    assert!(agents(&both("--agent research")).is_empty());

    let minutes = both("--since 2025-03-10T10:02:00+01:00 --until 2025-03-10T09:05:00Z");
    let summarizer = hop(&minutes, "summarizer");
    assert_eq!(
        json!([summarizer["steps"], summarizer["denied"], summarizer["status"]]),
        json!([2, 1, "active"])
    );
    machine.run("trace --since yesterday", "").ends(2, "like 2h");
}

#[test]
fn hostile_text_cannot_steer_the_terminal() {
    let machine = Machine::new();
    let text = quoted(HOSTILE);
    let token = machine
        .run(
            &format!("mint --subject {text} --agent {text} --purpose {text} --scope '*' --ttl 1h"),
            "",
        )
        .ok();
    calls(&machine, &token, &[(&format!("--scope {text}"), 0)]);
    machine.write("lead.token", &token);
    for command in ["trace", "suggest", "effective lead.token", "replay ../subgrant/audit.jsonl"] {
        let output = machine.run(command, &token).ok();
        assert!(output.contains("onerror"), "{output}");
        assert_inert(&output);
    }
}

#[test]
fn a_page_never_replaces_a_log() {
    let machine = example();
    machine.run("trace --html audit.jsonl", "").ends(2, "would replace audit.jsonl");
    for _ in 0..2 {
        machine.run("trace audit.jsonl --html run.html", "").ends(0, "summarizer");
    }
}
