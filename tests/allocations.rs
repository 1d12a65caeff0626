//! An allowed call allocates nothing. This is a binary of its own because it replaces the allocator.

#![allow(clippy::unwrap_used)]

use std::sync::Arc;
use std::time::Duration;

use subgrant::{Action, Grant, Keyring, MemoryStore, Token, Verifier};

/// Three hops that each narrow, the last by `last` as well.
fn chain(keyring: &Keyring, last: Grant) -> Token {
    let hour = Duration::from_secs(3600);
    let root =
        Grant::to("lead").scopes(["Read", "Write", "Bash"]).tier(3).workspace("/w").ttl(hour);
    let worker =
        Grant::to("worker").scopes(["Read", "Write"]).tier(2).workspace("/w/app").ttl(hour);
    let worker = keyring.mint("alice", root).unwrap().delegate(worker).unwrap();
    worker.delegate(last.scopes(["Read"]).tier(1).workspace("/w/app/logs").ttl(hour)).unwrap()
}

fn read() -> Action<'static> {
    Action::new("Read").tier(1).path("/w/app/logs/today")
}

#[track_caller]
fn assert_no_allocation<'a>(verifier: &Verifier, token: &Token, action: impl Fn() -> Action<'a>) {
    let text = token.expose();
    let verified = verifier.verify(&text).unwrap();
    // A thread's first call sets up its view of the keyring, and a hop's first makes its rows.
    verifier.authorize(&text, &action()).unwrap();
    let calls = allocation_counter::measure(|| {
        verifier.authorize(&text, &action()).unwrap();
        verifier.check(&verified, &action()).unwrap();
    });
    assert_eq!(calls.count_total, 0);

    let denial = allocation_counter::measure(|| drop(verifier.authorize(&text, &action().tier(2))));
    assert!(denial.count_total > 0, "the counter must see a denial's message");
}

#[test]
fn on_a_stateless_verifier() {
    let keyring = Keyring::generate().unwrap();
    assert_no_allocation(
        &Verifier::stateless(&keyring),
        &chain(&keyring, Grant::to("reader")),
        read,
    );
}

#[test]
fn with_every_kind_of_rule() {
    let keyring = Keyring::generate().unwrap();
    let rules = [
        "n 1..5",
        "n in 2,3",
        "p glob /w/**",
        "p under /w",
        "u host a.test",
        "to domain a.test",
        "x absent",
    ];
    let grant = Grant::to("reader").audience("tools").exclude("/w/keys").class("pii", 1);
    let grant =
        rules.iter().fold(grant, |grant, rule| grant.arg(format!("Read:{rule}").parse().unwrap()));
    let arguments = r#"{"n": [2, 3], "p": "/w/x", "u": "https://a.test/", "to": "ann@a.test"}"#
        .parse()
        .unwrap();
    let action = || read().class("pii", 1).arguments(&arguments).caller("reader");
    assert_no_allocation(
        &Verifier::stateless(&keyring).audience("tools"),
        &chain(&keyring, grant),
        action,
    );
}

#[test]
fn with_counters_in_the_memory_store() {
    let (keyring, cent) = (Keyring::generate().unwrap(), "0.01".parse().unwrap());
    let grant =
        Grant::to("reader").steps(9).budget("1".parse().unwrap()).rate("9/1m".parse().unwrap());
    let verifier = Verifier::new(&keyring, Arc::new(MemoryStore::new()));
    assert_no_allocation(&verifier, &chain(&keyring, grant), || read().cost(cent));
}
