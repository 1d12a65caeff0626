//! What the proxy keeps of one agent's session with the server.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::pending::Pending;
use crate::limits;
use crate::policy::Awaited;
use crate::waiting::Waiting;

/// A request that names no session has one of these to itself.
#[derive(Default)]
pub(super) struct Session {
    pub(super) waiting: Waiting<Awaited>,
    /// A server may keep all sessions' events in one store, and replay from any id it is given.
    events: Mutex<VecDeque<Event>>,
}

struct Event {
    id: Arc<str>,
    /// The request on whose stream it came. None for the server's own stream.
    request: Option<Weak<Pending>>,
}

/// What a stream goes on with.
pub(super) enum Resumed {
    ServersOwn,
    Request(Arc<Pending>),
}

impl Session {
    /// An event that comes again stays with the stream on which it came first.
    pub(super) fn note_event(&self, id: Arc<str>, request: Option<&Arc<Pending>>) {
        let mut events = self.events.lock();
        if events.iter().any(|event| event.id == id) {
            return;
        }
        if events.len() == limits::RESUMABLE_EVENTS {
            events.pop_front();
        }
        events.push_back(Event { id, request: request.map(Arc::downgrade) });
    }

    /// The stream that had this event, unless its request has been answered or given up.
    pub(super) fn resume(&self, id: &str) -> Option<Resumed> {
        let request = self.events.lock().iter().find(|event| *event.id == *id)?.request.clone();
        let Some(request) = request else { return Some(Resumed::ServersOwn) };
        request.upgrade().filter(|request| self.waiting.has(&request.ticket)).map(Resumed::Request)
    }
}
