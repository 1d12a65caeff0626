//! Audit records, and invariant 8: no secret in a record, an error or `Debug`.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use subgrant::audit::Record;
use subgrant::*;

use crate::by_hand;
use crate::support::*;

/// A world, and a way to take the records that its verifier has written.
fn audited() -> (World, impl Fn() -> Vec<Value>) {
    let (mut world, records) = (World::new(), Arc::new(Mutex::new(Vec::new())));
    let log = records.clone();
    world.verifier = world.verifier.audit(move |record| {
        assert_eq!(&serde_json::from_value::<Record>(json!(record)).unwrap(), record);
        log.lock().unwrap().push(json!(record));
        Ok(())
    });
    (world, move || std::mem::take(&mut *records.lock().unwrap()))
}

#[test]
fn a_record_tells_the_whole_call_and_only_the_arguments_that_are_safe_to_log() {
    let (world, records) = audited();
    let root = mint(lead());
    let grant = to("worker").purpose("read").tier(1).arg(parsed("Read:pin =1234"));
    let worker = root.delegate(grant).unwrap();
    let (arguments, loggable) = (parsed(r#"{"pin": 1234, "lines": 5}"#), ["lines".to_owned()]);
    let action = read().tool("cat").tier(1).path("/w").non_recursive().class("pii", 1);
    let action =
        action.arguments(&arguments).log_arguments(&loggable).cost(parsed("1")).caller("worker");
    world.call(&worker, &action).unwrap();
    let expected = json!({
        "version": 1, "time": start(), "event": "call", "subject": "alice", "run": root.id(),
        "hop": worker.id(), "parent": root.id(), "depth": 1, "agent": "worker", "purpose": "read",
        "action": {"scope": "Read", "tool": "cat", "tier": 1, "paths": ["/w"], "non_recursive": true,
                   "classes": {"pii": 1}, "arguments": {"lines": 5}, "caller": "worker"},
        "decision": "allow", "reason": null, "cost": "1.00",
        "chain": [
            {"agent": "lead", "issued": start(), "caveats": {"scopes": ["*"], "expires": start() + HOUR, "max_depth": 5}},
            {"agent": "worker", "purpose": "read", "issued": start(), "caveats": {"tier": 1}, "rules": ["Read:pin"]},
        ],
    });
    assert_eq!(records(), [expected]);
}

#[test]
fn every_decision_has_one_record_that_tells_it_from_the_others() {
    let (world, records) = audited();
    let token = mint(lead().tier(2).escalate_at(2));
    let (verifier, verified) = (&world.verifier, world.verify(&token));
    let unknown_tool = || Denial::new(Reason::UnknownTool, "it is not in the catalog");
    let returned = [
        outcome(verifier.check(&verified, &read().tier(1))),
        outcome(verifier.check(&verified, &read().tier(3).dry_run())),
        outcome(verifier.check(&verified, &read().tier(2))),
        verifier.refuse(&token.expose(), &read(), unknown_tool()).reason().to_string(),
        verifier.refuse("half a token", &read(), unknown_tool()).reason().to_string(),
        outcome(verifier.admit(&verified, &read())),
        outcome(verifier.charge(&verified, Amount::ZERO)),
        outcome(verifier.revoke(&verified, &token.id(), None)),
        outcome(verifier.admit(&verified, &read())),
    ];
    assert_eq!(returned[3..6], ["unknown_tool", "malformed", "allow"]);
    let records = records();
    let fields = ["event", "decision", "reason", "denied_at", "dry_run", "agent"];
    let expected = json!([
        ["call", "allow", null, null, null, "lead"],
        ["call", "deny", "tier", 0, true, "lead"],
        ["call", "needs_approval", "approval", 0, null, "lead"],
        ["call", "deny", "unknown_tool", 0, null, "lead"],
        ["call", "deny", "malformed", null, null, null],
        ["charge", "allow", null, null, null, "lead"],
        ["revoke", "allow", null, null, null, "lead"],
        ["call", "deny", "revoked", 0, null, "lead"],
    ]);
    assert_eq!(
        json!(records.iter().map(|record| fields.map(|field| &record[field])).collect::<Vec<_>>()),
        expected
    );
    assert_eq!(records[2]["pending"], json!(world.store.pending().unwrap()[0].id));
    assert_eq!(records[6]["action"]["arguments"], json!({"hop": token.id()}));
}

#[test]
fn a_call_that_cannot_be_recorded_is_denied() {
    let verifier = stateless().audit(|_| Err(std::io::Error::other("the disk is full")));
    let token = mint(lead().tier(1)).expose();
    assert_eq!(outcome(verifier.authorize(&token, &read().tier(1))), "audit_unavailable");
    assert_eq!(outcome(verifier.authorize(&token, &read().tier(2))), "tier at 0");
}

#[test]
fn five_faults_give_five_reasons_and_only_authentic_hops_are_recorded() {
    let (world, records) = audited();
    let foreign = Keyring::generate().unwrap().mint("alice", lead()).unwrap();
    let (expired, revoked) = (mint(lead().ttl(SECOND)), mint(lead()));
    let narrow = mint(to("lead").scopes(["Bash"]).ttl(HOUR));
    world.store.revoke(&revoked.id()).unwrap();
    world.set_clock(SECOND);
    let mut tokens = [&narrow, &foreign, &expired, &revoked, &narrow].map(Token::expose);
    tokens[0].truncate(70);
    let denials =
        tokens.each_ref().map(|token| world.verifier.authorize(token, &read()).unwrap_err());
    assert_eq!(
        denials.each_ref().map(|denial| denial.reason().as_str()),
        ["malformed", "unknown_key", "expired", "revoked", "scope"]
    );
    let records = records();
    assert_eq!(
        records.iter().map(|record| record["subject"].is_string()).collect::<Vec<_>>(),
        [false, false, true, true, true]
    );
    assert_hidden(&format!("{denials:?} {records:?}"), &tokens[1..]);
}

/// Fails if the MAC or key of any of these texts shows, as base64, hex or a list of numbers.
#[track_caller]
fn assert_hidden(shown: &str, texts: &[String]) {
    for text in texts {
        let secret = &by_hand::last_part(text)[..8];
        let numbers = format!("{secret:?}").replace(['[', ']'], "");
        for spelling in [&text[text.len() - 40..][..16], &hex::encode(secret), &numbers] {
            assert!(!shown.contains(spelling), "{spelling} shows in {shown}");
        }
    }
}

/// A bound holder, and the text of its token, its key, an approver's key, a proof and an approval.
fn credentials(world: &World) -> (Holder, [String; 5]) {
    let holder = world.hold(mint(lead().bound()));
    let texts = [
        holder.token().expose(),
        holder.agent_key("lead").unwrap().expose(),
        world.keyring.approver_key("alice").unwrap().expose(),
        world.prove(&holder, &read()),
        world.approve(holder.token(), &read()),
    ];
    (holder, texts)
}

#[test]
fn debug_shows_names_and_no_secret() {
    let world = World::new();
    let (holder, texts) = credentials(&world);
    let arguments: Arguments = json!({ "password": texts[0] }).try_into().unwrap();
    let action = read().arguments(&arguments).proof(&texts[3]).approval(&texts[4]);
    let shown: [(&dyn std::fmt::Debug, &str); 10] = [
        (holder.token(), "lead"),
        (&holder, "AgentKey"),
        (&world.verify(holder.token()), "lead"),
        (&parsed::<ApproverKey>(&texts[2]), "alice"),
        (&world.keyring, "0000000c"),
        (&world.verifier, AUDIENCE),
        (&world.store, "per_root"),
        (&arguments, "password"),
        (&action, "Read"),
        (&world.call_as(&holder, &action), "alice"),
    ];
    for (value, name) in shown {
        let shown = format!("{value:?}");
        assert!(
            shown.contains(name) && !shown.contains("0001020304") && !shown.contains("1, 2, 3, 4"),
            "{shown}"
        );
        assert_hidden(&shown, &texts);
    }
}

#[test]
fn a_credential_in_the_wrong_place_reaches_no_error_denial_or_record() {
    let (world, records) = audited();
    let (_, texts) = credentials(&world);
    let strict =
        mint(to("lead").scopes(["Read"]).workspace("/w").arg(parsed("Read:n =1")).ttl(HOUR));
    for text in &texts {
        assert_eq!(text::redact(&format!("a {text}, {text}")).matches("[redacted]").count(), 2);
        let (arguments, loggable) = (json!({ "n": [text] }).try_into().unwrap(), ["n".to_owned()]);
        let stuffed = hop(&[
            (6, cbor!(text)),
            (9, cbor!(format!("{text}\0"))),
            (13, cbor!(format!("/{text}\0"))),
            (14, cbor!([[text, 1]])),
            (15, cbor!([["*", text, 1, [text]]])),
            (22, cbor!([[text, text]])),
        ]);
        let messages =
            [
                refusal(text.parse::<Amount>()),
                refusal(text.parse::<ArgRule>()),
                refusal(text.parse::<HopId>()),
                refusal(Token::parse(&format!("{text}!"))),
                refusal(Keyring::from_json(&format!("{text:?}"))),
                refusal(strict.delegate(to("worker").scopes([text]))),
                refusal(world.call(&strict, &Action::new(text).tool(text).class(text, 1))),
                refusal(world.call(&strict, &read().path(text))),
                refusal(world.call(&strict, &read().caller(text))),
                refusal(world.call(
                    &strict,
                    &read().no_paths().arguments(&arguments).log_arguments(&loggable),
                )),
                refusal(
                    world.verifier.authorize(&by_hand::append(&strict.expose(), &stuffed), &read()),
                ),
            ];
        assert_hidden(&format!("{messages:?} {:?}", records()), &texts);
    }
    assert!(!text::holds_credential(&format!("subg1_{}", "a".repeat(42))));
    assert!(text::holds_credential(&format!("subg1_{}", "a".repeat(43))));
    assert!(!text::holds_credential(&format!("other1_{}", "a".repeat(43))));
}

#[test]
fn a_refusal_keeps_the_hop_that_a_dry_run_named() {
    let verifier = Verifier::stateless(&keyring()).clock(start);
    let child = mint(lead().scopes(["Bash"])).delegate(to("worker")).unwrap().expose();
    let denial = verifier.authorize(&child, &read().dry_run()).unwrap_err();
    assert_eq!(verifier.refuse(&child, &read(), denial).depth(), Some(0));
}

#[test]
fn a_denial_hides_a_credential_that_its_maker_left_in() {
    let denial = Denial::new(Reason::Scope, format!("not {}!", mint(lead()).expose()));
    assert_eq!(denial.to_string(), "denied: not subg1_[redacted]!");
}
