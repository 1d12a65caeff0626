//! Each caveat's flag against the action's flags.

use crate::{LEAD, Machine};

#[test]
fn zero_and_empty_are_limits() {
    let m = Machine::new();
    assert_eq!(m.decide(&m.mint(&format!("{LEAD} --steps 0")), "--scope Read"), "steps");
    m.expect(
        &m.mint(&format!("{LEAD} --tier 0")),
        &[
            ("--scope Read --tier 0", "allow"),
            ("--scope Read --tier 1", "tier"),
            ("--scope Read", "tier"),
        ],
    );
    let nothing = m.delegate(&m.mint(LEAD), "--agent w --scope Net --clamp");
    m.expect(&nothing, &[("--scope Net", "scope"), ("--scope Read", "scope")]);
}

#[test]
fn a_token_works_from_its_start_until_just_before_its_expiry() {
    let m = Machine::new();
    let span = "--not-before 2999-01-01T01:00:10+01:00 --expires 2998-12-31T19:01:40-05:00";
    m.expect(
        &m.mint(&format!("--agent a --scope s {span}")),
        &[
            ("--scope s", "not_yet_valid"),
            ("--scope s --at 2999-01-01T00:00:09Z", "not_yet_valid"),
            ("--scope s --at 2999-01-01T00:00:10Z", "allow"),
            ("--scope s --at 2999-01-01T00:01:39Z", "allow"),
            ("--scope s --at 2999-01-01T00:01:40Z", "expired"),
        ],
    );
}

#[test]
fn durations_are_read_as_people_type_them() {
    let m = Machine::new();
    for (ttl, seconds) in [("90s", 90), ("1h30m", 5400), ("1 hour", 3600), ("2 days", 172_800)] {
        let token = m.mint(&format!("--agent a --scope s --ttl '{ttl}'"));
        let token = subgrant::Token::parse(&token).unwrap();
        assert_eq!(token.expires().since(token.hops()[0].issued).as_secs(), seconds, "{ttl}");
    }
}

#[test]
fn audience_class_caller_and_custom_caveats_hold() {
    let m = Machine::new();
    m.expect(
        &m.mint("--agent a --scope 'crm.*' --ttl 1h --audience gw --class pii=1 --class pii=2"),
        &[
            ("--scope crm.read --audience gw --class pii=1 --caller a", "allow"),
            ("--scope crmx --audience gw --class pii=1", "scope"),
            ("--scope crm.read --audience other --class pii=1", "audience"),
            ("--scope crm.read --class pii=1", "audience"),
            ("--scope crm.read --audience gw --class pii=2", "classification"),
            ("--scope crm.read --audience gw", "classification"),
            ("--scope crm.read --audience gw --class pii=1 --caller b", "holder"),
        ],
    );
    let custom = m.mint(&format!(r#"{LEAD} --custom 'region="eu"'"#));
    assert_eq!(m.decide(&custom, "--scope Read"), "unknown_caveat");
}

#[test]
fn an_argument_must_be_present_and_meet_its_rule() {
    let m = Machine::new();
    let rules: [(&str, &str, &[&str]); 6] = [
        ("1..5", "3", &["6", "null", r#""3""#, "[]", "[3, 6]"]),
        ("=9007199254740993", "9007199254740993", &["9007199254740992"]),
        ("host wiki.test", r#""https://WIKI.test/p""#, &[r#""https://mywiki.test/""#]),
        ("glob logs/*.txt", r#""logs/a.txt""#, &[r#""logs/x/a.txt""#, r#""logs/a.txt.bak""#]),
        ("in red,green", r#"["red", "green"]"#, &[r#""blue""#]),
        ("domain corp.test", r#""bo@corp.test""#, &[r#""bo@corp.test.evil.test""#]),
    ];
    for (rule, clears, breaks) in rules {
        let token = m.mint(&format!("{LEAD} --arg 'Read:x {rule}'"));
        let decide =
            |value| m.decide(&token, &format!(r#"--scope Read --args '{{"x": {value}}}'"#));
        assert_eq!(decide(clears), "allow", "{rule}");
        breaks.iter().for_each(|value| assert_eq!(decide(value), "argument", "{rule}: {value}"));
        assert_eq!(m.decide(&token, "--scope Read --args {}"), "argument");
    }
}

#[test]
fn arguments_that_readers_could_disagree_on_are_denied_and_audited() {
    let m = Machine::new();
    let token = m.mint(LEAD);
    let bad = [r#"{"path":1,"path":2}"#, r#"{"name":1,"NAME":2}"#, "[1]", "{", ""];
    for arguments in bad {
        assert_eq!(m.decide(&token, &format!("--scope Read --args '{arguments}'")), "argument");
    }
    let rows = m.audit();
    assert_eq!(rows.len(), bad.len());
    assert!(rows.iter().all(|row| row["reason"] == "argument" && row["agent"] == "lead"));
}

#[test]
fn a_wrong_call_names_its_cause_and_prints_no_token() {
    let m = Machine::new();
    let long_purpose = format!("--scope s --ttl 1h --purpose {}", "p".repeat(513));
    for (flags, cause) in [
        ("--ttl 1h", "--scope"),
        ("--scope s", "--ttl"),
        ("--scope s --ttl 30", "like 90s"),
        ("--scope s --ttl 0s", "expiry"),
        ("--scope s --expires 2031-01-01", "offset"),
        ("--scope s --ttl 1h --budget -2", "--budget"),
        ("--scope s --ttl 1h --steps -2", "--steps"),
        ("--scope s --ttl 1h --tier 256", "--tier"),
        ("--scope s --ttl 1h --class pii", "pii=2"),
        ("--scope s --ttl 1h --arg 's:count 5..1'", "argument rule"),
        (&long_purpose, "purpose"),
    ] {
        let outcome = m.run(&format!("mint --subject alice --agent a {flags}"), "");
        outcome.ends(2, cause);
        assert_eq!(outcome.stdout, "");
    }
    let token = m.mint(&format!("{LEAD} --purpose {}", "p".repeat(512)));
    m.run("check --scope Read --cost -2", &token).ends(2, "--cost");
    m.run("charge --cost -2", &token).ends(2, "--cost");
    m.run("check --scope Read --path a --no-paths", &token).ends(2, "--no-paths");
}

#[test]
fn arguments_too_long_for_a_command_line_come_from_a_file() {
    let m = Machine::new();
    let token = m.mint(&format!("{LEAD} --arg 'Read:n 1..5'"));
    for (n, expected) in [(5, "allow"), (6, "argument")] {
        m.write(
            "args.json",
            format!("\u{feff}{{\"a\": \"{}\", \"n\": {n}}}\r\n", "a".repeat(1 << 20)),
        );
        assert_eq!(m.decide(&token, "--scope Read --args-file args.json"), expected);
    }
    m.run("check --scope Read --args-file absent.json", &token).ends(2, "absent.json");
}
