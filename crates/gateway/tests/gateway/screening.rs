//! The disk is looked at only for a call that could still be allowed.

use std::sync::Arc;
use std::time::Duration;

use subgrant::store::Agent;
use subgrant::{Grant, Keyring, MemoryStore, Reason, Store, Verifier};
use subgrant_gateway::{Call, Gateway};
use subgrant_host::Paths;

use crate::reason;

#[test]
fn the_store_refuses_before_a_declared_or_confined_path_is_resolved() {
    let (keyring, store) = (Keyring::generate().unwrap(), Arc::new(MemoryStore::new()));
    let catalog = "[tools.declared]\npaths = ['file']\n[tools.confined]".parse().unwrap();
    let gateway = Gateway::new(Verifier::new(&keyring, store.clone()), catalog, Paths::default());
    let grant = Grant::to("worker").scopes(["*"]).ttl(Duration::from_secs(600));
    let token =
        keyring.mint("alice", grant.arg("confined:file under /w".parse().unwrap())).unwrap();
    // Resolving this path is enough to deny, so any other reason shows that nobody tried.
    let arguments = r#"{"file": "relative"}"#;
    let reasons = || {
        let call = |tool| Call::tool(&token.expose(), tool, arguments.parse().unwrap());
        ["declared", "confined"].map(|tool| reason(gateway.decide(&call(tool))).unwrap())
    };
    assert_eq!(reasons(), [Reason::Workspace, Reason::Argument]);

    let worker = || Agent::new("worker").unwrap();
    store.register(&worker().scopes(["other"]).unwrap()).unwrap();
    assert_eq!(reasons(), [Reason::Scope; 2]);
    store.set_suspended(&worker(), true).unwrap();
    assert_eq!(reasons(), [Reason::Suspended; 2]);
    store.revoke(&token.id()).unwrap();
    assert_eq!(reasons(), [Reason::Revoked; 2]);
}
