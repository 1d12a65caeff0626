//! Conformance: revocations and agents.

use std::time::Duration;

use subgrant::{Action, Grant, Timestamp};

use crate::support::*;

on_every_store!(
    revoking_a_hop_spares_its_parent_and_its_twin,
    a_verified_token_is_checked_again_on_each_call,
    a_holder_revokes_only_at_or_below_its_hop,
    revoking_a_subject_covers_what_was_issued_by_then,
    suspending_a_lead_stops_its_workers,
    a_record_only_restricts,
    a_verifier_may_require_registration,
    agents_are_listed_by_name,
);

fn revoking_a_hop_spares_its_parent_and_its_twin(world: World) {
    let root = world.mint(lead());
    let (x, y) = (child(&root, "twin"), child(&root, "twin"));
    let z = child(&x, "below");
    assert_eq!(world.call(&z), ALLOWED);
    world.store.revoke(&z.id()).unwrap();
    world.store.revoke(&x.id()).unwrap();
    let outcomes = [&root, &x, &y, &z].map(|token| world.call(token));
    assert_eq!(outcomes, [ALLOWED, "revoked at 1", ALLOWED, "revoked at 1"]);
    let row = world.store.usage(&x.id()).unwrap()[1];
    assert!(row.is_permanent() && row.steps == 1, "{row:?}");
}

fn a_verified_token_is_checked_again_on_each_call(world: World) {
    let root = world.mint(lead());
    let verified = world.verifier.verify(&root.expose()).unwrap();
    assert_eq!(outcome(world.verifier.check(&verified, &read())), ALLOWED);
    assert_eq!(outcome(world.verifier.admit(&verified, &read())), ALLOWED);
    world.store.revoke(&root.id()).unwrap();
    assert_eq!(outcome(world.verifier.check(&verified, &read())), "revoked at 0");
    assert_eq!(outcome(world.verifier.admit(&verified, &read())), "revoked at 0");
    assert_eq!(world.used(&root), [(1, 0)]);
}

fn a_holder_revokes_only_at_or_below_its_hop(world: World) {
    let root = world.mint(lead());
    let (x, y) = (child(&root, "x"), child(&root, "y"));
    let z = child(&x, "z");
    assert_eq!([world.revoke_as(&x, &root), world.revoke_as(&x, &y)], ["holder at 1"; 2]);
    assert_eq!(world.revoke_as(&x, &z), ALLOWED);
    let outcomes = [&root, &x, &y, &z].map(|token| world.call(token));
    assert_eq!(outcomes, [ALLOWED, ALLOWED, ALLOWED, "revoked at 2"]);

    // A holder cannot turn an operator's revocation into one that lapses.
    world.store.revoke(&y.id()).unwrap();
    assert_eq!(world.revoke_as(&root, &y), ALLOWED);
    assert!(world.store.usage(&y.id()).unwrap()[1].is_permanent());
    assert!(!world.store.usage(&z.id()).unwrap()[2].is_permanent());
}

fn revoking_a_subject_covers_what_was_issued_by_then(world: World) {
    let cutoff = Timestamp::from_secs(Timestamp::now().as_micros() / 1_000_000 - 10);
    let before = world.mint(lead().issued_at(cutoff));
    let after = world.mint(lead().issued_at(cutoff + Duration::from_secs(1)));
    let bobs = world.keyring.mint("bob", lead().issued_at(cutoff)).unwrap();
    world.store.revoke_subject("alice", cutoff).unwrap();
    world.store.revoke_subject("alice", Timestamp::from_secs(1)).unwrap();
    let outcomes = [&child(&before, "late"), &after, &bobs].map(|token| world.call(token));
    assert_eq!(outcomes, ["revoked at 0", ALLOWED, ALLOWED]);
    world.store.revoke_subject("alice", Timestamp::MAX).unwrap();
    assert_eq!(world.call(&after), "revoked at 0");
}

fn suspending_a_lead_stops_its_workers(world: World) {
    let root = world.mint(lead());
    let tokens = ["a b/reader", "a bc", "other/a b"].map(|name| child(&root, name));
    let renamed = child(&tokens[0], "innocent");
    world.store.set_suspended(&agent("a b"), true).unwrap();
    world.store.register(&agent("a b")).unwrap();
    assert_eq!(
        tokens.each_ref().map(|token| world.call(token)),
        ["suspended at 1", ALLOWED, ALLOWED]
    );
    let denial = world.verifier.authorize(&renamed.expose(), &read()).unwrap_err();
    assert!(denial.to_string().ends_with(r#"agent "a b" is suspended"#), "{denial}");
    world.store.set_suspended(&agent("a b"), false).unwrap();
    assert_eq!(world.call(&renamed), ALLOWED);
}

fn a_record_only_restricts(world: World) {
    let grant = Grant::to("lead").scopes(["crm.*", "crm", "crmx.a", "mail"]).ttl(HOUR);
    let worker = child(&world.mint(grant), "lead/w");
    let ask = |scope, tier| world.ask(&worker, &Action::new(scope).tier(tier));
    world.store.register(&agent("lead/w").tier(1).scopes(["crm.*", "pay"]).unwrap()).unwrap();
    assert_eq!(ask("crm.a.b", 1), ALLOWED);
    assert_eq!(["crm", "crmx.a", "mail"].map(|scope| ask(scope, 1)), ["scope at 1"; 3]);
    assert_eq!(ask("pay", 1), "scope at 0");
    assert_eq!([ask("crm.a", 2), world.ask(&worker, &Action::new("crm.a"))], ["tier at 1"; 2]);

    world.store.register(&agent("lead/w").tier(0).scopes(["*"]).unwrap()).unwrap();
    assert_eq!([ask("mail", 0), ask("mail", 1)], [ALLOWED, "tier at 1"]);
    world.store.register(&agent("lead").scopes([""; 0]).unwrap()).unwrap();
    assert_eq!(ask("mail", 0), "scope at 0");
}

fn a_verifier_may_require_registration(mut world: World) {
    world.verifier = world.verifier.clone().require_registered();
    let root = world.mint(lead());
    assert_eq!(world.call(&root), "unregistered at 0");
    world.store.register(&agent("lead")).unwrap();
    world.store.set_suspended(&agent("stranger"), true).unwrap();
    world.store.set_suspended(&agent("stranger"), false).unwrap();
    assert_eq!(world.call(&child(&root, "lead/reader")), ALLOWED);
    assert_eq!(world.call(&child(&root, "stranger")), "unregistered at 1");
}

fn agents_are_listed_by_name(world: World) {
    let limited = agent("é'\"{1}").tier(0).scopes(["a.*", "ü"]).unwrap();
    let mut suspended = agent("B");
    (suspended.registered, suspended.suspended) = (false, true);
    world.store.register(&limited).unwrap();
    world.store.register(&agent("a")).unwrap();
    world.store.set_suspended(&agent("B"), true).unwrap();
    world.store.set_suspended(&agent("never known"), false).unwrap();
    assert_eq!(world.store.agents().unwrap(), [suspended, agent("a"), limited]);
}
