//! Invariants 3, 5 and 6 in the store: revocations, agents' records, and a store that is not there.

use std::sync::Arc;

use subgrant::store::{Agent, Answer, Call, Chain, HopRow, StoreError, Verdict};
use subgrant::*;

use crate::support::*;

fn agent(name: &str) -> Agent {
    Agent::new(name).unwrap()
}

#[test]
fn revoking_a_hop_ends_all_below_it_and_not_its_twin() {
    let (world, parent) = (World::new(), mint(lead()));
    let [x, y] = [(); 2].map(|()| parent.delegate(to("twin")).unwrap());
    let z = x.delegate(to("below")).unwrap();
    assert_eq!(
        (z.id().parent(), z.id().root(), parent.id().parent()),
        (Some(x.id()), parent.id(), None)
    );
    let verified = [&parent, &x, &y, &z].map(|token| world.verify(token));
    let calls = || verified.each_ref().map(|token| outcome(world.verifier.check(token, &read())));
    assert_eq!(calls(), ["allow"; 4]);

    world.store.revoke(&z.id()).unwrap();
    world.store.revoke(&x.id()).unwrap();
    assert_eq!(calls(), ["allow", "revoked at 1", "allow", "revoked at 1"]);
    assert_eq!(world.usage(&x).steps_used, 2);
    world.set_clock(HOUR);
    assert_eq!(calls(), ["expired at 0"; 4]);
}

#[test]
fn revoking_a_subject_ends_the_roots_issued_by_then() {
    let world = World::new();
    world.store.revoke_subject("alice", start() + SECOND).unwrap();
    world.store.revoke_subject("alice", start()).unwrap();
    let root = |subject, delay| keyring().mint(subject, lead().issued_at(start() + delay)).unwrap();
    let fresh_child = root("alice", SECOND).delegate(to("w").issued_at(start() + MINUTE)).unwrap();
    assert_eq!(outcome(world.call(&fresh_child, &read())), "revoked at 0");
    assert!(world.call(&root("alice", SECOND + MICROSECOND), &read()).is_ok());
    assert!(world.call(&root("bob", SECOND), &read()).is_ok());
}

#[test]
fn a_holder_revokes_only_at_or_below_its_own_hop_and_with_a_proof() {
    let world = World::new();
    // A revocation's proof is dated by the system clock, so this team lives by that.
    let verifier = world.verifier.clone().clock(Timestamp::now);
    let lead = world.hold(mint(Grant::to("lead").scopes(["*"]).expires(Timestamp::MAX).bound()));
    let [reader, writer] = ["lead/a", "lead/b"].map(|name| lead.spawn(Grant::to(name)).unwrap());
    let revoke = |by: &Holder, hop: &Holder, proven: &Holder| {
        let proof = by.prove_revocation(AUDIENCE, &proven.token().id()).unwrap();
        outcome(verifier.revoke(&world.verify(by.token()), &hop.token().id(), Some(&proof)))
    };
    assert_eq!(revoke(&reader, &lead, &lead), "holder at 1");
    assert_eq!(revoke(&reader, &writer, &writer), "holder at 1");
    assert_eq!(revoke(&lead, &writer, &reader), "holder at 0");
    assert_eq!(
        outcome(verifier.revoke(&world.verify(lead.token()), &writer.token().id(), None)),
        "holder at 0"
    );
    let calls = || [&lead, &reader, &writer].map(|holder| outcome(world.call_as(holder, &read())));
    assert_eq!(calls(), ["allow"; 3]);
    assert_eq!([revoke(&lead, &reader, &reader), revoke(&writer, &writer, &writer)], ["allow"; 2]);
    assert_eq!(calls(), ["allow", "revoked at 1", "revoked at 1"]);
}

#[test]
fn suspending_a_name_stops_the_names_and_hops_below_it() {
    let (world, root) = (World::new(), mint(lead()));
    let [team, member, lookalike] =
        ["team", "team/a/b", "teams"].map(|name| root.delegate(to(name)).unwrap());
    let renamed = team.delegate(to("innocent")).unwrap();
    let calls =
        || [&root, &lookalike, &member, &renamed].map(|token| outcome(world.call(token, &read())));
    world.store.set_suspended(&agent("team"), true).unwrap();
    assert_eq!(calls(), ["allow", "allow", "suspended at 1", "suspended at 1"]);
    assert_eq!(outcome(world.verifier.admit(&world.verify(&team), &read())), "suspended at 1");
    world.store.set_suspended(&agent("team"), false).unwrap();
    assert_eq!(calls(), ["allow"; 4]);
}

