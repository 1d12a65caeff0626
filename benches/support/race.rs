//! Times several contenders in turn, so that a noisy machine slows them all alike.

use std::hint::black_box;
use std::time::{Duration, Instant};

const ROUNDS: usize = 200;
const BATCH: Duration = Duration::from_micros(500);

/// Contenders that are timed against each other.
#[derive(Default)]
pub struct Race<'a> {
    entries: Vec<Entry<'a>>,
}

struct Entry<'a> {
    name: String,
    /// Gives the nanoseconds that each of so many runs took.
    time: Box<dyn FnMut(u32) -> f64 + 'a>,
}

/// Each contender's median, in nanoseconds.
pub struct Results(Vec<(String, f64)>);

impl<'a> Race<'a> {
    pub fn enter<T>(&mut self, name: impl Into<String>, mut job: impl FnMut() -> T + 'a) {
        self.enter_with(name, || (), move |()| job());
    }

    /// For a job that needs fresh input each time. Making that is not timed.
    pub fn enter_with<I, T>(
        &mut self,
        name: impl Into<String>,
        mut input: impl FnMut() -> I + 'a,
        mut job: impl FnMut(&I) -> T + 'a,
    ) {
        let time = move |runs: u32| {
            let inputs: Vec<I> = (0..runs).map(|_| input()).collect();
            let start = Instant::now();
            for input in &inputs {
                black_box(&job(black_box(input)));
            }
            start.elapsed().as_nanos() as f64 / f64::from(runs)
        };
        self.entries.push(Entry { name: name.into(), time: Box::new(time) });
    }

    /// Runs and prints them all.
    pub fn run(mut self) -> Results {
        let batch = |entry: &mut Entry<'_>| {
            let quickest = (0..5).map(|_| (entry.time)(3)).fold(f64::MAX, f64::min);
            (BATCH.as_nanos() as f64 / quickest).ceil() as u32
        };
        let batches: Vec<u32> = self.entries.iter_mut().map(batch).collect();
        let mut samples = vec![Vec::new(); batches.len()];
        for _ in 0..ROUNDS {
            for ((entry, &runs), samples) in self.entries.iter_mut().zip(&batches).zip(&mut samples)
            {
                samples.push((entry.time)(runs));
            }
        }
        let results = self
            .entries
            .into_iter()
            .zip(samples)
            .map(|(entry, samples)| (entry.name, median(samples)));
        Results(results.inspect(|(name, nanos)| println!("{name:<44} {nanos:>12.0} ns")).collect())
    }
}

impl Results {
    /// Prints how many times longer `slow` took than `fast`.
    pub fn compare(&self, slow: &str, fast: &str, target: &str) {
        let nanos = |wanted: &str| {
            self.0.iter().find(|(name, _)| name == wanted).expect("it was entered").1
        };
        println!("{:>8.2}x  {slow} / {fast}  (target: {target})", nanos(slow) / nanos(fast));
    }
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
