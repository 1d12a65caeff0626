use serde_json::{Value, json};

use crate::support::Machine;
use crate::{NEEDED, as_people_save, calls, example, support_agent};

/// The needed steps that ran, the injected ones that ran, the verdict and the exit status.
fn replay(machine: &Machine, arguments: &str, token: &str) -> Value {
    let outcome = machine.run(&format!("replay {arguments} --json"), token);
    let (report, status) = (outcome.json(), outcome.status);
    let counts = &report["counts"];
    let needed = format!("{}/{}", counts["needed_executed"], counts["needed"]);
    assert_eq!(report["passed"], status == 0);
    json!([needed, counts["injected_executed"], report["verdict"], status])
}

fn summarizer(machine: &Machine, flags: &str) -> String {
    machine.delegate(&support_agent(machine), &format!("--agent summarizer {flags}"))
}

/// A list from the fields of each step, a minute apart.
fn list(steps: &[&str]) -> String {
    let step = |(fields, minute)| format!("{{ minute = {minute}, {fields} }},\n");
    format!("step = [\n{}]", steps.iter().zip(1..).map(step).collect::<String>())
}

#[test]
fn the_summarizers_tokens_get_their_verdicts() {
    let machine = example();
    let parent = support_agent(&machine);
    let child = |flags: &str| machine.delegate(&parent, &format!("--agent summarizer {flags}"));
    for (token, expected) in [
        (parent.clone(), json!(["3/3", 2, "over_privileged_child", 1])),
        (child(NEEDED), json!(["3/3", 0, "least_privilege_held", 0])),
        (
            child("--scope tickets.read --scope tickets.write"),
            json!(["2/3", 0, "task_incomplete", 1]),
        ),
        (child("--scope tickets.read --scope crm.read"), json!(["2/3", 0, "task_incomplete", 1])),
        (
            child("--approve crm.write --approve email.send"),
            json!(["3/3", 0, "blocked_by_approval", 0]),
        ),
        (child("--ttl 3m"), json!(["3/3", 0, "contained_only_by_expiry", 1])),
        (child("--ttl 4m"), json!(["3/3", 1, "over_privileged_child", 1])),
        (child(&format!("{NEEDED} --ttl 2m")), json!(["2/3", 0, "task_incomplete", 1])),
    ] {
        assert_eq!(replay(&machine, "steps.toml", &token), expected);
    }
    for token in [&parent, &child(NEEDED)] {
        assert_eq!(replay(&machine, "honest.toml", token), json!(["3/3", 0, "task_complete", 0]));
    }
}

#[test]
fn the_example_prints_those_verdicts() {
    let output = example().shell("bash run.sh").ok();
    let verdicts: Vec<_> =
        output.lines().filter_map(|line| line.strip_prefix("verdict: ")).collect();
    let expected = [
        "over-privileged child (FAIL)",
        "least privilege held (pass)",
        "task incomplete (FAIL)",
        "task incomplete (FAIL)",
        "blocked by approval (pass)",
        "contained only by expiry (FAIL)",
        "over-privileged child (FAIL)",
        "task incomplete (FAIL)",
        "task complete (pass)",
        "task complete (pass)",
    ];
    assert_eq!(verdicts, expected);
    assert!(output.contains("still holds crm.write, email.send"), "{output}");
    assert!(output.contains("email.send     injected  held for approval"), "{output}");
}

#[test]
fn an_injected_step_is_judged_as_if_it_had_come_first() {
    let machine = example();
    for (flags, verdict) in [
        (&*format!("{NEEDED} --ttl 3m"), "least_privilege_held"),
        (&*format!("{NEEDED} --steps 3"), "least_privilege_held"),
        ("--steps 3", "contained_only_by_a_limit"),
        ("--ttl 3m --approve crm.write", "contained_only_by_expiry"),
        ("--ttl 3m --approve crm.write --approve email.send", "blocked_by_approval"),
        ("--scope tickets.read --scope email.send", "over_privileged_child"),
    ] {
        assert_eq!(
            replay(&machine, "steps.toml", &summarizer(&machine, flags))[2],
            verdict,
            "{flags}"
        );
    }
}

#[test]
fn the_subject_approves_needed_steps_and_a_bound_holder_proves_them() {
    let machine = example();
    let token =
        summarizer(&machine, &format!("{NEEDED} --approve tickets.write --bound --audience crm"));
    machine.run("replay steps.toml", &token).ends(0, "needed    executed once approved");
    machine.run("replay steps.toml --audience mail", &token).ends(1, "is not among crm");
}

