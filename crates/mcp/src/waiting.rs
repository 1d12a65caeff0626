//! The requests of one session that the server has yet to answer.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use crate::limits;
use crate::message::Flaw;
use crate::rpc::Id;

/// An id is taken until its answer comes, even after the client has cancelled. Otherwise one
/// request's result could pass as another's: unfiltered, or with the wrong receipt.
pub(crate) struct Waiting<T>(Mutex<Requests<T>>);

struct Requests<T> {
    awaited: HashMap<String, (Ticket, T)>,
    abandoned: HashMap<String, Ticket>,
}

/// Tells a request from every other, even from one that has its id before or after it.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Ticket {
    pub(crate) id: Id,
    serial: u64,
}

impl Ticket {
    fn new(id: &Id) -> Self {
        static ISSUED: AtomicU64 = AtomicU64::new(0);
        Self { id: id.clone(), serial: ISSUED.fetch_add(1, Ordering::Relaxed) }
    }

    pub(crate) fn serial(&self) -> u64 {
        self.serial
    }
}

impl<T> Default for Waiting<T> {
    fn default() -> Self {
        Self(Mutex::new(Requests { awaited: HashMap::new(), abandoned: HashMap::new() }))
    }
}

impl<T> Waiting<T> {
    /// Whether [`Waiting::add`] would succeed, to ask before a call is charged.
    pub(crate) fn check(&self, id: &Id) -> Result<(), Flaw> {
        self.0.lock().vacancy(id).map(drop)
    }

    pub(crate) fn add(&self, id: &Id, awaited: T) -> Result<Ticket, Flaw> {
        let mut requests = self.0.lock();
        let (key, ticket) = (requests.vacancy(id)?, Ticket::new(id));
        requests.awaited.insert(key, (ticket.clone(), awaited));
        Ok(ticket)
    }

    /// The request that has this id now, whether it is awaited or abandoned.
    pub(crate) fn ticket(&self, id: &Id) -> Option<Ticket> {
        self.0.lock().holder(&id.key()).cloned()
    }

    /// Frees the request's id, and gives what waited on it unless that was abandoned.
    pub(crate) fn take(&self, ticket: &Ticket) -> Option<T> {
        let (mut requests, key) = (self.0.lock(), ticket.id.key());
        requests.holder(&key).filter(|&holder| holder == ticket)?;
        requests.abandoned.remove(&key);
        requests.awaited.remove(&key).map(|(_, awaited)| awaited)
    }

    /// Stops waiting, and says whether it was. An answer that still comes is dropped.
    pub(crate) fn abandon(&self, ticket: &Ticket) -> bool {
        let (mut requests, key) = (self.0.lock(), ticket.id.key());
        requests.holder(&key) == Some(ticket)
            && requests.awaited.remove(&key).is_some()
            && requests.abandoned.insert(key, ticket.clone()).is_none()
    }

    pub(crate) fn inspect<R>(&self, ticket: &Ticket, look: impl FnOnce(&T) -> R) -> Option<R> {
        let requests = self.0.lock();
        let (holder, awaited) = requests.awaited.get(&ticket.id.key())?;
        (holder == ticket).then(|| look(awaited))
    }

    pub(crate) fn has(&self, ticket: &Ticket) -> bool {
        self.inspect(ticket, |_| ()).is_some()
    }

    pub(crate) fn any(&self, is_sought: impl Fn(&T) -> bool) -> bool {
        self.0.lock().awaited.values().any(|(_, awaited)| is_sought(awaited))
    }

    pub(crate) fn tickets(&self) -> Vec<Ticket> {
        self.0.lock().awaited.values().map(|(ticket, _)| ticket.clone()).collect()
    }
}

impl<T> Requests<T> {
    fn holder(&self, key: &str) -> Option<&Ticket> {
        self.awaited.get(key).map(|(ticket, _)| ticket).or_else(|| self.abandoned.get(key))
    }

    fn vacancy(&self, id: &Id) -> Result<String, Flaw> {
        let key = id.key();
        if self.holder(&key).is_some() {
            Err(Flaw::request("its id is that of a request which has not been answered"))
        } else if self.awaited.len() >= limits::WAITING || self.abandoned.len() >= limits::ABANDONED
        {
            Err(Flaw::request("too many requests of this session have not been answered"))
        } else {
            Ok(key)
        }
    }
}
