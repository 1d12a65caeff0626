//! `subgrant hook`, with a keyring and with `--verifier`.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::servers::{Service, expired_token, hop_of};
use crate::support::{Machine, Outcome};

fn hook(machine: &Machine, flags: &str, token: &str, tool: &str, input: Value) -> Outcome {
    let call = json!({ "session_id": "s", "cwd": machine.work().join("app"), "tool_name": tool, "tool_input": input });
    Outcome::of(
        machine.command(&format!("hook {flags}")).env("SUBGRANT_TOKEN", token),
        call.to_string(),
    )
}

/// Holds a hook on `agent` to a workspace there, under a token that `issuer` minted.
fn confines(issuer: &Machine, agent: &Machine, start: impl FnOnce() -> String) {
    let work = agent.work();
    for file in ["app/a.txt", "app/private/key", "app/docs/b.txt", "other/old.txt"] {
        agent.write(file, "");
    }
    symlink(work.join("other"), work.join("app/door")).unwrap();
    symlink(work.join("other"), work.join("app/docs/door")).unwrap();
    let lead = issuer.mint("--agent lead --scope * --ttl 1h");
    let reader = agent.delegate(&lead, "--agent reader --scope Read --scope Glob --scope Bash --workspace app --exclude app/private");
    let flags = start();
    let run = |token, tool, input| hook(agent, &flags, token, tool, input);

    for inside in
        ["a.txt", "~/app/a.txt", "new/../a.txt", &format!("{}/app/new.txt", work.display())]
    {
        let outcome = run(&reader, "Read", json!({ "file_path": inside }));
        assert_eq!(
            (outcome.status, outcome.stdout + &outcome.stderr),
            (0, String::new()),
            "{inside}"
        );
    }
    for outside in [
        "../other/old.txt",
        "~/other/old.txt",
        "door/old.txt",
        "door/new.txt",
        "../app2/x",
        "private/key",
    ] {
        run(&reader, "Read", json!({ "file_path": outside }))
            .ends(2, "denied at depth 1 (reader): path");
    }
    run(&reader, "Write", json!({ "file_path": "a.txt" })).ends(2, "scope \"Write\" is not among");
    run(&reader, "Bash", json!({ "command": "true" })).ends(2, "which paths");
    run(&reader, "Glob", json!({ "pattern": "**/*.{txt,md}", "path": "docs" })).ok();
    run(&reader, "Glob", json!({ "pattern": "*" })).ends(2, "contains the excluded");
    for pattern in ["../../other/*", "/other/*", "{/other,x}/*"] {
        run(&reader, "Glob", json!({ "pattern": pattern, "path": "docs" }))
            .ends(2, "could match outside");
    }

    let ruled = agent.delegate(
        &lead,
        &format!("--agent ruled --arg 'Bash:dir under {}/app/docs'", work.display()),
    );
    run(&ruled, "Bash", json!({ "dir": "docs/x" })).ok();
    run(&ruled, "Bash", json!({ "dir": "docs/door" })).ends(2, "does not meet");
    run(&lead, "Read", json!({ "file_path": agent.home().join("keyring.json") }))
        .ends(2, "Subgrant's own files");
    run(&lead, "Grep", json!({ "path": "../.." })).ends(2, "Subgrant's own files");
    run(&lead, "Task", json!({})).ends(2, "does not list");
    run("half a token", "Bash", json!({})).ends(2, "malformed");
    assert_eq!(issuer.audit().len(), 23);
}

#[test]
fn it_confines_a_coding_agent() {
    let machine = Machine::new();
    confines(&machine, &machine, String::new);
}

#[test]
fn it_does_the_same_through_a_verifier_with_no_keyring_beside_the_agent() {
    let (issuer, agent) = (Machine::new(), Machine::new());
    let mut service = None;
    confines(&issuer, &agent, || {
        format!("--verifier {}", service.insert(Service::bare(&issuer, "", "")).url)
    });
    assert!(!agent.home().exists());
}

#[test]
fn it_proves_a_bound_token_here_and_to_a_named_verifier() {
    let machine = Machine::new();
    let token = machine.mint("--agent lead --scope Bash --ttl 1h --bound --audience tools");
    let key = machine.run("key agent lead", "").ok();
    let service = Service::bare(&machine, "--audience tools", "");
    for flags in ["--audience tools".into(), format!("--verifier {}", service.url)] {
        let mut command = machine.command(&format!("hook {flags}"));
        let input = r#"{"tool_name":"Bash","tool_input":{"command":"true"}}"#;
        Outcome::of(command.env("SUBGRANT_TOKEN", &token), input).ends(2, "SUBGRANT_AGENT_KEY");
        Outcome::of(command.env("SUBGRANT_AGENT_KEY", &key), input).ok();
    }
}

