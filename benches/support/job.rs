//! The job that every benchmark times: each hop names an agent and narrows scopes, tier,
//! workspace and expiry, and the action reads one path.

use std::time::Duration;

use subgrant::{Action, Grant, Keyring, Named, Token};

pub const SUBJECT: &str = "alice";

pub struct Terms {
    pub agent: &'static str,
    pub scopes: &'static [&'static str],
    pub tier: u8,
    pub workspace: &'static str,
    pub seconds: u64,
}

pub const HOPS: [Terms; 3] = [
    Terms {
        agent: "orchestrator",
        scopes: &["Read", "Write", "Bash"],
        tier: 3,
        workspace: "/work",
        seconds: 3600,
    },
    Terms {
        agent: "report-worker",
        scopes: &["Read", "Write"],
        tier: 2,
        workspace: "/work/app",
        seconds: 1800,
    },
    Terms {
        agent: "log-reader",
        scopes: &["Read"],
        tier: 1,
        workspace: "/work/app/logs",
        seconds: 900,
    },
];

#[derive(Clone, Copy)]
pub struct Request {
    pub scope: &'static str,
    pub tier: u8,
    pub path: &'static str,
}

pub const READ_LOG: Request = Request { scope: "Read", tier: 1, path: "/work/app/logs/today.log" };

impl Terms {
    #[inline]
    pub fn grant(&self) -> Grant<Named, Named> {
        let grant = Grant::to(self.agent).scopes(self.scopes.iter().copied());
        grant.tier(self.tier).workspace(self.workspace).ttl(Duration::from_secs(self.seconds))
    }
}

impl Request {
    #[inline]
    pub fn action(self) -> Action<'static> {
        Action::new(self.scope).tier(self.tier).path(self.path)
    }
}

/// A chain of so many hops, each changed by `adjust`. Past the third, the last terms repeat.
pub fn chain(
    keyring: &Keyring,
    hops: usize,
    adjust: impl Fn(Grant<Named, Named>) -> Grant<Named, Named>,
) -> Token {
    let root = keyring.mint(SUBJECT, adjust(HOPS[0].grant())).expect("the terms are valid");
    (1..hops).fold(root, |parent, depth| {
        parent.delegate(adjust(HOPS[depth.min(2)].grant())).expect("the terms narrow")
    })
}
