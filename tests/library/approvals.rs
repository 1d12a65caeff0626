//! Calls that wait for the subject, answered through the store or offline.

use serde_json::json;
use subgrant::store::Answer;
use subgrant::*;

use crate::by_hand;
use crate::support::*;
use crate::wire::damaged_frames;

const HELD: &str = "approval at 0";

fn gated() -> Token {
    mint(lead().approve("Read"))
}

fn only_request(world: &World) -> Pending {
    let [request] = world.store.pending().unwrap().try_into().unwrap();
    request
}

fn accept(world: &World, request: &Pending) -> bool {
    let approval = world.keyring.approver_key("alice").unwrap().approve_at(request, world.now());
    world.store.answer(request, &Answer::Accept(approval.unwrap())).unwrap()
}

#[test]
fn children_inherit_lower_or_add_a_threshold_and_a_denial_outranks_it() {
    let world = World::new();
    let root = mint(lead().escalate_at(3));
    let tiers = |token: Result<Token, Error>| {
        [1, 2, 3].map(|tier| outcome(world.call(token.as_ref().unwrap(), &read().tier(tier))))
    };
    assert_eq!(tiers(root.delegate(to("w").tier(2))), ["allow", "allow", "tier at 1"]);
    assert_eq!(world.store.pending().unwrap(), []);
    assert_eq!(tiers(root.delegate(to("w"))), ["allow", "allow", HELD]);
    for parent in [&root, &mint(lead())] {
        let lowered = parent.delegate(to("w").escalate_at(2));
        assert_eq!(tiers(lowered), ["allow", "approval at 1", "approval at 1"]);
    }
    let raised = by_hand::append(&root.expose(), &hop(&[(20, cbor!(9))]));
    assert_eq!(tiers(raised.parse()), ["allow", "allow", HELD]);
    let refused_above = mint(lead().tier(2)).delegate(to("w").escalate_at(3));
    assert_eq!(tiers(refused_above), ["allow", "allow", "tier at 0"]);
}

