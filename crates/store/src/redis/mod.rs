//! A store on Redis or Valkey, for verifiers on many machines.
//!
//! Rows lie in buckets. A bucket is two keys in one cluster slot, and holds whole runs together
//! with its own copy of every agent record and subject revocation. So one script can decide a
//! call, and a slot that moves takes along all that its decisions need.

mod node;
mod pool;
mod request;
mod script;

use std::fmt;
use std::ops::Range;

use redis::FromRedisValue;
use subgrant::store::ledger::REVOCATION_HEADROOM;
use subgrant::store::{Agent, Answer, Call, Chain, HopRow, StoreError, Verdict};
use subgrant::{Amount, HopId, Pending, Store, Timestamp, limits};

use self::pool::Pool;
use self::request::{FOREVER, Packed, Request, read_agent, read_hop, read_verdict};
use self::script::{DECIDE, MANAGE};
use crate::Options;

/// One for each value of a root id's first byte. A lone server has a single bucket.
const CLUSTER_BUCKETS: usize = 256;
/// Where changes to an agent are put in order before they are copied to the other buckets.
const FIRST_BUCKET: usize = 0;

/// Keeps rows on a Redis or Valkey server or cluster, by that server's clock. A decision is one
/// round trip. It connects again by itself, and a request that it repeats is charged once.
pub struct RedisStore {
    pool: Pool,
    options: Options,
}

impl RedisStore {
    /// Connects to a `redis://`, `rediss://`, `redis+cluster://` or `rediss+cluster://` URL.
    ///
    /// # Errors
    /// If the server cannot be reached, refuses the login, is a replica, may evict keys, or has
    /// no append-only file while the URL does not end in `?persistence=unchecked`.
    pub fn open(url: &str) -> Result<Self, StoreError> {
        Self::with_options(url, Options::default())
    }

    /// Like [`RedisStore::open`], with these options.
    ///
    /// # Errors
    /// As for [`RedisStore::open`].
    pub fn with_options(url: &str, options: Options) -> Result<Self, StoreError> {
        Ok(Self { pool: Pool::connect(url, options.timeout)?, options })
    }

    fn buckets(&self) -> Range<usize> {
        0..if self.pool.settings.cluster { CLUSTER_BUCKETS } else { 1 }
    }

    fn bucket_of(&self, hop: &[u8]) -> usize {
        usize::from(hop[0]) % self.buckets().end
    }

    fn ask(&self, call: &Call<'_>, charge: Option<Amount>) -> Result<Verdict, StoreError> {
        let Options { quota, timeout } = self.options;
        let reply_lifetime = timeout.saturating_mul(2).saturating_add(limits::CLOCK_SKEW);
        let bucket = self.bucket_of(call.chain.last().id);
        read_verdict(&self.pool.run::<String>(|session| {
            let packed = request::decision(call, charge, quota, session.sequence, reply_lifetime);
            Request::new(&DECIDE, bucket, &packed).field(b'r', session.id).chain(&call.chain)
        })?)
    }

    /// Runs an operation of manage.lua on the rows of one kind with these keys.
    fn manage<T: FromRedisValue>(
        &self,
        bucket: usize,
        operation: &Packed,
        kind: u8,
        keys: &[&[u8]],
    ) -> Result<T, StoreError> {
        let request = Request::new(&MANAGE, bucket, operation);
        self.pool.run(|_| keys.iter().fold(request, |request, key| request.field(kind, key)))
    }

    fn revoke_until(&self, hop: &HopId, keep_until: u64) -> Result<Verdict, StoreError> {
        let (hop, quota) = (hop.as_bytes(), self.options.quota);
        let operation = Packed::operation("revoke")
            .number(keep_until)
            .number(quota.per_root.saturating_mul(REVOCATION_HEADROOM))
            .number(quota.per_subtree.saturating_mul(REVOCATION_HEADROOM));
        read_verdict(&self.manage::<String>(self.bucket_of(hop), &operation, b'h', &[hop])?)
    }

