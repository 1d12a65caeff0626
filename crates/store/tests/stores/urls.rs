//! Opening a store by URL, and using it from async code.

use std::path::Path;

use subgrant_store::{open, sqlite_path};

use crate::support::*;

#[test]
fn each_spelling_of_a_path_reaches_the_same_file() {
    let world = World::new(Kind::Sqlite);
    world.store.register(&agent("lead")).unwrap();
    for form in ["PATH", "sqlite:PATH", "sqlite://PATH", " SQLite:PATH\r\n"] {
        let url = form.replace("PATH", &world.url);
        let store = open(&url).unwrap();
        assert_eq!(store.file(), sqlite_path(&url).map(Path::new));
        assert_eq!(store.agents().unwrap(), [agent("lead")], "{form}");
    }
}

#[test]
fn a_bad_url_is_refused_and_never_repeated() {
    for url in [
        "",
        "sqlite:",
        ":memory:",
        "memory:hunter2",
        "postgres://me:hunter2@127.0.0.1/db",
        "me:hunter2@127.0.0.1:6379",
        "redis:/:hunter2@127.0.0.1",
        "redis://:hunter2@",
        "redis://me:hunter2/x@127.0.0.1",
        "redis://hunter2:1#x@127.0.0.1",
        "redis://hunter2:1?x@127.0.0.1",
        "rediss://:hunter2@127.0.0.1/#insecure",
        "redis://:hunter2@127.0.0.1/first",
    ] {
        let error = open(url).err().expect(url).to_string();
        assert!(!error.contains("hunter2"), "{error}");
        assert!(error.contains("URL") || error.contains("empty"), "{error}");
    }
}

#[cfg(feature = "tokio")]
#[test]
fn a_wait_for_the_store_does_not_hold_up_the_runtime() {
    let world = World::new(Kind::Sqlite);
    let token = world.mint(lead()).expose();
    let verifier = subgrant_store::AsyncVerifier::new(world.verifier.clone());
    let lock = rusqlite::Connection::open(&world.url).unwrap();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();

    // The runtime has one thread, and only a task on it can release the lock.
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.spawn(async move { drop(lock) });
    let decision = verifier.run(move |verifier| verifier.authorize(&token, &read()));
    assert_eq!(outcome(runtime.block_on(decision)), ALLOWED);
}
