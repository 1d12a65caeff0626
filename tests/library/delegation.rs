//! Minting and narrowing: what a child inherits, and what `delegate` refuses or clamps.

use serde_json::json;
use subgrant::*;

use crate::by_hand;
use crate::support::*;

#[test]
fn an_orchestrator_hands_a_worker_less_than_it_has() {
    let keyring = Keyring::generate().unwrap();
    let grant = Grant::to("orchestrator").scopes(["Read", "Write", "Bash"]).tier(3).ttl(HOUR);
    let orchestrator = keyring.mint("alice", grant).unwrap();
    let grant = Grant::to("report-worker").scopes(["Read"]).tier(1).ttl(30 * MINUTE);
    let worker = orchestrator.delegate(grant).unwrap();
    let verifier = Verifier::stateless(&keyring);

    let allowed = verifier.authorize(&worker.expose(), &read().tier(1).path("/var/log/app.log"));
    let allowed = allowed.unwrap();
    assert_eq!((allowed.subject(), allowed.hop()), ("alice", worker.id()));
    assert_eq!(allowed.to_string(), "allowed at depth 1 (report-worker)");
    assert_eq!(
        refusal(verifier.authorize(&worker.expose(), &Action::new("Bash").tier(1))),
        r#"denied at depth 1 (report-worker): scope "Bash" is not among Read"#
    );
    assert_eq!(
        refusal(worker.delegate(Grant::to("child").scopes(["Read", "Bash"]))),
        r#"the child is wider than its parent in scope: it asks for "Bash", and the parent's limit is Read"#
    );
}

#[test]
fn a_sixth_delegation_is_refused() {
    let fifth = (0..5).fold(mint(lead()), |token, _| token.delegate(to("worker")).unwrap());
    assert_eq!(outcome(stateless().authorize(&fifth.expose(), &read())), "allow");
    for grant in [to("sixth"), to("sixth").clamp()] {
        assert_refused(
            fifth.delegate(grant),
            "a hop at depth 6, and the parent's limit is depth 5",
        );
    }
    let sixth = by_hand::append(&fifth.expose(), &hop(&[]));
    assert_eq!(
        refusal(stateless().authorize(&sixth, &read())),
        "denied at depth 0 (lead): 6 delegations follow it, and its limit is 5"
    );
    assert_eq!(Token::parse(&sixth).unwrap().effective().scopes, Some(vec![]));
}

#[test]
fn a_wider_hop_appended_by_hand_gains_nothing() {
    let parent = mint(to("lead").scopes(["notes.read"]).tier(1).ttl(HOUR).max_depth(1));
    let wider = [
        (7, cbor!(u64::MAX)),
        (9, cbor!("notes.read\0notes.write\0")),
        (10, cbor!(9)),
        (16, cbor!(9)),
    ];
    let child = by_hand::append(&parent.expose(), &hop(&wider));
    let notes = Action::new("notes.read").tier(1);
    let decide = |token: &str, action| outcome(stateless().authorize(token, &action));

    assert_eq!(decide(&child, notes.clone()), "allow");
    assert_eq!(decide(&child, Action::new("notes.write").tier(1)), "scope at 0");
    assert_eq!(decide(&child, notes.clone().tier(2)), "tier at 0");
    assert_eq!(decide(&child, notes.clone().at(start() + HOUR)), "expired at 0");
    assert_eq!(decide(&by_hand::append(&child, &hop(&[])), notes), "depth at 0");
    assert_eq!(
        Token::parse(&child).unwrap().effective(),
        Caveats { max_depth: Some(0), ..parent.effective() }
    );
}

fn limits() -> serde_json::Value {
    json!({
        "scopes": ["Read", "crm.*"], "tier": 2,
        "not_before": "2027-01-01T00:01:00Z", "expires": "2027-01-01T01:00:00Z",
        "audience": ["a", "b"], "workspace": ["/w/app"], "exclude": ["/w/app/keys"],
        "classes": {"pii": 2}, "args": ["pay:n 1..5"], "max_depth": 3,
        "steps": 10, "budget": "5.00", "rate": "20/1m", "escalate_at": 2, "approve": ["crm.delete"],
        "custom": ["region=\"eu\""],
    })
}

fn caveats(json: &serde_json::Value) -> Caveats {
    serde_json::from_value(json.clone()).unwrap()
}

