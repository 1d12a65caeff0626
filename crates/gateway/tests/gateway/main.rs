//! Catalogs, the gateway and the tower layer, in one process.
#![allow(clippy::unwrap_used)]

mod calls;
mod catalog;
mod routes;
mod screening;

use std::sync::Arc;
use std::time::Duration;

use subgrant::{Grant, Keyring, MemoryStore, Named, Reason, Verifier};
use subgrant_gateway::{Gateway, Verdict};
use subgrant_host::Paths;

/// A gateway with this catalog, and a token on the terms that `grant` gives.
fn setup(catalog: &str, grant: impl FnOnce(Grant) -> Grant<Named>) -> (Gateway, String) {
    let keyring = Keyring::generate().unwrap();
    let grant = grant(Grant::to("worker")).ttl(Duration::from_secs(600));
    let verifier = Verifier::new(&keyring, Arc::new(MemoryStore::new()));
    let gateway = Gateway::new(verifier, catalog.parse().unwrap(), Paths::of_this_process());
    (gateway, keyring.mint("alice", grant).unwrap().expose())
}

fn reason(verdict: Verdict) -> Option<Reason> {
    verdict.err().map(|refusal| refusal.reason.unwrap())
}
