//! `cargo bench -p subgrant-store --bench stores -- [ratio | flat-sqlite | flat-redis]`
//!
//! A decision is `Verifier::authorize` on the text of a three-hop token with steps, a budget and
//! a rate at every hop. The sides of a comparison take turns, and each figure is a median.

#![allow(clippy::unwrap_used)]

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/stores/support/servers.rs"]
mod servers;

use std::time::{Duration, Instant};

use rusqlite::Connection;
use subgrant::store::Agent;
use subgrant::{Action, Amount, Grant, Keyring, Rate, Timestamp, Verifier};

use self::servers::Server;

const ROUNDS: usize = 21;
/// Enough for each round on SQLite to pay for its checkpoints.
const CALLS_PER_ROUND: u32 = 2_000;
const FEW: usize = 1_000;
const MANY: usize = 1_000_000;
/// Of the many chains, these have tokens and take turns to call. The rest are copies of their rows.
const CALLING: usize = 20_000;

fn main() {
    let chosen: Vec<String> =
        std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    for (name, run) in
        [("ratio", ratio as fn()), ("flat-sqlite", flat_sqlite), ("flat-redis", flat_redis)]
    {
        if chosen.is_empty() || chosen.iter().any(|chosen| chosen == name) {
            run();
        }
    }
}

fn ratio() {
    let directory = tempfile::tempdir().unwrap();
    let plain = Connection::open(directory.path().join("plain.db")).unwrap();
    let setup = "PRAGMA page_size = 2048; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
                 CREATE TABLE counter (id INTEGER PRIMARY KEY, n); INSERT INTO counter VALUES (1, 0)";
    plain.execute_batch(setup).unwrap();
    let mut update = plain.prepare("UPDATE counter SET n = n + 1 WHERE id = 1").unwrap();
    let decide = decider(directory.path().join("store.db").to_str().unwrap(), 1);
    let times = compare(|| assert_eq!(update.execute([]), Ok(1)), decide);
    show("SQLite", ["one-row update", "decision"], times);

    let server = Server::start("");
    let hash: String = server.ask("SCRIPT LOAD return(redis.call('INCR',KEYS[1]))");
    let (mut connection, mut script) = (server.connect(), redis::cmd("EVALSHA"));
    script.arg(hash).arg(1).arg("counter");
    let times = compare(|| script.exec(&mut connection).unwrap(), decider(&server.url(), 1));
    show("Redis", ["one-line script", "decision"], times);
}

fn flat_sqlite() {
    let directory = tempfile::tempdir().unwrap();
    let [few, many] =
        ["few.db", "many.db"].map(|name| directory.path().join(name).display().to_string());
    let deciders = (decider(&few, FEW), decider(&many, CALLING));
    // A copy has the same first bytes of its root, so the calling chains lie evenly among the rest.
    let copies = format!(
        "WITH RECURSIVE copy (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copy LIMIT {})
         SELECT unhex(hex(substr(hop, 1, 12)) || format('%08x', n) || hex(substr(hop, 17)))",
        MANY / CALLING - 1
    );
    let database = Connection::open(&many).unwrap();
    let fill = format!(
        "PRAGMA cache_size = -1000000;
         INSERT INTO hops {copies}, revoked, ended, steps, spent, window_start, window_calls,
           keep_until FROM hops CROSS JOIN copy;
         INSERT INTO counts {copies}, live FROM counts CROSS JOIN copy;
         PRAGMA wal_checkpoint(TRUNCATE)"
    );
    database.execute_batch(&fill).unwrap();
    let rows: usize =
        database.query_one("SELECT count(*) FROM hops", [], |row| row.get(0)).unwrap();
    assert_eq!(rows, 3 * MANY);
    show_flatness(
        "SQLite",
        compare(deciders.0, deciders.1),
        std::fs::metadata(many).unwrap().len(),
    );
}

