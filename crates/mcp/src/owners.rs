//! Remembers whose each session or task is, within a fixed amount of memory.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;
use subgrant::{HopId, Timestamp};

/// About what an entry takes beside its key and value.
const ENTRY_BYTES: usize = 1024;

/// Whom a session or task belongs to.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Owner {
    /// The one client of a stdio proxy, whichever token it holds by now.
    Client,
    /// The holder of a hop, until the hop expires.
    Hop(HopId, Timestamp),
}

impl Owner {
    pub(crate) fn has_expired(&self, now: Timestamp) -> bool {
        matches!(self, Self::Hop(_, expiry) if *expiry <= now)
    }

    /// A holder can make any number of hops, but only within its own branch of the run.
    fn branch(&self) -> Option<HopId> {
        match self {
            Self::Client => None,
            Self::Hop(hop, _) => hop.lineage().find(|hop| hop.depth() == 1).or(Some(hop.root())),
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
}

struct Entry<V> {
    owner: Owner,
    value: V,
    bytes: usize,
}

impl<V: Clone> Owners<V> {
    pub(crate) fn new(most_bytes: usize) -> Self {
        Self { most_bytes, table: Mutex::new(Table { entries: HashMap::new(), bytes: 0 }) }
    }

    /// Records that the server gave `key` to `owner`. If it reuses a key, the last owner has it.
    pub(crate) fn claim(&self, key: String, owner: Owner, value: V, value_bytes: usize) {
        let bytes = ENTRY_BYTES + key.len() + value_bytes;
        let mut table = self.table.lock();
        if table.bytes + bytes > self.most_bytes {
            table.shrink_to((self.most_bytes / 4 * 3).saturating_sub(bytes));
        }
        let replaced = table.entries.insert(key, Entry { owner, value, bytes });
        table.bytes = table.bytes + bytes - replaced.map_or(0, |entry| entry.bytes);
    }

    pub(crate) fn get(&self, key: &str, owner: &Owner) -> Option<V> {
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
    /// Forgets what has expired, then the branches that hold most: a flood evicts only its maker.
    fn shrink_to(&mut self, most_bytes: usize) {
        let now = Timestamp::now();
        self.entries.retain(|_, entry| !entry.owner.has_expired(now));
        let mut held = HashMap::<_, usize>::new();
        for entry in self.entries.values() {
            *held.entry(entry.owner.branch()).or_default() += entry.bytes;
        }
        self.bytes = held.values().sum();
        let mut held: Vec<_> = held.into_iter().collect();
        held.sort_unstable_by_key(|&(_, bytes)| Reverse(bytes));
        let mut evicted = HashSet::new();
        for (branch, bytes) in held {
            if self.bytes > most_bytes {
                self.bytes -= bytes;
                evicted.insert(branch);
            }
        }
        self.entries.retain(|_, entry| !evicted.contains(&entry.owner.branch()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn worker(branch: u8, child: u8) -> Owner {
        let id = [&[0; 16][..], &[branch; 8], &[child; 8]].concat();
        Owner::Hop(HopId::from_bytes(&id).unwrap(), Timestamp::from_micros(u64::MAX))
    }

    #[test]
    fn a_flood_from_many_hops_evicts_only_their_branch() {
        let owners = Owners::new(20 * ENTRY_BYTES);
        owners.claim("quiet".into(), worker(1, 0), (), 0);
        for child in 0..=255 {
            owners.claim(child.to_string(), worker(2, child), (), 0);
            assert!(owners.table.lock().entries.len() <= 20);
        }
        assert!(owners.get("quiet", &worker(1, 0)).is_some());
        assert!(owners.get("0", &worker(2, 0)).is_none());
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
