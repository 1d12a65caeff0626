//! Criterion timings of each operation at 1, 3 and 6 hops, and of throughput on 1 and 2 threads.
#![allow(clippy::unwrap_used, missing_docs)]

mod support {
    pub mod job;
}

use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use subgrant::{Keyring, Token, Verifier};
use support::job::{HOPS, READ_LOG, SUBJECT, chain};

fn operations(criterion: &mut Criterion) {
    let keyring = Keyring::generate().unwrap();
    let verifier = Verifier::stateless(&keyring);
    criterion.bench_function("mint", |b| {
        b.iter(|| keyring.mint(SUBJECT, HOPS[0].grant()).unwrap().expose())
    });
    for hops in [1, 3, 6] {
        let token = chain(&keyring, hops, |grant| grant);
        let text = token.expose();
        let verified = verifier.verify(&text).unwrap();
        let parent = keyring.mint(SUBJECT, HOPS[0].grant().max_depth(6)).unwrap();
        let parent = (1..hops).fold(parent, |parent, _| parent.delegate(HOPS[2].grant()).unwrap());
        let mut time = |name: &str, job: &dyn Fn()| {
            criterion.bench_with_input(BenchmarkId::new(name, hops), &(), |b, ()| b.iter(job));
        };
        time("delegate", &|| drop(black_box(parent.delegate(HOPS[2].grant()).unwrap().expose())));
        time("parse", &|| drop(black_box(Token::parse(black_box(&text)).unwrap())));
        time("verify", &|| drop(black_box(verifier.verify(black_box(&text)).unwrap())));
        time("check", &|| {
            assert!(verifier.check(&verified, &black_box(READ_LOG).action()).is_ok())
        });
        time("authorize", &|| {
            assert!(verifier.authorize(black_box(&text), &black_box(READ_LOG).action()).is_ok())
        });
    }
}

fn throughput(criterion: &mut Criterion) {
    let keyring = Keyring::generate().unwrap();
    let (verifier, text) =
        (Verifier::stateless(&keyring), chain(&keyring, 3, |grant| grant).expose());
    let mut group = criterion.benchmark_group("threads");
    for threads in [1, 2] {
        group.throughput(Throughput::Elements(threads)).bench_function(
            BenchmarkId::from_parameter(threads),
            |b| {
                b.iter_custom(|calls| {
                    let work = || {
                        (0..calls).for_each(|_| {
                            assert!(verifier.authorize(&text, &READ_LOG.action()).is_ok())
                        })
                    };
                    let start = Instant::now();
                    std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));
                    start.elapsed()
                });
            },
        );
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));
    targets = operations, throughput
}
criterion_main!(benches);
