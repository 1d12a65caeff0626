//! How throughput grows from one thread to two.

use std::time::{Duration, Instant};

use super::race::median;

/// Prints the median ratio of two threads' rate to one's. `job` gets its thread's number.
pub fn compare(name: &str, target: &str, job: impl Fn(usize) + Sync) {
    let rate = |threads: usize| -> f64 {
        std::thread::scope(|scope| {
            let job = &job;
            let workers: Vec<_> = (0..threads)
                .map(|thread| scope.spawn(move || calls_per_second(|| job(thread))))
                .collect();
            workers.into_iter().map(|worker| worker.join().expect("the job does not panic")).sum()
        })
    };
    let ratio = median((0..15).map(|_| rate(2) / rate(1)).collect());
    println!("{ratio:>8.2}x  {name}, two threads / one  (target: {target})");
}

fn calls_per_second(job: impl Fn()) -> f64 {
    const BATCH: u32 = 256;
    let (start, mut calls) = (Instant::now(), 0);
    while start.elapsed() < Duration::from_millis(60) {
        (0..BATCH).for_each(|_| job());
        calls += BATCH;
    }
    f64::from(calls) / start.elapsed().as_secs_f64()
}