#[test]
fn every_failure_is_exit_2_with_a_reason() {
    let machine = Machine::new();
    let token = machine.mint("--agent lead --scope * --ttl 1h");
    let bash = |flags: &str, token: &str| hook(&machine, flags, token, "Bash", json!({}));
    let blocked = |outcome: Outcome, words: &str| {
        assert!(
            outcome.status == 2 && outcome.stdout.is_empty() && outcome.stderr.contains(words),
            "{words}: {outcome:?}"
        );
        assert!(!outcome.stderr.contains(&token[token.len() - 20..]));
    };
    let feed =
        |input: &[u8]| Outcome::of(machine.command("hook").env("SUBGRANT_TOKEN", &token), input);

    feed("\u{feff}{\"tool_name\":\"Bash\",\"tool_input\":{}}\r\n".as_bytes()).ok();
    blocked(feed(b""), "does not fit");
    blocked(feed(b"[]"), "no tool_name");
    blocked(feed(b"\xff{}"), "UTF-8");
    blocked(feed(br#"{"tool_name":"Bash"}"#), "tool_input");
    blocked(feed(br#"{"tool_name":"Bash","tool_name":"Read","tool_input":{}}"#), "repeated");
    blocked(feed(br#"{"tool_name":"Bash","tool_input":{},"cwd":"app"}"#), "cwd");
    blocked(feed(br#"{"tool_name":"Read","tool_input":{"file_path":"a"}}"#), "relative");
    blocked(feed(&vec![b' '; 17 << 20]), "longer than");
    blocked(machine.run("hook", "{}"), "SUBGRANT_TOKEN");
    blocked(bash("--token-file missing", &token), "missing");
    machine.write("empty", "");
    blocked(bash("--token-file empty", &token), "empty");
    blocked(bash("--no-such-flag", &token), "--no-such-flag");
    machine.write("typo.toml", "[tools.Bash]\nteir = 1\n");
    blocked(bash("--catalog typo.toml", &token), "line 2");
    blocked(bash("", &machine.delegate(&token, "--agent w --approve Bash")), "needs approval");
    blocked(hook(&Machine::new(), "", &token, "Bash", json!({})), "no keyring");

    let service = Service::bare(&machine, "", "");
    let url = service.url.clone();
    blocked(bash(&format!("--verifier {url} --catalog typo.toml"), &token), "cannot be used with");
    blocked(bash(&format!("--verifier {url}/elsewhere"), &token), "404");
    drop(service);
    blocked(bash(&format!("--verifier {url}"), &token), "did not answer");

    fs::remove_file(machine.home().join("audit.jsonl")).unwrap();
    fs::create_dir(machine.home().join("audit.jsonl")).unwrap();
    blocked(bash("", &token), "could not be recorded");
}

#[test]
fn it_blocks_at_its_deadline() {
    let machine = Machine::new();
    let mut command = machine.command("hook --timeout 1s");
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _never_closed = child.stdin.take();
    Outcome::from(child.wait_with_output().unwrap()).ends(2, "no decision within");
}

#[test]
fn a_panic_blocks_the_call() {
    let machine = Machine::new();
    let token = machine.mint("--agent lead --scope * --ttl 1h");
    let input = r#"{"tool_name":"Bash","tool_input":{}}"#;
    let mut command = machine.command("hook");
    Outcome::of(command.env("SUBGRANT_TOKEN", &token), input).ok();
    // No stack can be this large, so starting the deadline's thread panics.
    command.env("RUST_MIN_STACK", (usize::MAX / 4).to_string());
    Outcome::of(&mut command, input).ends(2, "the hook failed inside");
}

#[test]
fn a_token_that_is_denied_anyway_learns_nothing_of_the_disk() {
    let machine = Machine::new();
    let mint = |terms| machine.mint(&format!("--agent lead {terms}"));
    let (live, revoked) = (mint("--scope Read --ttl 1h"), mint("--scope Read --ttl 1h"));
    let (unscoped, expired) = (mint("--scope Bash --ttl 1h"), expired_token(&machine));
    machine.run(&format!("revoke {}", hop_of(&revoked)), "").ok();
    let cycle = machine.work().join("cycle");
    symlink(&cycle, &cycle).unwrap();
    let service = Service::bare(&machine, "", "");
    let cases =
        [(live, "workspace"), (revoked, "revoked"), (unscoped, "scope"), (expired, "expired")];
    for flags in [String::new(), format!("--verifier {}", service.url)] {
        for (token, reason) in &cases {
            let outcome = hook(&machine, &flags, token, "Read", json!({ "file_path": cycle }));
            assert_eq!(outcome.status, 2);
            assert_eq!(outcome.stderr.contains("cycle"), *reason == "workspace", "{outcome:?}");
        }
    }
    let rows: Vec<_> =
        machine.audit().into_iter().filter(|row| row["action"]["scope"] == "Read").collect();
    let reasons: Vec<_> = rows.iter().map(|row| row["reason"].as_str().unwrap()).collect();
    assert_eq!(reasons, cases.map(|(_, reason)| reason).repeat(2));
    assert!(rows.iter().all(|row| row["dry_run"] != true));
}

#[test]
fn a_call_with_paths_spends_one_proof_and_one_step() {
    let machine = Machine::new();
    let token = machine.mint("--agent lead --scope Read --ttl 1h --bound --steps 1");
    let key = machine.run("key agent lead", "").ok();
    let input =
        json!({ "tool_name": "Read", "tool_input": { "file_path": machine.write("a", "") } });
    let mut command = machine.command("hook");
    command.env("SUBGRANT_TOKEN", &token).env("SUBGRANT_AGENT_KEY", &key);
    Outcome::of(&mut command, input.to_string()).ok();
    Outcome::of(&mut command, input.to_string()).ends(2, "limit of 1");
}

#[test]
fn an_under_rule_does_not_open_subgrants_own_files() {
    let machine = Machine::new();
    let token = machine.mint("--agent lead --scope Bash --ttl 1h --arg 'Bash:file under /'");
    let service = Service::bare(&machine, "", "");
    for flags in [String::new(), format!("--verifier {}", service.url)] {
        let call = |file| hook(&machine, &flags, &token, "Bash", json!({ "file": [file] }));
        call(machine.work().join("notes")).ok();
        call(machine.home().join("keyring.json")).ends(2, "Subgrant's own files");
    }
}
