//! The small values that people type: what each reads as, and why the rest is refused.

use std::fmt::{Debug, Display};
use std::str::FromStr;
use std::time::SystemTime;

use serde_json::json;
use subgrant::*;

use crate::support::*;

#[track_caller]
fn check<T>(accepted: &[(&str, &str)], refused: &[(&str, &str)])
where
    T: FromStr<Err = Error> + Display + Debug + PartialEq,
{
    for (typed, printed) in accepted {
        assert_eq!(parsed::<T>(typed).to_string(), *printed);
        assert_eq!(parsed::<T>(printed), parsed(typed));
    }
    for (typed, why) in refused {
        assert_refused(typed.parse::<T>(), why);
    }
}

#[test]
fn amounts_are_exact_and_never_negative() {
    check::<Amount>(
        &[
            ("0", "0.00"),
            (" $5.5 ", "5.50"),
            ("0.0000010", "0.000001"),
            ("1000000000", "1000000000.00"),
        ],
        &[
            ("-2", "negative"),
            ("0.0000001", "six decimal places"),
            ("1000000000.000001", "more than 1000000000"),
            ("18446744073709.551617", "more than 1000000000"),
            ("1,500", "not a number"),
            ("NaN", "not a number"),
            ("", "not a number"),
        ],
    );
    assert_eq!(parsed::<Amount>("1.25").as_micros(), 1_250_000);
}

#[test]
fn rates() {
    check::<Rate>(
        &[("20/1m", "20/1m"), ("20/minute", "20/1m"), (" 0 / 90 minutes", "0/1h 30m")],
        &[
            ("20", "not like 20/1m"),
            ("-1/1m", "not like 20/1m"),
            ("1/0s", "window"),
            ("1/5", "duration"),
        ],
    );
}

#[test]
fn times() {
    check::<Timestamp>(
        &[
            ("2027-01-31T09:00:00+01:00", "2027-01-31T08:00:00Z"),
            (" 1970-01-01 00:00:00.5z\n", "1970-01-01T00:00:00.5Z"),
        ],
        &[
            ("2027-01-31T09:00:00", "offset"),
            ("1969-12-31T23:59:59Z", "after 1970"),
            ("100", "offset"),
        ],
    );
    assert_eq!(Timestamp::from_secs(u64::MAX).to_string(), "9999-12-30T22:00:00Z");
    assert_eq!(Timestamp::from(SystemTime::from(start())), start());
    assert_eq!(Timestamp::from(SystemTime::UNIX_EPOCH - SECOND), Timestamp::MAX);
}

#[test]
fn durations() {
    for (typed, seconds) in
        [("90s", 90), ("1h30m", 5_400), ("1 hour", 3_600), (" 2 days", 172_800), ("PT1M", 60)]
    {
        assert_eq!(parse_duration(typed), Ok(seconds * SECOND));
        assert_eq!(parse_duration(&format_duration(seconds * SECOND)), Ok(seconds * SECOND));
    }
    for typed in ["", "90", "-1h", "1h ago", "1 month", "1y"] {
        assert_refused(parse_duration(typed), "invalid duration");
    }
}

