//! Steps, budgets and rates in the memory store.

use serde_json::json;
use subgrant::*;

use crate::support::*;

fn spend(world: &World, token: &Token, cost: &str) -> String {
    outcome(world.call(token, &read().cost(parsed(cost))))
}

#[test]
fn a_whole_tree_shares_its_roots_steps() {
    let (world, root) = (World::new(), mint(lead().steps(4)));
    let children = [(); 3].map(|()| root.delegate(to("worker").steps(4)).unwrap());
    let calls: Vec<_> =
        children.iter().cycle().take(4).map(|child| spend(&world, child, "0")).collect();
    assert_eq!(calls, ["allow"; 4]);
    assert_refused(
        world.call(&children[1], &read()),
        "(lead): no call is left of its steps limit of 4",
    );
    assert_refused(world.call(&root, &read()), "ended when a call passed its steps limit of 4");
}

#[test]
fn parallel_calls_cannot_overspend() {
    let (world, token) = (World::new(), mint(lead().budget(parsed("3"))));
    let calls = std::thread::scope(|scope| {
        [(); 12]
            .map(|()| scope.spawn(|| spend(&world, &token, "1")))
            .map(|call| call.join().unwrap())
    });
    assert_eq!(calls.iter().filter(|call| *call == "allow").count(), 3);
    assert_eq!(world.usage(&token).spent, parsed("3"));
}

#[test]
fn a_budget_is_exact_and_zero_allows_only_free_calls() {
    let (world, token) = (World::new(), mint(lead().budget(parsed("0.3"))));
    assert_eq!(outcome(world.call(&token, &read())), "budget at 0");
    assert_eq!(["0.1", "0.2", "0"].map(|cost| spend(&world, &token, cost)), ["allow"; 3]);
    assert_refused(
        world.call(&token, &read().cost(parsed("0.000001"))),
        "a cost of 0.000001 is more than the 0.00 left of its budget limit of 0.30",
    );
    let free = mint(lead().budget(Amount::ZERO));
    assert_eq!(
        ["0", "1", "0"].map(|cost| spend(&world, &free, cost)),
        ["allow", "budget at 0", "budget at 0"]
    );
}

#[test]
fn passing_a_limit_ends_that_hop_and_all_below_it() {
    let (world, root) = (World::new(), mint(lead().budget(parsed("5"))));
    let [small, large] =
        ["1", "5"].map(|budget| root.delegate(to("w").budget(parsed(budget))).unwrap());
    assert_eq!(spend(&world, &small, "2"), "budget at 1");
    assert_eq!(spend(&world, &small.delegate(to("below")).unwrap(), "0"), "budget at 1");
    assert_eq!(spend(&world, &root, "1"), "allow");
    assert_eq!(spend(&world, &large, "4.5"), "budget at 0");
    assert_eq!(spend(&world, &root, "0"), "budget at 0");
    assert_eq!(world.usage(&root).spent, parsed("1"));
}

#[test]
fn the_tightest_counter_is_named_and_on_a_tie_the_shallowest() {
    for (budget, expected) in [("1", "budget at 1"), ("5", "budget at 0")] {
        let child =
            mint(lead().budget(parsed("5"))).delegate(to("w").budget(parsed(budget))).unwrap();
        assert_eq!(spend(&World::new(), &child, "6"), expected);
    }
}

#[test]
fn a_denied_call_and_a_dry_run_cost_nothing_and_end_nothing() {
    let (world, token) = (World::new(), mint(lead().steps(1).budget(parsed("1")).tier(1)));
    let call = |tier, cost| read().tier(tier).cost(parsed(cost));
    assert_eq!(outcome(world.call(&token, &call(2, "1"))), "tier at 0");
    assert_eq!(outcome(world.call(&token, &call(1, "2").dry_run())), "budget at 0");
    assert_eq!(outcome(world.call(&token, &call(1, "1").dry_run())), "allow");
    assert_eq!(outcome(world.call(&token, &call(1, "1").at(start()))), "allow");
    assert_eq!(
        [(); 2].map(|()| outcome(world.call(&token, &call(1, "1")))),
        ["allow", "steps at 0"]
    );
}

