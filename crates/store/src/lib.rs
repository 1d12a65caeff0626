//! Stores that outlive a process: SQLite for one machine, Redis or Valkey for many.
//!
//! ```
//! use subgrant::{Keyring, Verifier};
//!
//! # let directory = tempfile::tempdir()?;
//! # let url = format!("sqlite:{}", directory.path().join("store.db").display());
//! let verifier = Verifier::new(&Keyring::generate()?, subgrant_store::open(&url)?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

#[cfg(feature = "tokio")]
mod nonblocking;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::sync::Arc;
use std::time::Duration;

use subgrant::store::{Quota, StoreError};
use subgrant::{MemoryStore, Store};

#[cfg(feature = "tokio")]
pub use self::nonblocking::AsyncVerifier;
#[cfg(feature = "redis")]
pub use self::redis::RedisStore;
#[cfg(feature = "sqlite")]
pub use self::sqlite::SqliteStore;

/// Opens the store that `url` names, with the default [`Options`].
///
/// | URL | store |
/// |---|---|
/// | `memory:` | in this process alone |
/// | `sqlite:PATH`, or a plain path | an SQLite file, made if it is missing |
/// | `redis://:PASSWORD@HOST:PORT/DB`, `rediss://…` | one Redis or Valkey server |
/// | `redis+cluster://…`, `rediss+cluster://…` | the cluster that this node belongs to |
///
/// # Errors
/// If the URL has none of these forms or the store cannot be used. No error holds a password.
pub fn open(url: &str) -> Result<Arc<dyn Store>, StoreError> {
    Options::default().open(url)
}

/// How to open a store. Give every verifier on one store the same quota.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Options {
    /// The caps on live rows.
    pub quota: Quota,
    /// How long an operation waits for a lock or a server before it fails. Five seconds by default.
    pub timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self { quota: Quota::default(), timeout: Duration::from_secs(5) }
    }
}

impl Options {
    /// Like [`open`], with these options.
    ///
    /// # Errors
    /// As for [`open`].
    pub fn open(self, url: &str) -> Result<Arc<dyn Store>, StoreError> {
        #[cfg(feature = "sqlite")]
        if let Some(path) = sqlite_path(url) {
            return Ok(Arc::new(SqliteStore::with_options(path, self)?));
        }
        let (scheme, rest) = split(url);
        match (scheme.as_str(), rest) {
            ("memory", "") => Ok(Arc::new(MemoryStore::with_quota(self.quota))),
            #[cfg(feature = "redis")]
            ("redis" | "rediss" | "redis+cluster" | "rediss+cluster", _) => {
                Ok(Arc::new(RedisStore::with_options(url.trim(), self)?))
            }
            _ => Err(StoreError::new(format_args!("its URL is not one of {}", FORMS.join(", ")))),
        }
    }
}

/// The SQLite file that [`open`] would use, for a caller that guards it without opening it.
/// Ask a store that is open for its [`Store::file`].
pub fn sqlite_path(url: &str) -> Option<&str> {
    let (scheme, path) = split(url);
    (scheme == "sqlite").then_some(path)
}

/// A URL's scheme, and what follows it. A plain path is an SQLite file's.
fn split(url: &str) -> (String, &str) {
    let url = url.trim();
    // A mistyped URL must not pass for a file's name.
    let parts = url.split_once(':').filter(|(scheme, _)| !scheme.contains('/'));
    let (scheme, rest) = parts.unwrap_or(("sqlite", url));
    (scheme.to_ascii_lowercase(), rest.strip_prefix("//").unwrap_or(rest))
}

const FORMS: &[&str] = &[
    "memory:",
    #[cfg(feature = "sqlite")]
    "sqlite:PATH",
    #[cfg(feature = "redis")]
    "redis://HOST, rediss://HOST, redis+cluster://HOST, rediss+cluster://HOST",
];

/// An agent's scopes, as a store keeps them.
#[cfg(any(feature = "sqlite", feature = "redis"))]
fn scopes_json(agent: &subgrant::store::Agent) -> Result<Option<String>, StoreError> {
    agent.scopes.as_ref().map(serde_json::to_string).transpose().map_err(StoreError::new)
}

/// Reads stored requests into the order of [`Store::pending`].
#[cfg(any(feature = "sqlite", feature = "redis"))]
fn oldest_first(requests: Vec<String>) -> Result<Vec<subgrant::Pending>, StoreError> {
    let waiting = requests.iter().map(|request| serde_json::from_str(request));
    let mut waiting: Vec<subgrant::Pending> =
        waiting.collect::<Result<_, _>>().map_err(StoreError::new)?;
    waiting.sort_unstable_by_key(|pending| (pending.requested, pending.id));
    Ok(waiting)
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Manual;
