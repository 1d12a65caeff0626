//! The rules of a store, over plain rows. The caller makes each function here one transaction.

#![allow(clippy::missing_errors_doc, reason = "each fails only if the ledger does")]

use std::borrow::Cow;

use super::{
    Agent, Answer, Attempt, Call, Cause, Chain, Counter, Gate, HopRow, Nonce, Quota, StoreError,
    Verdict,
};
use crate::caveat::scope;
use crate::{Amount, HopId, PendingId, Timestamp, limits, name};

/// A pending call counts as one row for each this many bytes.
pub const PENDING_BYTES_PER_ROW: usize = 128;
/// Holders' revocations may take a subtree to this many times its quota, so that a full
/// subtree can still be revoked, but not grown without end.
pub const REVOCATION_HEADROOM: u64 = 2;

/// A call that waits for, or has got, an answer.
#[derive(Clone, PartialEq, Eq)]
pub struct PendingRow {
    /// The [`Pending`](crate::Pending), as JSON.
    pub request: String,
    /// The person's answer.
    pub answer: Option<Answer>,
    /// When the row lapses.
    pub keep_until: Timestamp,
}

/// The rows that a pending call with this request counts as.
pub fn pending_weight(request: &str) -> u64 {
    request.len().div_ceil(PENDING_BYTES_PER_ROW) as u64
}

/// The rows of a store, inside one transaction. `hop` is the bytes of a [`HopId`].
/// A ledger may drop a row once its `keep_until` has passed.
pub trait Ledger {
    /// The time up to which the subject's roots are revoked.
    fn subject_cutoff(&mut self, subject: &str) -> Result<Option<Timestamp>, StoreError>;
    /// The record with exactly this name.
    fn agent(&mut self, name: &str) -> Result<Option<Cow<'_, Agent>>, StoreError>;
    /// A hop's row.
    fn hop(&mut self, hop: &[u8]) -> Result<Option<HopRow>, StoreError>;
    /// Adds or replaces a hop's row.
    fn put_hop(&mut self, hop: &[u8], row: &HopRow) -> Result<(), StoreError>;
    /// Whether the hop has used the nonce.
    fn is_spent(&mut self, hop: &[u8], nonce: &Nonce) -> Result<bool, StoreError>;
    /// Notes that it has.
    fn spend(&mut self, hop: &[u8], nonce: &Nonce) -> Result<(), StoreError>;
    /// A pending call's row.
    fn pending(&mut self, hop: &[u8], id: PendingId) -> Result<Option<PendingRow>, StoreError>;
    /// Adds, replaces or, with none, removes a pending call's row.
    fn put_pending(
        &mut self,
        hop: &[u8],
        id: PendingId,
        row: Option<PendingRow>,
    ) -> Result<(), StoreError>;
    /// Whether the live rows at and below `top`, a root or a hop at depth 1, number at most
    /// `most`. Permanent rows do not count, and a pending call counts as its [`pending_weight`].
    fn has_at_most(&mut self, top: &[u8], most: u64) -> Result<bool, StoreError>;
}

/// Decides a call. In order: revocations, agents, ended hops, the proof's nonce, steps, budget,
/// rate, approval and quota. Only an allowed call is charged or spends a nonce.
#[inline]
pub fn decide(
    ledger: &mut impl Ledger,
    call: &Call<'_>,
    quota: Quota,
    now: Timestamp,
) -> Result<Verdict, StoreError> {
    conclude(
        Transaction::open(ledger, call.chain, now)
            .and_then(|mut transaction| transaction.decide(call, quota)),
    )
}

/// Adds a cost to every hop, whatever its state or quota, and ends each whose budget that passes.
pub fn charge(
    ledger: &mut impl Ledger,
    chain: &Chain<'_>,
    cost: Amount,
    now: Timestamp,
) -> Result<Verdict, StoreError> {
    conclude(Transaction::open(ledger, *chain, now).and_then(|mut transaction| {
        let refusal = transaction.end_those_passed(cost, &[Counter::Budget]);
        transaction.record(0, cost)?;
        refusal
    }))
}