fn flat_redis() {
    let servers = [(); 2].map(|()| Server::start(""));
    let memory = || servers[1].ask::<redis::InfoDict>("INFO").get::<u64>("used_memory").unwrap();
    let empty = memory();
    let deciders = (decider(&servers[0].url(), FEW), decider(&servers[1].url(), CALLING));
    let (rows, index) = ("subgrant:v1:{0}:rows", "subgrant:v1:{0}:index");
    let mut originals: Vec<(Vec<u8>, Vec<u8>)> = servers[1].ask(&format!("HGETALL {rows}"));
    originals.retain(|(field, _)| b"hc".contains(&field[0]));
    originals.sort();
    assert_eq!(originals.len(), 5 * CALLING);
    let (mut connection, mut expiry) =
        (servers[1].connect(), Timestamp::now().as_micros() + (1 << 32));
    for n in 1..(MANY / CALLING) as u32 {
        let (mut set, mut add) = (redis::cmd("HSET"), redis::cmd("ZADD"));
        set.arg(rows);
        add.arg(index);
        for (field, value) in &originals {
            let copy = [&field[..13], &n.to_be_bytes(), &field[17..]].concat();
            set.arg(&copy).arg(value);
            if copy[0] == b'h' {
                expiry += 1;
                add.arg(expiry).arg(&copy);
            }
        }
        set.exec(&mut connection).unwrap();
        add.exec(&mut connection).unwrap();
    }
    drop(connection);
    show_flatness("Redis", compare(deciders.0, deciders.1), memory() - empty);
}

/// Makes `chains` live chains in a store, and gives what decides a call of each in turn.
fn decider(url: &str, chains: usize) -> impl FnMut() + use<> {
    fn counted<S, E>(grant: Grant<S, E>) -> Grant<S, E> {
        let rate = Rate::new(1 << 40, Duration::from_secs(60)).unwrap();
        grant.steps(1 << 40).budget("1000000".parse().unwrap()).rate(rate)
    }
    let (keyring, store) = (Keyring::generate().unwrap(), subgrant_store::open(url).unwrap());
    store.register(&Agent::new("another").unwrap()).unwrap();
    let mint = || {
        let lead = Grant::to("lead").scopes(["notes.read"]).ttl(Duration::from_secs(3_600));
        let root = keyring.mint("alice", counted(lead)).unwrap();
        let helper = root.delegate(counted(Grant::to("helper"))).unwrap();
        helper.delegate(counted(Grant::to("reader"))).unwrap().expose()
    };
    let tokens: Vec<String> = std::iter::repeat_with(mint).take(chains).collect();
    let (verifier, mut turn) = (Verifier::new(&keyring, store), 0);
    let action = Action::new("notes.read").cost(Amount::from_micros(10).unwrap());
    let mut decide = move || {
        turn = (turn + 1) % chains;
        verifier.authorize(&tokens[turn], &action).unwrap();
    };
    (0..chains).for_each(|_| decide());
    decide
}

/// The microseconds that each takes.
fn compare(mut first: impl FnMut(), mut second: impl FnMut()) -> [f64; 2] {
    fn time(work: &mut impl FnMut()) -> f64 {
        let start = Instant::now();
        (0..CALLS_PER_ROUND).for_each(|_| work());
        start.elapsed().as_secs_f64() * 1e6 / f64::from(CALLS_PER_ROUND)
    }
    let rounds = [(); ROUNDS].map(|()| [time(&mut first), time(&mut second)]);
    [0, 1].map(|side| {
        let mut times = rounds.map(|round| round[side]);
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    })
}

fn show(store: &str, [first, second]: [&str; 2], [a, b]: [f64; 2]) {
    println!("{store}: {first} {a:.1} µs, {second} {b:.1} µs: {:.2} of the rate", a / b);
}

fn show_flatness(store: &str, times: [f64; 2], bytes: u64) {
    show(store, ["a thousand chains", "a million"], times);
    println!("{store}: {} bytes for each chain of three hops", bytes / MANY as u64);
}
