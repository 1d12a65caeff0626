//! `revoke` and `agent`.

use crate::{LEAD, Machine};

#[test]
fn revoking_a_hop_spares_its_twin_and_its_parent() {
    let m = Machine::new();
    let lead = m.mint(LEAD);
    let [x, y] = [(); 2].map(|()| m.delegate(&lead, "--agent twin"));
    let z = m.delegate(&x, "--agent z");
    m.run(&format!("revoke {}", m.hop_id(&x)), "").ends(0, "revoked");
    let reasons = [x, z, y, lead].map(|token| m.decide(&token, "--scope Read"));
    assert_eq!(reasons, ["revoked", "revoked", "allow", "allow"]);
}

#[test]
fn a_holder_revokes_only_at_or_below_its_own_hop() {
    let m = Machine::new();
    let lead = m.mint(LEAD);
    let [x, y] = [(); 2].map(|()| m.delegate(&lead, "--agent twin"));
    let z = m.delegate(&x, "--agent z");
    m.write("x.token", &x);
    for other in [&lead, &y] {
        let id = m.hop_id(other);
        m.run(&format!("revoke {id} --as-holder"), &x).ends(1, "not this token's own");
        m.run(&format!("revoke {id} --token-file x.token"), "").ends(1, "not this token's own");
        m.run(&format!("revoke {id} --as-holder"), "").ends(1, "empty");
        assert_eq!(m.decide(other, "--scope Read"), "allow");
    }
    m.run(&format!("revoke {} --as-holder", m.hop_id(&z)), &x).ok();
    assert_eq!([&z, &x].map(|token| m.decide(token, "--scope Read")), ["revoked", "allow"]);
    m.run("revoke --token-file x.token", "").ok();
    assert_eq!(m.decide(&x, "--scope Read"), "revoked");
}

#[test]
fn a_bound_holder_needs_its_key_to_revoke() {
    let m = Machine::new();
    let lead = m.mint(&format!("{LEAD} --bound --audience gw"));
    m.run("revoke --as-holder --audience gw", &lead).ends(1, "SUBGRANT_AGENT_KEY");
    m.as_agent(&m.key("agent lead"), "revoke --as-holder --audience gw", &lead).ok();
    assert_eq!(m.run("usage --json", &lead).json()[0]["stopped"], "revoked");
}

#[test]
fn revoking_a_subject_spares_others_and_later_tokens() {
    let m = Machine::new();
    let (before, bobs) = (m.mint(LEAD), m.run(&format!("mint --subject bob {LEAD}"), "").ok());
    m.run("revoke --subject alice", "").ok();
    let child = m.delegate(&before, "--agent late");
    let reasons = [before, child, bobs, m.mint(LEAD)].map(|token| m.decide(&token, "--scope Read"));
    assert_eq!(reasons, ["revoked", "revoked", "allow", "allow"]);
}

#[test]
fn a_revocation_that_would_stop_nothing_is_a_wrong_call() {
    let m = Machine::new();
    m.run("revoke --subject alice", "").ends(2, "nothing was stopped");
    m.run("agent suspend lead", "").ends(2, "nothing was stopped");
    m.run("revoke", "").ends(2, "HOP-ID");
    m.run("revoke abc", "").ends(2, "hop id");
}

#[test]
fn suspending_a_lead_stops_its_workers_until_it_is_resumed() {
    let m = Machine::new();
    let worker = m.delegate(&m.mint(LEAD), "--agent helper");
    let named_below = m.mint("--agent lead/reader --scope Read --ttl 1h");
    let reasons = || [&worker, &named_below].map(|token| m.decide(token, "--scope Read"));
    m.run("agent suspend lead", "").ok();
    assert_eq!(reasons(), ["suspended"; 2]);
    m.run("agent list", "").ends(0, "lead  suspended");
    m.run("agent resume lead", "").ok();
    assert_eq!(reasons(), ["allow"; 2]);
}

#[test]
fn a_record_only_restricts_and_can_be_required() {
    let m = Machine::new();
    let lead = m.mint(LEAD);
    assert_eq!(m.decide(&lead, "--scope Read --require-registered"), "unregistered");
    m.run("agent add lead --tier 1 --scope Read --scope Net", "").ok();
    m.expect(
        &m.delegate(&lead, "--agent lead/reader"),
        &[
            ("--scope Read --tier 1 --require-registered", "allow"),
            ("--scope Read --tier 2", "tier"),
            ("--scope Write --tier 1", "scope"),
            ("--scope Net --tier 1", "scope"),
        ],
    );
    let stranger = m.delegate(&lead, "--agent stranger");
    assert_eq!(m.decide(&stranger, "--scope Read --tier 1 --require-registered"), "unregistered");
    let list = m.run("agent list --json", "").json();
    assert!(list[0]["name"] == "lead" && list[0]["tier"] == 1, "{list}");
}
