//! The token commands, through the binary.
#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod approval;
mod bound;
mod caveats;
mod counters;
mod delegation;
mod docs;
mod keys;
mod limits;
mod paths;
mod reports;
mod revocation;
mod secrets;
mod terminal;
mod vectors;

use support::{Machine, Outcome};

const LEAD: &str = "--agent lead --scope Read --scope Write --scope Bash --ttl 1h";

impl Machine {
    /// `allow`, or the reason why not. The exit status must agree.
    #[track_caller]
    fn decide(&self, token: &str, flags: &str) -> String {
        let outcome = self.run(&format!("check --json {flags}"), token);
        let json = outcome.json();
        let status = match json["decision"].as_str().unwrap() {
            "allow" => 0,
            "needs_approval" => 3,
            _ => 1,
        };
        assert_eq!(outcome.status, status, "{outcome:#?}");
        json["reason"].as_str().unwrap_or("allow").to_owned()
    }

    /// Checks each row: the action's flags, and what [`Machine::decide`] must say.
    #[track_caller]
    fn expect(&self, token: &str, rows: &[(&str, &str)]) {
        for (flags, expected) in rows {
            assert_eq!(self.decide(token, flags), *expected, "{flags}");
        }
    }

    /// A machine that holds this keyring.
    fn with_keyring(json: &str) -> Self {
        let machine = Self::new();
        std::fs::create_dir(machine.home()).unwrap();
        std::fs::write(machine.home().join("keyring.json"), json).unwrap();
        machine
    }

    fn hop_id(&self, token: &str) -> String {
        let json = self.run("inspect --json", token).json();
        json["hops"].as_array().unwrap().last().unwrap()["id"].as_str().unwrap().to_owned()
    }

    fn key(&self, kind_and_name: &str) -> String {
        self.run(&format!("key {kind_and_name}"), "").ok()
    }

    fn as_agent(&self, key: &str, arguments: &str, input: &str) -> Outcome {
        Outcome::of(self.command(arguments).env("SUBGRANT_AGENT_KEY", key), input)
    }

    fn as_approver(&self, key: &str, arguments: &str, input: &str) -> Outcome {
        Outcome::of(self.command(arguments).env("SUBGRANT_APPROVER_KEY", key), input)
    }
}

/// Runs `job` on `count` threads that start together.
fn at_once<T: Send>(count: usize, job: impl Fn() -> T + Sync) -> Vec<T> {
    let start = std::sync::Barrier::new(count);
    let job = || {
        start.wait();
        job()
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..count).map(|_| scope.spawn(job)).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}
