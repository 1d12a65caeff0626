use std::fs;
use std::path::Path;
use std::time::Duration;

use subgrant::audit::Record;
use subgrant::{Action, Decision, Grant, Keyring, Reason, Verifier};
use subgrant_host::{AuditLog, defer_audit};

/// Decides calls in a scope, each with a row in the log at `path`.
fn caller(path: &Path) -> impl Fn(&str) -> Decision + use<> {
    let keyring = Keyring::generate().unwrap();
    let token = keyring
        .mint("alice", Grant::to("lead").scopes(["*"]).ttl(Duration::from_secs(600)))
        .unwrap()
        .expose();
    let verifier = Verifier::stateless(&keyring).audit(AuditLog::at(path).into_hook());
    move |scope| verifier.authorize(&token, &Action::new(scope))
}

fn scopes(lines: &str) -> Vec<String> {
    lines.lines().map(|line| serde_json::from_str::<Record>(line).unwrap().action.scope).collect()
}

#[test]
fn writers_never_interleave() {
    let folder = tempfile::tempdir().unwrap();
    let (path, long) = (folder.path().join("audit.jsonl"), "x".repeat(10_000));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            let (call, long) = (caller(&path), &long);
            scope.spawn(move || (0..50).for_each(|_| assert!(call(long).is_ok())));
        }
    });
    assert_eq!(scopes(&fs::read_to_string(path).unwrap()), vec![long; 200]);
}

#[test]
fn a_renamed_log_starts_anew() {
    let folder = tempfile::tempdir().unwrap();
    let (path, old) = (folder.path().join("audit.jsonl"), folder.path().join("audit.jsonl.1"));
    let call = caller(&path);
    call("before").unwrap();
    fs::rename(&path, &old).unwrap();
    call("after").unwrap();
    assert_eq!(scopes(&fs::read_to_string(old).unwrap()), ["before"]);
    assert_eq!(scopes(&fs::read_to_string(path).unwrap()), ["after"]);
}

#[test]
fn a_torn_line_does_not_swallow_the_next() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("audit.jsonl");
    fs::write(&path, "{\"version\":1,\"ti").unwrap();
    caller(&path)("next").unwrap();
    assert_eq!(scopes(fs::read_to_string(path).unwrap().split_once('\n').unwrap().1), ["next"]);
}

#[test]
fn a_call_with_no_row_is_denied_until_the_log_is_back() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("audit.jsonl");
    fs::create_dir(&path).unwrap();
    let call = caller(&path);
    assert_eq!(call("Read").unwrap_err().reason(), Reason::AuditUnavailable);
    fs::remove_dir(&path).unwrap();
    call("Read").unwrap();
}

#[test]
fn deferred_rows_share_one_write_and_its_failure() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("audit.jsonl");
    let call = caller(&path);
    let defer = |scope| defer_audit(|| call(scope)).1;

    fs::create_dir(&path).unwrap();
    let [first, second] = ["lost", "lost too"].map(defer);
    assert!(first.write().is_err());
    fs::remove_dir(&path).unwrap();
    assert!(second.write().is_err());

    let [first, _second] = ["a", "b"].map(defer);
    assert!(!path.exists());
    first.write().unwrap();
    assert_eq!(scopes(&fs::read_to_string(&path).unwrap()), ["a", "b"]);
    drop(defer("abandoned"));
    call("at once").unwrap();
    assert_eq!(scopes(&fs::read_to_string(&path).unwrap()), ["a", "b", "abandoned", "at once"]);
}
