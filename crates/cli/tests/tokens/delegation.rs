//! `mint | delegate | check`, and `inspect`.

use serde_json::json;

use crate::{LEAD, Machine, at_once};

#[test]
fn a_worker_reads_a_log_and_is_denied_the_shell() {
    let m = Machine::new();
    let lead = m.mint(&format!("{LEAD} --tier 3"));
    let worker = m.delegate(&lead, "--agent report-worker --scope Read --tier 1 --ttl 30m");
    m.run("check --scope Read --tier 1 --path app.log", &worker).ends(0, "allowed at depth 1");
    assert_eq!(
        m.run("check --scope Bash --tier 1 --json", &worker).json(),
        json!({
            "decision": "deny", "reason": "scope", "depth": 1, "hop": m.hop_id(&worker),
            "agent": "report-worker",
            "message": r#"denied at depth 1 (report-worker): scope "Bash" is not among Read"#,
        })
    );
    let wider = m.run("delegate --agent helper --scope Read --scope Bash", &worker);
    wider.ends(1, "in scope");
    assert!(wider.stdout.is_empty() && wider.stderr.contains("Bash"), "{wider:?}");
}

#[test]
fn a_summarizer_is_denied_what_an_injection_asks_for() {
    let m = Machine::new();
    let needed = "--scope tickets.read --scope tickets.write --scope crm.read";
    let support =
        m.mint(&format!("--agent support {needed} --scope crm.write --scope email.send --ttl 1h"));
    m.expect(
        &m.delegate(&support, &format!("--agent summarizer {needed}")),
        &[
            ("--scope tickets.read", "allow"),
            ("--scope crm.read", "allow"),
            ("--scope tickets.write", "allow"),
            ("--scope crm.write", "scope"),
            ("--scope email.send", "scope"),
        ],
    );
}

#[test]
fn a_sixth_delegation_is_refused_and_the_same_ttl_is_not() {
    let m = Machine::new();
    let fifth = (0..5).fold(m.mint(LEAD), |token, _| m.delegate(&token, "--agent w --ttl 1h"));
    assert_eq!(m.decide(&fifth, "--scope Read"), "allow");
    m.run("delegate --agent w", &fifth).ends(1, "depth");
    m.run("delegate --agent w", m.mint(&format!("{LEAD} --max-depth 0"))).ends(1, "depth");
}

#[test]
fn a_wider_child_is_refused_by_dimension_or_clamped() {
    let m = Machine::new();
    for (dimension, parent, child) in [
        ("scope", "", "--scope Read --scope Net"),
        ("tier", "--tier 1", "--tier 2"),
        ("expiry", "", "--ttl 2h"),
        ("audience", "--audience a", "--audience a --audience b"),
        ("workspace", "--workspace /w/app", "--workspace /w"),
        ("classification", "--class pii=1", "--class pii=2"),
        ("argument", "--arg 'Read:n 1..5'", "--arg 'Read:n 1..6'"),
        ("depth", "--max-depth 2", "--max-depth 2"),
        ("steps", "--steps 4", "--steps 5"),
        ("budget", "--budget 5", "--budget 5.01"),
        ("rate", "--rate 2/1m", "--rate 3/1m"),
        ("approval", "--escalate-at 2", "--escalate-at 3"),
    ] {
        let lead = m.mint(&format!("{LEAD} {parent}"));
        m.run(&format!("delegate --agent w {child}"), &lead).ends(1, &format!("in {dimension}:"));
        let clamped = m.delegate(&lead, &format!("--agent w --clamp {child}"));
        let [clamped, lead] = [clamped, lead].map(|token| subgrant::Token::parse(&token).unwrap());
        assert!(clamped.effective().is_within(&lead.effective()), "{dimension}");
    }
}

#[test]
fn delegate_and_inspect_need_no_home() {
    let (issuer, agent) = (Machine::new(), Machine::new());
    let worker = agent.delegate(&issuer.mint(LEAD), "--agent worker");
    agent.run("inspect", &worker).ends(0, "unverified");
    assert!(!agent.home().exists());
    assert_eq!(issuer.decide(&worker, "--scope Read"), "allow");
    agent.run("check --scope Read", &worker).ends(2, "no keyring");
}

#[test]
fn first_runs_that_race_share_one_keyring() {
    let m = Machine::new();
    let pipe = format!(
        "subgrant mint --subject alice {LEAD} | subgrant delegate --agent w | subgrant check --scope Read"
    );
    at_once(12, || m.shell(&pipe).ends(0, "allowed"));
    assert_eq!(m.run("key list --json", "").json().as_array().unwrap().len(), 1);
    assert_eq!(m.audit().len(), 12);
}

#[test]
fn five_faults_have_five_reasons_and_each_is_audited() {
    let m = Machine::new();
    let (token, revoked) = (m.mint(LEAD), m.mint(LEAD));
    m.run(&format!("revoke {}", m.hop_id(&revoked)), "").ok();
    let reasons = [
        m.decide(&token[..token.len() / 2], "--scope Read"),
        m.decide(&Machine::new().mint(LEAD), "--scope Read"),
        m.decide(&token, "--scope Read --at 2999-01-01T00:00:00Z"),
        m.decide(&revoked, "--scope Read"),
        m.decide(&token, "--scope Net"),
        m.decide(&token, "--scope Read"),
    ];
    assert_eq!(reasons, ["malformed", "unknown_key", "expired", "revoked", "scope", "allow"]);
    let rows = m.audit();
    let logged: Vec<_> = rows.iter().map(|row| row["reason"].as_str().unwrap_or("allow")).collect();
    assert_eq!(logged, reasons);
}

#[test]
fn a_changed_tag_is_a_bad_signature() {
    let m = Machine::new();
    let mut token = m.mint(LEAD);
    let at = token.len() - 5;
    token.replace_range(at..=at, if &token[at..=at] == "A" { "B" } else { "A" });
    assert_eq!(m.decide(&token, "--scope Read"), "bad_signature");
    m.run("usage", &token).ends(1, "tag does not match");
}

#[test]
fn a_call_that_cannot_be_recorded_is_denied() {
    let m = Machine::new();
    let token = m.mint(LEAD);
    std::fs::create_dir(m.home().join("audit.jsonl")).unwrap();
    assert_eq!(m.decide(&token, "--scope Read"), "audit_unavailable");
}

#[test]
fn inspect_shows_each_hop_and_the_effective_grant() {
    let m = Machine::new();
    let lead = m.mint(&format!("{LEAD} --tier 3"));
    let worker =
        m.delegate(&lead, "--agent worker --purpose 'read \x1b[2J\u{202e}\nlogs' --tier 1");
    let outcome = m.run("inspect --json", &worker);
    let json = outcome.json();
    assert_eq!((&json["subject"], &json["verified"]), (&json!("alice"), &json!(false)));
    assert_eq!(
        (&json["hops"][1]["depth"], &json["hops"][1]["agent"]),
        (&json!(1), &json!("worker"))
    );
    assert_eq!(json["hops"][1]["purpose"], "read \x1b[2J\u{202e}\nlogs");
    assert_eq!(json["effective"]["scopes"], json!(["Bash", "Read", "Write"]));
    assert_eq!(json["effective"]["tier"], 1);
    assert!(outcome.stdout.is_ascii());

    let drawing = m.run("inspect", &worker).ok();
    for part in
        ["unverified", "└─ lead", "   └─ worker", &m.hop_id(&worker), r"\u{1b}[2J\u{202e}\nlogs"]
    {
        assert!(drawing.contains(part), "{part} is not in {drawing}");
    }
}
