//! The database file: creating it, recognising it, and keeping its log short.

use std::fs::{self, DirBuilder, OpenOptions};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::Fault;

/// "SUBG", in the file's header.
const APPLICATION_ID: i32 = 0x5355_4247;
const SCHEMA_VERSION: i32 = 1;
/// The first process to open a database reads its whole log, so one this long is folded in.
const LONG_LOG_BYTES: u64 = 128 << 10;

/// What to make of a file with nothing in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum IfEmpty {
    Create,
    /// A store that was in use has lost its revocations.
    Fail,
}

/// A connection, and the file that it reached.
pub(super) struct Database {
    pub connection: Connection,
    identity: Identity,
}

impl Database {
    pub fn open(path: &Path, if_empty: IfEmpty) -> Result<Self, Fault> {
        if if_empty == IfEmpty::Create {
            create_for_owner(path)?;
        }
        let identity = identity(path)?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(path, flags)?;
        // The store does its own waiting, against one deadline.
        connection.busy_timeout(Duration::ZERO)?;
        // A checkpoint costs two syncs: too much for a process that decides one call.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        connection.set_prepared_statement_cache_capacity(32);
        if !has_schema(&connection)? {
            if if_empty == IfEmpty::Fail {
                return Err(Fault::other("the file has been emptied"));
            }
            create_schema(&connection)?;
        }
        // A store restored from a backup may have no log yet. The cache grows only with use.
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -65536",
        )?;
        shorten_log(&connection);
        Ok(Self { connection, identity })
    }

    /// False once the file is deleted or replaced: other processes' revocations then go elsewhere.
    pub fn is_at(&self, path: &Path) -> bool {
        identity(path).is_ok_and(|identity| identity == self.identity)
    }
}

/// SQLite gives the log and its index the permissions of the database.
fn create_for_owner(path: &Path) -> io::Result<()> {
    // Closing a file drops every lock that this process has on it, so no other thread may get
    // as far as locking it before this one has closed it.
    static CREATING: Mutex<()> = Mutex::new(());
    let _creating = CREATING.lock();
    if path.exists() {
        return Ok(());
    }
    let (mut directory, mut file) = (DirBuilder::new(), OpenOptions::new());
    #[cfg(unix)]
    {
        directory.mode(0o700);
        file.mode(0o600);
    }
    directory.recursive(true).create(path.parent().unwrap_or(path))?;
    match file.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

/// True for this version's schema, false for an empty database, and an error for any other.
fn has_schema(connection: &Connection) -> Result<bool, Fault> {
    let _snapshot =
        connection.is_autocommit().then(|| connection.unchecked_transaction()).transpose()?;
    let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    match (pragma("application_id")?, pragma("user_version")?) {
        (APPLICATION_ID, SCHEMA_VERSION) => Ok(true),
        (APPLICATION_ID, version) => Err(Fault::other(format_args!(
            "it has schema version {version}, and this Subgrant reads only {SCHEMA_VERSION}"
        ))),
        (0, 0) if pragma("schema_version")? == 0 => Ok(false),
        _ => Err(Fault::other("it is another program's database")),
    }
}

fn create_schema(connection: &Connection) -> Result<(), Fault> {
    connection
        .execute_batch("PRAGMA page_size = 2048; PRAGMA journal_mode = WAL; BEGIN IMMEDIATE")?;
    // Another process may have won the race.
    if !has_schema(connection)? {
        connection.execute_batch(include_str!("schema.sql"))?;
        connection.pragma_update(None, "application_id", APPLICATION_ID)?;
        connection.pragma_update(None, "user_version", SCHEMA_VERSION)?;
    }
    Ok(connection.execute_batch("COMMIT")?)
}

/// SQLite starts its log afresh only within one process's life, so short-lived ones must do it.
/// If the database is busy or the disk full, that is left to a later one.
fn shorten_log(connection: &Connection) {
    let log = connection.path().and_then(|path| fs::metadata(format!("{path}-wal")).ok());
    if log.is_some_and(|log| log.len() > LONG_LOG_BYTES) {
        let _ = connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
    }
}

/// The process, whose locks do not survive a fork; the device; and the inode.
type Identity = (u32, u64, u64);

fn identity(path: &Path) -> io::Result<Identity> {
    let _file = fs::metadata(path)?;
    #[cfg(unix)]
    return Ok((std::process::id(), _file.dev(), _file.ino()));
    // Elsewhere an open file can be neither deleted nor replaced.
    #[cfg(not(unix))]
    Ok((std::process::id(), 0, 0))
}
