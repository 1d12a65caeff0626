//! A store for the verifiers of one process. It forgets everything when that ends.

use std::borrow::Cow;
use std::fmt;
use std::hash::BuildHasher;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use crossbeam_utils::CachePadded;
use crossbeam_utils::sync::ShardedLock;
use hashbrown::{DefaultHashBuilder, HashMap};
use smallvec::SmallVec;

use super::ledger::{self, Ledger, PendingRow, pending_weight, quota_holders};
use super::{
    Agent, Answer, Call, Chain, HopRow, NONCE_BYTES, Nonce, Quota, Store, StoreError, Verdict,
};
use crate::{Amount, HopId, Pending, PendingId, Timestamp};

const SHARDS: usize = 256;
/// A shard is swept once it has doubled, and never while it is smaller than this.
const SMALLEST_SWEEP: usize = 64;
/// A subtree at its quota has its shard swept at most this often.
const SWEEP_PAUSE: Duration = Duration::from_secs(1);

/// Keeps rows in memory, by the clock of the verifiers that use it. Each run lies in one of
/// many shards, so threads on different runs seldom meet.
pub struct MemoryStore {
    shards: Box<[CachePadded<Mutex<Shard>>]>,
    hasher: DefaultHashBuilder,
    records: ShardedLock<Records>,
    quota: Quota,
}

impl MemoryStore {
    /// An empty store with the default quota.
    pub fn new() -> Self {
        Self::with_quota(Quota::default())
    }

    /// An empty store with this quota.
    pub fn with_quota(quota: Quota) -> Self {
        let shards = std::iter::repeat_with(Default::default).take(SHARDS).collect();
        Self {
            shards,
            hasher: DefaultHashBuilder::default(),
            records: ShardedLock::default(),
            quota,
        }
    }

    /// Runs `work` with the shard of `hop` locked. It prunes only if it is given the time.
    #[inline]
    fn transact<T>(
        &self,
        hop: &[u8],
        now: Option<Timestamp>,
        work: impl FnOnce(&mut Rows<'_>) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let index = self.hasher.hash_one(&hop[..HopId::len_at(0)]) as usize % SHARDS;
        let records = self.records.read().map_err(poisoned)?;
        let mut shard = self.shards[index].lock().map_err(poisoned)?;
        if let Some(now) = now {
            shard.clock = now;
            if shard.len() >= shard.sweep_at.max(SMALLEST_SWEEP) {
                shard.sweep();
            }
        }
        work(&mut Rows { shard: &mut shard, records: &records })
    }

    fn edit_agent(&self, name: &Agent, edit: impl FnOnce(&mut Agent)) -> Result<(), StoreError> {
        let agents = &mut self.records.write().map_err(poisoned)?.agents;
        let unknown = Agent {
            name: name.name.clone(),
            tier: None,
            scopes: None,
            registered: false,
            suspended: false,
        };
        let mut agent = agents.remove(&name.name).unwrap_or(unknown);
        edit(&mut agent);
        if agent.registered || agent.suspended {
            agents.insert(agent.name.clone(), agent);
        }
        Ok(())
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").field("quota", &self.quota).finish_non_exhaustive()
    }
}

impl Store for MemoryStore {
    fn revoke(&self, hop: &HopId) -> Result<(), StoreError> {
        self.transact(hop.as_bytes(), None, |rows| ledger::revoke(rows, hop))
    }

    fn revoke_subject(&self, subject: &str, before: Timestamp) -> Result<(), StoreError> {
        let mut records = self.records.write().map_err(poisoned)?;
        let cutoff = records.subjects.entry_ref(subject).or_default();
        *cutoff = before.max(*cutoff);
        Ok(())
    }

    fn register(&self, agent: &Agent) -> Result<(), StoreError> {
        self.edit_agent(agent, |stored| {
            *stored = Agent { registered: true, suspended: stored.suspended, ..agent.clone() }
        })
    }

