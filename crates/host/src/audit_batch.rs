//! Lets the calls that a server decides in one turn share one write to the audit log.

use std::cell::RefCell;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use subgrant::audit::{Record, is_traced};

use crate::AuditLog;
use crate::audit_log::Lines;

const TYPICAL_BATCH: usize = 32;

thread_local! {
    /// The batch that this thread's last deferred record joined.
    static LATEST: RefCell<Option<Arc<Batch>>> = const { RefCell::new(None) };
    /// The batches that the running [`defer_audit`] has joined; none outside it.
    static JOINED: RefCell<Option<Vec<Arc<Batch>>>> = const { RefCell::new(None) };
}

/// Runs `decide`, and holds back what it hands to an [`AuditLog`]'s hook. Let other tasks run,
/// and then call [`Unwritten::write`]: the decision counts only if that succeeds.
pub fn defer_audit<T>(decide: impl FnOnce() -> T) -> (T, Unwritten) {
    /// Ends the deferral even on a panic, so that later records are written at once.
    struct Deferral;
    impl Drop for Deferral {
        fn drop(&mut self) {
            drop(JOINED.take().map(Unwritten));
        }
    }
    let _deferral = Deferral;
    JOINED.set(Some(Vec::new()));
    (decide(), Unwritten(JOINED.take().unwrap_or_default()))
}

/// Records that may not be in their log yet. Dropping this writes them too.
#[must_use]
pub struct Unwritten(Vec<Arc<Batch>>);

impl Unwritten {
    /// Writes the records with all that joined them, unless another call has done so.
    ///
    /// # Errors
    /// If that write failed, whoever made it.
    pub fn write(self) -> io::Result<()> {
        self.0.iter().try_for_each(|batch| batch.write())
    }
}

impl Drop for Unwritten {
    fn drop(&mut self) {
        // Nobody is left to deny.
        self.0.iter().for_each(|batch| drop(batch.write()));
    }
}

/// Writes a record now or, inside [`defer_audit`], adds it to this thread's batch.
/// One that is traced is written now, so that its event tells of a failure.
pub(crate) fn record(log: &Arc<AuditLog>, record: &Record) -> io::Result<()> {
    JOINED.with_borrow_mut(|joined| {
        let Some(joined) = joined.as_mut().filter(|_| !is_traced()) else {
            return log.append(record);
        };
        LATEST.with_borrow_mut(|latest| {
            loop {
                if let Some(batch) = latest.as_ref().filter(|batch| Arc::ptr_eq(&batch.log, log))
                    && let State::Open(lines) =
                        &mut *batch.state.lock().unwrap_or_else(PoisonError::into_inner)
                {
                    joined.push(batch.clone());
                    return lines.push(record);
                }
                *latest = Some(Arc::new(Batch {
                    log: log.clone(),
                    state: Mutex::new(State::Open(Lines::with_room_for(TYPICAL_BATCH))),
                }));
            }
        })
    })
}

struct Batch {
    log: Arc<AuditLog>,
    state: Mutex<State>,
}

enum State {
    Open(Lines),
    Written,
    Failed(String),
}

impl Batch {
    fn write(&self) -> io::Result<()> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if let State::Open(lines) = &*state {
            *state = self
                .log
                .write(lines)
                .map_or_else(|error| State::Failed(error.to_string()), |()| State::Written);
        }
        match &*state {
            State::Failed(why) => Err(io::Error::other(why.clone())),
            _ => Ok(()),
        }
    }
}
