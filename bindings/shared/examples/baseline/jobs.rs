//! What is timed. A job with a size follows the same job at a tenth of that size.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};
use subgrant::{Amount, Custom, Grant, Holder, Keyring, Named, Token, limits};

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub enum Step {
    Mint,
    Delegate,
    Parse,
    Inspect,
    Effective,
    #[default]
    Authorize,
    AuthorizeAsync,
    VerifyAndCheck,
    Guard,
    GuardAsync,
    Prove,
    Approve,
    Report,
}

#[derive(Clone, Default, Serialize)]
pub struct Job {
    pub name: String,
    pub step: Step,
    pub tenfold: bool,
    pub token: String,
    pub denied: bool,
    pub store: Option<String>,
    /// An audit hook, and a handler for the caveat `region`.
    pub hooks: bool,
    // The terms of a new hop.
    pub scopes: Vec<String>,
    pub rules: Vec<String>,
    // The action.
    pub scope: String,
    pub tier: Option<u8>,
    pub paths: Option<Vec<String>>,
    pub path_arguments: Option<Vec<String>>,
    pub classes: Option<BTreeMap<String, u8>>,
    pub cost: Option<Amount>,
    pub arguments: Option<Value>,
}

pub fn all(keyring: &Keyring, folder: &str, redis: &str) -> Vec<Job> {
    use Step::*;
    let root = || Grant::to("lead").scopes(["tool"]).ttl(Duration::from_secs(3600)).max_depth(32);
    let chain = |grant: Grant<Named, Named>, hops: usize| {
        let narrow = |token: Token, _| token.delegate(Grant::to("worker").tier(1)).unwrap();
        let token = (1..hops).fold(keyring.mint("alice", grant).unwrap(), narrow).expose();
        let (scope, scopes) = ("tool".into(), vec!["tool".into()]);
        Job { token, scope, scopes, tier: Some(1), ..Job::default() }
    };
    let small = chain(root(), 3);
    let given = |arguments| Job { arguments: Some(arguments), ..small.clone() };
    let mut jobs = Vec::new();
    let mut add = |steps: &[Step], name: &str, job: Job| {
        let named = |&step| Job { name: format!("{step:?}, {name}"), step, ..job.clone() };
        jobs.extend(steps.iter().map(named));
    };

    add(&[Mint, Delegate, Parse, Inspect, Effective], "3 hops", small.clone());
    add(&[Authorize, AuthorizeAsync, VerifyAndCheck], "3 hops", small.clone());
    let letter = json!({ "to": "bob@corp.test", "copies": 2, "subject": "Hello" });
    add(&[Guard, GuardAsync, Prove, Approve, Report], "3 arguments", given(letter.clone()));
    let confined = chain(root().workspace(folder).class("pii", 2), 3);
    let confined = Job { classes: Some([("pii".into(), 1)].into()), ..confined };
    let paths = Some(vec![format!("{folder}/a"), format!("{folder}/résumé")]);
    let (arguments, cost) = (Some(letter), Some("0.25".parse().unwrap()));
    add(&[Authorize], "every fact", Job { paths, arguments, cost, ..confined.clone() });
    let (arguments, path_arguments) = (Some(json!({ "path": folder })), Some(vec!["path".into()]));
    add(&[Guard, GuardAsync], "a path", Job { arguments, path_arguments, ..confined });
    let regional = chain(root().custom(Custom::new("region", json!("eu"))), 3);
    add(&[Authorize], "two hooks", Job { hooks: true, ..regional });
    let refused = Job { denied: true, ..small.clone() };
    add(&[Authorize, AuthorizeAsync], "denied", Job { scope: "x".into(), ..refused.clone() });
    add(&[Authorize], "forged", Job { token: forged(&small.token), ..refused.clone() });
    add(
        &[Authorize],
        "worst forgery",
        Job { token: forged(&costliest(keyring, root())), ..refused },
    );
    let sqlite = format!("sqlite:{folder}/store.sqlite");
    for (name, url) in [("memory", "memory:"), ("SQLite", &sqlite), ("Redis", redis)] {
        let counted = Job { store: Some(url.into()), ..chain(root().steps(1 << 40), 3) };
        add(&[Authorize, AuthorizeAsync], name, counted);
    }

    let mut scale = |steps: &[Step], unit: &str, large: usize, job: &dyn Fn(usize) -> Job| {
        for step in steps {
            add(&[*step], &format!("{} {unit}", large / 10), job(large / 10));
            add(&[*step], &format!("{large} {unit}"), Job { tenfold: true, ..job(large) });
        }
    };
    scale(&[Delegate, Parse, Inspect, Effective, Authorize], "hops", 32, &|hops| {
        chain(root(), hops)
    });
    scale(&[Mint, Delegate, Inspect, Effective, Authorize], "scopes", 300, &|count| {
        let scopes: Vec<_> = (0..count).map(|index| format!("app.t{index:03}")).collect();
        let wide = chain(root().scopes(&scopes), 1);
        Job { scope: scopes[count - 1].clone(), scopes, ..wide }
    });
    scale(&[Mint, Inspect, Authorize], "rules", 50, &|count| {
        let rules: Vec<_> = (0..count).map(|index| format!("tool:n{index} 1..5")).collect();
        let grant = rules.iter().fold(root(), |grant, rule| grant.arg(rule.parse().unwrap()));
        Job { rules, arguments: Some(numbered("n", count)), ..chain(grant, 1) }
    });
    let bulky = [Authorize, Guard, Prove, Approve, Report];
    scale(&bulky, "bytes", 1_000_000, &|bytes| {
        given(json!({ "text": "a line\n".repeat(bytes / 7) }))
    });
    scale(&[Authorize], "bytes of Greek", 1_000_000, &|bytes| {
        given(json!({ "text": "λ".repeat(bytes / 2) }))
    });
    scale(&bulky, "elements", 200_000, &|count| given(json!({ "n": vec![1234; count] })));
    scale(&bulky, "keys", 70_000, &|count| given(numbered("Key", count)));
    jobs
}

fn numbered(prefix: &str, count: usize) -> Value {
    (0..count).map(|index| (format!("{prefix}{index}"), 3)).collect()
}

/// Every hop is bound to a name with the most segments, and padded until the token is full.
fn costliest(keyring: &Keyring, root: Grant<Named, Named>) -> String {
    let keys = ["0", "1"].map(|name| keyring.agent_key(name).unwrap());
    let padded = |bytes| {
        (0..limits::DEPTH).try_fold(keyring.mint("alice", root.clone())?, |token, depth| {
            let grant = Grant::to(format!("{}/b/c/d/e/f/g/h", depth % 2)).bound();
            Holder::with_keys(token, keys.clone())?.delegate(grant.purpose("x".repeat(bytes)))
        })
    };
    (1..200).rev().find_map(|bytes| padded(bytes).ok()).unwrap().expose()
}

fn forged(token: &str) -> String {
    let (start, end) = token.split_at(token.len() - 5);
    format!("{start}{}{}", if end.starts_with('A') { 'B' } else { 'A' }, &end[1..])
}
