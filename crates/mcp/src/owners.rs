//! Remembers whose each session or task is, within a fixed amount of memory.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use subgrant::{HopId, Timestamp, Token};
use zeroize::Zeroizing;

/// About what an entry takes beside its key and value.
const ENTRY_BYTES: usize = 1024;
/// How often a table that is not full is cleared of what has expired.
const SWEEP: Duration = Duration::from_secs(60);

/// Whom a session or task belongs to.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Owner {
    /// The one client of a stdio proxy, whichever token it holds by now.
    Client,
    /// The holder of one token, until it expires. A parent chooses its children's ids, and can
    /// give two the same, so only the digest tells tokens apart.
    Holder { hop: HopId, expiry: Timestamp, digest: [u8; 32] },
}

impl Owner {
    pub(crate) fn of(token: &Token) -> Self {
        let digest = Sha256::digest(Zeroizing::new(token.expose()).as_bytes()).into();
        Self::Holder { hop: token.id(), expiry: token.expires(), digest }
    }

    fn has_expired(&self, now: Timestamp) -> bool {
        matches!(self, Self::Holder { expiry, .. } if *expiry <= now)
    }

    /// The hop of its chain at `depth`, if the chain is that long.
    fn ancestor(&self, depth: usize) -> Option<HopId> {
        match self {
            Self::Client => None,
            Self::Holder { hop, .. } => hop.lineage().nth(depth),
        }
    }
}

/// What is not in here is nobody's, so forgetting an entry only ever denies.
pub(crate) struct Owners<V> {
    most_bytes: usize,
    table: Mutex<Table<V>>,
}

struct Table<V> {
    entries: HashMap<String, Entry<V>>,
    bytes: usize,
    swept: Instant,
}

struct Entry<V> {
    owner: Owner,
    value: V,
    bytes: usize,
}

impl<V> Owners<V> {
    pub(crate) fn new(most_bytes: usize) -> Self {
        Self {
            most_bytes,
            table: Mutex::new(Table { entries: HashMap::new(), bytes: 0, swept: Instant::now() }),
        }
    }

    /// Records that the server gave `key` to `owner`. If it reuses a key, the last owner has it.
    pub(crate) fn claim(&self, key: String, owner: Owner, value: V, value_bytes: usize) {
        let bytes = ENTRY_BYTES + key.len() + value_bytes;
        let mut table = self.table.lock();
        let replaced = table.entries.insert(key, Entry { owner, value, bytes });
        table.bytes = table.bytes + bytes - replaced.map_or(0, |entry| entry.bytes);
        if table.bytes > self.most_bytes || table.swept.elapsed() > SWEEP {
            table.shrink_to(self.most_bytes);
        }
    }

    pub(crate) fn get(&self, key: &str, owner: &Owner) -> Option<V>
    where
        V: Clone,
    {
        let table = self.table.lock();
        let entry = table.entries.get(key).filter(|entry| entry.owner == *owner);
        entry.map(|entry| entry.value.clone())
    }

    pub(crate) fn release(&self, key: &str) {
        let mut table = self.table.lock();
        table.bytes -= table.entries.remove(key).map_or(0, |entry| entry.bytes);
    }
}

impl<V> Table<V> {
    /// Forgets what has expired. If that leaves no room, it frees enough for many claims to come.
    fn shrink_to(&mut self, most_bytes: usize) {
        let now = Timestamp::now();
        self.retain(|_, entry| !entry.owner.has_expired(now));
        self.swept = Instant::now();
        if self.bytes > most_bytes {
            let mut owed = (self.bytes - most_bytes).max(most_bytes / 16);
            let mut evicted = HashSet::new();
            choose(self.entries.iter().collect(), 0, &mut owed, &mut evicted);
            self.retain(|key, _| !evicted.contains(key));
        }
    }

    fn retain(&mut self, keep: impl FnMut(&String, &mut Entry<V>) -> bool) {
        self.entries.retain(keep);
        self.bytes = self.entries.values().map(|entry| entry.bytes).sum();
    }
}

