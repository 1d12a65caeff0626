//! A store in one SQLite file, shared by the processes of one machine.

mod file;
mod rows;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, params};
use subgrant::store::{Agent, Answer, Call, Chain, HopRow, StoreError, Verdict, ledger};
use subgrant::text::{holds_credential, printable};
use subgrant::{Amount, HopId, Pending, Store, Timestamp};

use self::file::{Database, IfEmpty};
use self::rows::Rows;
use crate::Options;

/// The pause before another try at a locked database. It does not grow, or whoever had waited
/// longest would be the least likely to get in.
const LOCKED_PAUSE: Duration = Duration::from_millis(1);

/// Keeps rows in an SQLite file, by the machine's clock. Each operation is one transaction.
///
/// Whatever it acknowledges survives the death of the process. Revocations, changes to agents
/// and answers are also synced to disk first, so they survive a loss of power.
pub struct SqliteStore {
    path: PathBuf,
    options: Options,
    /// None after a fault, so that the next operation starts afresh.
    database: Mutex<Option<Database>>,
}

/// What a transaction does.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    /// Waits for no writer. Should it write after all, it may have to start again.
    Read,
    Write,
    /// Writes, and waits for the disk.
    Sync,
}

impl SqliteStore {
    /// Opens the store at `path`, or makes it and its directory for their owner alone.
    ///
    /// # Errors
    /// If the file cannot be opened, or is not a store of this version.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        Self::with_options(path, Options::default())
    }

    /// Like [`SqliteStore::open`], with these options.
    ///
    /// # Errors
    /// As for [`SqliteStore::open`].
    pub fn with_options(path: impl AsRef<Path>, options: Options) -> Result<Self, StoreError> {
        // An absolute path is never one of SQLite's special names, such as `:memory:`.
        let path = std::path::absolute(path).map_err(StoreError::new)?;
        if holds_credential(&path.to_string_lossy()) {
            return Err(StoreError::new("its URL or path holds a token or key"));
        }
        let store = Self { path, options, database: Mutex::new(None) };
        let database = store.wait_for(|| Database::open(&store.path, IfEmpty::Create))?;
        Ok(Self { database: Mutex::new(Some(database)), ..store })
    }

    fn transact<T>(
        &self,
        access: Access,
        work: impl Fn(&mut Rows<'_>, Timestamp) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        self.wait_for(|| {
            let mut slot = self.database.lock().unwrap_or_else(PoisonError::into_inner);
            let database = (slot.take().filter(|database| database.is_at(&self.path)))
                .map_or_else(|| Database::open(&self.path, IfEmpty::Fail), Ok)?;
            let outcome = run(&database.connection, access, &work);
            // Dropping a connection rolls its transaction back.
            if matches!(outcome, Ok(_) | Err(Fault::Locked)) && database.connection.is_autocommit()
            {
                *slot = Some(database);
            }
            outcome
        })
    }

    /// Repeats `attempt` while the database is locked, until the timeout.
    fn wait_for<T>(&self, attempt: impl Fn() -> Result<T, Fault>) -> Result<T, StoreError> {
        let start = Instant::now();
        let cause = loop {
            match attempt() {
                Ok(value) => return Ok(value),
                Err(Fault::Other(cause)) => break cause,
                Err(Fault::Locked) if start.elapsed() >= self.options.timeout => {
                    break "another process keeps it locked".to_owned();
                }
                Err(Fault::Locked) => std::thread::sleep(LOCKED_PAUSE),
            }
        };
        Err(StoreError::new(format_args!("{}: {cause}", printable(&self.path.to_string_lossy()))))
    }
}