#[test]
fn a_rate_counts_in_fixed_windows_that_a_clock_cannot_reopen() {
    let (world, root) = (World::new(), mint(lead().rate(parsed("2/1m"))));
    let child = root.delegate(to("worker")).unwrap();
    let call_at = |elapsed| {
        world.set_clock(elapsed);
        spend(&world, &child, "0")
    };
    let last_instant = MINUTE - MICROSECOND;
    assert_eq!(
        [30 * SECOND, last_instant, last_instant].map(call_at),
        ["allow", "allow", "rate at 0"]
    );
    assert_refused(world.call(&root, &read()), "no call is left of its rate limit of 2/1m");
    assert_eq!(
        [MINUTE, SECOND, SECOND, MINUTE].map(call_at),
        ["allow", "allow", "rate at 0", "rate at 0"]
    );
    assert_eq!(call_at(2 * MINUTE), "allow");
}

#[test]
fn a_late_charge_always_stands_and_takes_no_step() {
    let (world, root) = (World::new(), mint(lead().budget(parsed("5")).rate(parsed("1/1h"))));
    let child = root.delegate(to("worker").budget(parsed("2")).steps(0).ttl(MINUTE)).unwrap();
    let charge = |cost| outcome(world.verifier.charge(&world.verify(&child), parsed(cost)));
    assert_eq!(charge("2"), "allow");
    world.store.revoke(&child.id()).unwrap();
    world.set_clock(2 * MINUTE);
    assert_eq!(charge("1"), "budget at 1");
    let usage = world.usage(&root);
    assert_eq!((usage.spent, usage.steps_used, usage.rate_left), (parsed("3"), 0, Some(1)));
    assert_eq!(charge("1000000000"), "budget at 1");
    assert_eq!(world.usage(&root).spent, parsed("1000000000"));
    assert_eq!(spend(&world, &root, "0"), "budget at 0");
}

#[test]
fn usage_counts_all_below_and_is_limited_by_all_above() {
    let (world, root) = (World::new(), mint(lead().steps(3).budget(parsed("5"))));
    let child =
        root.delegate(to("worker").budget(parsed("2")).rate(parsed("9/1m")).ttl(MINUTE)).unwrap();
    assert_eq!([spend(&world, &root, "1"), spend(&world, &child, "0.5")], ["allow"; 2]);
    let expected = json!([
        {"hop": root.id(), "depth": 0, "agent": "lead", "stopped": null, "steps_used": 2, "steps_left": 1,
         "spent": "1.50", "budget_left": "3.50", "rate": null, "rate_left": null},
        {"hop": child.id(), "depth": 1, "agent": "worker", "stopped": null, "steps_used": 1, "steps_left": 1,
         "spent": "0.50", "budget_left": "1.50", "rate": "9/1m", "rate_left": 8},
    ]);
    assert_eq!(json!(world.verifier.usage(&world.verify(&child)).unwrap()), expected);

    world.set_clock(MINUTE);
    let stopped = || [&root, &child].map(|token| world.usage(token).stopped);
    assert_eq!(stopped(), [None, Some(Reason::Expired)]);
    world.store.revoke(&root.id()).unwrap();
    assert_eq!(stopped(), [Some(Reason::Revoked); 2]);
}

#[test]
fn a_sub_agent_is_passed_what_its_lead_has_left() {
    let (world, root) = (World::new(), mint(lead().steps(3).budget(parsed("5"))));
    assert_eq!(spend(&world, &root, "1"), "allow");
    let pass_down = |grant| world.verifier.pass_down(&world.verify(&root), grant);
    let limits = |grant| {
        let caveats = root.delegate(pass_down(grant).unwrap()).unwrap().effective();
        json!([caveats.steps, caveats.budget])
    };
    assert_eq!(limits(to("worker")), json!([2, "4.00"]));
    assert_eq!(limits(to("worker").steps(1).budget(parsed("1"))), json!([1, "1.00"]));
    world.store.revoke(&root.id()).unwrap();
    assert_eq!(outcome(pass_down(to("worker"))), "revoked at 0");
}

#[test]
fn passing_down_needs_a_store_only_for_counters_and_asks_any_that_there_is() {
    let pass_down = |verifier: &Verifier, token: &Token| {
        outcome(verifier.pass_down(&verifier.verify(&token.expose()).unwrap(), to("worker")))
    };
    let (world, plain) = (World::new(), mint(lead()));
    assert_eq!(pass_down(&stateless(), &plain), "allow");
    for counted in [lead().steps(3), lead().budget(parsed("5"))] {
        assert_eq!(pass_down(&stateless(), &mint(counted)), "store_required at 0");
    }
    world.store.revoke(&plain.id()).unwrap();
    assert_eq!(pass_down(&world.verifier, &plain), "revoked at 0");
}
