//! The requests of one session that the server has yet to answer.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;

use crate::limits;
use crate::message::Flaw;
use crate::rpc::Id;

/// An id is taken until its answer comes, even after the client has cancelled. Otherwise one
/// request's result could pass as another's: unfiltered, or with the wrong receipt.
pub(crate) struct Waiting<T>(Mutex<Requests<T>>);

struct Requests<T> {
    awaited: HashMap<String, (Id, T)>,
    abandoned: HashSet<String>,
}

impl<T> Default for Waiting<T> {
    fn default() -> Self {
        Self(Mutex::new(Requests { awaited: HashMap::new(), abandoned: HashSet::new() }))
    }
}

impl<T> Waiting<T> {
    /// Whether [`Waiting::add`] would succeed, to ask before a call is charged.
    pub(crate) fn check(&self, id: &Id) -> Result<(), Flaw> {
        self.0.lock().vacancy(id).map(drop)
    }

    pub(crate) fn add(&self, id: &Id, awaited: T) -> Result<(), Flaw> {
        let mut requests = self.0.lock();
        let key = requests.vacancy(id)?;
        requests.awaited.insert(key, (id.clone(), awaited));
        Ok(())
    }

    /// Frees the id, and gives what waited on it unless that was abandoned.
    pub(crate) fn take(&self, id: &Id) -> Option<T> {
        let (mut requests, key) = (self.0.lock(), id.key());
        requests.abandoned.remove(&key);
        requests.awaited.remove(&key).map(|(_, awaited)| awaited)
    }

    /// Stops waiting, and says whether it was. An answer that still comes is dropped.
    pub(crate) fn abandon(&self, id: &Id) -> bool {
        let (mut requests, key) = (self.0.lock(), id.key());
        requests.awaited.remove(&key).is_some() && requests.abandoned.insert(key)
    }

    pub(crate) fn has(&self, id: &Id) -> bool {
        self.0.lock().awaited.contains_key(&id.key())
    }

    pub(crate) fn ids(&self) -> Vec<Id> {
        self.0.lock().awaited.values().map(|(id, _)| id.clone()).collect()
    }
}

impl<T> Requests<T> {
    fn vacancy(&self, id: &Id) -> Result<String, Flaw> {
        let key = id.key();
        if self.awaited.contains_key(&key) || self.abandoned.contains(&key) {
            Err(Flaw::request("its id is that of a request which has not been answered"))
        } else if self.awaited.len() >= limits::WAITING || self.abandoned.len() >= limits::ABANDONED
        {
            Err(Flaw::request("too many requests of this session have not been answered"))
        } else {
            Ok(key)
        }
    }
}