    fn set_suspended(&self, agent: &Agent, suspended: bool) -> Result<(), StoreError> {
        self.edit_agent(agent, |stored| stored.suspended = suspended)
    }

    fn agents(&self) -> Result<Vec<Agent>, StoreError> {
        let mut agents: Vec<Agent> =
            self.records.read().map_err(poisoned)?.agents.values().cloned().collect();
        agents.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(agents)
    }

    fn pending(&self) -> Result<Vec<Pending>, StoreError> {
        let mut waiting: Vec<Pending> = Vec::new();
        for shard in &self.shards {
            let shard = shard.lock().map_err(poisoned)?;
            for row in shard
                .pending
                .values()
                .filter(|row| row.answer.is_none() && shard.clock < row.keep_until)
            {
                waiting.push(serde_json::from_str(&row.request).map_err(StoreError::new)?);
            }
        }
        waiting.sort_unstable_by_key(|pending| (pending.requested, pending.id));
        Ok(waiting)
    }

    fn answer(&self, request: &Pending, answer: &Answer) -> Result<bool, StoreError> {
        self.transact(request.hop.as_bytes(), None, |rows| {
            let now = rows.shard.clock;
            ledger::answer(rows, &request.hop, request.id, answer, now)
        })
    }

    fn decide(&self, call: &Call<'_>) -> Result<Verdict, StoreError> {
        // A dry run may ask about any time, so it must not move the clock.
        let now = call.chain.now;
        self.transact(call.chain.last().id, (!call.dry_run).then_some(now), |rows| {
            ledger::decide(rows, call, self.quota, now)
        })
    }

    fn charge(&self, chain: &Chain<'_>, cost: Amount) -> Result<Verdict, StoreError> {
        self.transact(chain.last().id, Some(chain.now), |rows| {
            ledger::charge(rows, chain, cost, chain.now)
        })
    }

    fn revoke_as_holder(
        &self,
        hop: &HopId,
        keep_until: Timestamp,
        now: Timestamp,
    ) -> Result<Verdict, StoreError> {
        self.transact(hop.as_bytes(), Some(now), |rows| {
            ledger::revoke_as_holder(rows, hop, keep_until, self.quota)
        })
    }

    fn usage(&self, hop: &HopId) -> Result<Vec<HopRow>, StoreError> {
        self.transact(hop.as_bytes(), None, |rows| ledger::usage(rows, hop))
    }

    fn may_block(&self) -> bool {
        false
    }
}

fn poisoned<T>(_: PoisonError<T>) -> StoreError {
    StoreError::new("a thread panicked while it was being changed")
}

/// What applies to every run.
#[derive(Default)]
struct Records {
    agents: HashMap<String, Agent>,
    subjects: HashMap<String, Timestamp>,
}

type HopKey = SmallVec<[u8; 32]>;

#[derive(Default)]
struct Shard {
    hops: HashMap<HopKey, HopRow>,
    nonces: HashMap<(HopKey, [u8; NONCE_BYTES]), Timestamp>,
    pending: HashMap<(HopKey, PendingId), PendingRow>,
    counts: Counts,
    /// The time of the latest call.
    clock: Timestamp,
    swept: Timestamp,
    sweep_at: usize,
}

impl Shard {
    fn len(&self) -> usize {
        self.hops.len() + self.nonces.len() + self.pending.len()
    }

    fn sweep(&mut self) {
        let (now, counts) = (self.clock, &mut self.counts);
        let mut keep = |hop: &[u8], keep_until: Timestamp, weight: u64| {
            if keep_until <= now {
                counts.change(hop, weight, 0);
            }
            now < keep_until
        };
        self.hops.retain(|hop, row| row.is_permanent() || keep(hop, row.keep_until, 1));
        self.nonces.retain(|(hop, _), keep_until| keep(hop, *keep_until, 1));
        self.pending
            .retain(|(hop, _), row| keep(hop, row.keep_until, pending_weight(&row.request)));
        (self.swept, self.sweep_at) = (now, 2 * self.len());
    }
}

/// The live rows at and below each root and each hop at depth 1.
#[derive(Default)]
struct Counts(HashMap<HopKey, u64>);

impl Counts {
    fn get(&self, top: &[u8]) -> u64 {
        self.0.get(top).copied().unwrap_or(0)
    }

