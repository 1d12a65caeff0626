//! The in-memory store against no store, on two threads, and from a thousand to a million chains.
#![allow(clippy::unwrap_used)]

mod support {
    pub mod job;
    pub mod race;
    pub mod threads;
}

use std::hint::black_box;
use std::sync::Arc;

use subgrant::{Amount, HopId, Keyring, MemoryStore, Store, Verifier, limits};
use support::job::{READ_LOG, chain};
use support::race::Race;

const MILLION: usize = 1_000_000;

fn main() {
    let keyring = Keyring::generate().unwrap();
    let budget = Amount::from_micros(limits::COUNT).unwrap();
    let counted = || chain(&keyring, 3, |grant| grant.steps(limits::COUNT).budget(budget)).expose();
    let call = |verifier: &Verifier, token: &str| {
        let action = black_box(READ_LOG).action().cost(Amount::saturating_from_micros(100));
        assert!(verifier.authorize(token, &action).is_ok());
    };
    let in_memory = |store: MemoryStore| Verifier::new(&keyring, Arc::new(store));

    let stateless = Verifier::stateless(&keyring);
    let plain = chain(&keyring, 3, |grant| grant).expose();
    let revoked = MemoryStore::new();
    for index in 0..MILLION as u128 {
        revoked.revoke(&HopId::from_bytes(&index.to_le_bytes()).unwrap()).unwrap();
    }
    let revoked = in_memory(revoked);
    let tokens: Vec<String> = (0..MILLION).map(|_| counted()).collect();
    let (few, many) = (in_memory(MemoryStore::new()), in_memory(MemoryStore::new()));
    let bytes = allocation_counter::measure(|| tokens.iter().for_each(|token| call(&many, token)))
        .bytes_current;
    println!("{} bytes for each live chain of three hops", bytes / MILLION as i64);

    let mut race = Race::default();
    race.enter("stateless", || call(&stateless, &plain));
    race.enter("counters, a million revocations", || call(&revoked, &tokens[0]));
    for (name, verifier, live) in
        [("a thousand live chains", &few, 1_000), ("a million live chains", &many, MILLION)]
    {
        // A large prime stride visits every chain, and never the same part of memory twice running.
        let mut turns = (0..).map(move |turn: usize| turn * 611_953 % live);
        let tokens = &tokens;
        race.enter_with(
            name,
            move || tokens[turns.next().unwrap()].clone(),
            move |token| call(verifier, token),
        );
    }
    let results = race.run();
    results.compare("counters, a million revocations", "stateless", "at most 1.5");
    results.compare("a million live chains", "a thousand live chains", "flat");
    support::threads::compare("stateless", "at least 1.8", |_| call(&stateless, &plain));
    support::threads::compare("counters on two runs", "at least 1.7", |thread| {
        call(&revoked, &tokens[thread])
    });
}
