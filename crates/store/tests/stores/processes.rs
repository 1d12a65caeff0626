//! Several processes on one store, some of them killed.

use std::time::Duration;

use subgrant::{Amount, HopId, Token};

use crate::support::child::{Worker, orders, receive, report};
use crate::support::*;

fn start(test: &str, world: &World, token: &Token) -> Worker {
    Worker::start(Worker::command(test), &world.url, &world.keyring, token)
}

macro_rules! on_shared_stores {
    ($($test:ident),*) => {
        on_every_store!(@on sqlite Sqlite $($test)*);
        on_every_store!(@on redis Redis $($test)*);
        on_every_store!(@on cluster Cluster $($test)*);
    };
}

on_shared_stores!(sixty_four_callers_get_exactly_a_thousand_steps, kills_lose_nothing_acknowledged);

fn sixty_four_callers_get_exactly_a_thousand_steps(world: World) {
    let root = world.mint(lead().steps(1_000));
    let mut workers = [(); 8].map(|()| start("processes::eight_callers", &world, &root));
    workers.iter_mut().for_each(|worker| assert_eq!(worker.next().unwrap(), "ready"));
    workers.iter_mut().for_each(|worker| worker.send("go"));
    let outcomes: Vec<String> = workers.into_iter().flat_map(Worker::finish).collect();
    let count = |expected| outcomes.iter().filter(|&outcome| outcome == expected).count();
    assert_eq!((count(ALLOWED), count("steps at 0")), (1_000, 64 * 25 - 1_000));
    let reopened = World::at(&world.url).with_keyring(&world.keyring);
    assert_eq!(
        (reopened.call(&root), reopened.used(&root)),
        ("steps at 0".into(), vec![(1_000, 0)])
    );
}

#[test]
#[ignore = "a worker"]
fn eight_callers() {
    let (World { verifier, .. }, root) = orders();
    report("ready");
    receive();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let token = child(&root, "caller").expose();
                (0..25).for_each(|_| report(&outcome(verifier.authorize(&token, &read()))));
            });
        }
    });
}

fn kills_lose_nothing_acknowledged(world: World) {
    const STEPS: u64 = 40;
    let mut rng = fastrand::Rng::with_seed(200);
    let mut root = world.mint(lead().steps(STEPS));
    let (mut stored, mut runs_ended, mut revocations) = (0, 0, 0);
    for _ in 0..200 {
        let mut worker = start("processes::charge_and_revoke", &world, &root);
        let mut reports: Vec<String> = worker.by_ref().take(rng.usize(..6)).collect();
        std::thread::sleep(Duration::from_micros(rng.u64(..3_000)));
        worker.kill();
        reports.extend(worker);

        for hop in reports.iter().filter_map(|report| report.parse::<HopId>().ok()) {
            assert!(world.store.usage(&hop).unwrap()[1].revoked);
            revocations += 1;
        }
        stored += reports.iter().filter(|&report| report == ALLOWED).count() as u64;
        let (steps, spent) = world.used(&root)[0];
        // Only the call under way may have been charged without a report, and never by halves.
        assert!((stored..=stored + 1).contains(&steps), "{steps} stored, {stored} acknowledged");
        assert!(steps <= STEPS && spent == 3 * steps);
        stored = steps;
        if reports.iter().any(|report| report == "steps at 0") {
            assert_eq!(steps, STEPS);
            (root, stored, runs_ended) = (world.mint(lead().steps(STEPS)), 0, runs_ended + 1);
        }
    }
    assert!(runs_ended > 0 && revocations > 0);
}

#[test]
#[ignore = "a worker"]
fn charge_and_revoke() {
    let (world, root) = orders();
    for _ in 0..1_000 {
        let helper = child(&root, "helper");
        for _ in 0..3 {
            report(&world.ask(&helper, &read().cost(Amount::from_micros(3).unwrap())));
        }
        world.store.revoke(&helper.id()).unwrap();
        report(&helper.id().to_string());
    }
}

#[test]
fn racing_first_opens_share_one_store() {
    let owner = World::new(Kind::Memory);
    let root = owner.mint(lead());
    for _ in 0..5 {
        let directory = tempfile::tempdir().unwrap();
        let url = directory.path().join("new/store.db").display().to_string();
        let command = || Worker::command("processes::one_call");
        let workers = [(); 12].map(|()| Worker::start(command(), &url, &owner.keyring, &root));
        assert_eq!(workers.map(Worker::finish), [[ALLOWED]; 12]);
        assert_eq!(World::at(&url).with_keyring(&owner.keyring).used(&root), [(12, 0)]);
    }
}

#[test]
#[ignore = "a worker"]
fn one_call() {
    let (world, token) = orders();
    report(&world.call(&token));
}
