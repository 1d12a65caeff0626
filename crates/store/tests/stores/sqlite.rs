//! SQLite's file, and its faults.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use rusqlite::Connection;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use subgrant::Timestamp;
use subgrant_store::open;

use crate::support::child::{Worker, orders, report};
use crate::support::*;

fn refusal(path: &str) -> String {
    open(path).err().unwrap().to_string()
}

/// Puts a new file in the old one's place, with no log.
fn replace(path: &str, bytes: &[u8]) {
    for suffix in ["", "-wal", "-shm"] {
        fs::remove_file(format!("{path}{suffix}")).ok();
    }
    fs::write(path, bytes).unwrap();
}

fn backup(path: &str) -> Vec<u8> {
    let copy = format!("{path}.copy");
    Connection::open(path).unwrap().execute("VACUUM INTO ?1", [&copy]).unwrap();
    fs::read(copy).unwrap()
}

#[test]
fn its_files_are_for_their_owner_alone() {
    let directory = tempfile::tempdir().unwrap();
    let home = directory.path().join("home");
    let _store = open(home.join("store.db").to_str().unwrap()).unwrap();
    let modes = ["", "store.db", "store.db-wal", "store.db-shm"]
        .map(|name| fs::metadata(home.join(name)).unwrap().permissions().mode() & 0o777);
    assert_eq!(modes, [0o700, 0o600, 0o600, 0o600]);
}

/// Triggers note whether each write's transaction ends by syncing the log.
#[test]
fn revocations_and_suspensions_are_synced_and_calls_are_not() {
    let world = World::new(Kind::Sqlite);
    let observer = Connection::open(&world.url).unwrap();
    observer.execute_batch("CREATE TABLE seen (synced)").unwrap();
    for table in ["hops", "subjects", "agents"] {
        let note = "INSERT INTO seen SELECT synchronous >= 2 FROM pragma_synchronous";
        let trigger =
            format!("CREATE TRIGGER on_{table} AFTER INSERT ON {table} BEGIN {note}; END");
        observer.execute_batch(&trigger).unwrap();
    }
    let tokens = [(); 3].map(|()| world.mint(lead()));
    world.store.revoke(&tokens[0].id()).unwrap();
    assert_eq!(world.revoke_as(&tokens[1], &tokens[1]), ALLOWED);
    world.store.revoke_subject("bob", Timestamp::now()).unwrap();
    world.store.set_suspended(&agent("other"), true).unwrap();
    assert_eq!(world.call(&tokens[2]), ALLOWED);
    let seen = observer.query_one("SELECT group_concat(synced) FROM seen", [], |row| row.get(0));
    assert_eq!(seen, Ok("1,1,1,1,0".to_owned()));
}

#[test]
fn a_later_schema_and_a_foreign_file_are_refused_untouched() {
    let world = World::new(Kind::Sqlite);
    Connection::open(&world.url).unwrap().execute_batch("PRAGMA user_version = 2").unwrap();
    assert!(refusal(&world.url).contains("schema version 2"));

    let foreign = format!("{}.foreign", world.url);
    Connection::open(&foreign).unwrap().execute_batch("CREATE TABLE notes (text)").unwrap();
    let before = fs::read(&foreign).unwrap();
    assert!(refusal(&foreign).contains("another program's"));
    assert_eq!(fs::read(&foreign).unwrap(), before);

    fs::write(&foreign, "some notes, and nothing like a database").unwrap();
    assert!(refusal(&foreign).contains("not a database"));
}

