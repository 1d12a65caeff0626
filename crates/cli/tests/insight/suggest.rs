use serde_json::{Value, json};
use subgrant::{Action, Arguments, Verifier};
use subgrant_host::Home;

use crate::support::{Machine, Outcome};
use crate::{HOSTILE, calls, quoted};

/// Runs the suggested command in a POSIX shell, and gives the child of `parent` that it prints.
fn follow(machine: &Machine, agent: &str, parent: &str) -> String {
    let command = machine.run(&format!("suggest --agent={}", quoted(agent)), "").ok();
    Outcome::of(machine.program("sh").args(["-c", &command]), parent).ok()
}

fn last_hop(machine: &Machine, token: &str) -> Value {
    machine.run("inspect --json", token).json()["hops"].as_array().unwrap().last().unwrap().clone()
}

/// Decides in this process and writes the machine's log, for tests with many calls.
fn verifier(machine: &Machine) -> Verifier {
    let home = Home::at(machine.home());
    home.audited(Verifier::stateless(&home.keyring_file().load().unwrap()))
}

#[test]
fn the_command_allows_all_that_was_allowed_and_no_more() {
    let machine = Machine::new();
    let lead = machine.mint("--agent lead --scope '*' --tier 3 --ttl 1h");
    let worker = machine.delegate(&lead, "--agent worker --purpose 'tidy up'");
    let below = machine.delegate(&worker, "--agent below");
    let read = "--scope fs.read --tier 1 --path '/srv/my notes/a' --class pii=1 --cost 0.25";
    let write = "--scope fs.write --tier 2 --path /srv/out --class pii=0 --class hr=1 --cost 0.5";
    calls(
        &machine,
        &worker,
        &[(read, 0), ("--scope Bash --tier 4", 1), ("--scope Mail --tier 1 --dry-run", 0)],
    );
    calls(&machine, &below, &[(write, 0)]);
    calls(&machine, &lead, &[("--scope Bash --tier 3", 0)]);

    assert_eq!(
        machine.run("suggest --agent worker", "").ok(),
        "subgrant delegate --agent worker --purpose 'tidy up' --scope fs.read --scope fs.write \
         --tier 2 --workspace '/srv/my notes/a' --workspace /srv/out --class 'pii=1' --ttl 1m \
         --max-depth 1 --steps 2 --budget 0.75 --clamp"
    );
    let narrow = follow(&machine, "worker", &lead);
    for (fact, more) in
        [("fs.read", "Bash"), ("tier 1", "tier 3"), ("notes/a", "notes/b"), ("pii=1", "pii=2")]
    {
        calls(&machine, &narrow, &[(&read.replace(fact, more), 1)]);
    }
    calls(&machine, &machine.delegate(&narrow, "--agent below"), &[(write, 0)]);
    calls(&machine, &narrow, &[(read, 0), (read, 1)]);
}

#[test]
fn a_fact_that_some_call_left_out_stays_open() {
    let machine = Machine::new();
    let lead = machine.mint("--agent lead --scope Read --ttl 1h");
    let both =
        [("--scope Read --tier 1 --path /srv --class pii=1 --cost 1", 0), ("--scope Read", 0)];
    calls(&machine, &machine.delegate(&lead, "--agent worker"), &both);
    calls(&machine, &follow(&machine, "worker", &lead), &both);
}

#[test]
fn an_agent_that_touched_no_path_gets_none() {
    let machine = Machine::new();
    let lead = machine.mint("--agent lead --scope Read --ttl 1h");
    let pathless = ("--scope Read --no-paths", 0);
    calls(&machine, &machine.delegate(&lead, "--agent worker"), &[pathless]);
    calls(
        &machine,
        &follow(&machine, "worker", &lead),
        &[("--scope Read --path /srv", 1), pathless],
    );
}

#[test]
fn counters_are_those_of_the_busiest_hop_and_restrictions_are_kept() {
    let machine = Machine::new();
    let lead = machine.mint("--agent lead --scope Read --ttl 1h");
    let kept = "--exclude /srv/keys --rate 9/1m --escalate-at 2 --approve Mail --audience files";
    let call = ("--scope Read --tier 1 --path /srv/a --audience files", 0);
    for steps in [2, 3] {
        let worker = machine.delegate(&lead, &format!("--agent worker --ttl 50s {kept}"));
        calls(&machine, &worker, &vec![call; steps]);
    }
    machine.run("suggest --agent worker", "").ends(0, "--ttl 50s");
    let caveats = &last_hop(&machine, &follow(&machine, "worker", &lead))["caveats"];
    let seen = ["steps", "exclude", "rate", "escalate_at", "approve", "audience"]
        .map(|name| &caveats[name]);
    assert_eq!(json!(seen), json!([3, ["/srv/keys"], "9/1m", 2, ["Mail"], ["files"]]));
}

