//! The Rust side of both packages' `features` benchmark.
//!
//! It prints a keyring and every job as one line of JSON. Then, for each line `JOB CALLS` that it
//! reads, it prints the nanoseconds that one call of that job takes in Rust. It ends with its input.
#![allow(clippy::unwrap_used)]

mod jobs;

use std::hint::black_box;
use std::io::{BufRead, BufReader, stdin};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use subgrant::{Action, Grant, Holder, Keyring, Pending, Token, Verifier};
use subgrant_bindings::{Facts, OwnFiles};

use crate::jobs::{Job, Step};

fn main() {
    let (keyring, folder) = (Keyring::generate().unwrap(), tempfile::tempdir().unwrap());
    let redis = Redis::start(folder.path());
    let jobs = jobs::all(&keyring, folder.path().to_str().unwrap(), &redis.url);
    println!("{}", json!({ "keyring": *keyring.expose_json(), "jobs": jobs }));

    let prepared: Vec<_> = jobs.iter().map(|job| prepare(&keyring, job)).collect();
    for line in stdin().lines().map(Result::unwrap) {
        let (job, calls) = line.split_once(' ').unwrap();
        let (job, calls) = (&prepared[job.parse::<usize>().unwrap()], calls.parse().unwrap());
        let start = Instant::now();
        (0..calls).for_each(|_: u32| job());
        println!("{}", start.elapsed().as_nanos() as f64 / f64::from(calls));
    }
}

/// Where a package starts from its language's objects, Rust starts from JSON text.
fn prepare<'a>(keyring: &'a Keyring, job: &'a Job) -> Box<dyn Fn() + 'a> {
    let mut verifier = match &job.store {
        Some(url) => Verifier::new(keyring, subgrant_store::open(url).unwrap()),
        None => Verifier::stateless(keyring),
    };
    if job.hooks {
        verifier = verifier.custom("region", |region: String, _: &Action<'_>| region == "eu");
        verifier =
            verifier.audit(|record| serde_json::to_vec(record).map(drop).map_err(Into::into));
    }
    let (token, approver) =
        (Token::parse(&job.token).unwrap(), keyring.approver_key("alice").unwrap());
    let holder = Holder::with_keys(token.clone(), keyring.agent_key(token.agent())).unwrap();
    let worker =
        matches!(job.step, Step::Report).then(|| holder.spawn(Grant::to("worker")).unwrap());
    let json = job.arguments.as_ref().map(Value::to_string);
    let facts = move || Facts {
        tier: job.tier,
        paths: job.paths.as_ref().map(|paths| paths.iter().map(Into::into).collect()),
        classes: job.classes.iter().flatten().map(|(name, &level)| (name.into(), level)).collect(),
        cost: job.cost,
        arguments: json.as_ref().map(|json| json.parse().unwrap()),
        ..Facts::default()
    };
    let grant = || {
        let grant = Grant::to("worker").scopes(&job.scopes).ttl(Duration::from_secs(60));
        job.rules.iter().fold(grant, |grant, rule| grant.arg(rule.parse().unwrap()))
    };
    let (text, scope) = (&*job.token, &*job.scope);
    let expect = |allowed: bool| assert_eq!(allowed, !job.denied, "{}", job.name);
    Box::new(move || match job.step {
        Step::Mint => keep(keyring.mint("alice", grant()).unwrap().expose()),
        Step::Delegate => keep(token.delegate(grant()).unwrap().expose()),
        Step::Parse => keep(Token::parse(text).unwrap()),
        Step::Inspect => keep(token.inspect()),
        Step::Effective => keep(token.effective()),
        Step::Authorize | Step::AuthorizeAsync => {
            expect(verifier.authorize(text, &facts().action(scope)).is_ok());
        }
        Step::VerifyAndCheck => {
            expect(verifier.check(&verifier.verify(text).unwrap(), &facts().action(scope)).is_ok());
        }
        Step::Guard | Step::GuardAsync => {
            let facts = Facts { path_arguments: job.path_arguments.clone(), ..facts() };
            expect(OwnFiles::default().authorize(&verifier, text, scope, facts).unwrap().is_ok());
        }
        Step::Prove => keep(holder.prove("", &facts().action(scope)).unwrap()),
        Step::Approve => {
            keep(approver.approve(&Pending::of(&token, "", &facts().action(scope))).unwrap());
        }
        Step::Report => {
            let worker = worker.as_ref().unwrap();
            let report = worker.report("task", &job.arguments, &[]).unwrap();
            keep(holder.verify_report::<Value>(&report, &worker.token().id(), "task").unwrap());
        }
    })
}

fn keep<T>(result: T) {
    black_box(result);
}

struct Redis {
    url: String,
    server: Child,
}

impl Redis {
    fn start(folder: &Path) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut server = Command::new("redis-server")
            .args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--appendonly", "yes"])
            .current_dir(folder)
            .stdout(Stdio::piped())
            .spawn()
            .expect("redis-server is on the PATH");
        let mut log = BufReader::new(server.stdout.as_mut().unwrap()).lines();
        assert!(log.any(|line| line.unwrap().contains("Ready to accept")));
        Self { url: format!("redis://127.0.0.1:{port}"), server }
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.server.kill().and_then(|()| self.server.wait()).unwrap();
    }
}
