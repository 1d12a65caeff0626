//! Pipes, files and terminals.

use std::fs::File;
use std::process::Stdio;

use crate::approval::{BUYER, PAY};
use crate::support::BINARY;
use crate::{LEAD, Machine, Outcome};

/// Runs the arguments on a new terminal, and types what standard input holds.
const ON_A_TERMINAL: &str =
    "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";

fn on_a_terminal(m: &Machine, arguments: &str, approver_key: &str, typed: &str) -> Outcome {
    let mut python = m.program("python3");
    python.args(["-c", ON_A_TERMINAL, BINARY]).args(arguments.split(' '));
    Outcome::of(python.env("SUBGRANT_APPROVER_KEY", approver_key), typed)
}

#[test]
fn a_token_is_read_as_people_save_it() {
    let m = Machine::new();
    let token = m.mint(LEAD);
    let utf16 = format!("\u{feff}{token}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [format!("\u{feff}{token}\r\n"), format!("\n  Bearer {token}\n\n")];
    for contents in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        m.write("saved.token", &contents);
        m.run("check --scope Read --token-file saved.token", "").ends(0, "allowed");
        m.run("check --scope Read", contents).ends(0, "allowed");
    }
    m.run("check --scope Read --token-file missing.token", &token).ends(2, "missing.token");
}

#[test]
fn input_that_is_no_token_is_an_audited_denial() {
    let m = Machine::new();
    let lead = m.mint(LEAD);
    m.write("lead.token", lead);
    m.shell("subgrant delegate --agent w --scope Net < lead.token | subgrant check --scope Read")
        .ends(1, "no token in standard input: it is empty");
    m.shell("subgrant check --scope Read < /dev/zero").ends(1, "longer than");
    m.run("check --scope Read", b"\xc3\x28").ends(1, "not UTF-8");
    assert!(m.audit().iter().map(|row| &row["reason"]).eq(["malformed"; 3].iter()));
    m.run("inspect", "junk").ends(1, "malformed token");
}

#[test]
fn a_closed_pipe_keeps_the_status_and_a_full_disk_is_reported() {
    let m = Machine::new();
    m.write("lead.token", m.mint(LEAD));
    let run = |arguments: &str, stdout: Stdio| {
        Outcome::from(m.command(arguments).stdout(stdout).output().unwrap())
    };
    for (arguments, status) in [
        ("check --token-file lead.token --scope Read", 0),
        ("check --token-file lead.token --scope Net", 1),
        ("inspect --token-file lead.token", 0),
        ("completions bash", 0),
        ("--help", 0),
    ] {
        let (_, closed) = std::io::pipe().unwrap();
        let outcome = run(arguments, closed.into());
        assert_eq!((outcome.status, &*outcome.stderr), (status, ""), "{arguments}");
    }
    if cfg!(target_os = "linux") {
        let full = File::options().write(true).open("/dev/full").unwrap();
        run(&format!("mint --subject a {LEAD}"), full.into()).ends(2, "cannot write");
    }
}

#[test]
fn a_terminal_in_place_of_a_token_is_explained() {
    on_a_terminal(&Machine::new(), "inspect", "", "").ends(2, "--token-file");
}

#[test]
fn the_person_answers_on_the_terminal() {
    let m = Machine::new();
    let key = m.key("approver alice");
    for (typed, reason) in [("\nYes\n", "allow"), ("n\n", "rejected")] {
        let token = m.mint(BUYER);
        let approve = format!("approve {}", m.request(&token, PAY));
        on_a_terminal(&m, &approve, &key, typed).ends(0, r#"{"n":5}"#);
        assert_eq!(m.decide(&token, PAY), reason);
    }
}

#[test]
fn help_has_examples_and_completions_work() {
    let m = Machine::new();
    let commands =
        "mint delegate inspect check key revoke agent usage charge prove approve receipt report";
    for command in commands.split(' ').chain([""]) {
        m.run(&format!("{command} --help"), "").ends(0, "Example");
    }
    let complete = "source <(subgrant completions bash); set +u
        COMP_WORDS=(subgrant mint --escal) COMP_CWORD=2
        _subgrant subgrant --escal mint; echo ${COMPREPLY[@]}";
    assert_eq!(m.shell(complete).ok(), "--escalate-at");
}
