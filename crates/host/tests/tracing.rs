//! A binary of its own, because `tracing` caches for the whole process whether anyone listens.
#![allow(clippy::unwrap_used)]

use std::sync::Mutex;
use std::time::Duration;

use subgrant::{Action, Grant, Keyring, Verifier};
use subgrant_host::{AuditLog, defer_audit};

#[test]
fn a_deferred_row_that_fails_is_not_traced_as_allowed() {
    let (keyring, no_file) = (Keyring::generate().unwrap(), tempfile::tempdir().unwrap());
    let grant = Grant::to("lead").scopes(["Read"]).ttl(Duration::from_secs(600));
    let token = keyring.mint("alice", grant).unwrap().expose();
    let verifier = Verifier::stateless(&keyring).audit(AuditLog::at(no_file.path()).into_hook());
    let (events, writer) = std::io::pipe().unwrap();
    let subscriber = tracing_subscriber::fmt().with_writer(Mutex::new(writer)).finish();
    tracing::subscriber::with_default(subscriber, || {
        drop(defer_audit(|| verifier.authorize(&token, &Action::new("Read"))));
    });
    let events = std::io::read_to_string(events).unwrap();
    assert!(events.contains(r#"decision="deny" reason="audit_unavailable""#), "{events}");
}
