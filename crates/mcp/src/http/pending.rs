//! A request that the server has yet to answer, and how long it outlives its client's connection.

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::AbortHandle;

use super::session::Session;
use crate::owners::{Owner, Owners};
use crate::waiting::Ticket;

/// The request is awaited for as long as a connection or the [`Parking`] holds this.
pub(super) struct Pending {
    pub(super) session: Arc<Session>,
    pub(super) ticket: Ticket,
    pub(super) lists_tools: bool,
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.session.waiting.abandon(&self.ticket);
    }
}

/// Holds the requests whose streams may be resumed, within limits of memory and time.
pub(super) struct Parking {
    parked: Arc<Owners<Parked>>,
    patience: Duration,
}

struct Parked {
    _pending: Arc<Pending>,
    timer: AbortHandle,
}

impl Drop for Parked {
    fn drop(&mut self) {
        self.timer.abort();
    }
}

impl Parking {
    pub(super) fn new(most_bytes: usize, patience: Duration) -> Self {
        Self { parked: Arc::new(Owners::new(most_bytes)), patience }
    }

    /// Keeps a request whose connection has closed, unless it has had its answer.
    pub(super) fn keep(&self, pending: Arc<Pending>, owner: Owner) {
        let key = pending.ticket.serial().to_string();
        let bytes = pending.session.waiting.inspect(&pending.ticket, |awaited| awaited.bytes());
        let (Some(bytes), Ok(runtime)) = (bytes, Handle::try_current()) else {
            return self.parked.release(&key);
        };
        let (parked, patience, expired) = (Arc::clone(&self.parked), self.patience, key.clone());
        let timer = runtime.spawn(async move {
            tokio::time::sleep(patience).await;
            parked.release(&expired);
        });
        let value = Parked { _pending: pending, timer: timer.abort_handle() };
        self.parked.claim(key, owner, value, bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::{Awaited, Caller, Expected};
    use crate::rpc::Id;

    fn park(parking: &Parking, session: &Arc<Session>, id: u32) {
        let token = "x".repeat(100_000).into();
        let caller = Caller { token, proofs: None, approval: None, owner: Owner::Client };
        let awaited = Awaited { caller, result: Expected::Anything };
        let ticket = session.waiting.add(&Id::new(&id.into()).unwrap(), awaited).unwrap();
        let session = Arc::clone(session);
        let pending = Pending { session, ticket, lists_tools: false };
        parking.keep(Arc::new(pending), Owner::Client);
    }

    #[tokio::test]
    async fn requests_with_no_connection_are_bounded_in_memory_and_time() {
        let (parking, session) = (Parking::new(350_000, Duration::ZERO), Arc::default());
        (0..10).for_each(|id| park(&parking, &session, id));
        assert_eq!(session.waiting.tickets().len(), 3);
        let given_up = async {
            while !session.waiting.tickets().is_empty() {
                tokio::task::yield_now().await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), given_up).await.unwrap();
    }
}
