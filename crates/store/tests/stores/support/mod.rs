//! An empty store of each kind, with a keyring and a verifier.

pub mod child;
pub mod servers;

use std::any::Any;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::Duration;

use subgrant::store::{Agent, Quota};
use subgrant::{Action, Amount, Denial, Grant, Keyring, Named, Store, Token, Verifier};
use subgrant_store::Options;

use self::servers::{Cluster, Server};

pub const HOUR: Duration = Duration::from_secs(3_600);
pub const ALLOWED: &str = "allowed";
pub const UNAVAILABLE: &str = "store_unavailable";

/// Makes each of these functions a test on each kind of store.
macro_rules! on_every_store {
    ($($test:ident),* $(,)?) => {
        on_every_store!(@on memory Memory $($test)*);
        on_every_store!(@on sqlite Sqlite $($test)*);
        on_every_store!(@on redis Redis $($test)*);
        on_every_store!(@on cluster Cluster $($test)*);
    };
    (@on $module:ident $kind:ident $($test:ident)*) => {
        mod $module {
            $(#[test]
            fn $test() {
                super::$test(crate::support::World::new(crate::support::Kind::$kind));
            })*
        }
    };
}

#[derive(Debug, Clone, Copy)]
pub enum Kind {
    Memory,
    Sqlite,
    Redis,
    Cluster,
}

pub struct World {
    pub url: String,
    pub keyring: Keyring,
    pub store: Arc<dyn Store>,
    pub verifier: Verifier,
    /// The directory or server, or the turn at the shared cluster.
    _place: Box<dyn Any>,
}

impl World {
    pub fn new(kind: Kind) -> Self {
        static CLUSTER: LazyLock<Mutex<Cluster>> = LazyLock::new(|| Mutex::new(Cluster::start()));
        let (url, place): (String, Box<dyn Any>) = match kind {
            Kind::Memory => ("memory:".into(), Box::new(())),
            Kind::Sqlite => {
                let directory = tempfile::tempdir().unwrap();
                (directory.path().join("store.db").display().to_string(), Box::new(directory))
            }
            Kind::Redis => {
                let server = Server::start("");
                (server.url(), Box::new(server))
            }
            Kind::Cluster => {
                let cluster = CLUSTER.lock().unwrap_or_else(PoisonError::into_inner);
                cluster.nodes.iter().for_each(|node| node.tell("FLUSHALL"));
                (cluster.url(), Box::new(cluster))
            }
        };
        Self { _place: place, ..Self::at(&url) }
    }

    /// Waits long enough for a busy machine.
    pub fn at(url: &str) -> Self {
        Self::with_options(url, Options { timeout: Duration::from_secs(60), ..Options::default() })
    }

    pub fn impatient(url: &str) -> Self {
        Self::with_options(url, Options { timeout: Duration::from_secs(1), ..Options::default() })
    }

    fn with_options(url: &str, options: Options) -> Self {
        let (keyring, store) = (Keyring::generate().unwrap(), options.open(url).unwrap());
        let verifier = Verifier::new(&keyring, store.clone());
        Self { url: url.into(), keyring, store, verifier, _place: Box::new(()) }
    }

    pub fn with_quota(self, per_root: u64, per_subtree: u64) -> Self {
        let options = Options { quota: Quota { per_root, per_subtree }, timeout: HOUR };
        Self { _place: self._place, ..Self::with_options(&self.url, options) }
    }

    pub fn with_keyring(self, keyring: &Keyring) -> Self {
        let verifier = Verifier::new(keyring, self.store.clone());
        Self { keyring: keyring.clone(), verifier, ..self }
    }

    pub fn mint(&self, grant: Grant<Named, Named>) -> Token {
        self.keyring.mint("alice", grant).unwrap()
    }

    pub fn ask(&self, token: &Token, action: &Action<'_>) -> String {
        outcome(self.verifier.authorize(&token.expose(), action))
    }

    pub fn call(&self, token: &Token) -> String {
        self.ask(token, &read())
    }

    pub fn spend(&self, token: &Token, cost: &str) -> String {
        self.ask(token, &read().cost(money(cost)))
    }

    pub fn charge(&self, token: &Token, cost: Amount) -> String {
        outcome(self.verifier.charge(&self.verifier.verify(&token.expose()).unwrap(), cost))
    }

    pub fn revoke_as(&self, holder: &Token, target: &Token) -> String {
        let holder = self.verifier.verify(&holder.expose()).unwrap();
        outcome(self.verifier.revoke(&holder, &target.id(), None))
    }

    /// The steps and the millionths that each hop has used, from the root down.
    pub fn used(&self, token: &Token) -> Vec<(u64, u64)> {
        let usage = self.verifier.usage(&self.verifier.verify(&token.expose()).unwrap()).unwrap();
        usage.iter().map(|hop| (hop.steps_used, hop.spent.as_micros())).collect()
    }
}

/// `allowed`, or a reason and any depth, like `steps at 1`.
pub fn outcome<T>(result: Result<T, Denial>) -> String {
    match result.err().map(|denial| (denial.reason(), denial.depth())) {
        None => ALLOWED.into(),
        Some((reason, None)) => reason.to_string(),
        Some((reason, Some(depth))) => format!("{reason} at {depth}"),
    }
}

pub fn lead() -> Grant<Named, Named> {
    Grant::to("lead").scopes(["*"]).ttl(HOUR)
}

pub fn child(parent: &Token, name: &str) -> Token {
    parent.delegate(Grant::to(name)).unwrap()
}

pub fn read() -> Action<'static> {
    Action::new("notes.read").cost(Amount::ZERO)
}

pub fn money(text: &str) -> Amount {
    text.parse().unwrap()
}

pub fn agent(name: &str) -> Agent {
    Agent::new(name).unwrap()
}
