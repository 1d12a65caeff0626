//! What the fuzz targets share: the keyring, tokens and time of the test vectors.

#[path = "../../tests/library/by_hand.rs"]
pub mod by_hand;

use std::sync::{Arc, LazyLock};

use serde_json::Value;
use subgrant::{Action, Keyring, MemoryStore, Timestamp, Verifier, text};

pub const AUDIENCE: &str = "tools.test";

pub static KEYRING: LazyLock<Keyring> =
    LazyLock::new(|| Keyring::from_json(include_str!("../../tests/vectors/keyring.json")).unwrap());

pub static VERIFIER: LazyLock<Verifier> = LazyLock::new(|| verifier(&KEYRING));

static TOKENS: LazyLock<Value> =
    LazyLock::new(|| include_str!("../../tests/vectors/tokens.json").parse().unwrap());

/// Every verifier shares one store, which stays empty because every [`action`] is a dry run.
pub fn verifier(keyring: &Keyring) -> Verifier {
    static STORE: LazyLock<Arc<MemoryStore>> = LazyLock::new(Arc::default);
    Verifier::new(keyring, STORE.clone()).audience(AUDIENCE)
}

pub fn now() -> Timestamp {
    Timestamp::from_secs(1_798_761_600)
}

pub fn action(scope: &str) -> Action<'_> {
    Action::new(scope).at(now())
}

/// The text of the vectors' token with this name.
pub fn token(name: &str) -> &'static str {
    TOKENS[name]["text"].as_str().unwrap()
}

/// A message for a person holds no credential, and nothing that steers a terminal.
pub fn assert_harmless(message: &str) {
    assert!(!message.contains(char::is_control), "{message:?}");
    assert!(!text::holds_credential(message), "{message:?}");
}
