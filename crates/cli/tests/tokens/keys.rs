//! The keyring, and files that an earlier release wrote.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::{LEAD, Machine, at_once};

#[test]
fn a_rotation_keeps_old_tokens_and_a_retirement_ends_them() {
    let m = Machine::new();
    let old = m.mint(LEAD);
    let old_key = subgrant::Token::parse(&old).unwrap().key_id();
    m.run(&format!("key retire {old_key}"), "").ends(2, "rotate first");
    let (new_key, new) = (m.key("rotate"), m.mint(LEAD));
    let reasons = || [&old, &new].map(|token| m.decide(token, "--scope Read"));
    assert_eq!(reasons(), ["allow", "allow"]);
    m.key(&format!("retire {old_key}"));
    assert_eq!(reasons(), ["unknown_key", "allow"]);
    let list = m.key("list");
    assert!(list.contains(&format!("{old_key}  retired")), "{list}");
    assert!(list.contains(&format!("{new_key}  current")), "{list}");
}

#[test]
fn rotations_that_race_lose_no_key() {
    let m = Machine::new();
    let ids = at_once(8, || m.key("rotate"));
    let list = m.key("list");
    assert!(ids.iter().all(|id| list.contains(id)), "{ids:?} {list}");
}

#[test]
fn the_home_is_for_its_owner_alone() {
    let m = Machine::new();
    m.shell(&format!("umask 0; subgrant mint --subject a {LEAD} | subgrant check --scope Read"))
        .ok();
    let files = fs::read_dir(m.home()).unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> = files.chain([m.home()]).collect();
    assert!(paths.len() >= 4, "{paths:?}");
    for path in paths {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn a_corrupt_keyring_is_reported_and_left_as_it_is() {
    let m = Machine::new();
    let token = m.mint(LEAD);
    let path = m.home().join("keyring.json");
    fs::write(&path, "{").unwrap();
    for command in [&format!("mint --subject a {LEAD}"), "key rotate", "check --scope Read"] {
        m.run(command, &token).ends(2, "keyring.json");
    }
    assert_eq!(fs::read_to_string(path).unwrap(), "{");
}

/// Never regenerate the samples: users hold files like them.
#[test]
fn files_of_the_first_format_keep_opening() {
    let m = Machine::with_keyring(include_str!("samples/keyring.json"));
    let (token, key) = (include_str!("samples/worker.token"), include_str!("samples/worker.key"));
    let hops = m.run("inspect --json", token).json();
    assert_eq!(
        hops,
        serde_json::from_str::<serde_json::Value>(include_str!("samples/worker.json")).unwrap()
    );
    let action = r#"--scope Read --tier 1 --audience gw --path /srv/app/a --class pii=1 --cost 1 --args '{"n": 3}'"#;
    let proof = m.as_agent(key, &format!("prove {action}"), token).ok();
    assert_eq!(m.decide(token, &format!("{action} --proof {proof}")), "allow");
}