/// Chooses entries worth `owed` bytes: from the run that holds most, within it from the branch
/// that holds most, and so on down. A holder can make any number of hops, but only below its own,
/// so they all count against it.
fn choose<V>(
    entries: Vec<(&String, &Entry<V>)>,
    depth: usize,
    owed: &mut usize,
    chosen: &mut HashSet<String>,
) {
    let mut branches = HashMap::<_, (usize, Vec<_>)>::new();
    for (key, entry) in entries {
        let (bytes, held) = branches.entry(entry.owner.ancestor(depth)).or_default();
        *bytes += entry.bytes;
        held.push((key, entry));
    }
    let mut branches: Vec<_> = branches.into_iter().collect();
    branches.sort_unstable_by_key(|&(_, (bytes, _))| Reverse(bytes));
    for (branch, (_, mut held)) in branches {
        if *owed == 0 {
            return;
        }
        if branch.is_some() {
            choose(held, depth + 1, owed, chosen);
            continue;
        }
        held.sort_unstable_by_key(|(_, entry)| entry.bytes);
        while *owed > 0
            && let Some((key, entry)) = held.pop()
        {
            *owed = owed.saturating_sub(entry.bytes);
            chosen.insert(key.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use subgrant::{Grant, Keyring};

    use super::*;

    fn holder(run: u8, below: &[u8]) -> Owner {
        let id: Vec<u8> =
            [run; 16].into_iter().chain(below.iter().flat_map(|&hop| [hop; 8])).collect();
        let expiry = Timestamp::from_micros(u64::MAX);
        Owner::Holder { hop: HopId::from_bytes(&id).unwrap(), expiry, digest: [0; 32] }
    }

    fn worker(branch: u8, child: u8) -> Owner {
        holder(0, &[branch, child])
    }

    #[test]
    fn a_flood_from_many_hops_evicts_only_their_maker_at_any_depth() {
        for (run, maker) in [(1, &[][..]), (0, &[2]), (0, &[1, 1])] {
            let owners = Owners::new(20 * ENTRY_BYTES);
            // It holds more than any one hop of the flood.
            owners.claim("quiet".into(), worker(1, 0), (), 3 * ENTRY_BYTES);
            for child in 0..=255 {
                owners.claim(child.to_string(), holder(run, &[maker, &[child]].concat()), (), 0);
                assert!(owners.table.lock().bytes <= 20 * ENTRY_BYTES);
            }
            owners.claim("huge".into(), holder(run, maker), (), 99 * ENTRY_BYTES);
            assert!(owners.get("huge", &holder(run, maker)).is_none());
            assert!(owners.get("quiet", &worker(1, 0)).is_some());
        }
    }

    #[test]
    fn tokens_with_one_id_and_expiry_are_two_owners() {
        let grant = Grant::to("worker").scopes(["echo"]).ttl(Duration::from_secs(60));
        let token = Keyring::generate().unwrap().mint("alice", grant).unwrap();
        let mut text = token.expose();
        let in_tag = text.len() - 8;
        let other = if text[in_tag..].starts_with('A') { "B" } else { "A" };
        text.replace_range(in_tag..=in_tag, other);
        let twin: Token = text.parse().unwrap();
        assert_eq!((twin.id(), twin.expires()), (token.id(), token.expires()));
        assert_ne!(Owner::of(&twin), Owner::of(&token));
        assert_eq!(Owner::of(&format!(" {}", token.expose()).parse().unwrap()), Owner::of(&token));
    }

    #[test]
    fn a_reused_key_belongs_to_its_last_owner() {
        let owners = Owners::new(1 << 20);
        owners.claim("1".into(), worker(1, 0), (), 0);
        owners.claim("1".into(), worker(2, 0), (), 0);
        assert!(owners.get("1", &worker(1, 0)).is_none());
        assert!(owners.get("1", &worker(2, 0)).is_some());
    }
}