/// Revokes a hop for good, for an operator.
pub fn revoke(ledger: &mut impl Ledger, hop: &HopId) -> Result<(), StoreError> {
    let row = ledger.hop(hop.as_bytes())?.unwrap_or_default();
    ledger.put_hop(hop.as_bytes(), &HopRow { revoked: true, keep_until: Timestamp::MAX, ..row })
}

/// Revokes a hop until `keep_until`, when its revoker's token has ended and it with that.
pub fn revoke_as_holder(
    ledger: &mut impl Ledger,
    hop: &HopId,
    keep_until: Timestamp,
    quota: Quota,
) -> Result<Verdict, StoreError> {
    let hop = hop.as_bytes();
    let row = ledger.hop(hop)?;
    let quota = Quota {
        per_root: quota.per_root.saturating_mul(REVOCATION_HEADROOM),
        per_subtree: quota.per_subtree.saturating_mul(REVOCATION_HEADROOM),
    };
    conclude(need_room(ledger, hop, row.is_none().into(), quota).and_then(|()| {
        let row = row.unwrap_or_default();
        // Short of the end of time, which would mark the row as an operator's.
        let keep_until = keep_until.min(Timestamp::from_micros(Timestamp::MAX.as_micros() - 1));
        let keep_until =
            if row.is_permanent() { row.keep_until } else { keep_until.max(row.keep_until) };
        Ok(ledger.put_hop(hop, &HopRow { revoked: true, keep_until, ..row })?)
    }))
}

/// Leaves an answer on a pending call that has not lapsed.
pub fn answer(
    ledger: &mut impl Ledger,
    hop: &HopId,
    id: PendingId,
    answer: &Answer,
    now: Timestamp,
) -> Result<bool, StoreError> {
    let Some(row) = ledger.pending(hop.as_bytes(), id)?.filter(|row| now < row.keep_until) else {
        return Ok(false);
    };
    let row = PendingRow {
        answer: Some(answer.clone()),
        keep_until: now + limits::PENDING_LIFETIME,
        ..row
    };
    ledger.put_pending(hop.as_bytes(), id, Some(row)).map(|()| true)
}

/// The row of each hop from the root down.
pub fn usage(ledger: &mut impl Ledger, hop: &HopId) -> Result<Vec<HopRow>, StoreError> {
    hop.lineage().map(|hop| Ok(ledger.hop(hop.as_bytes())?.unwrap_or_default())).collect()
}

/// The root of `hop` and, if it has one, its ancestor at depth 1: where its rows are counted.
#[inline]
pub fn quota_holders(hop: &[u8]) -> impl Iterator<Item = &[u8]> {
    (0..2).filter_map(|depth| hop.get(..HopId::len_at(depth)))
}

/// Why a transaction stops short of allowing.
enum Stop {
    Verdict(Verdict),
    Failed(StoreError),
}

impl From<StoreError> for Stop {
    fn from(error: StoreError) -> Self {
        Self::Failed(error)
    }
}

fn deny<T>(depth: usize, cause: Cause) -> Result<T, Stop> {
    Err(Stop::Verdict(Verdict::Denied { depth, cause }))
}

#[inline]
fn conclude(outcome: Result<(), Stop>) -> Result<Verdict, StoreError> {
    match outcome {
        Ok(()) => Ok(Verdict::Allowed),
        Err(Stop::Verdict(verdict)) => Ok(verdict),
        Err(Stop::Failed(error)) => Err(error),
    }
}

#[inline]
fn need_room(ledger: &mut impl Ledger, hop: &[u8], rows: u64, quota: Quota) -> Result<(), Stop> {
    if rows == 0 {
        return Ok(());
    }
    for (depth, (top, cap)) in
        quota_holders(hop).zip([quota.per_root, quota.per_subtree]).enumerate()
    {
        if rows > cap || !ledger.has_at_most(top, cap - rows)? {
            return deny(depth, Cause::Quota);
        }
    }
    Ok(())
}

