//! The folder with the keyring, the SQLite store and the audit log.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use subgrant::{Keyring, Store, Verifier};

use crate::{AuditLog, Error, KeyringFile, Paths, create_private_folder};

/// Where one user's Subgrant files are, and which store goes with them.
#[derive(Clone)]
pub struct Home {
    folder: PathBuf,
    /// It may hold a password, so this type has no `Debug`.
    store_url: Option<String>,
}

impl Home {
    /// `SUBGRANT_HOME`, or else `subgrant` in the user's data directory, with the store that
    /// `SUBGRANT_STORE` names.
    ///
    /// # Errors
    /// If there is neither.
    pub fn from_env() -> Result<Self, Error> {
        let set = |name| env::var_os(name).filter(|value| !value.is_empty());
        let folder = set("SUBGRANT_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(dirs::data_dir()?.join("subgrant")));
        let store_url = set("SUBGRANT_STORE").map(|url| url.to_string_lossy().into_owned());
        Ok(Self { store_url, ..Self::at(folder.ok_or(Error::NoHome)?) })
    }

    /// This folder, with the SQLite store in it.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), store_url: None }
    }

    /// Uses the store at this URL instead.
    #[must_use]
    pub fn with_store(self, url: impl Into<String>) -> Self {
        Self { store_url: Some(url.into()), ..self }
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.folder
    }

    /// The keyring's file.
    pub fn keyring_file(&self) -> KeyringFile {
        KeyringFile::at(self.folder.join("keyring.json"))
    }

    /// The audit log's path.
    pub fn audit_path(&self) -> PathBuf {
        self.folder.join("audit.jsonl")
    }

    /// Opens the store.
    ///
    /// # Errors
    /// If it cannot be opened.
    pub fn store(&self) -> Result<Arc<dyn Store>, Error> {
        if let Some(url) = &self.store_url {
            return Ok(subgrant_store::open(url)?);
        }
        create_private_folder(&self.folder)?;
        Ok(Arc::new(subgrant_store::SqliteStore::open(self.folder.join("store.sqlite"))?))
    }

    /// A verifier on this home's store that writes its audit log.
    ///
    /// # Errors
    /// If the store cannot be opened.
    pub fn verifier(&self, keyring: &Keyring) -> Result<Verifier, Error> {
        Ok(self.audited(Verifier::new(keyring, self.store()?)))
    }

    /// Has any verifier write this home's audit log.
    pub fn audited(&self, verifier: Verifier) -> Verifier {
        verifier.audit(AuditLog::at(self.audit_path()).into_hook())
    }

    /// Resolves paths as this process would, and keeps every action out of this folder and
    /// the store's files.
    ///
    /// # Errors
    /// If the folder has no real path.
    pub fn paths(&self) -> Result<Paths, Error> {
        let paths =
            Paths::of_this_process().protect(&self.folder)?.protect(self.keyring_file().path())?;
        let store = self.store_url.as_deref().and_then(subgrant_store::sqlite_path);
        paths.protect_store(store.map(Path::new))
    }
}
