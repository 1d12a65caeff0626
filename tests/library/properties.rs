//! The invariants, over chains and actions drawn from a fixed seed. The values are few, so that
//! caveats and actions often meet.

use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use subgrant::*;

use crate::by_hand;
use crate::support::*;

const SCOPES: &[&str] = &["*", "crm.*", "crm.read", "crm.notes.*", "Read"];
const DIRECTORIES: &[&str] = &["/", "/w", "/w/a", "/w/ab", "/w/a/b"];
const RULES: &[&str] =
    &["*:n 1..5", "crm.*:n 2..", "Read:n in 1,2", "*:n =2", "*:n glob *", "crm.read:x absent"];

fn sometimes<S: Strategy>(strategy: S) -> impl Strategy<Value = Option<S::Value>> {
    weighted(0.25, strategy)
}

fn names(all: &'static [&'static str]) -> impl Strategy<Value = Vec<String>> {
    subsequence(all, 0..=all.len()).prop_map(|names| names.into_iter().map(String::from).collect())
}

prop_compose! {
    fn caveats()(
        (scopes, audience) in (sometimes(names(SCOPES)), sometimes(names(&[AUDIENCE, "b"]))),
        (workspace, exclude) in (sometimes(names(DIRECTORIES)), sometimes(select(&DIRECTORIES[2..]))),
        (tier, pii, max_depth) in (sometimes(0..4_u8), sometimes(0..4_u8), sometimes(0..5_u8)),
        (not_before, expires) in (sometimes(0..3_u32), sometimes(3..6_u32)),
        (steps, budget, calls) in (sometimes(0..9_u64), sometimes(0..9_u64), sometimes(0..9_u64)),
        (escalate_at, approve) in (sometimes(1..4_u8), sometimes(select(&SCOPES[1..]))),
        (rule, custom) in (sometimes(select(RULES)), sometimes(0..4_u8)),
    ) -> Caveats {
        Caveats {
            scopes, tier, audience, workspace, max_depth, steps, escalate_at,
            not_before: not_before.map(|minutes| start() + minutes * MINUTE),
            expires: expires.map(|minutes| start() + minutes * MINUTE),
            exclude: exclude.into_iter().map(String::from).collect(),
            classes: pii.into_iter().map(|cap| ("pii".into(), cap)).collect(),
            args: rule.into_iter().map(parsed).collect(),
            budget: budget.map(Amount::saturating_from_micros),
            rate: calls.map(|calls| Rate::new(calls, MINUTE).unwrap()),
            approve: approve.into_iter().map(String::from).collect(),
            custom: custom.into_iter().map(|value| Custom::new("nonzero", value)).collect(),
            bound: false,
        }
    }
}

#[derive(Debug, Clone)]
struct Attempt {
    scope: &'static str,
    tier: Option<u8>,
    path: &'static str,
    pii: u8,
    arguments: Value,
    cost: u64,
    minutes: u32,
}

prop_compose! {
    fn attempt()(
        scope in select(&["Read", "crm.read", "crm.notes.add", "Bash"][..]),
        tier in weighted(0.9, 0..3_u8),
        path in select(DIRECTORIES),
        pii in 0..3_u8,
        arguments in select(vec![json!({"n": 2}), json!({"n": 1, "x": 0}), json!({"n": [2, 6]}), json!({"n": "a"})]),
        cost in 0..3_u64,
        minutes in 1..5_u32,
    ) -> Attempt {
        Attempt { scope, tier, path, pii, arguments, cost, minutes }
    }
}

/// How far a token gets with an attempt: 0 if denied, 1 if it needs approval, 2 if allowed.
fn reach(token: &Token, attempt: &Attempt) -> u8 {
    thread_local! {
        static VERIFIER: Verifier = World::new().verifier.custom("nonzero", |value: u8, _| value > 0);
    }
    let arguments = attempt.arguments.clone().try_into().unwrap();
    let action = (attempt.tier.into_iter().fold(Action::new(attempt.scope), Action::tier))
        .path(attempt.path)
        .class("pii", attempt.pii)
        .arguments(&arguments)
        .cost(Amount::saturating_from_micros(attempt.cost))
        .at(start() + attempt.minutes * MINUTE);
    let decision = VERIFIER.with(|verifier| verifier.authorize(&token.expose(), &action));
    decision.map_or_else(|denial| (denial.status() == Status::NeedsApproval).into(), |_| 2)
}

fn grant(caveats: &Caveats) -> Grant {
    Grant::with_caveats("worker", caveats.clone()).issued_at(start())
}

fn open_root() -> Token {
    mint(lead().max_depth(32))
}

/// Appends a hop with these caveats by hand, past the check that `delegate` makes.
fn force(parent: &Token, caveats: &Caveats) -> Token {
    let elsewhere = open_root().delegate(grant(caveats)).unwrap();
    parsed(&by_hand::append(&parent.expose(), &by_hand::parts(&elsewhere.expose())[1]))
}

fn chain(hops: &[Caveats]) -> Token {
    hops.iter().fold(open_root(), |token, caveats| force(&token, caveats))
}