fn run<T>(
    connection: &Connection,
    access: Access,
    work: impl Fn(&mut Rows<'_>, Timestamp) -> Result<T, StoreError>,
) -> Result<T, Fault> {
    if access == Access::Sync {
        connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
        let outcome = run(connection, Access::Write, work);
        if connection.is_autocommit() {
            connection.execute_batch("PRAGMA synchronous = NORMAL")?;
        }
        return outcome;
    }
    if access == Access::Read {
        connection.prepare_cached("BEGIN")?.execute([])?;
        // It is the first read that fixes what a transaction sees.
        connection.prepare_cached("SELECT 1 FROM subjects")?.exists([])?;
    } else {
        connection.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
    }
    // Read only now, so that no row has been pruned by a later time than this.
    let now = Timestamp::now();
    let mut rows = Rows::new(connection, now);
    let value = work(&mut rows, now).and_then(|value| rows.finish().map(|()| value));
    let value = value.map_err(|error| rows.into_fault(&error))?;
    connection.prepare_cached("COMMIT")?.execute([])?;
    Ok(value)
}

impl Store for SqliteStore {
    fn file(&self) -> Option<&Path> {
        Some(&self.path)
    }

    fn revoke(&self, hop: &HopId) -> Result<(), StoreError> {
        self.transact(Access::Sync, |rows, _| ledger::revoke(rows, hop))
    }

    fn revoke_subject(&self, subject: &str, before: Timestamp) -> Result<(), StoreError> {
        let sql = "INSERT INTO subjects VALUES (?1, ?2)
                   ON CONFLICT DO UPDATE SET cutoff = max(cutoff, ?2)";
        self.transact(Access::Sync, |rows, _| {
            rows.execute(sql, params![subject, before.as_micros()])
        })
    }

    fn register(&self, agent: &Agent) -> Result<(), StoreError> {
        let scopes = crate::scopes_json(agent)?;
        let sql = "INSERT INTO agents VALUES (?1, ?2, ?3, true, false)
                   ON CONFLICT DO UPDATE SET tier = ?2, scopes = ?3, registered = true";
        self.transact(Access::Sync, |rows, _| {
            rows.execute(sql, params![agent.name, agent.tier, scopes])
        })
    }

    fn set_suspended(&self, agent: &Agent, suspended: bool) -> Result<(), StoreError> {
        let sql = "INSERT INTO agents VALUES (?1, NULL, NULL, false, ?2)
                   ON CONFLICT DO UPDATE SET suspended = ?2";
        let forget = "DELETE FROM agents WHERE name = ?1 AND NOT registered AND NOT suspended";
        self.transact(Access::Sync, |rows, _| {
            rows.execute(sql, params![agent.name, suspended])?;
            rows.execute(forget, [&agent.name])
        })
    }

    fn agents(&self) -> Result<Vec<Agent>, StoreError> {
        self.transact(Access::Read, |rows, _| rows.agents())
    }

    fn pending(&self) -> Result<Vec<Pending>, StoreError> {
        crate::oldest_first(self.transact(Access::Read, |rows, _| rows.waiting())?)
    }

    fn answer(&self, request: &Pending, answer: &Answer) -> Result<bool, StoreError> {
        self.transact(Access::Sync, |rows, now| {
            ledger::answer(rows, &request.hop, request.id, answer, now)
        })
    }

    fn decide(&self, call: &Call<'_>) -> Result<Verdict, StoreError> {
        let only_asks = call.dry_run || call.attempt.is_none() && call.proof.is_none();
        self.transact(if only_asks { Access::Read } else { Access::Write }, |rows, now| {
            ledger::decide(rows, call, self.options.quota, now)
        })
    }

    fn charge(&self, chain: &Chain<'_>, cost: Amount) -> Result<Verdict, StoreError> {
        self.transact(Access::Write, |rows, now| ledger::charge(rows, chain, cost, now))
    }

    fn revoke_as_holder(
        &self,
        hop: &HopId,
        keep_until: Timestamp,
        _: Timestamp,
    ) -> Result<Verdict, StoreError> {
        self.transact(Access::Sync, |rows, _| {
            ledger::revoke_as_holder(rows, hop, keep_until, self.options.quota)
        })
    }

    fn usage(&self, hop: &HopId) -> Result<Vec<HopRow>, StoreError> {
        self.transact(Access::Read, |rows, _| ledger::usage(rows, hop))
    }
}

impl fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqliteStore").field("path", &self.path).finish_non_exhaustive()
    }
}

/// Why an attempt failed, having changed nothing.
enum Fault {
    Locked,
    Other(String),
}

impl Fault {
    fn other(cause: impl ToString) -> Self {
        Self::Other(cause.to_string())
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy) => Self::Locked,
            _ => Self::other(error),
        }
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::other(error)
    }
}
