//! Counts decisions for Prometheus. Every label is a fixed word, so no caller's text gets in.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use subgrant::{Reason, Status};

use crate::{Call, Kind, Refusal};

const BUCKET_MICROS: [u64; 8] = [25, 100, 250, 1_000, 5_000, 25_000, 250_000, 2_500_000];

#[derive(Default)]
pub(crate) struct Metrics {
    allowed: AtomicU64,
    refused: Refused,
    /// How many took up to each bound and more than the one before; the last is for the rest.
    took: [AtomicU64; BUCKET_MICROS.len() + 1],
    nanos: AtomicU64,
}

/// A count for each of [`Reason::ALL`].
struct Refused([AtomicU64; Reason::ALL.len()]);

impl Default for Refused {
    fn default() -> Self {
        Self([const { AtomicU64::new(0) }; Reason::ALL.len()])
    }
}

impl Metrics {
    pub fn counted<T>(
        &self,
        call: &Call,
        decide: impl FnOnce() -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let (started, outcome) = (Instant::now(), decide());
        self.count(started, call, &outcome);
        outcome
    }

    /// Counts a final outcome if it has an audit row: a request that is admitted has none.
    pub fn count<T>(&self, started: Instant, call: &Call, outcome: &Result<T, Refusal>) {
        if outcome.is_ok() && call.kind == Kind::Request {
            return;
        }
        let reason = outcome.as_ref().err().and_then(|refusal| refusal.reason);
        reason
            .map_or(&self.allowed, |reason| &self.refused.0[reason as usize])
            .fetch_add(1, Relaxed);
        let nanos = u64::try_from(started.elapsed().as_nanos()).unwrap_or(u64::MAX);
        self.took[BUCKET_MICROS.partition_point(|&bound| bound * 1_000 < nanos)]
            .fetch_add(1, Relaxed);
        self.nanos.fetch_add(nanos, Relaxed);
    }
}

/// Prometheus's text format.
impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const TOTAL: &str = "subgrant_decisions_total";
        const SECONDS: &str = "subgrant_decision_seconds";
        writeln!(f, "# HELP {TOTAL} Decisions, by answer and reason.\n# TYPE {TOTAL} counter")?;
        writeln!(f, r#"{TOTAL}{{decision="allow",reason=""}} {}"#, self.allowed.load(Relaxed))?;
        for (&reason, count) in Reason::ALL.iter().zip(&self.refused.0) {
            let decision =
                if reason == Reason::Approval { Status::NeedsApproval } else { Status::Deny };
            writeln!(
                f,
                r#"{TOTAL}{{decision="{decision}",reason="{reason}"}} {}"#,
                count.load(Relaxed)
            )?;
        }
        writeln!(f, "# HELP {SECONDS} Time to decide and audit.\n# TYPE {SECONDS} histogram")?;
        let bounds = BUCKET_MICROS
            .iter()
            .map(|&micros| Duration::from_micros(micros).as_secs_f64().to_string());
        let mut total = 0;
        for (bound, count) in bounds.chain(["+Inf".into()]).zip(&self.took) {
            total += count.load(Relaxed);
            writeln!(f, r#"{SECONDS}_bucket{{le="{bound}"}} {total}"#)?;
        }
        let sum = Duration::from_nanos(self.nanos.load(Relaxed)).as_secs_f64();
        writeln!(f, "{SECONDS}_sum {sum}\n{SECONDS}_count {total}")
    }
}
