//! A keyring that keeps up with its file, so that a retirement reaches a running verifier.

use std::sync::{Mutex, PoisonError};

use subgrant::Keyring;

use crate::{Error, KeyringFile, Stamp};

/// A keyring and the file that it came from.
#[derive(Debug)]
pub struct FollowedKeyring {
    file: KeyringFile,
    keyring: Keyring,
    loaded: Mutex<Stamp>,
}

impl KeyringFile {
    /// Reads the keyring, to [refresh](FollowedKeyring::refresh) it later.
    ///
    /// # Errors
    /// As [`KeyringFile::load`].
    pub fn follow(self) -> Result<FollowedKeyring, Error> {
        let loaded = Mutex::new(Stamp::of(self.path())?);
        Ok(FollowedKeyring { keyring: self.load()?, file: self, loaded })
    }
}

impl FollowedKeyring {
    /// The keyring. Its clones and verifiers see each refresh.
    pub fn keyring(&self) -> &Keyring {
        &self.keyring
    }

    /// Its file.
    pub fn file(&self) -> &KeyringFile {
        &self.file
    }

    /// Reads the file again if it has changed. Otherwise this costs one system call.
    ///
    /// # Errors
    /// If the file is gone or broken. The keys stay as they were, and may be out of date.
    pub fn refresh(&self) -> Result<(), Error> {
        let now = Stamp::of(self.file.path())?;
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if *loaded != now {
            self.file.reload(&self.keyring)?;
            *loaded = now;
        }
        Ok(())
    }
}
