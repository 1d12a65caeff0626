//! The official conformance suite, against a server directly and then through the proxy.

use std::collections::BTreeSet;

use crate::harness::*;
use crate::support::{Machine, Outcome};

/// The summary's line for each scenario with no failure. It counts the checks that passed.
fn passing(machine: &Machine, url: &str, token: &str) -> BTreeSet<String> {
    let mut command = machine.program("node");
    command.args(["--import", &peer("bearer.mjs"), &package("conformance")]);
    command.args(["server", "--suite", "all", "--url", url]).env("SUBGRANT_TOKEN", token);
    let report = Outcome::of(&mut command, "").stdout;
    report.lines().filter_map(|line| line.strip_prefix("✓ ")).map(str::to_owned).collect()
}

#[test]
fn what_passes_directly_passes_through_the_proxy() {
    let machine = Machine::new();
    let token = machine.mint("--agent suite --scope '*' --ttl 1h");
    let server = Listener::node(&machine, "server.mjs", "http");
    let gateway = server.behind_gateway(&machine, "");
    let direct = passing(&machine, &server.url, &token);
    let proxied = passing(&machine, &gateway.url, &token);
    assert!(direct.len() >= 30, "{direct:#?}");
    assert_eq!(direct.difference(&proxied).collect::<Vec<_>>(), [""; 0], "{proxied:#?}");
    // The server leaves this one to the gateway.
    assert!(proxied.iter().any(|line| line.starts_with("dns-rebinding-protection")));
}
