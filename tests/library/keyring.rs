//! Rotation, retirement and the keyring file.

use serde_json::{Value, json};
use subgrant::*;

use crate::support::*;

#[test]
fn rotation_keeps_old_tokens_and_retirement_ends_them_at_once() {
    let keyring = Keyring::generate().unwrap();
    let verifier = Verifier::stateless(&keyring).clock(start);
    let old = keyring.mint("alice", lead()).unwrap();
    let verified = verifier.verify(&old.expose()).unwrap();
    let statuses = || keyring.list().iter().map(|key| key.status).collect::<Vec<_>>();

    assert_refused(keyring.retire(old.key_id()), "rotate first");
    let (second, third) = (keyring.rotate().unwrap(), keyring.rotate().unwrap());
    let new = keyring.mint("alice", lead()).unwrap();
    assert_eq!(new.key_id(), third);
    assert!(verifier.check(&verified, &read()).is_ok());

    keyring.retire(old.key_id()).unwrap();
    assert_eq!(statuses(), [KeyStatus::Retired, KeyStatus::Verifying, KeyStatus::Current]);
    assert_eq!(keyring.list()[1].id, second);
    assert_eq!(outcome(verifier.check(&verified, &read())), "unknown_key");
    assert_refused(verifier.authorize(&old.expose(), &read()), "is retired");
    assert_refused(keyring.agent_key_under(old.key_id(), "lead"), "is retired");
    assert!(verifier.authorize(&new.expose(), &read()).is_ok());
    assert_refused(keyring.retire(parsed("00000000")), "not in the keyring");
}

fn file() -> Value {
    keyring().expose_json().parse().unwrap()
}

#[test]
fn the_file_round_trips_also_as_an_editor_saves_it() {
    let text = include_str!("../vectors/keyring.json");
    assert_eq!(file(), parsed::<Value>(text));
    let saved = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
    assert_eq!(*Keyring::from_json(&saved).unwrap().expose_json(), *keyring().expose_json());
}

#[test]
fn a_broken_file_names_its_fault_and_no_secret_and_changes_nothing() {
    let (keyring, secret) = (keyring(), "0b".repeat(32));
    for (pointer, value, why) in [
        ("/version", json!(2), "its version is 2"),
        ("/keys", json!([]), "last key must have a secret"),
        ("/keys/2/secret", json!(null), "last key must have a secret"),
        ("/keys/2/id", json!("0000000a"), "key 0000000a twice"),
        ("/keys/1/secret", json!(secret[2..]), "not 64 hex digits"),
        ("/keys/1/created", json!(secret), "not in the format"),
    ] {
        let mut broken = file();
        *broken.pointer_mut(pointer).unwrap() = value;
        let message = refusal(keyring.reload(&broken.to_string()));
        assert!(message.contains(why) && !message.contains("0b0b"), "{message}");
        assert_eq!(parsed::<Value>(&keyring.expose_json()), file());
    }
}

#[test]
fn a_verified_token_passes_only_under_the_key_that_verified_it() {
    let world = World::new();
    let token = mint(lead());
    let verified = world.verify(&token);
    assert!(stateless().check(&verified, &read()).is_ok());

    let mut same_id = file();
    same_id["keys"][2]["secret"] = json!("ff".repeat(32));
    world.keyring.reload(&same_id.to_string()).unwrap();
    assert_eq!(outcome(world.verifier.check(&verified, &read())), "unknown_key");
    assert_eq!(outcome(world.call(&token, &read())), "bad_signature");
}

#[test]
fn a_rehearsal_decides_like_the_real_token_and_works_nowhere_else() {
    let token = mint(lead()).delegate(to("worker").scopes(["Read"]).bound()).unwrap();
    let (throwaway, holder) = Keyring::rehearse(&token).unwrap();
    assert_eq!(holder.token().inspect(), token.inspect());

    let world = World::new();
    assert_eq!(outcome(world.call_as(&holder, &read())), "bad_signature");
    world.keyring.reload(&throwaway.expose_json()).unwrap();
    assert_eq!(outcome(world.call_as(&holder, &read())), "allow");
    assert_eq!(outcome(world.call_as(&holder, &Action::new("Bash"))), "scope at 1");
}

#[test]
fn a_keyring_in_the_wrong_place_is_hidden() {
    let keyring = Keyring::generate().unwrap();
    keyring.rotate().unwrap();
    let pretty = keyring.expose_json();
    let file: serde_json::Value = pretty.parse().unwrap();
    let console = pretty.replace("\"created\"", "created").replace('"', "'");
    let escaped_twice = format!("{:?}", format!("{:?}", pretty.replace("  ", "    ")));
    let fit_a_purpose = [pretty.to_string(), file.to_string(), format!("{:?}", *pretty), console];
    for json in fit_a_purpose.iter().chain([&escaped_twice]) {
        let hidden = (file["keys"].as_array().unwrap().iter()).fold(json.clone(), |json, key| {
            json.replace(key["secret"].as_str().unwrap(), "[redacted]")
        });
        assert_eq!(text::redact(json), hidden);
    }
    for json in fit_a_purpose {
        assert_refused(mint(lead()).delegate(to("w").purpose(json)), "holds a token or key");
    }
    let digits = "ab".repeat(32);
    for others in [
        format!(r#"{{"id": "0000000a", "secret": "{digits}"}}"#),
        format!(r#"{{"id": "webhooks", "created": "today", "secret": "{digits}"}}"#),
        format!(r#"{{"id": "0000000a-1111", "created": 1, "secret": "{digits}"}}"#),
        format!(r#"{{"id": "0a", "created": "today", "secret": "{digits}"}}"#),
        format!(r#"{{"id": "0000000a", "created": "today", "secret": "{}"}}"#, &digits[1..]),
    ] {
        assert!(!text::holds_credential(&others), "{others}");
    }
}

#[test]
fn a_damaged_entry_is_hidden_with_the_rest_of_its_keyring() {
    let (whole, half) = ("ab".repeat(32), "cd".repeat(16));
    let keyring = |first: &str, second: &str| {
        let damaged = format!(r#"{{"id": "?", "secret": "{first}", "secret": "{}"}}"#, &half[1..]);
        format!(r#"[{damaged}, {{"id": "0000000a", "created": "today", "secret": "{second}"}}]"#)
    };
    assert_eq!(text::redact(&keyring(&half, &whole)), keyring("[redacted]", "[redacted]"));
    assert_eq!(text::redact(&keyring(&half, "none")), keyring(&half, "none"));
}