/// A chain with its rows.
struct Transaction<'a, L> {
    ledger: &'a mut L,
    chain: Chain<'a>,
    now: Timestamp,
    rows: arrayvec::ArrayVec<HopRow, { limits::HOPS }>,
    /// How many of the hops have no row yet.
    missing: u64,
}

impl<'a, L: Ledger> Transaction<'a, L> {
    #[inline]
    fn open(ledger: &'a mut L, chain: Chain<'a>, now: Timestamp) -> Result<Self, Stop> {
        let mut transaction = Self { ledger, chain, now, rows: Default::default(), missing: 0 };
        for hop in chain.hops {
            let row = transaction.ledger.hop(hop.id)?;
            transaction.missing += u64::from(row.is_none());
            let row = row.unwrap_or_default();
            transaction.rows.push(HopRow { keep_until: row.keep_until.max(hop.keep_until), ..row });
        }
        Ok(transaction)
    }

    #[inline]
    fn decide(&mut self, call: &Call<'_>, quota: Quota) -> Result<(), Stop> {
        let (caller, depth) = (self.chain.last(), self.rows.len() - 1);
        let gate = call.attempt.and_then(|attempt| attempt.gate);
        let nonces = || call.proof.into_iter().chain(gate.and_then(|gate| gate.approval));
        // Past these times a missing row may be one that was pruned.
        if !call.dry_run
            && (caller.keep_until <= self.now || nonces().any(|nonce| nonce.keep_until <= self.now))
        {
            return deny(depth, Cause::Late);
        }
        self.check_standing(call)?;
        if let Some(proof) = &call.proof
            && self.ledger.is_spent(caller.id, proof)?
        {
            return deny(depth, Cause::Replay);
        }
        if let Some(attempt) = &call.attempt
            && let Err(refusal) = self.end_those_passed(attempt.cost, Counter::ALL)
        {
            return if call.dry_run {
                Err(refusal)
            } else {
                self.save_endings(quota).and(Err(refusal))
            };
        }
        if let Some(gate) = &gate {
            self.pass_gate(gate, call.dry_run, quota)?;
        }
        let new_hops = if call.attempt.is_some() { self.missing } else { 0 };
        need_room(self.ledger, caller.id, new_hops + nonces().count() as u64, quota)?;
        if call.dry_run {
            return Ok(());
        }
        nonces().try_for_each(|nonce| self.ledger.spend(caller.id, &nonce))?;
        if let Some(gate) = &gate {
            self.ledger.put_pending(caller.id, gate.id, None)?;
        }
        Ok(call.attempt.map_or(Ok(()), |attempt| self.record(1, attempt.cost))?)
    }

    /// Revocations, agents and endings. Each names the shallowest hop that it holds for.
    #[inline]
    fn check_standing(&mut self, call: &Call<'_>) -> Result<(), Stop> {
        if self
            .ledger
            .subject_cutoff(self.chain.subject)?
            .is_some_and(|cutoff| self.chain.issued <= cutoff)
        {
            return deny(0, Cause::SubjectRevoked);
        }
        if let Some(depth) = self.rows.iter().position(|row| row.revoked) {
            return deny(depth, Cause::Revoked);
        }
        for (depth, hop) in self.chain.hops.iter().enumerate() {
            let mut registered = false;
            for name in name::lineage(hop.agent) {
                if let Some(agent) = self.ledger.agent(name)? {
                    refusal_by(&agent, call.attempt.as_ref())
                        .map_or(Ok(()), |cause| deny(depth, cause))?;
                    registered |= agent.registered;
                }
            }
            if call.require_registered && !registered {
                return deny(depth, Cause::Unregistered);
            }
        }
        let ended = self.rows.iter().enumerate().find_map(|(depth, row)| Some((depth, row.ended?)));
        ended.map_or(Ok(()), |(depth, counter)| deny(depth, Cause::Ended(counter)))
    }