fn grant(json: &serde_json::Value) -> Grant {
    Grant::with_caveats("worker", caveats(json)).issued_at(start())
}

fn limited() -> Token {
    mint(grant(&limits()).for_root().unwrap())
}

#[test]
fn each_builder_method_sets_its_caveat() {
    let built = to("lead")
        .scopes(["*"])
        .scopes(["Read", "crm.*"])
        .tier(2)
        .not_before(start() + MINUTE)
        .expires(start() + HOUR)
        .audience("a")
        .audience("b")
        .workspace("/w/./app/")
        .exclude("/w/app//keys")
        .class("pii", 2)
        .class("pii", 3)
        .arg(parsed("pay:n 1..5"))
        .max_depth(3)
        .steps(10)
        .budget(parsed("5"))
        .rate(parsed("20/minute"))
        .escalate_at(2)
        .approve("crm.delete")
        .custom(Custom::new("region", "eu"));
    assert_eq!(json!(mint(built).effective()), limits());
}

#[test]
fn the_effective_grant_prints_a_line_for_each_limit() {
    let expected = [
        "scope: Read, crm.*",
        "tier: 2",
        "start: 2027-01-01T00:01:00Z",
        "expiry: 2027-01-01T01:00:00Z",
        "audience: a, b",
        "workspace: /w/app",
        "exclude: /w/app/keys",
        "classification: pii=2",
        "argument: pay:n 1..5",
        "depth: 2",
        "steps: 10",
        "budget: 5.00",
        "rate: 20/1m",
        "approval: tier 2 and above, crm.delete",
        "bound: yes",
        r#"custom: region="eu""#,
    ];
    let child = limited().delegate(to("worker").bound()).unwrap();
    assert_eq!(child.effective().to_string(), expected.join("\n"));
}

#[test]
fn a_child_inherits_may_repeat_and_may_add() {
    let mut same = limits();
    same["max_depth"] = json!(2);
    for child in [limited().delegate(to("worker")), limited().delegate(grant(&same))] {
        assert_eq!(child.unwrap().effective(), caveats(&same));
    }
    let added = mint(lead()).delegate(grant(&limits())).unwrap().effective();
    assert_eq!(added, caveats(&limits()));
    assert!(added.is_within(&mint(lead()).effective()));
    assert!(!mint(lead()).effective().is_within(&added));
}

