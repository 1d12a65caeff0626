use std::time::Duration;

use serde_json::{Value, json};
use subgrant::{Grant, Keyring, Timestamp};

use crate::as_people_save;
use crate::support::Machine;

/// A machine with the sibling tokens `a`, `b` and so on.
fn siblings(grants: &[&str]) -> Machine {
    let machine = Machine::new();
    let lead = machine.mint("--agent lead --scope '*' --ttl 1h");
    for (flags, name) in grants.iter().zip(["a", "b", "c"]) {
        machine.write(name, machine.delegate(&lead, &format!("--agent {name} {flags}")) + "\n");
    }
    machine
}

fn effective(machine: &Machine, files: &str) -> Value {
    machine.run(&format!("effective {files} --json"), "").json()
}

#[test]
fn it_shows_what_only_siblings_together_can_do() {
    let machine = siblings(&[
        "--scope crm.read --scope log --tier 1",
        "--scope email.send --scope log --tier 1",
    ]);
    let shown = machine.run("effective a b", "");
    shown.ends(0, "a: a for alice\n  scope: crm.read, log\n  tier: 1");
    shown.ends(0, "log (tier 1)  from a, b");
    shown.ends(
        0,
        "combine:\n  - crm.read (tier 1)  from a\n    with email.send (tier 1)  from b\n\n",
    );
}

#[test]
fn each_scope_keeps_its_own_limits() {
    let machine = siblings(&[
        "--scope fs.read --tier 1 --workspace /srv",
        "--scope fs.read --scope fs.write --tier 3 --workspace /srv/tmp --approve fs.write",
    ]);
    let expected = json!([
        { "scope": "fs.read", "limits": { "tier": 1, "workspace": ["/srv"] }, "holders": [0] },
        { "scope": "fs.read", "limits": { "tier": 3, "workspace": ["/srv/tmp"] }, "holders": [1] },
        {
            "scope": "fs.write",
            "limits": { "tier": 3, "workspace": ["/srv/tmp"], "approve": ["fs.write"] },
            "holders": [1]
        },
    ]);
    assert_eq!(effective(&machine, "a b")["reach"], expected);
}

#[test]
fn a_token_within_another_or_expired_adds_nothing() {
    let machine = siblings(&["--scope crm.read --tier 1", "--scope 'crm.*'"]);
    let old = Grant::to("old")
        .scopes(["Bash"])
        .issued_at(Timestamp::from_secs(9))
        .ttl(Duration::from_secs(9));
    machine.write("old", Keyring::generate().unwrap().mint("bob", old).unwrap().expose());
    assert_eq!(
        effective(&machine, "a b old")["reach"],
        json!([{ "scope": "crm.*", "limits": {}, "holders": [1] }])
    );
    machine.run("effective a b old", "").ends(0, "no more than one of them can do alone");
}

#[test]
fn three_scopes_count_though_any_two_have_a_holder() {
    let machine = siblings(&["--scope x --scope y", "--scope y --scope z", "--scope x --scope z"]);
    assert_eq!(effective(&machine, "a b c")["only_together"][0].as_array().unwrap().len(), 3);
}

#[test]
fn a_token_file_reads_as_saved_or_is_named() {
    let machine = siblings(&["--scope Read"]);
    let (expected, token) =
        (effective(&machine, "a"), std::fs::read_to_string(machine.work().join("a")).unwrap());
    for saved in as_people_save(&token) {
        machine.write("a", saved);
        assert_eq!(effective(&machine, "a"), expected);
    }
    machine.write("half.token", &token[..50]);
    machine.run("effective a half.token", "").ends(1, "half.token");
    machine.run("effective a gone.token", "").ends(2, "gone.token");
}
