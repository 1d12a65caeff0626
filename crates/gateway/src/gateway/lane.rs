//! Decides the calls that wait for a store in a file, one after another on one thread.
//!
//! Such a store takes one writer at a time anyway. A thread for each call would only queue for it,
//! and pay for two hand-overs and an audit write of its own.

use std::mem::take;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Instant;

use subgrant::Reason;
use subgrant_host::defer_audit;
use tokio::sync::oneshot;

use super::Local;
use crate::{Call, Verdict};

#[derive(Default)]
pub(super) struct Lane {
    /// The batch that waits for its turn, if there is one.
    next: Mutex<Weak<Batch>>,
    turn: Mutex<()>,
}

type Batch = Mutex<Vec<Waiting>>;

struct Waiting {
    call: Call,
    since: Instant,
    reply: oneshot::Sender<Option<Verdict>>,
}

impl Local {
    /// The call's verdict, or none if it is not [quick](Local::decide_if_quick) and was not decided.
    pub(super) fn join_lane(self: &Arc<Self>, call: &Call) -> oneshot::Receiver<Option<Verdict>> {
        let (reply, verdict) = oneshot::channel();
        let waiting = Waiting { call: call.clone(), since: Instant::now(), reply };
        let mut next = lock(&self.lane.next);
        if let Some(batch) = next.upgrade() {
            lock(&batch).push(waiting);
        } else {
            let (local, batch) = (self.clone(), Arc::new(Mutex::new(vec![waiting])));
            *next = Arc::downgrade(&batch);
            tokio::task::spawn_blocking(move || local.decide_batch(&batch));
        }
        verdict
    }

    fn decide_batch(&self, batch: &Batch) {
        let turn = lock(&self.lane.turn);
        *lock(&self.lane.next) = Weak::new();
        let mut is_store_up = true;
        let decide = |waiting: Waiting| {
            // Each would wait out the store's timeout in turn, so they had better do it together.
            let outcome =
                defer_audit(|| is_store_up.then(|| self.decide_if_quick(&waiting.call))?);
            if let (Some(Err(refusal)), _) = &outcome {
                is_store_up &= refusal.reason != Some(Reason::StoreUnavailable);
            }
            (waiting, outcome)
        };
        let waiting = take(&mut *lock(batch));
        let decided: Vec<_> = waiting.into_iter().map(decide).collect();
        drop(turn);
        for (Waiting { call, since, reply }, (verdict, row)) in decided {
            let _ = reply.send(verdict.map(|verdict| self.settle(since, &call, verdict, row)));
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
