//! Each feature on an input and on one ten times as large. The ratio should be ten or less.
#![allow(clippy::unwrap_used)]

mod support {
    pub mod race;
}

use std::time::Duration;

use serde_json::{Value, json};
use subgrant::{Action, Arguments, Grant, Holder, Keyring, Named, Token, Verifier};
use support::race::Race;

fn root() -> Grant<Named, Named> {
    Grant::to("lead").scopes(["tool"]).ttl(Duration::from_secs(3600)).max_depth(32)
}

/// Times what `prepare` makes for `large` and for a tenth of it.
fn scale<'a, T, Job: FnMut() -> T + 'a>(name: &str, large: usize, prepare: impl Fn(usize) -> Job) {
    let mut race = Race::default();
    let names = [large, large / 10].map(|size| {
        let name = format!("{name}: {size}");
        race.enter(&name, prepare(size));
        name
    });
    race.run().compare(&names[0], &names[1], "at most about 10");
}

fn main() {
    let keyring = Keyring::generate().unwrap();
    let verifier = &Verifier::stateless(&keyring);
    let mint = |grant| keyring.mint("alice", grant).unwrap();
    let deep = |hops| {
        (1..hops).fold(mint(root()), |token, _| {
            token.delegate(Grant::to("worker").scopes(["tool"])).unwrap()
        })
    };
    let scopes =
        |count: usize| (0..count).map(|index| format!("app.t{index:03}")).collect::<Vec<_>>();
    let wide = |count| mint(root().scopes(scopes(count)));
    let allow = |token: Token, scope: String, arguments: Value| {
        let (text, json) = (token.expose(), arguments.to_string());
        move || {
            let arguments: Arguments = json.parse().unwrap();
            assert!(verifier.authorize(&text, &Action::new(&scope).arguments(&arguments)).is_ok());
        }
    };
    let ruled = |rule: &str| mint(root().arg(rule.parse().unwrap()));

    scale("decide, hops", 33, |hops| allow(deep(hops), "tool".into(), json!({})));
    scale("decide, scopes", 300, |count| {
        allow(wide(count), scopes(count).pop().unwrap(), json!({}))
    });
    scale("decide, argument rules", 50, |count| {
        let grant = (0..count)
            .fold(root(), |grant, index| grant.arg(format!("tool:n{index} 1..5").parse().unwrap()));
        allow(
            mint(grant),
            "tool".into(),
            (0..count).map(|index| (format!("n{index}"), 3)).collect(),
        )
    });
    scale("decide, bytes of one argument", 1 << 20, |bytes| {
        allow(ruled("tool:text glob *"), "tool".into(), json!({"text": "x".repeat(bytes)}))
    });
    scale("decide, array elements", 50_000, |count| {
        allow(ruled("tool:n 1..5"), "tool".into(), json!({"n": vec![3; count]}))
    });
    scale("decide, argument names", 10_000, |count| {
        allow(
            ruled("tool:force absent"),
            "tool".into(),
            (0..count).map(|index| (format!("Key{index}"), 3)).collect(),
        )
    });
    scale("refuse a forgery, bound hops", 33, |hops| {
        let name = "a/b/c/d/e/f/g/h";
        let holder = |token| {
            Holder::with_keys(
                token,
                ["lead", "a", "b"].map(|name| keyring.agent_key(name).unwrap()),
            )
            .unwrap()
        };
        let token = (1..hops).fold(mint(root().bound()), |token, depth| {
            let agent = if depth % 2 == 0 { name.to_owned() } else { name.replacen('a', "b", 1) };
            holder(token).delegate(Grant::to(agent).bound()).unwrap()
        });
        let mut text = token.expose();
        let at = text.len() - 5;
        text.replace_range(at..=at, if &text[at..=at] == "A" { "B" } else { "A" });
        move || assert!(verifier.authorize(&text, &Action::new("tool")).is_err())
    });
    scale("delegate, scopes", 300, |count| {
        let (parent, scopes) = (wide(count), scopes(count));
        move || parent.delegate(Grant::to("worker").scopes(&scopes)).unwrap().expose()
    });
    scale("effective grant, scopes", 300, |count| {
        let token = wide(count).delegate(Grant::to("worker").scopes(scopes(count))).unwrap();
        move || token.effective()
    });
    scale("effective grant, hops", 33, |hops| {
        let token = deep(hops);
        move || token.effective()
    });
    scale("report and verify, bytes", 1 << 20, |bytes| {
        let lead = Holder::new(mint(root())).unwrap();
        let (worker, payload) = (lead.spawn(Grant::to("worker")).unwrap(), "x".repeat(bytes));
        move || {
            lead.verify_report::<String>(
                &worker.report("task", &payload, &[]).unwrap(),
                &worker.token().id(),
                "task",
            )
            .unwrap()
        }
    });
}
