//! A keyring in memory or in a file.

use std::path::Path;
use std::sync::Arc;

use subgrant::Keyring;
use subgrant_host::{Error, FollowedKeyring, KeyringFile};

/// Root keys. Those in a file save their changes, and take up another process's.
#[derive(Clone)]
pub struct Keys {
    keyring: Keyring,
    followed: Option<Arc<FollowedKeyring>>,
}

impl From<Keyring> for Keys {
    fn from(keyring: Keyring) -> Self {
        Self { keyring, followed: None }
    }
}

impl Keys {
    /// The keys in a file, wherever the working directory moves afterwards.
    ///
    /// # Errors
    /// If it cannot be read or, with `create`, made.
    pub fn load(path: &Path, create: bool) -> Result<Self, Error> {
        // Only an empty path has no absolute form, and reading it names the cause.
        let file = KeyringFile::at(std::path::absolute(path).unwrap_or_else(|_| path.into()));
        if create {
            file.load_or_create()?;
        }
        let followed = file.follow()?;
        Ok(Self { keyring: followed.keyring().clone(), followed: Some(Arc::new(followed)) })
    }

    /// Their file, if they have one.
    pub fn path(&self) -> Option<&Path> {
        self.followed.as_ref().map(|followed| followed.file().path())
    }

    /// The keyring as it is now. Every verifier made from it is brought up to date too.
    ///
    /// # Errors
    /// If its file is gone or broken.
    #[inline]
    pub fn current(&self) -> Result<&Keyring, Error> {
        if let Some(followed) = &self.followed {
            followed.refresh()?;
        }
        Ok(&self.keyring)
    }

    /// Rotates or retires.
    ///
    /// # Errors
    /// If `change` fails, or cannot be saved.
    pub fn change<T>(
        &self,
        change: impl FnOnce(&Keyring) -> Result<T, subgrant::Error>,
    ) -> Result<T, Error> {
        match &self.followed {
            Some(followed) => followed.file().update(change),
            None => Ok(change(&self.keyring)?),
        }
    }
}
