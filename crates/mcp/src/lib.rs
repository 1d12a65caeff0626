//! Subgrant's MCP proxy: it stands between a client and a server that know nothing of Subgrant.
//!
//! Every message from a client passes [`screen`] and then one policy, whichever way it came:
//!
//! | entry point | client | server |
//! |---|---|---|
//! | [`wrap`] | stdio | a child process |
//! | [`router`] | Streamable HTTP | Streamable HTTP |
//! | [`front`] | stdio | a [`router`] elsewhere, which applies the policy |
//!
//! Messages stay JSON throughout. `rmcp` is not used because it reads them into its own types:
//! `CallToolRequestParams` drops a member that it does not know, and keeps `arguments` in a
//! `serde_json::Map`, where the last of two equal keys wins. The proxy must refuse both.

mod agent;
mod answer;
mod draft;
mod front;
mod headers;
mod http;
pub mod limits;
mod lines;
mod listing;
mod memory;
mod message;
mod method;
mod mirror;
mod owners;
mod policy;
mod raw;
mod rpc;
mod scrub;
mod stdio;
mod stop;
mod upstream;
mod waiting;

pub use agent::Agent;
pub use draft::draft_catalog;
pub use front::front;
pub use http::router;
pub use listing::Source;
pub use message::{Message, Rejected, screen};
pub use stdio::wrap;
pub use upstream::Upstream;

/// The key in a result's `_meta` that holds its receipt.
pub const RECEIPT_KEY: &str = "subgrant/receipt";
/// The key in a denial's `_meta` that holds the decision.
pub const DECISION_KEY: &str = "subgrant/decision";

/// Why the proxy cannot start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The server cannot be started or reached, has ended, or does not speak MCP.
    #[error("{0}")]
    Server(String),
    /// Standard input or output failed.
    #[error("cannot talk to the client: {0}")]
    Client(#[from] std::io::Error),
}

/// Runs `work` off the runtime: it may wait for a store, or parse megabytes.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(_shutting_down)) => std::future::pending().await,
    }
}