#[test]
fn registering_and_suspending_do_not_undo_each_other() {
    let store = MemoryStore::new();
    let records = || {
        let agents = store.agents().unwrap().into_iter();
        agents
            .map(|agent| (agent.name, agent.tier, agent.registered, agent.suspended))
            .collect::<Vec<_>>()
    };
    for name in ["b", "a"] {
        store.set_suspended(&agent(name).tier(9), true).unwrap();
    }
    store.register(&agent("b").tier(1)).unwrap();
    assert_eq!(records(), [("a".into(), None, false, true), ("b".into(), Some(1), true, true)]);
    for name in ["a", "b"] {
        store.set_suspended(&agent(name), false).unwrap();
    }
    assert_eq!(records(), [("b".into(), Some(1), true, false)]);
}

#[test]
fn an_agents_record_only_restricts() {
    let world = World::new();
    let worker = mint(lead()).delegate(to("team/worker").scopes(["crm.read", "Bash"])).unwrap();
    world.store.register(&agent("team").tier(1).scopes(["crm.*"]).unwrap()).unwrap();
    let call = |action| world.call(&worker, &action);
    assert!(call(Action::new("crm.read").tier(1)).is_ok());
    assert!(world.verifier.admit(&world.verify(&worker), &read()).is_ok());
    assert_refused(call(Action::new("crm.write").tier(1)), "is not among crm.read");
    assert_refused(call(Action::new("Bash").tier(1)), r#"agent "team" does not allow this scope"#);
    assert_eq!(outcome(call(Action::new("crm.read").tier(2))), "tier at 1");
    assert_eq!(outcome(call(Action::new("crm.read"))), "tier at 1");
    assert_refused(agent("team").scopes(["crm*"]), "invalid scope");
}

#[test]
fn a_verifier_can_require_each_agent_to_be_registered() {
    let mut world = World::new();
    world.verifier = world.verifier.require_registered();
    let worker = mint(lead()).delegate(to("team/worker")).unwrap();
    for (missing, expected) in [("lead", "unregistered at 0"), ("team", "unregistered at 1")] {
        assert_eq!(outcome(world.call(&worker, &read())), expected);
        world.store.register(&agent(missing)).unwrap();
    }
    assert!(world.call(&worker, &read()).is_ok());
    world.store.register(&agent("team/worker")).unwrap();
    assert!(world.call(&worker, &read()).is_ok());
}

#[test]
fn a_stateless_verifier_denies_whatever_needs_a_store() {
    let (verifier, call) = (stateless(), read().tier(1).cost(Amount::ZERO));
    for grant in [
        to("w").steps(9),
        to("w").budget(parsed("9")),
        to("w").rate(parsed("9/1s")),
        to("w").escalate_at(1),
        to("w").approve("Read"),
    ] {
        let token = mint(lead()).delegate(grant).unwrap().delegate(to("below")).unwrap();
        assert_eq!(outcome(verifier.authorize(&token.expose(), &call)), "store_required at 1");
    }
    let text = mint(lead().escalate_at(2)).expose();
    let token = verifier.verify(&text).unwrap();
    assert!(verifier.check(&token, &call).is_ok());
    assert_eq!(outcome(verifier.charge(&token, Amount::ZERO)), "store_required");
    assert_eq!(outcome(verifier.revoke(&token, &token.token().id(), None)), "store_required");
    assert_eq!(outcome(verifier.usage(&token)), "store_required");
    assert_eq!(outcome(verifier.require_registered().check(&token, &call)), "store_required at 0");
}

/// Answers nothing but, if it has them, a question about rows.
struct Down(Option<Vec<HopRow>>);

macro_rules! failing {
    ($($method:ident($($parameter:ty),*) -> $output:ty;)*) => {$(
        fn $method(&self, $(_: $parameter),*) -> Result<$output, StoreError> {
            Err(StoreError::new("no answer"))
        }
    )*};
}

impl Store for Down {
    failing! {
        revoke(&HopId) -> ();
        revoke_subject(&str, Timestamp) -> ();
        register(&Agent) -> ();
        set_suspended(&Agent, bool) -> ();
        agents() -> Vec<Agent>;
        pending() -> Vec<Pending>;
        answer(&Pending, &Answer) -> bool;
        decide(&Call<'_>) -> Verdict;
        charge(&Chain<'_>, Amount) -> Verdict;
        revoke_as_holder(&HopId, Timestamp, Timestamp) -> Verdict;
    }

    fn usage(&self, _: &HopId) -> Result<Vec<HopRow>, StoreError> {
        self.0.clone().ok_or(StoreError::new("no answer"))
    }
}

#[test]
fn a_store_that_is_down_denies_and_is_asked_last() {
    let verifier = Verifier::new(&keyring(), Arc::new(Down(None))).clock(start);
    let token = verifier.verify(&mint(lead().tier(1)).expose()).unwrap();
    let outcomes = [
        outcome(verifier.check(&token, &read().tier(1))),
        outcome(verifier.admit(&token, &read())),
        outcome(verifier.charge(&token, Amount::ZERO)),
        outcome(verifier.revoke(&token, &token.token().id(), None)),
        outcome(verifier.usage(&token)),
    ];
    assert_eq!(outcomes, ["store_unavailable"; 5]);
    assert_eq!(outcome(verifier.check(&token, &read().tier(2))), "tier at 0");
    assert_eq!(
        [verifier, World::new().verifier, stateless()].map(|v| v.may_block()),
        [true, false, false]
    );
}

#[test]
fn a_holder_that_is_cut_off_adds_no_revocation_but_a_spent_one_can() {
    let (world, root) = (World::new(), mint(lead()));
    let workers =
        ["revoked", "suspended", "spent"].map(|name| root.delegate(to(name).steps(0)).unwrap());
    world.store.revoke(&workers[0].id()).unwrap();
    world.store.set_suspended(&agent("suspended"), true).unwrap();
    assert_eq!(outcome(world.call(&workers[2], &read())), "steps at 1");
    let results = workers.map(|worker| {
        let below = worker.delegate(to("below")).unwrap().id();
        let answer = outcome(world.verifier.revoke(&world.verify(&worker), &below, None));
        (answer, world.store.usage(&below).unwrap()[2].revoked)
    });
    assert_eq!(
        results,
        [("allow".into(), false), ("suspended at 1".into(), false), ("allow".into(), true)]
    );
}

#[test]
fn a_screen_refuses_what_no_path_could_save_and_changes_nothing() {
    let (world, token) = (World::new(), mint(lead().workspace("/w").steps(1)));
    let verified = world.verify(&token);
    let screen = |action: Action<'_>| outcome(world.verifier.screen(&verified, &action));
    assert_eq!(screen(read().path("/elsewhere")), "allow");
    assert_eq!(screen(read()), "workspace at 0");

    world.call(&token, &read().no_paths()).unwrap();
    assert_eq!([(); 2].map(|()| screen(read().no_paths())), ["allow"; 2]);
    assert_eq!(outcome(world.call(&token, &read().no_paths())), "steps at 0");
    assert_eq!(screen(read().no_paths()), "steps at 0");
    world.store.register(&agent("lead").scopes(["other"]).unwrap()).unwrap();
    assert_eq!(screen(read().no_paths()), "scope at 0");
    world.set_clock(HOUR);
    assert_eq!(screen(read().no_paths()), "expired at 0");
}

#[test]
fn only_an_under_rule_of_the_scope_confines_arguments() {
    let rules = ["Read:file under /w", "Write:n 1..5"].map(parsed);
    let verified = World::new().verify(&mint(rules.into_iter().fold(lead(), Grant::arg)));
    assert_eq!(["Read", "Write"].map(|scope| verified.confines_arguments(scope)), [true, false]);
}

#[test]
fn usage_fails_whole_if_the_store_goes_down_halfway() {
    let store = Arc::new(Down(Some(vec![HopRow::default()])));
    let verifier = Verifier::new(&keyring(), store).clock(start);
    let token = verifier.verify(&mint(lead()).expose()).unwrap();
    assert_eq!(outcome(verifier.usage(&token)), "store_unavailable");
}

#[test]
fn the_record_of_a_suspended_stranger_can_be_registered() {
    let store = MemoryStore::new();
    store.set_suspended(&agent("lead"), true).unwrap();
    let [stranger] = store.agents().unwrap().try_into().unwrap();
    store.register(&stranger).unwrap();
    let [known] = store.agents().unwrap().try_into().unwrap();
    assert_eq!([stranger.registered, known.registered, known.suspended], [false, true, true]);
}
