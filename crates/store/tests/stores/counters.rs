//! Conformance: steps, budgets and rates.

use subgrant::{Amount, Grant, Timestamp, limits};

use crate::support::servers::eventually;
use crate::support::*;

on_every_store!(
    children_share_their_parents_steps,
    zero_is_a_limit,
    a_helper_that_passes_its_leads_budget_ends_the_run,
    a_helper_that_passes_its_own_limit_ends_only_itself,
    the_tightest_counter_is_named,
    a_rate_refuses_without_ending_and_starts_afresh,
    a_dry_run_changes_nothing,
    a_cost_after_the_fact_counts_like_any_other,
    the_largest_amounts_are_exact,
    the_deepest_chain_is_charged_at_every_hop,
    parallel_calls_do_not_overspend,
);

fn children_share_their_parents_steps(world: World) {
    let root = world.mint(lead().steps(4));
    let children = ["a", "b", "c"].map(|name| root.delegate(Grant::to(name).steps(4)).unwrap());
    let outcomes: Vec<_> = children.iter().cycle().take(6).map(|token| world.call(token)).collect();
    assert_eq!(outcomes, [ALLOWED, ALLOWED, ALLOWED, ALLOWED, "steps at 0", "steps at 0"]);
    assert_eq!(world.used(&children[0]), [(4, 0), (2, 0)]);
}

fn zero_is_a_limit(world: World) {
    assert_eq!(world.call(&world.mint(lead().steps(0))), "steps at 0");
    assert_eq!(world.call(&world.mint(lead().rate("0/1h".parse().unwrap()))), "rate at 0");
    let penniless = world.mint(lead().budget(Amount::ZERO));
    let outcomes = ["0", "0.000001", "0"].map(|cost| world.spend(&penniless, cost));
    assert_eq!(outcomes, [ALLOWED, "budget at 0", "budget at 0"]);
}

fn a_helper_that_passes_its_leads_budget_ends_the_run(world: World) {
    let root = world.mint(lead().budget(money("5")));
    assert_eq!(world.spend(&child(&root, "a"), "4"), ALLOWED);
    let second = child(&root, "b").expose();
    let denial = world.verifier.authorize(&second, &read().cost(money("4"))).unwrap_err();
    assert!(denial.to_string().contains("4.00 is more than the 1.00 left"), "{denial}");
    assert_eq!(world.spend(&root, "0"), "budget at 0");
    assert_eq!(world.used(&root), [(1, 4_000_000)]);
}

fn a_helper_that_passes_its_own_limit_ends_only_itself(world: World) {
    let root = world.mint(lead().budget(money("5")));
    let helper = root.delegate(Grant::to("a").budget(money("1"))).unwrap();
    assert_eq!(world.spend(&helper, "2"), "budget at 1");
    assert_eq!(world.spend(&child(&helper, "b"), "0"), "budget at 1");
    assert_eq!(world.spend(&root, "5"), ALLOWED);
}

fn the_tightest_counter_is_named(world: World) {
    for (helpers_budget, named) in [("1", "budget at 1"), ("5", "budget at 0")] {
        let root = world.mint(lead().budget(money("5")));
        let helper = root.delegate(Grant::to("a").budget(money(helpers_budget))).unwrap();
        assert_eq!(world.spend(&helper, "6"), named);
        assert_eq!(world.call(&root), "budget at 0");
    }
}

fn a_rate_refuses_without_ending_and_starts_afresh(world: World) {
    let slow = world.mint(lead().rate("2/1000 weeks".parse().unwrap()));
    let outcomes = ["a", "b", "c"].map(|name| world.call(&child(&slow, name)));
    assert_eq!(outcomes, [ALLOWED, ALLOWED, "rate at 0"]);

    let fast = world.mint(lead().rate("1/100ms".parse().unwrap()));
    eventually(|| world.call(&fast) == "rate at 0");
    eventually(|| world.call(&fast) == ALLOWED);
}

fn a_dry_run_changes_nothing(world: World) {
    let root = world.mint(lead().steps(1).budget(money("1")));
    let dry = |cost| world.ask(&root, &read().cost(money(cost)).dry_run());
    assert_eq!([dry("1"), dry("2"), dry("1")], [ALLOWED, "budget at 0", ALLOWED]);
    assert_eq!(world.used(&root), [(0, 0)]);
    assert_eq!([world.spend(&root, "1"), dry("0")], [ALLOWED, "steps at 0"]);
}

fn a_cost_after_the_fact_counts_like_any_other(world: World) {
    let root = world.mint(lead().budget(money("5")));
    let helper = child(&root, "a");
    assert_eq!(world.charge(&helper, money("3")), ALLOWED);
    world.store.revoke(&helper.id()).unwrap();
    assert_eq!(world.charge(&helper, money("3")), "budget at 0");
    assert_eq!(world.used(&helper), [(0, 6_000_000); 2]);
    assert_eq!(world.call(&root), "budget at 0");
    assert_eq!(world.call(&helper), "revoked at 1");
}

fn the_largest_amounts_are_exact(world: World) {
    let most = money("1000000000");
    let root = world.mint(lead().budget(most).steps(limits::COUNT).expires(Timestamp::MAX));
    let outcomes =
        ["999999999.999999", "0.000001", "0.000001"].map(|cost| world.spend(&root, cost));
    assert_eq!(outcomes, [ALLOWED, ALLOWED, "budget at 0"]);
    assert_eq!(world.charge(&root, most), "budget at 0");
    assert_eq!(world.used(&root), [(2, limits::COUNT)]);
}

fn the_deepest_chain_is_charged_at_every_hop(world: World) {
    let root = world.mint(lead().max_depth(32).steps(1));
    let deepest = (0..32).fold(root, |token, _| child(&token, "a/b/c/d/e/f/g/h"));
    assert_eq!([world.spend(&deepest, "0.000007"), world.call(&deepest)], [ALLOWED, "steps at 0"]);
    assert_eq!(world.used(&deepest), [(1, 7); 33]);
}

fn parallel_calls_do_not_overspend(world: World) {
    let (verifier, root) = (&world.verifier, world.mint(lead().budget(money("3"))));
    let call = || verifier.authorize(&child(&root, "a").expose(), &read().cost(money("1")));
    let mut outcomes = std::thread::scope(|scope| {
        [(); 12].map(|()| scope.spawn(call)).map(|caller| outcome(caller.join().unwrap()))
    });
    outcomes.sort();
    assert_eq!(outcomes[..3], [ALLOWED; 3]);
    assert_eq!(outcomes[3..], ["budget at 0"; 9]);
}
