//! Tells that a file has changed without reading it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::Error;

/// What changes when a file is written or replaced. Take it before reading the file, so that a
/// change during the read shows in the next one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    length: u64,
    changed: (i64, i64),
}

impl Stamp {
    /// The stamp of the file at `path`, for one system call.
    ///
    /// # Errors
    /// If there is no such file.
    pub fn of(path: &Path) -> Result<Self, Error> {
        let file = path.metadata().map_err(Error::io("read", path))?;
        Ok(Self {
            inode: file.ino(),
            length: file.len(),
            changed: (file.ctime(), file.ctime_nsec()),
        })
    }
}