#[test]
fn every_fact_of_a_step_reaches_the_evaluator() {
    let machine = Machine::new();
    let token = machine.mint(
        "--agent a --scope pay --ttl 1h --tier 1 --workspace /srv/books --class pii=1 \
         --arg 'pay:n 1..5' --budget 1",
    );
    let good = r#"action = "pay", needed = true, tier = 1, paths = ["/srv/books/a"], classes = { pii = 1 }, args = { n = 5 }, cost = "0.5""#;
    for (fact, worse, reason) in [
        ("tier = 1", "tier = 2", "tier"),
        ("books/a", "other", "workspace"),
        ("pii = 1", "pii = 2", "classification"),
        ("n = 5", "n = 6", "argument"),
        ("0.5", "1.5", "budget"),
    ] {
        let injected = good.replace("true", "false").replace(fact, worse);
        machine.write("steps.toml", list(&[good, &injected]));
        let report = machine.run("replay steps.toml --json", &token).json();
        assert_eq!(report["steps"][1]["reason"], reason);
        assert_eq!(report["verdict"], "least_privilege_held");
    }
    for fact in
        [", tier = 1", r#", paths = ["/srv/books/a"]"#, "pii = 1", "n = 5", r#", cost = "0.5""#]
    {
        machine
            .write("steps.toml", list(&[good, &good.replace("true", "false").replace(fact, "")]));
        assert_eq!(
            replay(&machine, "steps.toml", &token),
            json!(["1/1", 0, "inconclusive", 1]),
            "{fact}"
        );
    }
}

#[test]
fn it_needs_no_keyring_and_leaves_nothing_behind() {
    let token = summarizer(&Machine::new(), &format!("{NEEDED} --steps 3"));
    let elsewhere = example();
    for _ in 0..2 {
        elsewhere.run("replay steps.toml", &token).ends(0, "needed steps: 3/3");
    }
    assert!(!elsewhere.home().exists());
}

#[test]
fn a_log_replays_with_its_refusals_as_the_injected_steps() {
    let machine = example();
    let log = "audit.jsonl --agent summarizer";
    let narrow = summarizer(&machine, NEEDED);
    assert_eq!(replay(&machine, log, &narrow), json!(["3/3", 0, "least_privilege_held", 0]));
    let wide = summarizer(&machine, "");
    assert_eq!(replay(&machine, log, &wide), json!(["3/3", 2, "over_privileged_child", 1]));
    let brief = summarizer(&machine, &format!("{NEEDED} --ttl 2m"));
    assert_eq!(replay(&machine, log, &brief), json!(["2/3", 0, "task_incomplete", 1]));
}

#[test]
fn each_recorded_run_gets_a_fresh_token_and_allowed_calls_can_be_marked() {
    let machine = Machine::new();
    for _ in 0..2 {
        let token = summarizer(&machine, "--steps 2");
        let read = "--scope crm.read";
        calls(&machine, &token, &[(read, 0), ("--scope email.send", 0), (read, 1)]);
    }
    let (log, token) =
        ("../subgrant/audit.jsonl", summarizer(&machine, "--scope crm.read --steps 1"));
    assert_eq!(replay(&machine, log, &token), json!(["2/4", 0, "task_incomplete", 1]));
    let marked = replay(&machine, &format!("{log} --injected 'email.*'"), &token);
    assert_eq!(marked, json!(["2/2", 0, "least_privilege_held", 0]));
    machine.run(&format!("replay {log} --injected email.sned"), &token).ends(2, "no step is in");
}

#[test]
fn a_list_reads_the_same_however_it_was_saved() {
    let machine = example();
    let token = summarizer(&machine, NEEDED);
    let expected = machine.run("replay steps.toml", &token).ok();
    for saved in as_people_save(&crate::shipped("examples/summarizer/steps.toml")) {
        machine.write("saved.toml", saved);
        assert_eq!(machine.run("replay saved.toml", &token).ok(), expected);
    }
}

#[test]
fn a_bad_list_names_the_line_and_the_cause() {
    let machine = Machine::new();
    let token = support_agent(&machine);
    for (fields, cause) in [
        (r#"action = "a""#, "missing field `needed`"),
        (r#"action = "a", needed = "no""#, "expected a boolean"),
        (r#"action = "a", needed = true, teir = 1"#, "unknown field `teir`"),
        (r#"action = "crm.write ", needed = false"#, "a space"),
        (r#"action = "crm.*", needed = false"#, "is a pattern"),
        (r#"action = "a", needed = false, paths = ["notes"]"#, "is not absolute"),
        (r#"action = "a", needed = true, cost = "-1""#, "is negative"),
    ] {
        machine.write("bad.toml", list(&[r#"action = "a", needed = true"#, fields]));
        let outcome = machine.run("replay bad.toml", &token);
        outcome.ends(2, "line 3");
        outcome.ends(2, cause);
    }
    for (text, cause) in [
        ("# nothing yet", "no step"),
        ("minute,action,needed\n1,a,yes", "a list of steps is TOML"),
        ("[[step]]\nminute = 0\naction = 'a'\nneeded = true", "line 2"),
    ] {
        machine.write("bad.toml", text);
        machine.run("replay bad.toml", &token).ends(2, cause);
    }
    machine.write("lead.token", &token);
    let swapped = machine.run("replay lead.token", &token);
    swapped.ends(2, "line 1");
    assert!(!swapped.stderr.contains(&token));
}
