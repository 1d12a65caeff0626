//! Logs as they are found on disks: torn, rotated, joined and saved again.

use crate::support::Machine;
use crate::{as_people_save, calls, example, hop, shipped};

fn sample() -> String {
    shipped("examples/summarizer/audit.jsonl")
}

#[test]
fn a_log_reads_the_same_however_it_was_saved() {
    let machine = example();
    let backwards =
        sample().lines().rev().map(|line| format!("\u{feff}{line}\n")).collect::<String>();
    for command in ["trace --json", "suggest"] {
        let expected = machine.run(&format!("{command} audit.jsonl"), "").ok();
        for saved in as_people_save(&sample()).into_iter().chain([backwards.clone().into()]) {
            let outcome = machine.run(&format!("{command} -"), saved);
            assert_eq!(outcome.stderr, "");
            assert_eq!(outcome.ok(), expected);
        }
    }
}

#[test]
fn a_line_torn_at_any_byte_is_skipped_and_reported() {
    let machine = example();
    let line = sample().lines().next().unwrap().replace("alice", "zoë \\u00e9\\\"");
    let torn = (1..line.len()).map(|end| &line.as_bytes()[..end]).collect::<Vec<_>>().join(&b'\n');
    machine.write("torn.jsonl", [&torn, &b"\n"[..], sample().as_bytes(), &torn].concat());
    let outcome = machine.run("trace torn.jsonl", "");
    outcome.ends(0, &format!("\"torn.jsonl\", line 1, and {} more", 2 * (line.len() - 1) - 1));
    assert_eq!(outcome.ok(), machine.run("trace audit.jsonl", "").ok());
}

#[test]
fn a_line_that_is_no_record_stops_the_reader_with_its_number_and_cause() {
    let machine = Machine::new();
    let good = sample().lines().next().unwrap().to_owned();
    let run = serde_json::from_str::<serde_json::Value>(&good).unwrap()["run"]
        .as_str()
        .unwrap()
        .to_owned();
    for (bad, cause) in [
        ("INFO started".to_owned(), "not an audit record"),
        ("{}".to_owned(), "missing field"),
        (good.replace("\"version\":1", "\"version\":2"), "its version is 2"),
        (good.replace("\"allow\"", "\"maybe\""), "unknown variant"),
        (good.replace(&run, &format!("{run}.{}", "0".repeat(16))), "hop"),
    ] {
        let outcome = machine.run("trace -", format!("{good}\n\n{bad}\n{good}\n"));
        outcome.ends(2, "line 3");
        outcome.ends(2, cause);
    }
    machine.run("trace", "").ends(2, "audit.jsonl");
    machine.run("trace missing.jsonl", "").ends(2, "missing.jsonl");
    machine.run("trace -", "").ends(0, "No run matches.");
}

#[test]
fn the_homes_log_is_read_with_its_rotations() {
    let machine = Machine::new();
    let token = machine.mint("--agent lead --scope Read --ttl 1h");
    for rotate in [
        "gzip -c audit.jsonl > audit.jsonl.2.gz; mv audit.jsonl audit.jsonl.bak",
        "mv audit.jsonl audit.jsonl-20250310",
        "mv audit.jsonl audit.1.jsonl",
        "true",
    ] {
        calls(&machine, &token, &[("--scope Read", 0)]);
        machine.shell(&format!("cd \"$SUBGRANT_HOME\"; {rotate}")).ok();
    }
    assert_eq!(hop(&machine.run("trace --json", "").json(), "lead")["steps"], 4);
}

#[test]
fn a_terminal_gets_a_progress_bar_and_a_pipe_none() {
    let machine = example();
    let on_terminal = "TERM=xterm script -qec 'stty cols 80; subgrant trace audit.jsonl' /dev/null";
    machine.shell(on_terminal).ends(0, "reading ");
    assert_eq!(machine.run("trace audit.jsonl", "").stderr, "");
}
