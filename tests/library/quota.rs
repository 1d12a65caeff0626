//! The memory store's caps on rows, and when it lets rows go.

use std::time::Duration;

use subgrant::store::ledger::pending_weight;
use subgrant::store::{Answer, Call, Cause, Chain, HopTerms, Nonce, Quota, Verdict};
use subgrant::*;

use crate::support::*;

fn world(per_root: u64, per_subtree: u64) -> World {
    World::with_quota(Quota { per_root, per_subtree })
}

fn child(parent: &Token, ttl: Duration) -> Token {
    parent.delegate(to("worker").ttl(ttl)).unwrap()
}

fn call(world: &World, token: &Token) -> String {
    outcome(world.call(token, &read()))
}

fn has_row(world: &World, token: &Token) -> bool {
    world.store.usage(&token.id()).unwrap()[token.depth()] != Default::default()
}

#[test]
fn a_full_subtree_stops_neither_its_known_hops_nor_its_siblings() {
    let (world, root) = (world(5, 2), mint(lead()));
    assert_eq!(call(&world, &root), "allow");
    let greedy = child(&root, HOUR);
    let [first, second] = [(); 2].map(|()| child(&greedy, HOUR));
    assert_eq!(call(&world, &child(&first, HOUR)), "store_quota at 1");
    assert_eq!(
        [&first, &second, &first].map(|token| call(&world, token)),
        ["allow", "store_quota at 1", "allow"]
    );
    assert!(world.verifier.admit(&world.verify(&second), &read()).is_ok());
    assert_eq!(
        [(); 3].map(|()| call(&world, &child(&root, HOUR))),
        ["allow", "allow", "store_quota at 0"]
    );
    assert_eq!(call(&world, &mint(lead())), "allow");
}

#[test]
fn a_hops_row_makes_room_one_skew_after_it_expires() {
    for (elapsed, expected) in
        [(2 * MINUTE - MICROSECOND, "store_quota at 0"), (2 * MINUTE, "allow")]
    {
        let (world, root) = (world(2, 2), mint(lead()));
        assert_eq!(call(&world, &child(&root, MINUTE)), "allow");
        world.set_clock(elapsed);
        assert_eq!(
            [(); 2].map(|()| call(&world, &child(&root, HOUR))),
            [expected, "store_quota at 0"]
        );
        assert_eq!(world.usage(&root).steps_used, 1 + u64::from(expected == "allow"));
    }
}

#[test]
fn a_proofs_nonce_makes_room_two_skews_after_its_time() {
    for (elapsed, expected) in
        [(2 * MINUTE - MICROSECOND, "store_quota at 0"), (2 * MINUTE, "allow")]
    {
        let world = world(3, 3);
        let holder = world.hold(mint(lead().bound()));
        let call = |()| outcome(world.call_as(&holder, &read()));
        assert_eq!([(); 3].map(call), ["allow", "allow", "store_quota at 0"]);
        world.set_clock(elapsed);
        assert_eq!([(); 3].map(call), [expected, expected, "store_quota at 0"]);
    }
}

#[test]
fn an_approvals_nonce_makes_room_one_skew_after_it_expires() {
    for (elapsed, expected) in
        [(6 * MINUTE - MICROSECOND, "store_quota at 0"), (6 * MINUTE, "allow")]
    {
        let (world, token) = (world(2, 2), mint(lead().approve("Read")));
        let call =
            || outcome(world.call(&token, &read().approval(&world.approve(&token, &read()))));
        assert_eq!(call(), "allow");
        world.set_clock(elapsed);
        assert_eq!(call(), expected);
    }
}

#[test]
fn a_pending_call_weighs_by_its_size_until_it_passes_or_lapses() {
    assert_eq!([1, 128, 129].map(|bytes| pending_weight(&"x".repeat(bytes))), [1, 1, 2]);
    let token = mint(lead().approve("Read"));
    let request = |path| Pending::of(&token, AUDIENCE, &read().path(path).at(start()));
    let weight = pending_weight(&serde_json::to_string(&request("/a")).unwrap());
    let ask = |world: &World, path| outcome(world.call(&token, &read().path(path)));
    let (held, full) = ("approval at 0", "store_quota at 0");

    assert_eq!(ask(&world(weight - 1, 0), "/a"), full);
    let lapsing = world(weight, 0);
    assert_eq!(["/a", "/b", "/a"].map(|path| ask(&lapsing, path)), [held, full, held]);
    lapsing.set_clock(15 * MINUTE);
    assert_eq!(["/b", "/c"].map(|path| ask(&lapsing, path)), [held, full]);

    // The hop's row and the approval's nonce stay; the request goes.
    let passing = world(weight + 2, 0);
    assert_eq!(ask(&passing, "/a"), held);
    let approval = passing.approve(&token, &read().path("/a"));
    assert!(passing.store.answer(&request("/a"), &Answer::Accept(approval)).unwrap());
    assert_eq!(["/a", "/b", "/c"].map(|path| ask(&passing, path)), ["allow", held, full]);
}

#[test]
fn a_call_past_its_limit_is_denied_also_with_no_room_to_note_that() {
    for (rows, noted) in [(0, false), (1, true)] {
        let (world, token) = (world(rows, rows), mint(lead().steps(0)));
        assert_eq!(call(&world, &token), "steps at 0");
        assert_eq!(has_row(&world, &token), noted);
    }
    let (world, token) = (world(1, 1), mint(lead().steps(1)));
    assert_eq!([(); 2].map(|()| call(&world, &token)), ["allow", "steps at 0"]);
    assert_eq!(world.usage(&token).stopped, Some(Reason::Steps));
}

