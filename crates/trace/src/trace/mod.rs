//! Each run in a log as a tree of agents, with what each was granted and what it did.

mod draw;
mod tally;

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use subgrant::{Amount, Caveats, HopId, Reason, Timestamp};

pub(crate) use self::tally::Tally;
use crate::{Error, Filter, Log};

/// The runs in a log, oldest first.
#[derive(Debug, Serialize)]
pub struct Trace {
    pub(crate) runs: Vec<Run>,
    /// The denials of tokens that were not authentic, which belong to no run.
    pub(crate) unverified: BTreeMap<Reason, u64>,
    pub(crate) dry_runs: u64,
}

#[derive(Debug, Serialize)]
pub(crate) struct Run {
    pub run: HopId,
    pub subject: String,
    /// The root, then depth first.
    pub hops: Vec<Node>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Node {
    pub id: HopId,
    pub parent: Option<HopId>,
    pub depth: usize,
    pub agent: String,
    pub purpose: Option<String>,
    pub issued: Timestamp,
    pub status: Standing,
    /// What the hop did itself.
    #[serde(flatten)]
    pub own: Counts,
    /// What it and all below it did, which is what its limits count.
    pub total: Counts,
    pub grant: Caveats,
    /// The argument rules and custom caveats of its chain, by name.
    pub rules: Vec<String>,
    /// The tightest scopes, tier, workspace and classes for the calls at and below it.
    pub used: Caveats,
    pub unused_scopes: Vec<String>,
    /// When the last call at or below it ran.
    pub last_step: Option<Timestamp>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct Counts {
    pub steps: u64,
    pub spent: Amount,
    pub denied: u64,
    pub held: u64,
    pub denials: BTreeMap<Reason, u64>,
}

/// Where a hop stands at the end of the log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    Active,
    /// Its last call was held for approval.
    Waiting,
    /// It, or a hop above it, is expired, revoked, suspended, or out of steps or budget.
    Stopped(Reason),
}

impl Trace {
    /// Reads the rows that `filter` asks for. A hop counts as expired if it is so at `now`.
    ///
    /// # Errors
    /// If the log cannot be read, or has a line that is neither a record nor the start of one.
    pub fn read(log: &mut Log, filter: &Filter, now: Timestamp) -> Result<Self, Error> {
        let mut tally = Tally::new(filter);
        log.each_row(|row| tally.add(row).map(drop))?;
        Ok(tally.finish(now))
    }
}

impl Serialize for Standing {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(match self {
            Self::Active => "active",
            Self::Waiting => "needs_approval",
            Self::Stopped(reason) => reason.as_str(),
        })
    }
}

impl Counts {
    pub fn spend(&mut self, cost: Amount) {
        self.spent = Amount::saturating_from_micros(self.spent.as_micros() + cost.as_micros());
    }

    fn absorb(&mut self, other: &Self) {
        self.steps += other.steps;
        self.spend(other.spent);
        self.denied += other.denied;
        self.held += other.held;
        for (&reason, count) in &other.denials {
            *self.denials.entry(reason).or_default() += count;
        }
    }
}