proptest! {
    #![proptest_config(Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_child_never_clears_what_its_parent_refuses(
        above in vec(caveats(), 1..3), asked in caveats(), attempts in vec(attempt(), 8),
    ) {
        let parent = chain(&above);
        let forced = force(&parent, &asked);
        let made = [parent.delegate(grant(&asked)), parent.delegate(grant(&asked).clamp())];
        prop_assert!(forced.effective().is_within(&parent.effective()));
        prop_assert_eq!(forced.id().parent(), Some(parent.id()));
        for attempt in &attempts {
            let forced = reach(&forced, attempt);
            prop_assert!(forced <= reach(&parent, attempt));
            // Refusing and clamping are a courtesy: they change no decision.
            for child in made.iter().flatten() {
                prop_assert_eq!(reach(child, attempt), forced);
            }
        }
    }

    #[test]
    fn the_effective_grant_decides_as_its_chain_does(hops in vec(caveats(), 1..4), attempts in vec(attempt(), 8)) {
        let token = chain(&hops);
        let flat = mint(grant(&token.effective()).for_root().unwrap());
        prop_assert_eq!(flat.effective(), token.effective());
        for attempt in &attempts {
            prop_assert_eq!(reach(&flat, attempt), reach(&token, attempt));
        }
    }

    #[test]
    fn what_is_within_a_parent_can_be_delegated(above in caveats(), asked in caveats()) {
        let parent = chain(&[Caveats { max_depth: None, exclude: vec![], ..above }]);
        let narrowed = Caveats { args: vec![], ..force(&parent, &asked).effective() };
        prop_assert_eq!(parent.delegate(grant(&narrowed)).err(), None);
    }

    #[test]
    fn the_reader_reads_what_the_writer_wrote_in_its_one_spelling(
        caveats in caveats(), bound: bool, agent in "[^/]{1,8}(/[^/]{1,4}){0,3}", purpose in ".{0,99}",
    ) {
        let caveats = Caveats { bound, ..caveats };
        let grant = Grant::with_caveats(&agent, caveats.clone()).purpose(&purpose).issued_at(start());
        let text = open_root().delegate(grant).unwrap().expose();
        let hop = parsed::<Token>(&text).hops().remove(1);
        prop_assert_eq!(&serde_json::from_value::<Caveats>(json!(caveats)).unwrap(), &caveats);
        prop_assert_eq!((hop.agent, hop.purpose, hop.caveats), (agent, Some(purpose), caveats));
        let bytes = &by_hand::parts(&text)[1];
        prop_assert_eq!(&by_hand::encode(&ciborium::from_reader(&bytes[..]).unwrap()), bytes);
    }

    #[test]
    fn no_edit_keeps_a_token_authentic(hops in vec(caveats(), 0..3), at: prop::sample::Index, edit in vec(any::<u8>(), 0..4), cut in 0..4_usize) {
        let original = by_hand::from_text(&chain(&hops).expose()).1;
        let (mut bytes, at) = (original.clone(), at.index(original.len()));
        bytes.splice(at..original.len().min(at + cut), edit);
        let verified = stateless().verify(&by_hand::to_text(by_hand::TOKEN, &bytes));
        prop_assert_eq!(verified.map_err(|denial| denial.depth()).err(), (bytes != original).then_some(None));
    }

    #[test]
    fn an_unknown_caveat_anywhere_denies(above in vec(caveats(), 0..2), below in caveats(), key in 23_u64.., attempt in attempt()) {
        let token = parsed(&by_hand::append(&chain(&above).expose(), &hop(&[(key, cbor!(0))])));
        prop_assert_eq!(reach(&force(&token, &below), &attempt), 0);
    }

    #[test]
    fn no_tree_spends_past_a_limit_or_after_a_revocation(
        hops in vec((any::<prop::sample::Index>(), 0..9_u64, 0..9_u64), 1..6),
        calls in vec((any::<prop::sample::Index>(), 0..3_u64, prop::bool::weighted(0.05)), 0..24),
    ) {
        let (world, mut tree) = (World::new(), vec![open_root()]);
        for (parent, steps, budget) in hops {
            let grant = to("w").steps(steps).budget(Amount::saturating_from_micros(budget)).clamp();
            tree.push(parent.get(&tree).delegate(grant).unwrap());
        }
        let verified: Vec<_> = tree.iter().map(|token| world.verify(token)).collect();
        let (mut revoked, mut allowed) = (Vec::new(), Vec::new());
        for (caller, cost, revoke) in calls {
            let (token, id) = (caller.get(&verified), caller.get(&tree).id());
            if revoke {
                world.store.revoke(&id).unwrap();
                revoked.push(id.clone());
            }
            let decision = world.verifier.check(token, &read().cost(Amount::saturating_from_micros(cost)));
            let is_revoked = decision.as_ref().is_err_and(|denial| denial.reason() == Reason::Revoked);
            prop_assert_eq!(is_revoked, revoked.iter().any(|hop| id.is_within(hop)));
            allowed.extend(decision.ok().map(|_| (id, cost)));
        }
        for token in &tree {
            let below = allowed.iter().filter(|(id, _)| id.is_within(&token.id()));
            let (steps, spent) = below.fold((0, 0), |(steps, spent), (_, cost)| (steps + 1, spent + cost));
            let (usage, limits) = (world.usage(token), token.effective());
            prop_assert_eq!((usage.steps_used, usage.spent.as_micros()), (steps, spent));
            prop_assert!(limits.steps.is_none_or(|limit| steps <= limit));
            prop_assert!(limits.budget.is_none_or(|limit| usage.spent <= limit));
        }
    }
}

/// The properties above would hold vacuously if nearly every attempt were denied.
#[test]
fn the_generators_reach_every_answer() {
    use proptest::strategy::ValueTree;
    let mut runner = proptest::test_runner::TestRunner::deterministic();
    let mut answers = [0; 3];
    for _ in 0..500 {
        let (hops, attempt) =
            (vec(caveats(), 1..3), attempt()).new_tree(&mut runner).unwrap().current();
        answers[usize::from(reach(&chain(&hops), &attempt))] += 1;
    }
    assert!(answers.iter().all(|&count| count >= 10), "{answers:?}");
}