    fn edit_agent(&self, agent: &Agent, edit: &Packed) -> Result<(), StoreError> {
        let record: Vec<u8> = self.manage(FIRST_BUCKET, edit, b'a', &[agent.name.as_bytes()])?;
        self.copy_to_every_bucket(b'a', &agent.name, &record)
    }

    /// If this fails, only some buckets have the record, until the operation is repeated.
    fn copy_to_every_bucket(&self, kind: u8, name: &str, record: &[u8]) -> Result<(), StoreError> {
        let operation = Packed::operation("keep_latest").text(record);
        self.buckets()
            .try_for_each(|bucket| self.manage(bucket, &operation, kind, &[name.as_bytes()]))
    }
}

impl Store for RedisStore {
    fn revoke(&self, hop: &HopId) -> Result<(), StoreError> {
        self.revoke_until(hop, FOREVER).map(drop)
    }

    fn revoke_subject(&self, subject: &str, before: Timestamp) -> Result<(), StoreError> {
        self.copy_to_every_bucket(b's', subject, &Packed::default().time(before).0)
    }

    fn register(&self, agent: &Agent) -> Result<(), StoreError> {
        let edit = Packed::operation("edit_agent").byte(true).number(agent.tier.map(u64::from));
        self.edit_agent(agent, &edit.text(crate::scopes_json(agent)?.unwrap_or_default()))
    }

    fn set_suspended(&self, agent: &Agent, suspended: bool) -> Result<(), StoreError> {
        self.edit_agent(agent, &Packed::operation("edit_agent").byte(false).byte(suspended))
    }

    fn agents(&self) -> Result<Vec<Agent>, StoreError> {
        let rows: Vec<_> = self.manage(FIRST_BUCKET, &Packed::operation("agents"), b'a', &[])?;
        rows.into_iter().map(read_agent).collect()
    }

    fn pending(&self) -> Result<Vec<Pending>, StoreError> {
        let (operation, mut requests) = (Packed::operation("waiting"), Vec::new());
        for bucket in self.buckets() {
            requests.append(&mut self.manage(bucket, &operation, b'p', &[])?);
        }
        crate::oldest_first(requests)
    }

    fn answer(&self, request: &Pending, answer: &Answer) -> Result<bool, StoreError> {
        let operation = match answer {
            Answer::Accept(approval) => Packed::operation("answer").byte(true).text(approval),
            Answer::Reject => Packed::operation("answer").byte(false).text(""),
        };
        let key = [request.hop.as_bytes(), request.id.as_bytes()].concat();
        self.manage(self.bucket_of(&key), &operation, b'p', &[&key])
    }

    fn decide(&self, call: &Call<'_>) -> Result<Verdict, StoreError> {
        self.ask(call, None)
    }

    fn charge(&self, chain: &Chain<'_>, cost: Amount) -> Result<Verdict, StoreError> {
        let call = Call {
            chain: *chain,
            attempt: None,
            proof: None,
            require_registered: false,
            dry_run: false,
        };
        self.ask(&call, Some(cost))
    }

    fn revoke_as_holder(
        &self,
        hop: &HopId,
        keep_until: Timestamp,
        _: Timestamp,
    ) -> Result<Verdict, StoreError> {
        self.revoke_until(hop, keep_until.as_micros().min(FOREVER - 1))
    }

    fn usage(&self, hop: &HopId) -> Result<Vec<HopRow>, StoreError> {
        let id = hop.as_bytes();
        let hops: Vec<&[u8]> = (0..=hop.depth()).map(|depth| &id[..HopId::len_at(depth)]).collect();
        let rows: Vec<_> =
            self.manage(self.bucket_of(id), &Packed::operation("usage"), b'h', &hops)?;
        Ok(rows.into_iter().map(read_hop).collect())
    }
}

impl fmt::Debug for RedisStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RedisStore")
            .field("server", &self.pool.settings.seed)
            .finish_non_exhaustive()
    }
}
