//! What Subgrant keeps on a machine, and how it reads that machine: the home folder, the keyring
//! file, the audit log, real paths and text files. The command line, the gateway and the
//! bindings share it; the library itself does no I/O.

mod audit_batch;
mod audit_log;
mod followed;
mod home;
mod keyring_file;
mod paths;
mod stamp;
mod text;
mod walk;

use std::path::{Path, PathBuf};

pub use audit_batch::{Unwritten, defer_audit};
pub use audit_log::AuditLog;
pub use followed::FollowedKeyring;
pub use home::Home;
pub use keyring_file::KeyringFile;
pub use paths::{Paths, check_path_count, ruled_paths};
pub use stamp::Stamp;
pub use text::{read_file, read_text};

/// A broken set-up.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or folder could not be used.
    #[error("cannot {verb} {}: {cause}", subgrant::text::quote(&path.to_string_lossy()))]
    Io {
        /// What was tried.
        verb: &'static str,
        /// On what.
        path: PathBuf,
        /// Why it failed.
        cause: std::io::Error,
    },
    /// The user has no data directory.
    #[error("this user has no data directory: set SUBGRANT_HOME")]
    NoHome,
    /// A directory of a grant has no real path.
    #[error("{0}")]
    Unresolved(String),
    /// The library refused.
    #[error(transparent)]
    Library(#[from] subgrant::Error),
    /// The store did not open.
    #[error(transparent)]
    Store(#[from] subgrant::store::StoreError),
}

impl Error {
    fn io(verb: &'static str, path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::Io { verb, path: path.to_owned(), cause }
    }

    /// Whether a file that was to be read is not there.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Io { cause, .. } if cause.kind() == std::io::ErrorKind::NotFound)
    }
}

/// The folder that holds `file`.
fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Makes a folder, and any above it, for the owner alone.
fn create_private_folder(folder: &Path) -> Result<(), Error> {
    use std::os::unix::fs::DirBuilderExt;
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)
        .map_err(Error::io("create", folder))
}
