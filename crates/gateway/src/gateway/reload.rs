//! Keeps a running gateway's keyring and catalog in step with their files.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use subgrant::{Denial, Reason};
use subgrant_host::{Error, FollowedKeyring, Stamp};

use crate::Catalog;

/// How stale the files may be: too short for a person or a script to see, and long enough that a
/// busy gateway does not look for every call.
const FRESH_FOR: Duration = Duration::from_millis(1);

/// The files that a gateway follows. One with a mistake in it is reported and its last good
/// version stays in use. A keyring that cannot be read at all denies every call, since it may
/// have retired a key.
pub struct Reload {
    keyring: FollowedKeyring,
    catalog: Option<PathBuf>,
    report: Box<dyn Fn(&str) + Send>,
    looked: Option<Instant>,
    /// The state of the catalog's file at the last look; none if it was gone.
    catalog_stamp: Option<Stamp>,
    keyring_failure: Option<Error>,
}

impl Reload {
    /// Follows the keyring that the verifier was made from and the catalog's file, if there is
    /// one. `report` gets a sentence for each new failure.
    pub fn new(
        keyring: FollowedKeyring,
        catalog: Option<PathBuf>,
        report: impl Fn(&str) + Send + 'static,
    ) -> Self {
        Self {
            keyring,
            catalog,
            report: Box::new(report),
            looked: None,
            catalog_stamp: None,
            keyring_failure: None,
        }
    }

    pub(super) fn refresh(&mut self, catalog: &ArcSwap<Catalog>) -> Result<(), Denial> {
        if self.looked.is_none() {
            self.catalog_stamp = catalog.load().stamp;
        }
        if self.looked.is_none_or(|looked| looked.elapsed() >= FRESH_FOR) {
            self.looked = Some(Instant::now());
            self.refresh_keyring();
            self.refresh_catalog(catalog);
        }
        match &self.keyring_failure {
            Some(failure) if !is_mistake(failure) => {
                Err(Denial::new(Reason::StoreUnavailable, "the gateway cannot read its keyring"))
            }
            _ => Ok(()),
        }
    }

    fn refresh_keyring(&mut self) {
        let failure = self.keyring.refresh().err();
        if let Some(error) = &failure
            && self.keyring_failure.as_ref().is_none_or(|old| old.to_string() != error.to_string())
        {
            let effect =
                if is_mistake(error) { KEPT } else { "every call is denied until it can be read" };
            (self.report)(&format!("{error}; {effect}"));
        }
        self.keyring_failure = failure;
    }

    fn refresh_catalog(&mut self, catalog: &ArcSwap<Catalog>) {
        let Some(path) = &self.catalog else { return };
        let stamp = Stamp::of(path).ok();
        if std::mem::replace(&mut self.catalog_stamp, stamp) != stamp {
            match Catalog::load(path) {
                Ok(loaded) => catalog.store(Arc::new(loaded)),
                Err(error) => (self.report)(&format!("{error}; {KEPT}")),
            }
        }
    }
}

const KEPT: &str = "the last good version stays in use";

fn is_mistake(error: &Error) -> bool {
    matches!(error, Error::Io { cause, .. } if cause.kind() == ErrorKind::InvalidData)
}