#[test]
fn an_operators_revocations_take_no_room_and_never_go() {
    let (world, root) = (world(2, 2), mint(lead()));
    let revoked = [(); 3].map(|()| child(&root, MINUTE));
    for token in &revoked {
        assert_eq!(call(&world, token), "allow");
        world.store.revoke(&token.id()).unwrap();
        world.verifier.revoke(&world.verify(&root), &token.id(), None).unwrap();
    }
    world.set_clock(30 * MINUTE);
    assert_eq!([(); 2].map(|()| call(&world, &child(&root, HOUR))), ["allow", "store_quota at 0"]);
    assert!(revoked.iter().all(|token| world.store.usage(&token.id()).unwrap()[1].is_permanent()));
}

#[test]
fn a_holders_revocations_may_double_the_quota_and_last_as_long_as_its_token() {
    let (world, root) = (world(3, 1), mint(lead()));
    let worker = child(&root, MINUTE);
    let revoke = |by: &Token, hop: &Token| {
        outcome(world.verifier.revoke(&world.verify(by), &hop.id(), None))
    };
    let below = [(); 3].map(|()| child(&worker, MINUTE));
    assert_eq!(
        below.each_ref().map(|hop| revoke(&worker, hop)),
        ["allow", "allow", "store_quota at 1"]
    );
    assert_eq!(revoke(&worker, &below[0]), "allow");
    assert_eq!(world.store.usage(&below[0].id()).unwrap()[2].keep_until, start() + 2 * MINUTE);
    let siblings = [(); 5].map(|()| revoke(&root, &child(&root, HOUR)));
    assert_eq!(siblings, ["allow", "allow", "allow", "allow", "store_quota at 0"]);
}

#[test]
fn a_token_that_never_expires_makes_no_permanent_rows() {
    let (world, root) = (world(1, 1), mint(to("lead").scopes(["*"]).expires(Timestamp::MAX)));
    assert_eq!(call(&world, &root), "allow");
    let revoked = [(); 2].map(|()| child(&root, HOUR));
    let revoke =
        |hop: &Token| outcome(world.verifier.revoke(&world.verify(&root), &hop.id(), None));
    assert_eq!(revoked.each_ref().map(revoke), ["allow", "store_quota at 0"]);
    let kept = world.store.usage(&revoked[0].id()).unwrap()[1].keep_until;
    assert_eq!(kept + MICROSECOND, Timestamp::MAX);
}

#[test]
fn a_subtree_at_its_quota_is_swept_at_most_once_a_second() {
    let (world, root) = (world(2, 2), mint(lead()));
    assert_eq!(call(&world, &child(&root, MINUTE)), "allow");
    let call_at = |elapsed| {
        world.set_clock(elapsed);
        call(&world, &child(&root, HOUR))
    };
    let swept = 2 * MINUTE - MICROSECOND;
    assert_eq!(
        [swept, swept + SECOND - MICROSECOND, swept + SECOND].map(call_at),
        ["store_quota at 0", "store_quota at 0", "allow"]
    );
}

#[test]
fn rows_below_the_quota_are_swept_whenever_they_have_doubled() {
    let (world, root) = (World::new(), mint(lead()));
    let [early, late] = [MINUTE, 10 * MINUTE].map(|ttl| child(&root, ttl));
    assert_eq!([call(&world, &early), call(&world, &late)], ["allow"; 2]);
    let bound = world.hold(root.delegate(to("bound").approve("Bash").bound()).unwrap());
    assert!(world.call_as(&bound, &read()).is_ok());
    assert!(world.call_as(&bound, &Action::new("Bash")).unwrap_err().pending().is_some());
    let calls_until_gone = |token: &Token| {
        (1..200).find(|_| call(&world, &child(&root, HOUR)) == "allow" && !has_row(&world, token))
    };
    // There are four hops, a nonce and a request, and the first sweep comes at 64 rows.
    world.set_clock(2 * MINUTE);
    assert_eq!(calls_until_gone(&early), Some(64 - 6 + 1));
    // That left 62, and one call has followed.
    world.set_clock(11 * MINUTE);
    assert_eq!(calls_until_gone(&late), Some(2 * 62 - 63 + 1));
}

#[test]
fn a_dry_run_about_the_future_prunes_nothing() {
    let (world, root) = (world(2, 2), mint(lead()));
    let spent = root.delegate(to("worker").steps(1).ttl(MINUTE)).unwrap();
    assert_eq!(call(&world, &spent), "allow");
    assert!(world.call(&child(&root, HOUR), &read().at(start() + 30 * MINUTE)).is_err());
    assert_eq!(call(&world, &spent), "steps at 1");
}

#[test]
fn a_call_whose_rows_may_be_gone_by_the_stores_clock_is_late() {
    let store = MemoryStore::new();
    let decide = |hop_until, nonce_until, dry_run| {
        let hop = |id| HopTerms {
            id,
            agent: "a",
            keep_until: hop_until,
            steps: None,
            budget: None,
            rate: None,
        };
        let hops = [hop(&[1; 16]), hop(&[1; 24])];
        let chain = Chain { subject: "alice", issued: start(), hops: &hops, now: start() };
        let proof = Some(Nonce { bytes: [2; 16], keep_until: nonce_until });
        store
            .decide(&Call { chain, attempt: None, proof, require_registered: false, dry_run })
            .unwrap()
    };
    let (now, soon) = (start(), start() + MICROSECOND);
    let late = Verdict::Denied { depth: 1, cause: Cause::Late };
    assert_eq!(decide(now, soon, false), late);
    assert_eq!(decide(soon, now, false), late);
    assert_eq!(decide(now, now, true), Verdict::Allowed);
    assert_eq!(decide(soon, soon, false), Verdict::Allowed);
}
