//! Gateways that share SQLite or a real Redis.

use std::{fs, thread};

use crate::servers::{Process, Service, eventually, free_port};
use crate::support::Machine;

fn redis(machine: &Machine, port: u16) -> (Process, String) {
    let arguments = format!("--bind 127.0.0.1 --port {port} --save '' --appendonly yes");
    (
        Process::start(machine, "redis-server", &arguments, "", "Ready to accept"),
        format!("redis://127.0.0.1:{port}"),
    )
}

#[test]
fn two_gateways_share_one_budget_exactly_and_a_restart_gives_nothing_back() {
    share_a_budget(&Machine::new(), "");
    let machine = Machine::new();
    let (_redis, url) = redis(&machine, free_port());
    share_a_budget(&machine, &url);
}

fn share_a_budget(machine: &Machine, store: &str) {
    let lead = machine.mint("--agent lead --scope pay --ttl 1h --budget 25");
    let workers = [(); 4].map(|()| machine.delegate(&lead, "--agent worker --budget 25"));
    let gateways = [(); 2].map(|()| Service::on_store(machine, "", store));

    let statuses: Vec<u16> = thread::scope(|scope| {
        let pairs =
            gateways.iter().flat_map(|gateway| workers.iter().map(move |worker| (gateway, worker)));
        let callers: Vec<_> = pairs
            .map(|(gateway, worker)| {
                scope.spawn(move || [(); 10].map(|()| gateway.pay(worker).status))
            })
            .collect();
        callers.into_iter().flat_map(|caller| caller.join().unwrap()).collect()
    });
    let count = |wanted| statuses.iter().filter(|&&status| status == wanted).count();
    assert_eq!((count(200), count(403), machine.audit().len()), (25, 55, 80));
    drop(gateways);
    Service::on_store(machine, "", store).pay(&lead).refuses(403, "budget");
}

#[test]
fn a_dead_store_denies_clearly_and_the_gateway_recovers() {
    let machine = Machine::new();
    let token = machine.mint("--agent lead --scope pay --ttl 1h");
    let port = free_port();
    let (server, url) = redis(&machine, port);
    let service = Service::on_store(&machine, "", &url);
    service.pay(&token).allows();

    drop(server);
    service.pay(&token).refuses(503, "store_unavailable");
    assert_eq!(service.get("/healthz", "", &[]).status, 200);
    let _again = redis(&machine, port);
    eventually(|| service.pay(&token).status == 200);
}

#[test]
fn calls_that_wait_together_for_a_lost_file_are_each_denied_and_audited_once() {
    let machine = Machine::new();
    let token = machine.mint("--agent lead --scope pay --ttl 1h");
    let service = Service::start(&machine, "");
    fs::remove_file(machine.home().join("store.sqlite")).unwrap();
    thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| {
                (0..5).for_each(|_| service.pay(&token).refuses(503, "store_unavailable"))
            });
        }
    });
    assert_eq!(machine.audit().len(), 80);
}