#[test]
fn a_locked_store_denies_every_waiting_thread_in_time_and_recovers() {
    let place = World::new(Kind::Sqlite);
    let world = World::impatient(&place.url);
    let (verifier, token) = (&world.verifier, world.mint(lead()));
    let lock = Connection::open(&world.url).unwrap();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    let start = Instant::now();
    std::thread::scope(|scope| {
        for _ in 0..32 {
            scope.spawn(|| {
                assert_eq!(outcome(verifier.authorize(&token.expose(), &read())), UNAVAILABLE)
            });
        }
    });
    assert!(start.elapsed() < Duration::from_secs(20), "they waited one after another");
    assert!(world.store.revoke(&token.id()).unwrap_err().to_string().contains("locked"));
    assert_eq!(world.ask(&token, &read().dry_run()), ALLOWED, "a question waits for no writer");
    drop(lock);
    assert_eq!((world.call(&token), world.used(&token)), (ALLOWED.into(), vec![(1, 0)]));
}

#[test]
fn a_deleted_emptied_or_corrupt_store_denies_until_it_is_restored() {
    let world = World::new(Kind::Sqlite);
    let (good, revoked) = (world.mint(lead()), world.mint(lead()));
    world.store.revoke(&revoked.id()).unwrap();
    let sound = backup(&world.url);
    let mut scrambled = sound.clone();
    scrambled[2_048..].fill(0xa5);

    fs::remove_file(&world.url).unwrap();
    assert_eq!(world.call(&good), UNAVAILABLE);
    for damaged in [&[][..], &[0xa5; 8_192], &scrambled, &sound[..3_000]] {
        replace(&world.url, damaged);
        assert_eq!([world.call(&good), world.call(&revoked)], [UNAVAILABLE; 2]);
        replace(&world.url, &sound);
        assert_eq!([world.call(&good), world.call(&revoked)], [ALLOWED, "revoked at 0"]);
    }
}

#[test]
fn a_full_disk_denies_until_there_is_room() {
    let world = World::new(Kind::Sqlite);
    let (command, root) = (Worker::command("sqlite::fill_the_disk"), world.mint(lead()));
    let allowed = Worker::start(command, &world.url, &world.keyring, &root).finish();
    assert_eq!(world.used(&root), [(allowed[0].parse().unwrap(), 0)]);
}

#[test]
#[ignore = "a worker"]
fn fill_the_disk() {
    let (world, root) = orders();
    let unlimited = getrlimit(Resource::Fsize);
    // Too little for the store to make room by folding its log in.
    setrlimit(Resource::Fsize, Rlimit { current: Some(100_000), ..unlimited }).unwrap();
    let call = || world.call(&child(&root, "helper"));
    let allowed = (0..1_000).take_while(|_| call() == ALLOWED).count();
    assert_eq!(call(), UNAVAILABLE);
    setrlimit(Resource::Fsize, unlimited).unwrap();
    assert_eq!(call(), ALLOWED);
    report(&(allowed + 1).to_string());
}

#[test]
fn short_lived_users_keep_the_log_short() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("store.db").display().to_string();
    for _ in 0..150 {
        let world = World::at(&path);
        assert_eq!(world.call(&world.mint(lead())), ALLOWED);
    }
    assert!(fs::metadata(format!("{path}-wal")).unwrap().len() < 300_000);
}

/// The sample was written by the first release. It must stay readable as it is.
#[test]
fn the_sample_store_of_schema_1_is_understood() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("store.db");
    fs::write(&path, include_bytes!("../samples/schema-1.sqlite")).unwrap();
    let store = open(path.to_str().unwrap()).unwrap();

    let mut lead = agent("lead").tier(2).scopes(["notes.*"]).unwrap();
    lead.suspended = true;
    assert_eq!(store.agents().unwrap(), [lead]);
    let hop = include_str!("../samples/schema-1.hop").parse().unwrap();
    let [root, helper] = store.usage(&hop).unwrap()[..] else { panic!() };
    assert_eq!((root.steps, root.spent, root.revoked), (2, money("1.50"), false));
    assert_eq!(root.ended, Some(subgrant::store::Counter::Budget));
    assert_eq!((helper.steps, helper.revoked, helper.keep_until), (1, true, Timestamp::MAX));
}
