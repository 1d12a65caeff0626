//! Adds up a log's rows hop by hop, and arranges the hops as trees.

use std::collections::BTreeMap;

use subgrant::audit::Event;
use subgrant::{Caveats, Reason, Status, Timestamp, scope};

use super::{Counts, Node, Run, Standing, Trace};
use crate::Filter;
use crate::footprint::Footprint;
use crate::hops::Hops;
use crate::row::Row;

pub(crate) struct Tally {
    hops: Hops<Notes>,
    unverified: BTreeMap<Reason, u64>,
    dry_runs: u64,
}

/// Rows need not come in order of time, so whatever can be undone is kept with its time.
#[derive(Default)]
struct Notes {
    /// Whether a row at or below the hop was counted.
    shown: bool,
    own: Counts,
    footprint: Footprint,
    last_step: Option<Timestamp>,
    /// The hop's latest call, and whether it was held.
    last_call: Option<(Timestamp, bool)>,
    suspended: Option<Timestamp>,
    ended: Option<Reason>,
}

impl Tally {
    pub fn new(filter: &Filter) -> Self {
        Self { hops: Hops::new(filter), unverified: BTreeMap::new(), dry_runs: 0 }
    }

    /// Takes in a row, and says whether it was counted.
    pub fn add(&mut self, row: &Row<'_>) -> Result<bool, String> {
        let hop = self.hops.of(row)?;
        let filter = &self.hops.filter;
        let is_asked = filter.spans(row.time)
            && hop.map_or(filter.run.is_none() && filter.agent.is_none(), |hop| {
                self.hops.all[hop].selected
            });
        if row.dry_run {
            self.dry_runs += u64::from(is_asked);
            return Ok(false);
        }
        // An earlier call, or a sibling's, may be the one that ended a hop.
        if let Some(hop) = hop.filter(|_| filter.until.is_none_or(|until| row.time <= until)) {
            self.note_ending(hop, row);
        }
        match (hop, row.reason) {
            _ if !is_asked => {}
            (Some(hop), _) => self.count(hop, row),
            (None, Some(reason)) => *self.unverified.entry(reason).or_default() += 1,
            (None, None) => return Err("it has neither a hop nor a reason".into()),
        }
        Ok(is_asked)
    }

    pub fn finish(self, now: Timestamp) -> Trace {
        let now = self.hops.filter.until.map_or(now, |until| until.min(now));
        let hops = &self.hops.all;
        let mut totals: Vec<Counts> = hops.iter().map(|hop| hop.notes.own.clone()).collect();
        let mut children = vec![Vec::new(); hops.len()];
        let mut stack = Vec::new();
        for (place, hop) in hops.iter().enumerate().rev().filter(|(_, hop)| hop.notes.shown) {
            hop.parent.map_or(&mut stack, |parent| &mut children[parent]).push(place);
            if let Some(parent) = hop.parent {
                let (above, from_here) = totals.split_at_mut(place);
                above[parent].absorb(&from_here[0]);
            }
        }
        for siblings in children.iter_mut().chain([&mut stack]) {
            siblings.sort_by_key(|&place| std::cmp::Reverse(hops[place].terms.issued));
        }

        let mut runs: Vec<Run> = Vec::new();
        // The grants of the hops above the one at hand.
        let mut grants = Vec::new();
        while let Some(place) = stack.pop() {
            let hop = &hops[place];
            grants.truncate(hop.id.depth());
            let grant = hop.grant_below(grants.last());
            grants.push(grant.clone());
            let node = self.node(place, grant, std::mem::take(&mut totals[place]), now);
            match runs.last_mut().filter(|_| hop.parent.is_some()) {
                Some(run) => run.hops.push(node),
                None => runs.push(Run {
                    run: hop.id.clone(),
                    subject: hop.subject.clone(),
                    hops: vec![node],
                }),
            }
            stack.append(&mut children[place]);
        }
        Trace { runs, unverified: self.unverified, dry_runs: self.dry_runs }
    }

