//! Each stateless caveat at its boundaries, and what a denial says.

use serde_json::json;
use subgrant::*;

use crate::by_hand;
use crate::support::*;

fn decide(grant: Grant<Named, Named>, action: Action<'_>) -> Decision {
    stateless().authorize(&mint(grant).expose(), &action)
}

#[test]
fn scopes_match_exactly_or_by_whole_segments() {
    for (granted, clear, refused) in [
        ("Read", &["Read"][..], &["read", "Rea", "Read.x", "ReadAll", "*", ""][..]),
        ("crm.*", &["crm.read", "crm.a.b"], &["crm", "crm.", "crmx.read", "x.crm.read", "*"]),
        ("*", &["Read", "a.b"], &[]),
    ] {
        let decide =
            |scope| outcome(decide(to("lead").scopes([granted]).ttl(HOUR), Action::new(scope)));
        clear.iter().for_each(|scope| assert_eq!(decide(scope), "allow", "{scope}"));
        refused.iter().for_each(|scope| assert_eq!(decide(scope), "scope at 0", "{scope}"));
    }
    let stray_star = by_hand::append(&mint(lead()).expose(), &hop(&[(9, cbor!("Re*\0"))]));
    assert_eq!(outcome(stateless().authorize(&stray_star, &read())), "scope at 1");
}

#[test]
fn an_empty_set_allows_nothing() {
    let root = mint(lead()).expose();
    for (key, expected) in [(9, "scope at 1"), (11, "audience at 1"), (12, "workspace at 1")] {
        let token = by_hand::append(&root, &hop(&[(key, cbor!(""))]));
        let decision = stateless().authorize(&token, &read().path("/w"));
        assert_refused(decision.clone(), "(none)");
        assert_eq!(outcome(decision), expected);
    }
}

#[test]
fn a_tier_is_a_ceiling_and_must_be_stated() {
    assert!(decide(lead().tier(0), read().tier(0)).is_ok());
    assert!(decide(lead().tier(255), read().tier(255)).is_ok());
    assert_refused(decide(lead().tier(0), read().tier(1)), "tier 1 is above the limit of 0");
    assert_eq!(outcome(decide(lead().tier(255), read())), "tier at 0");
    assert_eq!(outcome(decide(lead().escalate_at(9), read())), "tier at 0");
}

#[test]
fn a_token_works_from_its_start_until_just_before_its_expiry() {
    let second = Timestamp::from_secs;
    let grant = lead().issued_at(second(1)).not_before(second(50)).expires(second(100));
    let at = |micros| outcome(decide(grant.clone(), read().at(Timestamp::from_micros(micros))));
    assert_eq!(
        [49_999_999, 50_000_000, 99_999_999, 100_000_000].map(at),
        ["not_yet_valid at 0", "allow", "allow", "expired at 0"]
    );
}

