//! The audit log: one JSON line for each decision.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use subgrant::audit::Record;

use crate::{audit_batch, create_private_folder, folder_of};

/// Appends records to a file that any number of threads and processes may share.
///
/// To rotate it, rename it: the next record starts a new file.
#[derive(Debug)]
pub struct AuditLog {
    path: PathBuf,
    open: Mutex<Option<OpenLog>>,
}

impl AuditLog {
    /// The log at this path. The first record makes the file, for its owner alone.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), open: Mutex::new(None) }
    }

    /// The hook for [`Verifier::audit`](subgrant::Verifier::audit).
    pub fn into_hook(self) -> impl Fn(&Record) -> io::Result<()> + Send + Sync + 'static {
        let log = Arc::new(self);
        move |record| audit_batch::record(&log, record)
    }

    /// Writes one line. When this returns, the line outlives the process.
    ///
    /// # Errors
    /// If it could not be written whole. The next call opens the file afresh.
    pub fn append(&self, record: &Record) -> io::Result<()> {
        let mut lines = Lines::with_room_for(1);
        lines.push(record)?;
        self.write(&lines)
    }

    pub(crate) fn write(&self, lines: &Lines) -> io::Result<()> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            let mut log = open.take().map_or_else(|| OpenLog::at(&self.path), Ok)?;
            // Dropping the log, on an error or a rotation, releases the lock too.
            log.file.lock()?;
            match fs::metadata(&self.path) {
                Ok(now) if identity(&now) == log.identity => {
                    log.write(&lines.0, now.len())?;
                    log.file.unlock()?;
                    *open = Some(log);
                    return Ok(());
                }
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
    }
}

/// Whole lines, behind a newline that is written only to close a line that a crash or a full disk tore.
pub(crate) struct Lines(Vec<u8>);

impl Lines {
    pub fn with_room_for(lines: usize) -> Self {
        const TYPICAL_LINE: usize = 1_000;
        let mut bytes = Vec::with_capacity(lines * TYPICAL_LINE);
        bytes.push(b'\n');
        Self(bytes)
    }

    pub fn push(&mut self, record: &Record) -> io::Result<()> {
        let written = serde_json::to_writer(&mut self.0, record);
        self.0.push(b'\n');
        Ok(written?)
    }
}

#[derive(Debug)]
struct OpenLog {
    file: File,
    identity: (u64, u64),
    /// Where this writer's last line ended.
    end: u64,
}

impl OpenLog {
    fn at(path: &Path) -> io::Result<Self> {
        create_private_folder(folder_of(path)).map_err(io::Error::other)?;
        let file = File::options().read(true).append(true).create(true).mode(0o600).open(path)?;
        Ok(Self { identity: identity(&file.metadata()?), file, end: 0 })
    }

    fn write(&mut self, line: &[u8], length: u64) -> io::Result<()> {
        let mut last = [b'\n'];
        if length != self.end && length > 0 {
            self.file.read_exact_at(&mut last, length - 1)?;
        }
        let line = if last == [b'\n'] { &line[1..] } else { line };
        self.file.write_all(line)?;
        self.end = length + line.len() as u64;
        Ok(())
    }
}

fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}
