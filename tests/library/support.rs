//! An issuer, a verifier and a store on a clock that the test moves, and hops written by hand.

use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

pub use ciborium::Value as Cbor;
use subgrant::store::Quota;
use subgrant::*;

use crate::by_hand;

pub const AUDIENCE: &str = "tools.test";
pub const MICROSECOND: Duration = Duration::from_micros(1);
pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);

/// When every test begins: 2027-01-01T00:00:00Z.
pub fn start() -> Timestamp {
    Timestamp::from_secs(1_798_761_600)
}

/// The vectors' keyring, whose key [`by_hand::mint`] knows.
pub fn keyring() -> Keyring {
    Keyring::from_json(include_str!("../vectors/keyring.json")).unwrap()
}

/// A grant that is issued at the start.
pub fn to(agent: &str) -> Grant {
    Grant::to(agent).issued_at(start())
}

/// A root that may do anything for an hour.
pub fn lead() -> Grant<Named, Named> {
    to("lead").scopes(["*"]).ttl(HOUR)
}

pub fn mint(grant: Grant<Named, Named>) -> Token {
    keyring().mint("alice", grant).unwrap()
}

pub fn read() -> Action<'static> {
    Action::new("Read")
}

pub fn parsed<T: std::str::FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

pub struct World {
    pub keyring: Keyring,
    pub store: Arc<MemoryStore>,
    pub verifier: Verifier,
    clock: Arc<AtomicU64>,
}

impl World {
    pub fn new() -> Self {
        Self::with_quota(Quota::default())
    }

    pub fn with_quota(quota: Quota) -> Self {
        let (keyring, store) = (keyring(), Arc::new(MemoryStore::with_quota(quota)));
        let clock = Arc::new(AtomicU64::new(start().as_micros()));
        let reading = clock.clone();
        let verifier = Verifier::new(&keyring, store.clone())
            .audience(AUDIENCE)
            .clock(move || Timestamp::from_micros(reading.load(Ordering::Relaxed)));
        Self { keyring, store, verifier, clock }
    }

    pub fn now(&self) -> Timestamp {
        Timestamp::from_micros(self.clock.load(Ordering::Relaxed))
    }

    /// Sets the clock to this long after the start.
    pub fn set_clock(&self, elapsed: Duration) {
        self.clock.store((start() + elapsed).as_micros(), Ordering::Relaxed);
    }

    pub fn call(&self, token: &Token, action: &Action<'_>) -> Decision {
        self.verifier.authorize(&token.expose(), action)
    }

    /// A call with a fresh proof.
    pub fn call_as(&self, holder: &Holder, action: &Action<'_>) -> Decision {
        self.call(holder.token(), &action.clone().proof(&self.prove(holder, action)))
    }

    pub fn prove(&self, holder: &Holder, action: &Action<'_>) -> String {
        holder.prove(AUDIENCE, &action.clone().at(self.now())).unwrap()
    }

    pub fn verify(&self, token: &Token) -> Verified {
        self.verifier.verify(&token.expose()).unwrap()
    }

    pub fn usage(&self, token: &Token) -> HopUsage {
        self.verifier.usage(&self.verify(token)).unwrap().pop().unwrap()
    }

    pub fn hold(&self, token: Token) -> Holder {
        let key = self.keyring.agent_key(token.agent()).unwrap();
        Holder::with_keys(token, [key]).unwrap()
    }

    /// Alice's approval of this call, signed now.
    pub fn approve(&self, token: &Token, action: &Action<'_>) -> String {
        let alice = self.keyring.approver_key("alice").unwrap();
        alice.approve_at(&Pending::of(token, AUDIENCE, action), self.now()).unwrap()
    }
}

pub fn stateless() -> Verifier {
    Verifier::stateless(&keyring()).audience(AUDIENCE).clock(start)
}

/// `allow`, or the reason and the depth that it names: `scope at 1`.
pub fn outcome<T>(decision: Result<T, Denial>) -> String {
    match decision.err().map(|denial| (denial.reason(), denial.depth())) {
        None => "allow".into(),
        Some((reason, None)) => reason.to_string(),
        Some((reason, Some(depth))) => format!("{reason} at {depth}"),
    }
}

/// The sentence of an error or a denial.
#[track_caller]
pub fn refusal<T: Debug, E: ToString>(result: Result<T, E>) -> String {
    result.unwrap_err().to_string()
}

#[track_caller]
pub fn assert_refused<T: Debug, E: ToString>(result: Result<T, E>, words: &str) {
    let message = refusal(result);
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}

/// A child hop with these entries after its header, in the order given.
pub fn hop(entries: &[(u64, Cbor)]) -> Vec<u8> {
    let header = [(0, vec![7_u8; 8].into()), (1, "forger".into()), (5, start().as_micros().into())];
    map(&[&header, entries].concat())
}

pub fn map(entries: &[(u64, Cbor)]) -> Vec<u8> {
    let entries = entries.iter().map(|(key, value)| ((*key).into(), value.clone()));
    by_hand::encode(&Cbor::Map(entries.collect()))
}

/// A CBOR value with the shape of this JSON.
macro_rules! cbor {
    ($($json:tt)+) => { ciborium::Value::serialized(&serde_json::json!($($json)+)).unwrap() };
}
