//! A verifier for async callers.

use std::sync::Arc;

use subgrant::store::StoreError;
use subgrant::{Denial, Verifier};

/// Runs a [`Verifier`] so that no wait for its store holds up a Tokio runtime. Clones share it.
///
/// ```
/// # use subgrant::{Action, Decision};
/// # use subgrant_store::AsyncVerifier;
/// async fn may_read(verifier: &AsyncVerifier, token: String) -> Decision {
///     verifier.run(move |verifier| verifier.authorize(&token, &Action::new("notes.read"))).await
/// }
/// ```
#[derive(Debug, Clone)]
pub struct AsyncVerifier(Arc<Verifier>);

impl AsyncVerifier {
    /// Wraps a verifier.
    pub fn new(verifier: impl Into<Arc<Verifier>>) -> Self {
        Self(verifier.into())
    }

    /// Runs `work` on the runtime's blocking threads, or at once if the store never waits.
    /// Dropping the future does not undo a charge.
    ///
    /// # Errors
    /// What `work` returns, or `store_unavailable` if it panics or the runtime shuts down first.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Verifier) -> Result<T, Denial> + Send + 'static,
    ) -> Result<T, Denial> {
        if !self.0.may_block() {
            return work(&self.0);
        }
        let verifier = Arc::clone(&self.0);
        tokio::task::spawn_blocking(move || work(&verifier)).await.map_err(StoreError::new)?
    }
}