#[test]
fn an_audience_needs_a_verifier_of_that_name() {
    assert!(decide(lead().audience("a").audience(AUDIENCE), read()).is_ok());
    assert_refused(decide(lead().audience("tools"), read()), r#""tools.test" is not among tools"#);
    let unnamed = Verifier::stateless(&keyring()).clock(start);
    let token = mint(lead().audience(AUDIENCE)).expose();
    assert_eq!(outcome(unnamed.authorize(&token, &read())), "audience at 0");
}

#[test]
fn every_path_must_lie_in_the_workspace() {
    let app = || lead().workspace("/w/app").workspace("/tmp");
    for inside in ["/w/app", "/w/app/", "/w/app/x", "//w/./app/a/../x", "/../w/app/..x", "/tmp/y"] {
        assert!(decide(app(), read().path(inside)).is_ok(), "{inside}");
    }
    for outside in
        ["/w/app2/x", "/w/app/../x", "/w/app/..", "/w", "/", "/W/app", "w/app", "", "/w/app/\0"]
    {
        assert_eq!(outcome(decide(app(), read().path(outside))), "workspace at 0", "{outside}");
        // Wherever it stands, in a list on the stack or one past that.
        for (length, position) in [(2, 0), (2, 1), (6, 0), (6, 4), (6, 5)] {
            let mut paths = vec!["/tmp/y"; length];
            paths[position] = outside;
            assert_eq!(outcome(decide(app(), read().paths(&paths))), "workspace at 0");
        }
    }
    assert!(decide(lead().workspace("/"), read().path("/etc")).is_ok());
    assert!(decide(app(), read().no_paths()).is_ok());
    assert!(decide(lead(), read().path("relative")).is_ok());
    assert_refused(decide(app(), read()), "does not say which paths");
    assert_refused(decide(app(), read().paths(["/tmp", "x"])), r#"path "x" is not absolute"#);
    assert_refused(decide(app(), read().path("/w/x")), r#"path "/w/x" is not in /w/app, /tmp"#);
}

#[test]
fn an_exclusion_also_stops_what_could_recurse_into_it() {
    let clears = |action| decide(lead().exclude("/w/keys"), action).is_ok();
    for (path, recursive, flat) in [
        ("/w/keys", false, false),
        ("/w/keys/a", false, false),
        ("/w/keys2", true, true),
        ("/w", false, true),
        ("/", false, true),
        ("keys", false, false),
    ] {
        assert_eq!(clears(read().path(path)), recursive, "{path}");
        assert_eq!(clears(read().path(path).non_recursive()), flat, "{path}");
    }
    assert!(clears(read().no_paths()) && !clears(read()));
}

#[test]
fn a_resolver_sees_through_links_in_exclusions_and_arguments() {
    let resolve = |path: &str| (path != "/w/loop").then(|| path.replace("/w/door", "/other"));
    let behind_door = |action: Action<'static>| {
        outcome(decide(lead().exclude("/w/door"), action.resolver(&resolve)))
    };
    assert_eq!(behind_door(read().path("/other/old.txt")), "workspace at 0");
    assert_eq!(behind_door(read().path("/w/x")), "allow");
    let unresolved =
        |action: Action<'static>| decide(lead().exclude("/w/loop"), action.resolver(&resolve));
    assert_refused(unresolved(read().path("/w/x")), "cannot be resolved");
    assert!(unresolved(read().no_paths()).is_ok());

    for (path, clears) in [("/w/x", true), ("/w/door/old.txt", false), ("/w/loop", false)] {
        let arguments = json!({ "p": path }).try_into().unwrap();
        let action = read().arguments(&arguments).resolver(&resolve);
        assert_eq!(decide(lead().arg(parsed("Read:p under /w")), action).is_ok(), clears, "{path}");
    }
}

#[test]
fn a_class_is_capped_and_must_be_stated() {
    let decide = |action| decide(lead().class("pii", 2), action);
    assert!(decide(read().class("pii", 2).class("health", 9)).is_ok());
    assert_refused(decide(read().class("pii", 3)), r#""pii" at level 3 is above the cap of 2"#);
    assert_eq!(outcome(decide(read().class("pii", 3).class("pii", 0))), "classification at 0");
    assert_eq!(outcome(decide(read().class("health", 0))), "classification at 0");

    let twice =
        by_hand::append(&mint(lead()).expose(), &hop(&[(14, cbor!([["pii", 1], ["pii", 3]]))]));
    assert_eq!(parsed::<Token>(&twice).effective().classes["pii"], 1);
    assert_eq!(
        outcome(stateless().authorize(&twice, &read().class("pii", 2))),
        "classification at 1"
    );
}

fn with_rule(rule: &str, arguments: &str) -> Decision {
    decide(lead().arg(parsed(rule)), read().arguments(&parsed(arguments)))
}

#[test]
fn each_rule_clears_only_what_it_names() {
    #[rustfmt::skip]
    let cases = [
        ("1..5", json!([1, 3, 5, 2.5, 5.0, [1, 5]]),
            json!([0, 6, 0.999, 5.001, -3, null, "3", true, [], [1, 6], [[1]], {"n": 3}])),
        ("-1.5..-0.5", json!([-1.5, -1, -0.5]), json!([-2, -1.6, -0.4, 0, 0.5])),
        ("0..", json!([0, u64::MAX, 9007199254740991.0]), json!([-1, -0.1, 9007199254740992.0])),
        ("..0", json!([0, i64::MIN]), json!([1, 0.1, -1e30])),
        ("=9007199254740993", json!([9007199254740993_u64]),
            json!([9007199254740992_u64, 9007199254740994_u64, 9007199254740993.0, "9007199254740993"])),
        ("=3", json!([3, 3.0]), json!(["3", 3.5, true])),
        (r#"="3""#, json!(["3"]), json!([3])),
        ("in a, true,null", json!(["a", true, null, ["a", null]]), json!(["A", "a,true", "true", false, 1])),
        ("in []", json!([]), json!([null, [], ""])),
        ("glob logs/*.txt", json!(["logs/a.txt"]),
            json!(["logs/x/a.txt", "logs/a.txt.bak", "x/logs/a.txt", "logs/a\0.txt", 1])),
        ("glob logs/**", json!(["logs/x/a", "logs/..a"]), json!(["logs/../secret", "logs/.."])),
        ("under /w/app", json!(["/w/app", "/w/app/./x"]), json!(["/w/app2/x", "/w/app/../x", "x", 1])),
        ("host wiki.test", json!(["https://WIKI.test/p", "HTTP://wiki.test:8080", "https://wiki.test/é?a#b"]),
            json!(["https://mywiki.test/", "https://a.wiki.test", "https://wiki.test.else.test",
                "https://wiki.test@else.test", "https://else.test@wiki.test", "https://else.test\\@wiki.test",
                "https://else.test/wiki.test", "https://wiki%2Etest", "ftp://wiki.test", "https:wiki.test",
                "//wiki.test", "wiki.test", " https://wiki.test", "https://wiki.test/\nx"])),
        ("host *.wiki.test", json!(["https://a.wiki.test", "https://a-b.c_d.WIKI.test"]),
            json!(["https://wiki.test", "https://.wiki.test", "https://awiki.test", "https://a%2f.wiki.test"])),
        ("domain corp.test", json!(["ann@corp.test", "a.b+c@CORP.test"]),
            json!(["ann@mycorp.test", "ann@a.corp.test", "@corp.test", "corp.test", "a@else.test@corp.test",
                "a@else.test,b@corp.test", "a%else.test@corp.test", "Ann <ann@corp.test>"])),
        ("domain *.corp.test", json!(["ann@a.corp.test"]), json!(["a@else.test,b.corp.test"])),
    ];
    for (rule, clear, refused) in cases {
        let decide = |arguments: serde_json::Value| {
            outcome(with_rule(&format!("Read:n {rule}"), &arguments.to_string()))
        };
        for (values, expected) in [(clear, "allow"), (refused, "argument at 0")] {
            for value in values.as_array().unwrap() {
                assert_eq!(
                    decide(json!({ "n": value, "free": {} })),
                    expected,
                    "{value} for {rule}"
                );
            }
        }
        assert_eq!(decide(json!({})), "argument at 0");
    }
}

#[test]
fn an_absent_argument_is_absent_in_every_case() {
    assert!(with_rule("Read:skip absent", r#"{"skipped": 1, "a": {"skip": 1}}"#).is_ok());
    for key in ["skip", "SKIP", "ſkip", "s\u{212a}ip"] {
        let arguments = json!({ key: null }).to_string();
        assert_refused(with_rule("Read:skip absent", &arguments), "must be absent");
    }
    assert_refused(decide(lead().arg(parsed("Read:skip absent")), read()), "states no arguments");
}

#[test]
fn a_rule_applies_to_its_scopes_and_names_the_value() {
    assert!(with_rule("Write:n 1..5", "{}").is_ok());
    for (value, shown) in
        [("6", "6"), (r#""x""#, r#""x""#), ("[[1]]", "a nested array"), ("{}", "an object")]
    {
        assert_eq!(
            refusal(with_rule("*:n 1..5", &format!(r#"{{"n": {value}}}"#))),
            format!(
                r#"denied at depth 0 (lead): argument "n" is {shown}, which does not meet `1..5`"#
            )
        );
    }
}

#[test]
fn a_custom_caveat_needs_a_handler_that_agrees() {
    let verifier = stateless().custom("only", |scope: String, action| scope == action.scope());
    let decide = |caveat| {
        outcome(verifier.authorize(&mint(lead().custom(parsed(caveat))).expose(), &read()))
    };
    assert_eq!(
        [r#"only="Read""#, r#"only="Bash""#, "only=1", r#"other="Read""#].map(decide),
        ["allow", "custom at 0", "custom at 0", "unknown_caveat at 0"]
    );
}

#[test]
fn an_unknown_caveat_can_be_inspected_and_denies_all_below_it() {
    let unknown = hop(&[(23, cbor!({"any": "shape"})), (u64::MAX, cbor!(1))]);
    let token: Token = parsed(&by_hand::append(&mint(lead()).expose(), &unknown));
    assert_eq!(token.hops()[1].unknown_caveat, Some(23));
    assert_eq!(token.effective().scopes, Some(vec![]));
    let child = token.delegate(to("worker")).unwrap();
    assert_eq!(outcome(stateless().authorize(&child.expose(), &read())), "unknown_caveat at 1");
}

#[test]
fn the_deepest_hop_that_refuses_is_named() {
    let middle = mint(lead().tier(2)).delegate(to("middle").tier(1)).unwrap();
    let last = middle.delegate(to("last")).unwrap();
    let decision = stateless().authorize(&last.expose(), &read().tier(3));
    let expected = json!({
        "decision": "deny", "reason": "tier", "depth": 1, "hop": middle.id(), "agent": "middle",
        "message": "denied at depth 1 (middle): tier 3 is above the limit of 1",
    });
    assert_eq!(json!(DecisionJson::from(&decision)), expected);
}

#[test]
fn a_long_set_is_cut_short_in_a_denial() {
    let grant = to("lead").scopes((0..14).map(|n| n.to_string())).ttl(HOUR);
    assert_refused(decide(grant, read()), "9, 10, 11 and 2 more");
}

#[test]
fn a_token_offers_only_the_tools_that_could_clear() {
    let grant = to("lead").scopes(["Read"]).tier(1).workspace("/w").budget(parsed("1")).ttl(HOUR);
    let token = stateless().verify(&mint(grant).delegate(to("worker")).unwrap().expose()).unwrap();
    let free = |action: Action<'static>| action.cost(Amount::ZERO);
    assert!(token.offers(&free(read().tier(1).no_paths())));
    assert!(!token.offers(&free(Action::new("Bash").tier(1).no_paths())));
    assert!(!token.offers(&free(read().tier(2).no_paths())));
    assert!(!token.offers(&free(read().tier(1))));
    assert!(!token.offers(&read().tier(1).no_paths()));
}

#[test]
fn a_path_is_cleaned_exactly_when_a_name_is_empty_a_dot_or_two() {
    const NAMES: [&str; 7] = ["", ".", "..", ".git", "-x", "a", "\0"];
    for (first, second) in NAMES.into_iter().flat_map(|first| NAMES.map(|second| (first, second))) {
        let text = format!("/w/{first}/{second}");
        let is_clean = [first, second].iter().all(|name| !["", ".", "..", "\0"].contains(name));
        let cleaned = path::clean(&text);
        assert_eq!(matches!(cleaned, Some(std::borrow::Cow::Borrowed(_))), is_clean, "{text:?}");
        assert_eq!(cleaned.is_none(), text.contains('\0'), "{text:?}");
    }
    for (text, clean) in [("/.", "/"), ("/..", "/"), ("//a", "/a"), ("/a//b", "/a/b")] {
        assert_eq!(path::clean(text).unwrap(), clean);
    }
}

#[test]
fn a_link_outside_the_workspace_clears_only_if_it_leads_to_the_workspace_itself() {
    let token = mint(lead().workspace("/w/app")).expose();
    let clears = |target: &'static str| {
        let resolve = |_: &str| Some(target.to_owned());
        stateless().authorize(&token, &read().path("/link").resolver(&resolve)).is_ok()
    };
    assert!(clears("/w/app"));
    assert!(!clears("/w/app/file"));
}

#[test]
fn a_chain_that_fills_every_depth_limit_stands() {
    let root = mint(lead().max_depth(1));
    let child = root.delegate(to("worker").max_depth(0)).unwrap();
    let verified = stateless().verify(&child.expose()).unwrap();
    assert_eq!(stateless().admit(&verified, &read()), Ok(()));
}
