//! A keyring on disk, for its owner alone.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use subgrant::Keyring;

use crate::{Error, create_private_folder, folder_of, read_file};

const LONGEST: usize = 16 << 20;

/// A keyring's file. Writers take turns and replace it whole, so a reader never sees half of
/// one and no key is lost to a race.
#[derive(Debug, Clone)]
pub struct KeyringFile(PathBuf);

impl KeyringFile {
    /// The file at this path, which need not exist yet.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Reads it.
    ///
    /// # Errors
    /// If it is missing, unreadable or not a keyring.
    pub fn load(&self) -> Result<Keyring, Error> {
        Keyring::from_json(&read_file(&self.0, LONGEST)?).map_err(|error| self.corrupt(error))
    }

    /// Reads it again into `keyring` and every verifier made from that. On an error they keep
    /// the keys that they had.
    ///
    /// # Errors
    /// As [`KeyringFile::load`].
    pub fn reload(&self, keyring: &Keyring) -> Result<(), Error> {
        keyring.reload(&read_file(&self.0, LONGEST)?).map_err(|error| self.corrupt(error))
    }

    /// Reads it, or makes it if it is missing. Callers that race all get the same keyring.
    ///
    /// # Errors
    /// If it is unreadable or not a keyring, which leaves it as it is, or cannot be made.
    pub fn load_or_create(&self) -> Result<Keyring, Error> {
        match self.load() {
            Err(error) if error.is_not_found() => self.update(|keyring| Ok(keyring.clone())),
            loaded => loaded,
        }
    }

    /// Reads or makes the keyring, applies `change`, and syncs the result to disk.
    ///
    /// # Errors
    /// If any step fails; the file is then as it was.
    pub fn update<T>(
        &self,
        change: impl FnOnce(&Keyring) -> Result<T, subgrant::Error>,
    ) -> Result<T, Error> {
        // Through a link, it is the target that must be replaced.
        let target = std::fs::canonicalize(&self.0).unwrap_or_else(|_| self.0.clone());
        let folder = folder_of(&target);
        create_private_folder(folder)?;
        let turn = File::open(folder)
            .and_then(|turn| turn.lock().map(|()| turn))
            .map_err(Error::io("lock", folder))?;
        let keyring = match self.load() {
            Err(error) if error.is_not_found() && !target.is_symlink() => Keyring::generate()?,
            loaded => loaded?,
        };
        let result = change(&keyring)?;
        replace(&target, &keyring)
            .and_then(|()| turn.sync_all())
            .map_err(Error::io("write", &target))?;
        Ok(result)
    }

    fn corrupt(&self, error: subgrant::Error) -> Error {
        Error::io("read", &self.0)(io::Error::new(io::ErrorKind::InvalidData, error))
    }
}

fn replace(target: &Path, keyring: &Keyring) -> io::Result<()> {
    // A temporary file is made readable by its owner alone.
    let mut file = tempfile::NamedTempFile::new_in(folder_of(target))?;
    writeln!(file, "{}", *keyring.expose_json())?;
    file.as_file().sync_all()?;
    file.persist(target)?;
    Ok(())
}
