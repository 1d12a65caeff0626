//! A real cluster whose shape changes under a store that is in use.

use subgrant::{Timestamp, Token};
use subgrant_store::open;

use crate::support::servers::{Cluster, Server, eventually};
use crate::support::*;

/// The name of a run's bucket, its slot, and the node that has it.
fn locate<'a>(cluster: &'a Cluster, token: &Token) -> (String, u16, &'a Server) {
    let bucket = format!("subgrant:v1:{{{}}}", token.id().as_bytes()[0]);
    let slot: u16 = cluster.nodes[0].ask(&format!("CLUSTER KEYSLOT {bucket}"));
    let has_it = |node: &&Server| node.ask::<u32>(&format!("CLUSTER COUNTKEYSINSLOT {slot}")) > 0;
    (bucket, slot, cluster.nodes.iter().find(has_it).unwrap())
}

#[test]
fn records_reach_runs_in_every_bucket() {
    let world = World::new(Kind::Cluster);
    world.store.set_suspended(&agent("helper"), true).unwrap();
    world.store.revoke_subject("bob", Timestamp::MAX).unwrap();
    let mut untried: std::collections::HashSet<u8> = (0..=255).collect();
    while !untried.is_empty() {
        let bobs = world.keyring.mint("bob", lead()).unwrap();
        let helper = child(&world.mint(lead()), "helper/reader");
        if untried.remove(&helper.id().as_bytes()[0]) {
            assert_eq!(
                [world.call(&helper), world.call(&bobs)],
                ["suspended at 1", "revoked at 0"]
            );
        }
    }
}

#[test]
fn a_slot_that_moves_to_a_new_shard_takes_everything_along() {
    let mut cluster = Cluster::start();
    let world = World::impatient(&cluster.url());
    let root = world.mint(lead().steps(4));
    let [good, revoked, suspended] =
        ["good", "revoked", "suspended"].map(|name| child(&root, name));
    world.store.revoke(&revoked.id()).unwrap();
    world.store.set_suspended(&agent("suspended"), true).unwrap();
    let outcomes = || [&good, &revoked, &suspended].map(|token| world.call(token));
    let right = [ALLOWED, "revoked at 1", "suspended at 1"];
    assert_eq!(outcomes(), right);

    cluster.add_node();
    cluster.settle();
    let ((bucket, slot, old), new) = (locate(&cluster, &root), &cluster.nodes[3]);
    let migrate = |key| old.tell(&format!("MIGRATE 127.0.0.1 {} {bucket}:{key} 0 5000", new.port));
    new.tell(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", old.id()));
    old.tell(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", new.id()));
    assert_eq!(outcomes(), right);
    migrate("rows");
    assert_eq!(world.call(&revoked), UNAVAILABLE);
    migrate("index");
    assert_eq!(outcomes(), right);
    for node in cluster.nodes.iter().rev() {
        node.tell(&format!("CLUSTER SETSLOT {slot} NODE {}", new.id()));
    }
    assert_eq!(outcomes(), right);
    assert_eq!(world.call(&good), "steps at 0");
    world.store.revoke_subject("alice", Timestamp::MAX).unwrap();
    assert_eq!(world.call(&good), "revoked at 0");

    new.tell("CONFIG SET maxmemory-policy allkeys-lru");
    assert!(open(&cluster.url()).err().unwrap().to_string().contains("noeviction"));
}

#[test]
fn a_dead_shard_denies_its_runs_until_a_replica_takes_over() {
    let mut cluster = Cluster::start();
    let world = World::impatient(&cluster.url());
    let run_on = |node: &Server| loop {
        let root = world.mint(lead());
        assert_eq!(world.call(&root), ALLOWED);
        if locate(&cluster, &root).2.port == node.port {
            break root;
        }
    };
    let (hit, spared) = (run_on(&cluster.nodes[0]), run_on(&cluster.nodes[1]));
    let revoked = child(&hit, "revoked");
    world.store.revoke(&revoked.id()).unwrap();
    cluster.add_node();
    cluster.settle();
    cluster.nodes[3].tell(&format!("CLUSTER REPLICATE {}", cluster.nodes[0].id()));
    eventually(|| cluster.nodes[3].ask::<String>("INFO").contains("master_link_status:up"));

    // This is also the node that the URL names.
    cluster.nodes[0].stop();
    assert_eq!([world.call(&hit), world.call(&spared)], [UNAVAILABLE, ALLOWED]);
    assert!(world.store.set_suspended(&agent("other"), true).is_err());
    cluster.nodes[3].tell("CLUSTER FAILOVER TAKEOVER");
    eventually(|| world.call(&hit) == ALLOWED);
    assert_eq!((world.call(&revoked), world.used(&hit)), ("revoked at 1".into(), vec![(2, 0)]));
}