#[test]
fn a_wider_child_is_refused_by_name_or_clamped() {
    let (early, late) = ("2027-01-01T00:00:59Z", "2027-01-01T01:00:01Z");
    let (first, last) = ("2027-01-01T00:01:00Z", "2027-01-01T01:00:00Z");
    // The field and what is asked; the dimension, value and limit in the error; the clamped field.
    #[rustfmt::skip]
    let cases = [
        ("scopes", json!(["Read", "Bash"]), "scope", r#""Bash""#, "Read, crm.*", json!(["Read"])),
        ("scopes", json!(["*"]), "scope", r#""*""#, "Read, crm.*", json!(["Read", "crm.*"])),
        ("scopes", json!(["crm"]), "scope", r#""crm""#, "Read, crm.*", json!([])),
        ("tier", json!(3), "tier", "3", "2", json!(2)),
        ("not_before", json!(early), "start", early, first, json!(first)),
        ("expires", json!(late), "expiry", late, last, json!(last)),
        ("audience", json!(["b", "c"]), "audience", r#""c""#, "a, b", json!(["b"])),
        ("workspace", json!(["/w"]), "workspace", r#""/w""#, "/w/app", json!(["/w/app"])),
        ("workspace", json!(["/w/app/../app2"]), "workspace", r#""/w/app2""#, "/w/app", json!([])),
        ("classes", json!({"pii": 3}), "classification", "pii=3", "pii=2", json!({"pii": 2})),
        ("max_depth", json!(3), "depth", "3 more delegations", "2 below this child", json!(2)),
        ("steps", json!(11), "steps", "11", "10", json!(10)),
        ("budget", json!("5.000001"), "budget", "5.000001", "5.00", json!("5.00")),
        ("rate", json!("1/1s"), "rate", "1/1s", "20/1m", json!("20/1m")),
        ("escalate_at", json!(3), "approval", "3", "tier 2 and above, crm.delete", json!(2)),
    ];
    // Through a hop that names nothing, so that the limit comes from further up.
    let mut root = limits();
    root["max_depth"] = json!(4);
    let parent = mint(grant(&root).for_root().unwrap()).delegate(to("middle")).unwrap();
    for (field, value, dimension, asked, limit, clamped) in cases {
        let wider = grant(&json!({ field: value }));
        let dimension = serde_json::from_value(json!(dimension)).unwrap();
        let expected = Error::Wider { dimension, asked: asked.into(), limit: limit.into() };
        assert_eq!(parent.delegate(wider.clone()).unwrap_err(), expected);
        let child = parent.delegate(wider.clamp()).unwrap();
        assert_eq!(json!(child.hops()[2].caveats), json!({ field: clamped }));
    }
    assert_refused(
        parent.delegate(to("worker").workspace("/w/app/keys/old")),
        r#"workspace: it asks for "/w/app/keys/old", and the parent's limit is outside /w/app/keys"#,
    );
}

#[test]
fn a_rule_is_refused_if_it_is_wider_than_the_parents_on_that_argument() {
    for (parent, narrower, wider) in [
        (
            "1..5",
            &["1..5", "2..4", "=5", "in 1,2.5"][..],
            &["0..5", "1..6", "1..", "..5", "in 5,6", "absent"][..],
        ),
        ("1..", &["1..", "2..9"], &["..9"]),
        ("..5", &["..5", "-9..5"], &["1.."]),
        ("in a,b", &["=a", "in b,a", "glob *"], &["=c", "in a,c", "1..2"]),
        ("under /w", &["under /w", "under /w/a", "=/w/a"], &["under /", "under /w2"]),
        (
            "host *.a.test",
            &["host x.a.test", "host *.x.a.test"],
            &["host a.test", "domain x.a.test"],
        ),
        ("domain a.test", &["domain A.test", "=ann@a.test"], &["domain *.a.test"]),
        ("absent", &["absent"], &["=1"]),
        ("glob a*", &["glob *", "=b"], &[]),
    ] {
        let rule = |rule: &str| parsed::<ArgRule>(&format!("pay:n {rule}"));
        let token = mint(lead().arg(rule(parent)));
        for child in narrower {
            assert!(token.delegate(to("worker").arg(rule(child))).is_ok(), "{child} in {parent}");
        }
        for child in wider {
            let error = token.delegate(to("worker").arg(rule(child))).unwrap_err();
            assert!(
                matches!(error, Error::Wider { dimension: Dimension::Argument, .. }),
                "{child}"
            );
        }
    }
    for elsewhere in ["pay:m 0..9", "refund:n 0..9"] {
        assert!(limited().delegate(to("worker").arg(parsed(elsewhere))).is_ok());
    }
}

#[test]
fn the_effective_grant_keeps_the_strictest_rules() {
    for (parent, child, kept) in [
        ("pay:n 1..5", "pay:n 2..3", &["pay:n 2..3"][..]),
        ("pay:n 1..5", "pay:n 3..9", &["pay:n 1..5", "pay:n 3..9"]),
        ("pay:n 1..5", "pay:m 2..3", &["pay:m 2..3", "pay:n 1..5"]),
        ("*:n 1..5", "pay:n 2..3", &["*:n 1..5", "pay:n 2..3"]),
        ("pay:n 1..5", "*:n 2..3", &["*:n 2..3"]),
        ("pay:n glob a*", "*:n glob a*", &["*:n glob a*"]),
        ("pay:n glob a*", "*:n glob b*", &["*:n glob b*", "pay:n glob a*"]),
        ("pay:n in 1,2", "pay:n in 2,1", &["pay:n in 1,2", "pay:n in 2,1"]),
    ] {
        let child = mint(lead().arg(parsed(parent))).delegate(to("w").arg(parsed(child)).clamp());
        let rules = child.unwrap().effective().args;
        assert_eq!(rules.iter().map(ArgRule::to_string).collect::<Vec<_>>(), kept);
    }
}

#[test]
fn the_same_ttl_works_and_ends_with_the_parent() {
    let parent = mint(lead());
    let later = || Grant::to("worker").issued_at(start() + MINUTE);
    assert_eq!(parent.delegate(later().ttl(HOUR)).unwrap().expires(), start() + HOUR);
    assert_eq!(parent.delegate(later().ttl(MINUTE)).unwrap().expires(), start() + 2 * MINUTE);
    assert_refused(
        parent.delegate(later().ttl(HOUR + SECOND)),
        "expiry: it asks for a TTL of 1h 1s, and the parent's limit is a TTL of 1h",
    );
    let clamped = parent.delegate(later().ttl(2 * HOUR).clamp()).unwrap();
    assert_eq!(clamped.hops()[1].caveats.expires, Some(start() + MINUTE + HOUR));
    assert_eq!(mint(lead().expires(start() + MINUTE)).expires(), start() + MINUTE);
}

#[test]
fn an_expired_or_sealed_parent_cannot_delegate() {
    let at = |elapsed| mint(lead()).delegate(Grant::to("worker").issued_at(start() + elapsed));
    assert!(at(HOUR - MICROSECOND).is_ok());
    assert_eq!(at(HOUR).unwrap_err(), Error::ParentExpired(start() + HOUR));
    let sealed = mint(lead()).delegate(to("worker").max_depth(0)).unwrap();
    assert_eq!(sealed.delegate(to("next")).unwrap_err().code(), "wider");
}

#[test]
fn a_grant_that_nobody_means_is_refused() {
    let secret = mint(lead()).expose();
    for (grant, words) in [
        (lead().scopes([""]), "is empty"),
        (lead().scopes(["Read,Write"]), "comma"),
        (lead().scopes(["Read Write"]), "comma"),
        (lead().scopes(["Read\0*"]), "has a *"),
        (lead().scopes(["Read\0Bash"]), "control"),
        (lead().scopes(["crm*"]), "has a *"),
        (lead().approve("*.delete"), "has a *"),
        (lead().audience(""), "audience"),
        (lead().audience("a\0b"), "audience"),
        (lead().workspace("app"), "not an absolute path"),
        (lead().exclude("/a\0/b"), "not an absolute path"),
        (lead().ttl(std::time::Duration::ZERO), "no later than its start"),
        (lead().not_before(start() + HOUR), "no later than its start"),
        (lead().purpose(&secret), "holds a token or key"),
        (lead().scopes([&secret]), "holds a token or key"),
        (lead().workspace(format!("/{secret}")), "holds a token or key"),
        (lead().arg(parsed(&format!("Read:key ={secret}"))), "holds a token or key"),
    ] {
        assert_refused(keyring().mint("alice", grant), words);
    }
    assert_refused(to("lead").ttl(HOUR).for_root(), "must name its scopes");
    assert_refused(to("lead").scopes(["Read"]).for_root(), "a TTL or an expiry");
    assert!(lead().for_root().is_ok());
}

#[test]
fn inspecting_shows_each_hop_and_says_that_it_is_unverified() {
    let root = mint(lead());
    let child = root.delegate(to("worker").purpose("read the log").tier(1)).unwrap();
    let (issued, expires) = ("2027-01-01T00:00:00Z", "2027-01-01T01:00:00Z");
    let expected = json!({
        "verified": false, "key_id": "0000000c", "subject": "alice",
        "hops": [
            {"id": root.id(), "depth": 0, "agent": "lead", "purpose": null, "issued": issued,
             "caveats": {"scopes": ["*"], "expires": expires, "max_depth": 5}},
            {"id": child.id(), "depth": 1, "agent": "worker", "purpose": "read the log",
             "issued": issued, "caveats": {"tier": 1}},
        ],
        "effective": {"scopes": ["*"], "tier": 1, "expires": expires, "max_depth": 4},
    });
    assert_eq!(json!(parsed::<Token>(&child.expose()).inspect()), expected);
}

#[test]
fn a_long_list_of_scopes_narrows_as_a_short_one_does() {
    let parent = mint(lead().scopes(["crm.*", "Read"]));
    for count in [1, 20] {
        let mut scopes: Vec<_> = (0..count).map(|index| format!("crm.t{index}")).collect();
        assert!(parent.delegate(to("w").scopes(&scopes)).is_ok());
        scopes.push("Write".into());
        assert_refused(parent.delegate(to("w").scopes(&scopes)), "Write");
    }
}

#[test]
fn the_slower_rate_holds_whichever_hop_has_it() {
    let [slow, fast] =
        ["1/1m", "9/1m"].map(|rate| Caveats { rate: Some(parsed(rate)), ..Caveats::default() });
    assert_eq!([slow.intersect(&fast), fast.intersect(&slow)], [slow.clone(), slow]);
}