#[test]
fn many_names_are_merged_within_what_the_agent_had() {
    let machine = Machine::new();
    let lead = machine.mint("--agent lead --scope '*' --ttl 1h");
    let directories: String = (0..20).map(|n| format!(" --workspace /srv/{n}")).collect();
    let worker = machine.delegate(&lead, &format!("--agent worker{directories}"));
    let done: Vec<_> = (0..300)
        .map(|n| (format!("db.table{}.read", n % 100), format!("/srv/{}/{n}/é", n % 20)))
        .chain([("odd.two words".into(), "/srv/1/space ".into())])
        .collect();
    let verifier = verifier(&machine);
    for (scope, path) in &done {
        verifier.authorize(&worker, &Action::new(scope).path(path)).unwrap();
    }
    let narrow = follow(&machine, "worker", &lead);
    machine.run("replay ../subgrant/audit.jsonl", &narrow).ends(0, "needed steps: 301/301");
    calls(
        &machine,
        &narrow,
        &[("--scope db.a --path /srv/20", 1), ("--scope mail --path /srv/1", 1)],
    );
}

#[test]
fn logged_arguments_become_rules() {
    let machine = Machine::new();
    let lead = machine.mint("--agent lead --scope pay --ttl 1h");
    let worker = machine.delegate(&lead, "--agent worker --arg 'pay:to glob *'");
    let (verifier, logged) = (verifier(&machine), ["n", "to", "memo"].map(String::from));
    for n in 1..=12 {
        let to = ["o'hara, \"inc\"", "7"][n % 2];
        let arguments =
            Arguments::try_from(json!({ "n": n, "to": to, "memo": format!("#{n}") })).unwrap();
        verifier
            .authorize(&worker, &Action::new("pay").arguments(&arguments).log_arguments(&logged))
            .unwrap();
    }
    let narrow = follow(&machine, "worker", &lead);
    machine.run("replay ../subgrant/audit.jsonl", &narrow).ends(0, "needed steps: 12/12");
    for (arguments, status) in
        [(r#"{"n":12,"to":"7"}"#, 0), (r#"{"n":13,"to":"7"}"#, 1), (r#"{"n":1,"to":7}"#, 1)]
    {
        calls(&machine, &narrow, &[(&format!("--scope pay --args '{arguments}'"), status)]);
    }
}

#[test]
fn no_command_drops_a_rule_in_silence() {
    let machine = Machine::new();
    let lead = machine.mint("--agent lead --scope pay --ttl 1h");
    let worker = machine.delegate(&lead, "--agent worker --arg 'pay:n 1..5'");
    calls(&machine, &worker, &[(r#"--scope pay --args '{"n":1}'"#, 0)]);
    let refused = machine.run("suggest --agent worker", "");
    refused.ends(1, "(pay:n)");
    assert_eq!(refused.stdout, "");
    machine.run("suggest --agent worker --without-rules", "").ends(0, "--scope pay");
    machine.run("suggest --agent nobody", "").ends(2, "no allowed call by \"nobody\"");
}

#[test]
fn any_text_comes_through_the_shell_unchanged() {
    let machine = Machine::new();
    let lead = machine.mint("--agent lead --scope '*' --ttl 1h");
    for text in [HOSTILE, "-x; touch hit # it's $HOME \\ ! * ~", "-%s\t\\n zoë"] {
        let (word, path) = (quoted(text), quoted(&format!("/srv/{text}.")));
        let worker = machine.delegate(&lead, &format!("--agent={word} --purpose={word}"));
        let call = [(&*format!("--scope='-$(id)' --path {path}"), 0)];
        calls(&machine, &worker, &call);
        let narrow = follow(&machine, text, &lead);
        let hop = last_hop(&machine, &narrow);
        assert_eq!(json!([hop["agent"], hop["purpose"]]), json!([text, text]));
        calls(&machine, &narrow, &call);
    }
    assert!(!machine.work().join("hit").exists());
}
