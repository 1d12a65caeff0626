//! `trace`, `effective`, `replay` and `suggest`, through the binary.
#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod browser;
mod effective;
mod logs;
mod manual;
mod page;
mod replay;
mod suggest;
mod trace;

use std::path::Path;

use serde_json::Value;
use support::Machine;

const NEEDED: &str = "--scope tickets.read --scope crm.read --scope tickets.write";
/// Text that would clear a terminal, reverse a line, and run in a page or a shell.
const HOSTILE: &str =
    "\u{1b}[2J\u{202e}<!--</script><img src=x onerror=hit=1>'\"$(touch hit)`id`\n";

/// The text of a file in the repository.
fn shipped(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)).unwrap()
}

/// A machine with the example's files in its working directory.
fn example() -> Machine {
    let machine = Machine::new();
    for name in ["steps.toml", "honest.toml", "audit.jsonl", "run.sh"] {
        machine.write(name, shipped(&format!("examples/summarizer/{name}")));
    }
    machine
}

/// The summarizer's parent.
fn support_agent(machine: &Machine) -> String {
    machine.mint(&format!("--agent support {NEEDED} --scope crm.write --scope email.send --ttl 1h"))
}

/// Makes each call in turn, and asserts its exit status.
#[track_caller]
fn calls(machine: &Machine, token: &str, calls: &[(&str, i32)]) {
    for (flags, status) in calls {
        machine.run(&format!("check {flags}"), token).ends(*status, "");
    }
}

/// The first hop of an agent in the output of `trace --json`.
#[track_caller]
fn hop<'a>(trace: &'a Value, agent: &str) -> &'a Value {
    let runs = trace["runs"].as_array().unwrap();
    let mut hops = runs.iter().flat_map(|run| run["hops"].as_array().unwrap());
    hops.find(|hop| hop["agent"] == agent).unwrap()
}

fn quoted(text: &str) -> String {
    shlex::try_quote(text).unwrap().into_owned()
}

#[track_caller]
fn assert_inert(output: &str) {
    assert!(!output.contains(['\u{1b}', '\u{202e}']), "{output:?}");
}

/// The same text as Windows tools and editors save it.
fn as_people_save(text: &str) -> [Vec<u8>; 5] {
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    [
        text.replace('\n', "\r\n").into(),
        format!("\u{feff}{text}").into(),
        format!("\n \n{}", text.replace('\n', "\n\t\n")).into(),
        text.trim_end().into(),
        utf16,
    ]
}
