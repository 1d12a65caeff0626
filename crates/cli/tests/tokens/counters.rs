//! Steps, budget and rate, which a whole tree shares.

use serde_json::json;

use crate::{LEAD, Machine, Outcome, at_once};

#[test]
fn parallel_calls_do_not_overspend() {
    let m = Machine::new();
    let token = m.mint(&format!("{LEAD} --budget 3"));
    let mut reasons = at_once(12, || m.decide(&token, "--scope Read --cost 1"));
    reasons.sort();
    assert_eq!(reasons, [&["allow"; 3][..], &["budget"; 9]].concat());
    assert_eq!(m.run("usage --json", &token).json()[0]["steps_used"], 3);
}

#[test]
fn children_share_their_parents_steps() {
    let m = Machine::new();
    let lead = m.mint(&format!("{LEAD} --steps 4"));
    let children = [(); 3].map(|()| m.delegate(&lead, "--agent w --steps 4"));
    let reasons = children.iter().cycle().take(6).map(|child| m.decide(child, "--scope Read"));
    assert!(reasons.eq(["allow", "allow", "allow", "allow", "steps", "steps"]));
}

#[test]
fn a_helper_ends_itself_at_its_own_limit_and_the_run_at_its_leads() {
    let m = Machine::new();
    let lead = m.mint(&format!("{LEAD} --budget 5.00"));
    let small = m.delegate(&lead, "--agent small --budget 1");
    assert_eq!(m.decide(&small, "--scope Read --cost 2"), "budget");
    m.expect(&lead, &[("--scope Read", "budget"), ("--scope Read --cost 4", "allow")]);
    let large = m.delegate(&lead, "--agent large --budget 5");
    m.run("check --scope Read --cost 4", &large).ends(1, "at depth 0");
    assert_eq!(m.decide(&lead, "--scope Read --cost 0"), "budget");
}

#[test]
fn a_charge_after_the_fact_counts_like_a_call() {
    let m = Machine::new();
    let lead = m.mint(&format!("{LEAD} --budget 5 --steps 10"));
    let worker = m.delegate(&lead, "--agent worker");
    assert_eq!(m.decide(&worker, "--scope Read --cost 0.25"), "allow");
    m.run("charge --cost 1.5", &worker).ends(0, "charged");
    let usage = m.run("usage --json", &worker).json();
    for hop in usage.as_array().unwrap() {
        let counters = ["steps_used", "steps_left", "spent", "budget_left"].map(|name| &hop[name]);
        assert_eq!(json!(counters), json!([1, 9, "1.75", "3.25"]));
    }
    m.run("usage", &worker).ends(0, "3.25");

    m.run("charge --cost 4", &worker).ends(1, "charged 4");
    assert_eq!(m.decide(&lead, "--scope Read --cost 0"), "budget");
    assert_eq!(m.run("usage --json", &lead).json()[0]["stopped"], "budget");
}

#[test]
fn dry_runs_and_denials_charge_nothing() {
    let m = Machine::new();
    let now = subgrant::Timestamp::now() + std::time::Duration::from_secs(30);
    m.expect(
        &m.mint(&format!("{LEAD} --steps 1")),
        &[
            ("--scope Read --dry-run", "allow"),
            (&format!("--scope Read --at {now}"), "allow"),
            ("--scope Net", "scope"),
            ("--scope Read", "allow"),
            ("--scope Read --dry-run", "steps"),
        ],
    );
}

#[test]
fn a_rate_limits_the_calls_in_a_window() {
    let m = Machine::new();
    m.expect(
        &m.mint(&format!("{LEAD} --rate 2/1000w")),
        &[("--scope Read", "allow"), ("--scope Read", "allow"), ("--scope Read", "rate")],
    );
}

#[test]
fn a_corrupt_store_denies_and_that_is_audited() {
    let m = Machine::new();
    let token = m.mint(LEAD);
    std::fs::write(m.home().join("store.sqlite"), "not a database".repeat(100)).unwrap();
    assert_eq!(m.decide(&token, "--scope Read"), "store_unavailable");
    assert_eq!(m.audit()[0]["reason"], "store_unavailable");
    m.run(&format!("revoke {}", m.hop_id(&token)), "").ends(2, "store");
}

#[test]
fn another_store_is_named_by_url() {
    let m = Machine::new();
    let token = m.mint(&format!("{LEAD} --steps 1"));
    let url = format!("sqlite://{}/other.sqlite", m.work().display());
    let check = || Outcome::of(m.command("check --scope Read").env("SUBGRANT_STORE", &url), &token);
    check().ends(0, "allowed");
    check().ends(1, "steps");
    assert_eq!(m.decide(&token, "--scope Read"), "allow");
}