#[test]
fn the_person_sees_the_exact_call_and_the_retry_passes_once() {
    let world = World::new();
    let worker = mint(lead().approve("bank.*")).delegate(to("worker").purpose("refund")).unwrap();
    let arguments = parsed(r#"{"n": 5}"#);
    let pay = Action::new("bank.pay")
        .tool("pay")
        .tier(2)
        .arguments(&arguments)
        .path("/w")
        .cost(parsed("1"));
    assert!(world.call(&worker, &read()).is_ok());

    let held = world.call(&worker, &pay).unwrap_err();
    let id = held.pending().unwrap();
    assert_eq!(held.status(), Status::NeedsApproval);
    assert_eq!(
        held.to_string(),
        format!(
            r#"needs approval at depth 0 (lead): "alice" must approve this call to "pay"; retry it once {id} is accepted"#
        )
    );
    world.set_clock(SECOND);
    assert_eq!(world.call(&worker, &pay).unwrap_err(), held);
    let request = only_request(&world);
    let expected = json!({
        "id": id, "requested": start(), "subject": "alice", "key_id": "0000000c", "hop": worker.id(),
        "chain": [{"agent": "lead", "purpose": null}, {"agent": "worker", "purpose": "refund"}],
        "audience": AUDIENCE, "scope": "bank.pay", "tool": "pay", "tier": 2, "arguments": {"n": 5},
        "paths": ["/w"], "cost": "1.00",
    });
    assert_eq!(json!(request), expected);

    assert!(accept(&world, &request));
    assert_eq!(world.store.pending().unwrap(), []);
    assert!(world.call(&worker, &pay.clone().dry_run()).is_ok());
    assert!(world.call(&worker, &pay).is_ok());
    assert!(!accept(&world, &request));
    assert_eq!(outcome(world.call(&worker, &pay)), HELD);
    assert_eq!(world.usage(&worker).steps_used, 2);
}

#[test]
fn an_offline_approval_does_not_stretch() {
    let world = World::new();
    let (token, five, six) = (gated(), parsed(r#"{"n": 5}"#), parsed(r#"{"n": 6}"#));
    let call = |arguments| read().arguments(arguments).path("/w").cost(parsed("1"));
    let approval = world.approve(&token, &call(&five));
    let send = |token: &Token, action: Action<'_>| world.call(token, &action.approval(&approval));

    assert_refused(send(&token, call(&six)), "is for another action");
    assert_refused(send(&token, call(&five).path("/x")), "is for another action");
    assert_refused(send(&token, call(&five).cost(parsed("2"))), "is for another action");
    assert_refused(send(&gated(), call(&five)), "is for another token");
    assert_refused(
        send(&token.delegate(to("worker")).unwrap(), call(&five)),
        "is for another token",
    );
    assert_refused(send(&token, call(&five).at(start() + 5 * MINUTE)), "has expired");
    world.set_clock(5 * MINUTE - MICROSECOND);
    assert_eq!(outcome(send(&token, call(&five))), "allow");
    assert_refused(send(&token, call(&five)), "has been used");
}

#[test]
fn an_approvers_clock_may_run_one_minute_ahead() {
    let (world, token) = (World::new(), gated());
    for (ahead, expected) in [(MINUTE, "allow"), (MINUTE + MICROSECOND, HELD)] {
        world.set_clock(ahead);
        let approval = world.approve(&token, &read());
        world.set_clock(std::time::Duration::ZERO);
        assert_eq!(outcome(world.call(&token, &read().approval(&approval))), expected);
    }
}

#[test]
fn only_the_subjects_approver_key_counts_also_through_the_store() {
    let (world, token) = (World::new(), gated());
    assert_eq!(outcome(world.call(&token, &read())), HELD);
    let request = only_request(&world);
    let bob = world.keyring.approver_key("bob").unwrap();
    let other_root = world.keyring.approver_key_under(parsed("0000000b"), "alice").unwrap();
    for key in [&bob, &other_root] {
        assert_refused(key.approve(&request), r#"approver key of "alice" under root key 0000000c"#);
    }

    let body = &by_hand::parts(&world.approve(&token, &read()))[0];
    let agent_alice = world.keyring.agent_key("alice").unwrap().expose();
    for key in [bob.expose(), other_root.expose(), agent_alice, token.expose()] {
        let forged = by_hand::message("approval", &by_hand::last_part(&key), body);
        assert_refused(
            world.call(&token, &read().approval(&forged)),
            "not made with the right key",
        );
        assert!(world.store.answer(&request, &Answer::Accept(forged)).unwrap());
        assert_eq!(outcome(world.call(&token, &read())), HELD);
        assert_eq!(only_request(&world), request);
    }
}

#[test]
fn a_damaged_approval_is_refused() {
    let (world, token) = (World::new(), gated());
    let verified = world.verify(&token);
    for approval in damaged_frames(&world.approve(&token, &read())) {
        assert_eq!(outcome(world.verifier.check(&verified, &read().approval(&approval))), HELD);
    }
}

#[test]
fn a_rejection_stands_for_fifteen_minutes() {
    let (world, token) = (World::new(), gated().delegate(to("worker")).unwrap());
    assert_eq!(outcome(world.call(&token, &read())), HELD);
    assert!(world.store.answer(&only_request(&world), &Answer::Reject).unwrap());
    world.set_clock(15 * MINUTE - MICROSECOND);
    assert_eq!(outcome(world.call(&token, &read())), "rejected at 1");
    world.set_clock(15 * MINUTE);
    assert_eq!(outcome(world.call(&token, &read())), HELD);
}

#[test]
fn requests_are_listed_oldest_first_and_lapse_after_fifteen_minutes() {
    let (world, token) = (World::new(), gated());
    for (minute, path) in (0..).zip(["/a", "/b", "/c", "/d"]) {
        world.set_clock(minute * MINUTE);
        assert_eq!(outcome(world.call(&token, &read().path(path))), HELD);
    }
    assert_eq!(outcome(world.call(&token, &read().path("/dry").dry_run())), HELD);
    let requests = world.store.pending().unwrap();
    assert_eq!(
        requests.iter().flat_map(|request| &request.paths).collect::<Vec<_>>(),
        ["/a", "/b", "/c", "/d"]
    );

    world.set_clock(15 * MINUTE);
    assert!(world.call(&token, &Action::new("Bash")).is_ok());
    assert_eq!(world.store.pending().unwrap(), requests[1..]);
    assert_eq!([accept(&world, &requests[0]), accept(&world, &requests[1])], [false, true]);
}

#[test]
fn a_call_that_does_not_pass_burns_neither_its_approval_nor_its_proof() {
    let world = World::new();
    let holder = world.hold(mint(lead().approve("Read").rate(parsed("1/1s")).bound()));
    let (proof, approval) = (world.prove(&holder, &read()), world.approve(holder.token(), &read()));
    let send = |action: Action<'_>| outcome(world.call(holder.token(), &action.proof(&proof)));
    assert_eq!(send(read()), HELD);
    assert!(world.call_as(&holder, &Action::new("Bash")).is_ok());
    assert_eq!(send(read().approval(&approval)), "rate at 0");
    world.set_clock(SECOND);
    assert_eq!(send(read().approval(&approval)), "allow");
}

#[test]
fn an_approval_of_a_tool_call_covers_the_paths_and_cost_that_were_shown() {
    let (world, token, arguments) = (World::new(), gated(), parsed(r#"{"path": "link"}"#));
    let cat = |path, cost| read().tool("cat").arguments(&arguments).path(path).cost(parsed(cost));
    let id = world.call(&token, &cat("/w/a", "1")).unwrap_err().pending().unwrap();
    assert!(accept(&world, &only_request(&world)));
    let shown = world.approve(&token, &cat("/w/a", "1"));
    for other in [cat("/w/b", "1"), cat("/w/a", "2")] {
        assert_ne!(world.call(&token, &other).unwrap_err().pending().unwrap(), id);
        assert_refused(world.call(&token, &other.approval(&shown)), "is for another action");
    }
    assert!(world.call(&token, &cat("/w/a", "1")).is_ok());

    let name_and_arguments = world.approve(&token, &Action::new("cat").arguments(&arguments));
    assert!(world.call(&token, &cat("/w/b", "2").approval(&name_and_arguments)).is_ok());
}

#[test]
fn a_gated_call_that_holds_a_credential_is_denied_and_never_stored() {
    let (world, token) = (World::new(), gated());
    let arguments = json!({ "note": token.expose() }).try_into().unwrap();
    assert_eq!(outcome(world.call(&token, &read().arguments(&arguments))), "argument at 0");
    assert_eq!(world.store.pending().unwrap(), []);
}

#[test]
fn a_late_answer_still_waits_for_the_retry() {
    let world = World::new();
    let token = mint(lead().approve("Read")).expose();
    let call = || world.verifier.authorize(&token, &read()).map_err(|denial| denial.reason());
    assert_eq!(call(), Err(Reason::Approval));
    world.set_clock(14 * MINUTE);
    assert_eq!(call(), Err(Reason::Approval));
    let request = world.store.pending().unwrap().remove(0);
    assert!(world.store.answer(&request, &store::Answer::Reject).unwrap());
    world.set_clock(16 * MINUTE);
    assert_eq!(call(), Err(Reason::Rejected));
}
