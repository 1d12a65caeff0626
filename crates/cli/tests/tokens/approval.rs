//! Approval goes to the person.

use serde_json::json;

use crate::{LEAD, Machine};

pub const BUYER: &str = "--agent buyer --scope pay --ttl 1h --approve pay";
pub const PAY: &str = r#"--scope pay --args '{"n": 5}'"#;

impl Machine {
    /// Makes a gated call, and gives its pending id.
    pub fn request(&self, token: &str, action: &str) -> String {
        let outcome = self.run(&format!("check --json {action}"), token);
        outcome.ends(3, "needs_approval");
        outcome.json()["pending"].as_str().unwrap().to_owned()
    }
}

#[test]
fn an_accepted_call_passes_once_and_stretches_to_no_other() {
    let m = Machine::new();
    let (token, twin) = (m.mint(BUYER), m.mint(BUYER));
    let id = m.request(&token, PAY);
    m.run("approve", "").ends(0, &id);
    assert_eq!(m.run("approve --json", "").json()[0]["arguments"], json!({"n": 5}));
    m.as_approver(&m.key("approver alice"), &format!("approve {id} --yes"), "").ends(0, "accepted");
    assert_eq!(m.run("approve --json", "").json(), json!([]));
    assert_eq!(m.decide(&twin, PAY), "approval");
    m.expect(&token, &[(&PAY.replace('5', "6"), "approval"), (PAY, "allow"), (PAY, "approval")]);
}

#[test]
fn a_rejected_call_is_denied() {
    let m = Machine::new();
    let token = m.mint(BUYER);
    let id = m.request(&token, PAY);
    m.run(&format!("approve {id} --reject"), "").ends(0, "rejected");
    assert_eq!(m.decide(&token, PAY), "rejected");
    m.run(&format!("approve {id} --show"), "").ends(2, "no call waits");
}

#[test]
fn an_offline_approval_covers_one_action_of_one_hop_once() {
    let (m, away) = (Machine::new(), Machine::new());
    let (token, key) = (m.mint(BUYER), m.key("approver alice"));
    let approve =
        |action: &str| away.as_approver(&key, &format!("approve {action} --yes"), &token).ok();
    let call = format!("{PAY} --approval {}", approve(PAY));
    assert_eq!(m.decide(&m.delegate(&token, "--agent child"), &call), "approval");
    m.expect(
        &token,
        &[
            (&call.replacen(": 5", ": 6", 1), "approval"),
            (&format!("{call} --audience gw"), "approval"),
            (&call, "allow"),
            (&call, "approval"),
            (&format!("--scope Bash --approval {}", approve("--scope Bash")), "scope"),
        ],
    );
    assert!(!away.home().exists());
}

#[test]
fn approve_resolves_paths_as_check_does() {
    let m = crate::paths::furnished();
    let (token, key) = (m.mint(BUYER), m.key("approver alice"));
    let approved = m.as_approver(&key, "approve --scope pay --path link/x --yes", &token);
    approved.ends(0, "/work/app/x");
    let call = format!("--scope pay --path app/x --approval {}", approved.ok());
    assert_eq!(m.decide(&token, &call), "allow");
}

#[test]
fn only_the_subjects_approver_key_accepts() {
    let m = Machine::new();
    let token = m.mint(BUYER);
    let accept = format!("approve {} --yes", m.request(&token, PAY));
    m.run(&accept, "").ends(1, "SUBGRANT_APPROVER_KEY");
    m.as_approver(&m.key("approver bob"), &accept, "").ends(1, r#"key of "alice""#);
    m.as_approver(&m.key("agent alice"), &accept, "").ends(2, "approver key");
    m.as_agent(&m.key("agent alice"), &accept, "").ends(1, "SUBGRANT_APPROVER_KEY");
    assert_eq!(m.decide(&token, PAY), "approval");
}

#[test]
fn a_piped_yes_is_no_answer() {
    let m = Machine::new();
    let token = m.mint(BUYER);
    let ask = format!("approve {}", m.request(&token, PAY));
    m.as_approver(&m.key("approver alice"), &ask, "yes\n").ends(2, "--yes");
    m.run("approve --yes", "").ends(2, "required");
    m.run("approve --tier 1", "").ends(2, "scope");
    assert_eq!(m.decide(&token, PAY), "approval");
}

#[test]
fn the_person_sees_the_whole_call_and_no_control_character() {
    let m = Machine::new();
    let lead = m.mint(&format!("{BUYER} --purpose 'order parts'"));
    let worker = m.delegate(&lead, "--agent clerk --purpose 'fine\r\x1b[2K\u{202e}'");
    let padding = "x".repeat(70_000);
    let action =
        format!(r#"--scope pay --cost 7.25 --args '{{"a": "{padding}\u009b", "to": "mallory"}}'"#);
    let shown = m.run(&format!("approve {} --show", m.request(&worker, &action)), "").ok();
    for part in ["alice", "buyer", "order parts", "clerk", "7.25", &padding, r#""to":"mallory""#] {
        assert!(shown.contains(part), "{part}");
    }
    assert!(shown.lines().all(|line| line.bytes().all(|byte| (b' '..=b'~').contains(&byte))));
}

#[test]
fn children_inherit_lower_or_add_the_threshold() {
    let m = Machine::new();
    let (gated, open) = (m.mint(&format!("{LEAD} --escalate-at 2")), m.mint(LEAD));
    for (parent, flags, expected) in [
        (&gated, "", ["allow", "approval"]),
        (&gated, "--escalate-at 1", ["approval", "approval"]),
        (&gated, "--tier 1", ["allow", "tier"]),
        (&open, "--escalate-at 2", ["allow", "approval"]),
    ] {
        let child = m.delegate(parent, &format!("--agent w {flags}"));
        let reasons = [1, 2].map(|tier| m.decide(&child, &format!("--scope Read --tier {tier}")));
        assert_eq!(reasons, expected, "{flags}");
    }
}
