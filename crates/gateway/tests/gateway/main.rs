//! Catalogs, the gateway and the tower layer, in one process.
#![allow(clippy::unwrap_used)]

mod calls;
mod catalog;
mod routes;

use std::sync::Arc;
use std::time::Duration;

use subgrant::{Grant, Keyring, MemoryStore, Named, Reason, Verifier};
use subgrant_gateway::{Gateway, Verdict};
use subgrant_host::Paths;

type Root = Grant<Named, Named>;

/// A gateway with this catalog, and a token for every scope but as `narrow` says.
fn setup(catalog: &str, narrow: impl FnOnce(Root) -> Root) -> (Gateway, String) {
    let keyring = Keyring::generate().unwrap();
    let grant = narrow(Grant::to("worker").scopes(["*"]).ttl(Duration::from_secs(600)));
    let verifier = Verifier::new(&keyring, Arc::new(MemoryStore::new()));
    let gateway = Gateway::new(verifier, catalog.parse().unwrap(), Paths::of_this_process());
    (gateway, keyring.mint("alice", grant).unwrap().expose())
}

fn reason(verdict: Verdict) -> Option<Reason> {
    verdict.err().map(|refusal| refusal.reason.unwrap())
}
