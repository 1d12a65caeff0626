//! The `tracing` feature. This is a binary of its own because `tracing` caches, for the whole
//! process, whether anyone listens.

#![cfg(feature = "tracing")]
#![allow(clippy::unwrap_used)]

use std::io::read_to_string;
use std::sync::Mutex;
use std::time::Duration;

use subgrant::{Action, Grant, Keyring, Verifier};

#[test]
fn each_decision_is_one_event_with_its_final_answer_and_no_token() {
    let (log, writer) = std::io::pipe().unwrap();
    let subscriber = tracing_subscriber::fmt().with_writer(Mutex::new(writer)).finish();
    let keyring = Keyring::generate().unwrap();
    let grant = Grant::to("lead").scopes(["Read"]).ttl(Duration::from_secs(60));
    let token = keyring.mint("alice", grant).unwrap().expose();
    let verifier = Verifier::stateless(&keyring);
    tracing::subscriber::with_default(subscriber, || {
        assert!(verifier.authorize(&token, &Action::new("Read")).is_ok());
        assert!(verifier.authorize(&token, &Action::new(&token)).is_err());
        let unrecorded = verifier.audit(|_| Err(std::io::Error::other("the disk is full")));
        assert!(unrecorded.authorize(&token, &Action::new("Read")).is_err());
    });

    let log = read_to_string(log).unwrap();
    let expected = [
        r#"subgrant::audit: decision="allow" agent="lead" scope="Read" record="#,
        r#"subgrant::audit: decision="deny" reason="scope" agent="lead""#,
        r#"subgrant::audit: decision="deny" reason="audit_unavailable""#,
    ];
    assert_eq!(log.lines().count(), expected.len());
    assert!(log.lines().zip(expected).all(|(line, fields)| line.contains(fields)), "{log}");
    assert!(!log.contains(&token[token.len() - 40..]));
}