    fn count(&mut self, hop: usize, row: &Row<'_>) {
        let notes = &mut self.hops.all[hop].notes;
        notes.own.absorb(&Counts::of(row));
        let is_latest = notes.last_call.is_none_or(|(latest, _)| latest <= row.time);
        if row.event == Event::Call && is_latest {
            notes.last_call = Some((row.time, row.decision == Status::NeedsApproval));
        }
        self.hops.each_upwards(hop, |hop| {
            hop.notes.shown = true;
            if row.is_step() {
                hop.notes.footprint.add(row);
                hop.notes.last_step = hop.notes.last_step.max(Some(row.time));
            }
        });
    }

    fn note_ending(&mut self, hop: usize, row: &Row<'_>) {
        if row.event == Event::Revoke && row.decision == Status::Allow {
            let target = row.action.arguments.get("hop").and_then(|hop| hop.as_str());
            if let Some(revoked) = target.and_then(|id| self.hops.find(id)) {
                self.hops.all[revoked].notes.ended = Some(Reason::Revoked);
            }
        }
        let Some((reason, depth)) = row.reason.zip(row.denied_at) else {
            return;
        };
        let cause = self.hops.upwards(hop).find(|&hop| self.hops.all[hop].id.depth() == depth);
        let notes = &mut self.hops.all[cause.unwrap_or(hop)].notes;
        match reason {
            Reason::Suspended => notes.suspended = notes.suspended.max(Some(row.time)),
            Reason::Revoked => notes.ended = Some(reason),
            // A call that states no cost is denied, but passes no budget.
            Reason::Budget if row.cost.is_none() => {}
            Reason::Steps | Reason::Budget => notes.ended = notes.ended.or(Some(reason)),
            _ => {}
        }
    }

    fn node(&self, place: usize, grant: Caveats, total: Counts, now: Timestamp) -> Node {
        let hop = &self.hops.all[place];
        let chain = || self.hops.upwards(place).map(|hop| &self.hops.all[hop]);
        let used = hop.notes.footprint.caveats();
        let is_unused = |granted: &&String| {
            let overlaps =
                |used: &String| scope::covers(granted, used) || scope::covers(used, granted);
            !used.scopes.iter().flatten().any(overlaps)
        };
        let stopped = (chain().find_map(|hop| hop.notes.ended))
            .or(chain()
                .any(|hop| hop.notes.suspended > hop.notes.last_step)
                .then_some(Reason::Suspended))
            .or(grant.expires.is_some_and(|end| end <= now).then_some(Reason::Expired));
        Node {
            id: hop.id.clone(),
            parent: hop.id.parent(),
            depth: hop.id.depth(),
            agent: hop.terms.agent.clone(),
            purpose: hop.terms.purpose.clone(),
            issued: hop.terms.issued,
            status: match (stopped, hop.notes.last_call) {
                (Some(reason), _) => Standing::Stopped(reason),
                (None, Some((_, true))) => Standing::Waiting,
                (None, _) => Standing::Active,
            },
            own: hop.notes.own.clone(),
            total,
            rules: chain().flat_map(|hop| hop.terms.rules.clone()).collect(),
            unused_scopes: grant.scopes.iter().flatten().filter(is_unused).cloned().collect(),
            last_step: hop.notes.last_step,
            grant,
            used,
        }
    }
}

impl Counts {
    /// What one row adds to its hop.
    pub fn of(row: &Row<'_>) -> Self {
        let denial = row.reason.filter(|_| row.decision == Status::Deny && !row.is_charged());
        Self {
            steps: row.is_step().into(),
            spent: row.cost.filter(|_| row.is_charged()).unwrap_or_default(),
            denied: denial.is_some().into(),
            held: (row.decision == Status::NeedsApproval).into(),
            denials: denial.into_iter().map(|reason| (reason, 1)).collect(),
        }
    }
}