    /// Marks as ended every hop whose steps or budget one call at `cost` would pass. Of the first
    /// kind of counter that refuses, it names the tightest: least left, then shallowest.
    #[inline]
    fn end_those_passed(&mut self, cost: Amount, counters: &[Counter]) -> Result<(), Stop> {
        let mut tightest: Option<(Counter, u64, usize)> = None;
        for (depth, (hop, row)) in self.chain.hops.iter().zip(&mut self.rows).enumerate() {
            for &counter in counters {
                let needed = if counter == Counter::Budget { cost.as_micros() } else { 1 };
                if let Some(left) = row
                    .left(counter, hop.steps, hop.budget, hop.rate, self.now)
                    .filter(|&left| left < needed)
                {
                    row.ended = row.ended.or((counter != Counter::Rate).then_some(counter));
                    tightest = tightest.into_iter().chain([(counter, left, depth)]).min();
                }
            }
        }
        tightest
            .map_or(Ok(()), |(counter, left, depth)| deny(depth, Cause::Exceeds { counter, left }))
    }

    /// Writes the rows that have just ended. One that is new needs room; without it the call is
    /// denied all the same.
    fn save_endings(&mut self, quota: Quota) -> Result<(), Stop> {
        for (hop, row) in
            self.chain.hops.iter().zip(&self.rows).filter(|(_, row)| row.ended.is_some())
        {
            let is_new = self.ledger.hop(hop.id)?.is_none();
            if conclude(need_room(self.ledger, hop.id, is_new.into(), quota))? == Verdict::Allowed {
                self.ledger.put_hop(hop.id, row)?;
            }
        }
        Ok(())
    }

    /// Passes with an unspent approval. Otherwise it hands over the person's answer, or leaves
    /// the request to wait for one.
    fn pass_gate(&mut self, gate: &Gate<'_>, dry_run: bool, quota: Quota) -> Result<(), Stop> {
        let caller = self.chain.last();
        if let Some(approval) = &gate.approval
            && !self.ledger.is_spent(caller.id, approval)?
        {
            return Ok(());
        }
        let stored = self.ledger.pending(caller.id, gate.id)?;
        let new_rows = if stored.is_some() { 0 } else { pending_weight(gate.request) };
        match stored.filter(|row| self.now < row.keep_until).map(|row| row.answer) {
            Some(Some(Answer::Reject)) => return deny(self.rows.len() - 1, Cause::Rejected),
            Some(Some(Answer::Accept(text))) if !gate.answer_seen => {
                return Err(Stop::Verdict(Verdict::Answered(text)));
            }
            Some(None) => {}
            _ if dry_run => {}
            _ => {
                need_room(self.ledger, caller.id, new_rows, quota)?;
                let keep_until = caller.keep_until.min(self.now + limits::PENDING_LIFETIME);
                let row = PendingRow { request: gate.request.to_owned(), answer: None, keep_until };
                self.ledger.put_pending(caller.id, gate.id, Some(row))?;
            }
        }
        Err(Stop::Verdict(Verdict::Held))
    }

    /// Charges every hop of the chain.
    #[inline]
    fn record(&mut self, calls: u64, cost: Amount) -> Result<(), StoreError> {
        for (hop, row) in self.chain.hops.iter().zip(&mut self.rows) {
            row.steps = row.steps.saturating_add(calls);
            row.spent = Amount::saturating_from_micros(row.spent.as_micros() + cost.as_micros());
            if let Some(rate) = hop.rate {
                let (window, earlier_calls) = row.current_window(rate, self.now);
                (row.window, row.window_calls) = (window, earlier_calls + calls);
            }
            self.ledger.put_hop(hop.id, row)?;
        }
        Ok(())
    }
}

fn refusal_by(record: &Agent, attempt: Option<&Attempt<'_>>) -> Option<Cause> {
    let agent = || record.name.clone();
    if record.suspended {
        return Some(Cause::Suspended { agent: agent() });
    }
    let attempt = attempt?;
    if record
        .scopes
        .as_ref()
        .is_some_and(|scopes| !scopes.iter().any(|granted| scope::covers(granted, attempt.scope)))
    {
        return Some(Cause::AgentScope { agent: agent() });
    }
    let limit = record.tier.filter(|&limit| attempt.tier.is_none_or(|tier| tier > limit))?;
    Some(Cause::AgentTier { agent: agent(), limit })
}
