//! What the proxy keeps of one agent's session with the server.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::limits;
use crate::policy::Awaited;
use crate::waiting::Waiting;

/// A request that names no session has one of these to itself.
#[derive(Default)]
pub(super) struct Session {
    pub(super) waiting: Waiting<Awaited>,
    /// A server may keep all sessions' events in one store, and replay from any id it is given.
    events: Mutex<VecDeque<Arc<str>>>,
}

impl Session {
    pub(super) fn note_event(&self, id: Arc<str>) {
        let mut events = self.events.lock();
        if events.len() == limits::RESUMABLE_EVENTS {
            events.pop_front();
        }
        events.push_back(id);
    }

    pub(super) fn has_seen(&self, id: &str) -> bool {
        self.events.lock().iter().any(|event| **event == *id)
    }
}
