//! Conformance: proofs and approvals, which are each good once.

use subgrant::store::Answer;
use subgrant::{Action, Arguments, Holder, Pending, Token};

use crate::support::*;

on_every_store!(
    an_honest_repeat_passes_and_a_replay_does_not,
    a_held_call_passes_once_after_it_is_accepted,
    an_approval_does_not_stretch,
    a_rejection_stands,
    a_forged_answer_allows_nothing,
    a_denied_call_burns_neither_proof_nor_approval,
);

const HELD: &str = "approval at 0";

fn holder(world: &World, token: &Token) -> Holder {
    Holder::with_keys(token.clone(), [world.keyring.agent_key("lead").unwrap()]).unwrap()
}

fn approve(world: &World, request: &Pending) -> String {
    world.keyring.approver_key("alice").unwrap().approve(request).unwrap()
}

/// A token whose call is waiting.
fn held(world: &World) -> (Token, Pending) {
    let token = world.mint(lead().approve("notes.read"));
    assert_eq!([world.call(&token), world.call(&token)], [HELD; 2]);
    let [request] = world.store.pending().unwrap().try_into().unwrap();
    (token, request)
}

fn an_honest_repeat_passes_and_a_replay_does_not(world: World) {
    let token = world.mint(lead().bound());
    let proofs = [(); 2].map(|()| holder(&world, &token).prove("", &read()).unwrap());
    let send = || proofs.each_ref().map(|proof| world.ask(&token, &read().proof(proof)));
    assert_eq!(world.ask(&token, &read().proof(&proofs[0]).dry_run()), ALLOWED);
    assert_eq!(send(), [ALLOWED; 2]);
    assert_eq!(send(), ["replay at 0"; 2]);
    assert_eq!(world.used(&token), [(2, 0)]);
}

fn a_held_call_passes_once_after_it_is_accepted(world: World) {
    let (token, request) = held(&world);
    let answer = Answer::Accept(approve(&world, &request));
    assert!(world.store.answer(&request, &answer).unwrap());
    assert_eq!(world.store.pending().unwrap(), []);
    assert_eq!(world.ask(&token, &read().dry_run()), ALLOWED);
    assert_eq!(world.call(&token), ALLOWED);
    assert!(!world.store.answer(&request, &answer).unwrap());
    assert_eq!(world.call(&token), HELD);
    assert!(world.store.answer(&request, &answer).unwrap());
    assert_eq!(world.call(&token), HELD);
    assert_eq!(world.used(&token), [(1, 0)]);
}

fn an_approval_does_not_stretch(world: World) {
    let [token, other] = [(); 2].map(|()| world.mint(lead().approve("pay")));
    let [five, six] = [r#"{"n":5}"#, r#"{"n":6}"#].map(|json| json.parse::<Arguments>().unwrap());
    let pay = |arguments| Action::new("pay").arguments(arguments);
    let approval = approve(&world, &Pending::of(&token, "", &pay(&five)));
    let calls = [(&token, &six), (&other, &five), (&token, &five), (&token, &five)];
    let outcomes = calls.map(|(token, n)| world.ask(token, &pay(n).approval(&approval)));
    assert_eq!(outcomes, [HELD, HELD, ALLOWED, HELD]);
    let waiting = world.store.pending().unwrap().into_iter().map(|request| request.hop);
    assert_eq!(waiting.collect::<Vec<_>>(), [token.id(), other.id(), token.id()]);
}

fn a_rejection_stands(world: World) {
    let (token, request) = held(&world);
    assert!(world.store.answer(&request, &Answer::Reject).unwrap());
    assert_eq!([world.call(&token), world.call(&token)], ["rejected at 0"; 2]);
    assert_eq!(world.store.pending().unwrap(), []);
}

fn a_forged_answer_allows_nothing(world: World) {
    let (token, request) = held(&world);
    assert!(world.store.answer(&request, &Answer::Accept("allowed 0".into())).unwrap());
    assert_eq!(world.call(&token), HELD);
    assert_eq!(world.store.pending().unwrap().len(), 1);
}

fn a_denied_call_burns_neither_proof_nor_approval(world: World) {
    let token = world.mint(lead().bound().approve("notes.read"));
    let proof = holder(&world, &token).prove("", &read()).unwrap();
    let approval = approve(&world, &Pending::of(&token, "", &read()));
    let action = read().proof(&proof).approval(&approval);
    for (suspended, expected) in
        [(true, "suspended at 0"), (false, ALLOWED), (false, "replay at 0")]
    {
        world.store.set_suspended(&agent("lead"), suspended).unwrap();
        assert_eq!(world.ask(&token, &action), expected);
    }
}