    /// Notes that a row of `hop` which counted as `old` rows now counts as `new`.
    #[inline]
    fn change(&mut self, hop: &[u8], old: u64, new: u64) {
        for top in quota_holders(hop).filter(|_| old != new) {
            let count = self.0.entry(HopKey::from_slice(top)).or_default();
            *count = *count + new - old;
            if *count == 0 {
                self.0.remove(top);
            }
        }
    }
}

struct Rows<'a> {
    shard: &'a mut Shard,
    records: &'a Records,
}

impl Ledger for Rows<'_> {
    #[inline]
    fn subject_cutoff(&mut self, subject: &str) -> Result<Option<Timestamp>, StoreError> {
        Ok(self.records.subjects.get(subject).copied())
    }

    #[inline]
    fn agent(&mut self, name: &str) -> Result<Option<Cow<'_, Agent>>, StoreError> {
        Ok(self.records.agents.get(name).map(Cow::Borrowed))
    }

    #[inline]
    fn hop(&mut self, hop: &[u8]) -> Result<Option<HopRow>, StoreError> {
        Ok(self.shard.hops.get(hop).copied())
    }

    #[inline]
    fn put_hop(&mut self, hop: &[u8], row: &HopRow) -> Result<(), StoreError> {
        let old = match self.shard.hops.get_mut(hop) {
            Some(stored) => Some(std::mem::replace(stored, *row)),
            None => self.shard.hops.insert(HopKey::from_slice(hop), *row),
        };
        let weight = |row: &HopRow| u64::from(!row.is_permanent());
        self.shard.counts.change(hop, old.as_ref().map_or(0, weight), weight(row));
        Ok(())
    }

    fn is_spent(&mut self, hop: &[u8], nonce: &Nonce) -> Result<bool, StoreError> {
        Ok(self.shard.nonces.contains_key(&(HopKey::from_slice(hop), nonce.bytes)))
    }

    fn spend(&mut self, hop: &[u8], nonce: &Nonce) -> Result<(), StoreError> {
        let keep_until =
            self.shard.nonces.entry((HopKey::from_slice(hop), nonce.bytes)).or_insert_with(|| {
                self.shard.counts.change(hop, 0, 1);
                nonce.keep_until
            });
        *keep_until = nonce.keep_until.max(*keep_until);
        Ok(())
    }

    fn pending(&mut self, hop: &[u8], id: PendingId) -> Result<Option<PendingRow>, StoreError> {
        Ok(self.shard.pending.get(&(HopKey::from_slice(hop), id)).cloned())
    }

    fn put_pending(
        &mut self,
        hop: &[u8],
        id: PendingId,
        row: Option<PendingRow>,
    ) -> Result<(), StoreError> {
        let key = (HopKey::from_slice(hop), id);
        let weight =
            |row: &Option<PendingRow>| row.as_ref().map_or(0, |row| pending_weight(&row.request));
        self.shard.counts.change(hop, weight(&self.shard.pending.remove(&key)), weight(&row));
        self.shard.pending.extend(row.map(|row| (key, row)));
        Ok(())
    }

    fn has_at_most(&mut self, top: &[u8], most: u64) -> Result<bool, StoreError> {
        let fits = |shard: &Shard| shard.counts.get(top) <= most;
        if !fits(self.shard) && self.shard.clock.since(self.shard.swept) >= SWEEP_PAUSE {
            self.shard.sweep();
        }
        Ok(fits(self.shard))
    }
}
