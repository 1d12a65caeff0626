//! Conformance: rows are capped, and go when they expire.

use std::time::Duration;

use subgrant::{Action, Arguments, Grant, Holder, Timestamp, Token, limits};

use crate::support::servers::eventually;
use crate::support::*;

on_every_store!(
    one_subtree_cannot_crowd_out_another,
    nonces_and_waiting_calls_count,
    a_full_subtree_can_be_revoked_but_not_grown_by_revoking,
    expired_rows_make_room_and_revocations_stay,
);

fn one_subtree_cannot_crowd_out_another(world: World) {
    let world = world.with_quota(6, 3);
    let root = world.mint(lead());
    let (greedy, other) = (child(&root, "greedy"), child(&root, "other"));
    let grow = |parent| world.call(&child(parent, "new"));
    assert_eq!([&greedy; 3].map(grow), [ALLOWED, ALLOWED, "store_quota at 1"]);
    assert_eq!([&other; 2].map(grow), [ALLOWED, "store_quota at 0"]);
    assert_eq!([world.call(&greedy), world.call(&world.mint(lead()))], [ALLOWED; 2]);
}

fn nonces_and_waiting_calls_count(world: World) {
    let world = world.with_quota(10, 10);
    let token = world.mint(lead().bound());
    let holder = Holder::with_keys(token.clone(), world.keyring.agent_key("lead")).unwrap();
    let call = || world.ask(&token, &read().proof(&holder.prove("", &read()).unwrap()));
    assert_eq!([(); 9].map(|()| call()), [ALLOWED; 9]);
    assert_eq!(call(), "store_quota at 0");

    let gated = world.mint(lead().approve("pay"));
    let long: Arguments = format!(r#"{{"memo":"{}"}}"#, "x".repeat(1_280)).parse().unwrap();
    assert_eq!(world.ask(&gated, &Action::new("pay").arguments(&long)), "store_quota at 0");
    assert_eq!(world.ask(&gated, &Action::new("pay")), "approval at 0");
    assert_eq!(world.store.pending().unwrap().len(), 1);
}

fn a_full_subtree_can_be_revoked_but_not_grown_by_revoking(world: World) {
    let world = world.with_quota(100, 2);
    let helper = child(&world.mint(lead()), "helper");
    assert_eq!(world.call(&helper), ALLOWED);
    let workers = [(); 5].map(|()| child(&helper, "worker"));
    assert_eq!([world.call(&workers[0]), world.call(&workers[1])], [ALLOWED, "store_quota at 1"]);
    let outcomes = [1, 2, 3, 0].map(|n| world.revoke_as(&helper, &workers[n]));
    assert_eq!(outcomes, [ALLOWED, ALLOWED, "store_quota at 1", ALLOWED]);
    // An operator's revocations are never refused, and free their rows' places.
    workers.iter().for_each(|worker| world.store.revoke(&worker.id()).unwrap());
    assert_eq!(world.call(&workers[4]), "revoked at 2");
    assert_eq!(world.call(&child(&helper, "worker")), ALLOWED);
}

/// A verifier whose clock trails by almost the allowed skew leaves rows that expire soon.
fn expired_rows_make_room_and_revocations_stay(world: World) {
    let mut world = world.with_quota(3, 3);
    let ago = |time: Duration| Timestamp::from(std::time::SystemTime::now() - time);
    let lag = limits::CLOCK_SKEW - Duration::from_secs(3);
    let (start, expiry) = (ago(HOUR / 2), ago(lag));
    let root = world.mint(lead().issued_at(start));
    let brief = [(); 3]
        .map(|()| root.delegate(Grant::to("brief").issued_at(start).expires(expiry)).unwrap());
    let punctual = world.verifier.clone();
    world.verifier = punctual.clone().clock(move || start);
    assert_eq!([world.call(&brief[0]), world.call(&brief[1])], [ALLOWED; 2]);

    let lagging = std::mem::replace(&mut world.verifier, punctual);
    let next = child(&root, "next");
    assert_eq!(world.call(&next), "store_quota at 0");
    world.store.revoke(&brief[2].id()).unwrap();
    // The memory store has no clock of its own, and sweeps only once a verifier's has moved on.
    eventually(|| world.call(&next) == ALLOWED);
    let row = |token: &Token| world.store.usage(&token.id()).unwrap()[1];
    assert_eq!(row(&brief[0]), Default::default());
    assert!(row(&brief[2]).is_permanent());
    assert_eq!(world.used(&root), [(3, 0)]);
    if world.store.may_block() {
        // Its counters are gone, so it must not start again from zero.
        assert_eq!(outcome(lagging.authorize(&brief[0].expose(), &read())), "expired at 1");
    }
}
