//! A new hop whose terms come in any order.

use std::time::Duration;

use subgrant::{Caveats, Grant, Timestamp};
use subgrant_host::{Error, Paths};

/// Each field is for the method of the same name on [`Grant`].
#[derive(Default)]
#[expect(missing_docs)]
pub struct Terms {
    pub caveats: Caveats,
    pub purpose: Option<String>,
    pub ttl: Option<Duration>,
    pub issued_at: Option<Timestamp>,
    pub clamp: bool,
}

impl Terms {
    /// The grant to `agent`, with its directories resolved as the command line resolves them.
    ///
    /// # Errors
    /// If a directory has no real path.
    pub fn grant(self, agent: &str) -> Result<Grant, Error> {
        let mut caveats = self.caveats;
        if caveats.workspace.is_some() || !caveats.exclude.is_empty() || !caveats.args.is_empty() {
            Paths::of_this_process().resolve_directories(&mut caveats)?;
        }
        let mut grant = Grant::with_caveats(agent, caveats).optional_ttl(self.ttl);
        grant = self.purpose.into_iter().fold(grant, Grant::purpose);
        grant = self.issued_at.into_iter().fold(grant, Grant::issued_at);
        Ok(if self.clamp { grant.clamp() } else { grant })
    }
}