#[test]
fn argument_rules() {
    const FORMS: &str = "write SCOPE:NAME";
    check::<ArgRule>(
        &[
            ("pay:n=5", "pay:n =5"),
            (" pay:to = ann lee ", r#"pay:to ="ann lee""#),
            ("mcp:pay:to in a, 2.5,true,null", r#"mcp:pay:to in "a",2.5,true,null"#),
            (r#"pay:to in "a,b", "c""#, r#"pay:to in "a,b","c""#),
            ("pay:n in [1]", "pay:n =1"),
            ("pay:n in []", "pay:n in []"),
            ("pay:n -1 .. 5.5", "pay:n -1..5.5"),
            ("pay:n 5..5", "pay:n 5..5"),
            ("pay:n ..5", "pay:n ..5"),
            ("fs:p under /a /", "fs:p under /a /"),
            ("fs.*:p glob  a b/*", "fs.*:p glob a b/*"),
            ("*:p under /w/./a/", "*:p under /w/a"),
            ("web:u host *.Wiki.test", "web:u host *.wiki.test"),
            ("mail:to domain Corp.test", "mail:to domain corp.test"),
            ("git:force absent", "git:force absent"),
        ],
        &[
            ("pay:n", FORMS),
            ("n =1", FORMS),
            ("pay: =1", FORMS),
            ("pay:n =", FORMS),
            ("pay:n glob", FORMS),
            ("pay:n absent now", FORMS),
            ("pay:n like 5", FORMS),
            (":n =1", "is empty"),
            ("pay*:n =1", "has a *"),
            ("pay:n 5..1", "below its start"),
            ("pay:n ..", "at least one end"),
            ("pay:n a..z", "must be numbers"),
            ("pay:n =18446744073709551616", "too large"),
            ("pay:n =[1]", "array or an object"),
            ("pay:n in a,,b", "after each comma"),
            (r#"pay:n in "a",b"#, "quotes"),
            ("pay:n in [a]", "quotes"),
            ("fs:p glob [a", "close its brackets"),
            ("fs:p glob [é]*", "must be ASCII"),
            ("fs:p glob !a", "not start with !"),
            ("fs:p under w", "absolute"),
            ("web:u host https://wiki.test", "no scheme or port"),
            ("mail:to domain *", "ASCII name"),
        ],
    );
    let rule: ArgRule = parsed("fs:p under /w");
    assert_eq!((rule.scope(), rule.argument(), rule.directory()), ("fs", "p", Some("/w")));
    assert_eq!(parsed::<ArgRule>("fs:p glob /w").directory(), None);
}

#[test]
fn custom_caveats() {
    check::<Custom>(
        &[(r#" region = {"is": "a=b"}"#, r#"region={"is":"a=b"}"#)],
        &[("region", "NAME=JSON"), (" =1", "NAME=JSON"), ("region=eu", "invalid JSON")],
    );
}

#[test]
fn ids() {
    let (root, nonce) = ("ab".repeat(16), "cd".repeat(8));
    let child = format!("{root}.{nonce}");
    let refused = [
        "",
        &root[2..],
        &nonce,
        &format!("{root}."),
        &format!("{root}{nonce}"),
        &format!("{child}cd"),
    ];
    check::<HopId>(
        &[(&format!(" {}\n", child.to_uppercase()), &child)],
        &refused.map(|id| (id, "hex digits")),
    );
    check::<KeyId>(&[(" 0000000C", "0000000c")], &[("0c", "8 hex digits")]);
    check::<PendingId>(&[(&root, &root)], &[(&nonce, "32 hex digits")]);
    assert_eq!(
        [8, 15, 16, 20, 24].map(|bytes| HopId::from_bytes(&vec![0; bytes]).is_some()),
        [false, false, true, false, true]
    );
}

#[test]
fn json_that_readers_disagree_on_is_refused() {
    for (text, why) in [
        (r#"{"path": "/etc", "path": "/w"}"#, r#"key "path" is repeated"#),
        (r#"{"a": [{"b": 1, "\u0062": 2}]}"#, r#"key "b" is repeated"#),
        (r#"{"name": 1, "NAME": 2}"#, "only by case"),
        (r#"{"Name": 1, "NAME": 2}"#, "only by case"),
        (r#"{"a": [{"ſ": 1, "s": 2}]}"#, "only by case"),
        (r#"{"n": 18446744073709551616}"#, "64 bits"),
        (r#"{"n": -9223372036854775809}"#, "64 bits"),
        (r#"{"a": {"$serde_json::private::RawValue": "1"}}"#, "$serde_json::private::"),
        ("[]", "not a JSON object"),
        ("{} {}", "trailing"),
    ] {
        assert_refused(text.parse::<Arguments>(), why);
    }
    let exact = json!({"A": u64::MAX, "b": i64::MIN, "c": [null, true, "x", 0.5]});
    assert_eq!(json!(parsed::<Arguments>(&format!("\u{feff}{exact}\r\n"))), exact);
    assert_eq!(json::parse("1e30"), Ok(json!(1e30)));
}

#[test]
fn only_an_integer_is_too_wide_whatever_stands_beside_it() {
    let wide = "18446744073709551616";
    let harmless = [
        format!(r#""{wide}", {{"a {wide}": "\" {wide}", "\\": "{wide}"}}"#),
        format!("{}, {}, -0, true", u64::MAX, i64::MIN),
        format!("{wide}.0, 0.{wide}, {wide}E2, 1e-{wide}, 0e+{wide}"),
    ];
    for beside in harmless {
        let text = format!("[1e30, {beside}]");
        assert_eq!(json::parse(&text), Ok(serde_json::from_str(&text).unwrap()));
        assert_refused(json::parse(&format!("[{beside},{wide}]")), "64 bits");
        assert_refused(json::parse(&format!("[{beside},-{}]", u64::MAX)), "64 bits");
    }
}

#[test]
fn arguments_inside_a_request_are_as_strict() {
    assert_refused(serde_json::from_str::<Vec<Arguments>>(r#"[{"p": 1, "p": 2}]"#), "repeated");
}

#[test]
fn untrusted_text_cannot_steer_a_terminal() {
    let hostile = "é \"ok\" 'a\\b'\u{1b}[2J\r\n\u{202e}";
    assert_eq!(text::printable(hostile), r#"é "ok" 'a\b'\u{1b}[2J\r\n\u{202e}"#);
    assert_eq!(text::quote("a\"\n"), r#""a\"\n""#);
    let longest = "é".repeat(200);
    assert_eq!(text::quote(&longest), format!("\"{longest}\""));
    assert_eq!(text::quote(&format!("{longest}x")), format!("\"{longest}\"…"));

    let token = mint(to(hostile).scopes(["Bash"]).workspace(format!("/{hostile}")).ttl(HOUR));
    let decide = |action: Action<'_>| {
        DecisionJson::from(&stateless().authorize(&token.expose(), &action)).message
    };
    let bash = || Action::new("Bash");
    for message in
        [decide(Action::new(hostile)), decide(bash().path("/\u{1b}")), decide(bash().no_paths())]
    {
        assert!(!message.contains(char::is_control), "{message:?}");
    }
}

#[test]
fn the_time_is_the_systems() {
    let before = Timestamp::from(std::time::SystemTime::now());
    assert!(before <= Timestamp::now() && Timestamp::now() < before + HOUR);
}

#[test]
fn an_action_shows_a_handler_its_arguments() {
    let arguments: Arguments = parsed(r#"{"n": 1}"#);
    assert_eq!(read().arguments(&arguments).all_arguments(), Some(&arguments));
    assert_eq!(read().all_arguments(), None);
}
