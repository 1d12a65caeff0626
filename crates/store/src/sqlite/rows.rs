//! The [`Ledger`] over SQLite's tables, with the counts that quotas rest on, and pruning.

use std::borrow::Cow;

use rusqlite::types::FromSqlError;
use rusqlite::{Connection, Params, Row, params};
use subgrant::store::ledger::{Ledger, PendingRow, pending_weight, quota_holders};
use subgrant::store::{Agent, Answer, Counter, HopRow, Nonce, StoreError};
use subgrant::{Amount, PendingId, Timestamp};

use super::Fault;

/// Expired rows that a table drops for each row that it gains.
const PRUNE_PER_ROW: u32 = 2;
/// Expired rows that each table drops before a call is refused for want of room.
const PRUNE_WHEN_FULL: u32 = 1_000;

/// A table whose rows expire.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Table {
    Hops,
    Nonces,
    Pending,
}

impl Table {
    const ALL: [Self; 3] = [Self::Hops, Self::Nonces, Self::Pending];

    /// Selects the hop, the rest of the key and the weight of expired rows; and deletes one.
    fn pruning(self) -> (&'static str, &'static str) {
        match self {
            Self::Hops => (
                "SELECT hop, x'', 1 FROM hops WHERE keep_until <= ?1",
                "DELETE FROM hops WHERE hop = ?1 AND ?2 = x''",
            ),
            Self::Nonces => (
                "SELECT hop, nonce, 1 FROM nonces WHERE keep_until <= ?1",
                "DELETE FROM nonces WHERE hop = ?1 AND nonce = ?2",
            ),
            Self::Pending => (
                "SELECT hop, id, weight FROM pending WHERE keep_until <= ?1",
                "DELETE FROM pending WHERE hop = ?1 AND id = ?2",
            ),
        }
    }
}

/// The tables, inside one transaction.
pub(super) struct Rows<'a> {
    connection: &'a Connection,
    now: Timestamp,
    /// The hops that this transaction has read or written.
    hops: Vec<(Vec<u8>, Option<HopRow>)>,
    /// How many rows it has added.
    added: u32,
    /// What lies behind the last error, which a `StoreError` cannot carry through the rules.
    fault: Option<Fault>,
}

impl<'a> Rows<'a> {
    pub fn new(connection: &'a Connection, now: Timestamp) -> Self {
        Self { connection, now, hops: Vec::new(), added: 0, fault: None }
    }

    /// Prunes faster than rows were added, so expired ones never pile up.
    pub fn finish(&mut self) -> Result<(), StoreError> {
        if self.added == 0 { Ok(()) } else { self.prune(PRUNE_PER_ROW * self.added) }
    }

    pub fn into_fault(self, error: &StoreError) -> Fault {
        self.fault.unwrap_or_else(|| Fault::other(error))
    }

    pub fn agents(&mut self) -> Result<Vec<Agent>, StoreError> {
        self.select("SELECT * FROM agents ORDER BY name", [], usize::MAX, read_agent)
    }

    /// The requests that wait for an answer.
    pub fn waiting(&mut self) -> Result<Vec<String>, StoreError> {
        let sql = "SELECT request FROM pending WHERE keep_until > ?1 AND accepted IS NULL";
        self.select(sql, [self.now.as_micros()], usize::MAX, |row| row.get(0))
    }

    pub fn execute(&mut self, sql: &str, params: impl Params) -> Result<(), StoreError> {
        self.attempt(|connection| connection.prepare_cached(sql)?.execute(params).map(drop))
    }

    fn select<T>(
        &mut self,
        sql: &str,
        params: impl Params,
        most: usize,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, StoreError> {
        self.attempt(|connection| {
            connection.prepare_cached(sql)?.query_map(params, read)?.take(most).collect()
        })
    }

    fn find<T>(
        &mut self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>, StoreError> {
        Ok(self.select(sql, params, 1, read)?.pop())
    }

    fn attempt<T>(
        &mut self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        work(self.connection).map_err(|cause| {
            let error = StoreError::new(&cause);
            self.fault = Some(cause.into());
            error
        })
    }

    /// Notes that a row of `hop` which counted as `old` rows now counts as `new`.
    fn recount(&mut self, hop: &[u8], old: u64, new: u64) -> Result<(), StoreError> {
        self.added += u32::from(new > old);
        let change = new.cast_signed() - old.cast_signed();
        for top in quota_holders(hop).filter(|_| change != 0) {
            let sql =
                "INSERT INTO counts VALUES (?1, ?2) ON CONFLICT DO UPDATE SET live = live + ?2";
            self.execute(sql, params![top, change])?;
            if change < 0 {
                self.execute("DELETE FROM counts WHERE hop = ?1 AND live = 0", [top])?;
            }
        }
        Ok(())
    }

    fn live_rows(&mut self, top: &[u8]) -> Result<u64, StoreError> {
        let live = self.find("SELECT live FROM counts WHERE hop = ?1", [top], |row| row.get(0))?;
        Ok(live.unwrap_or(0))
    }

    fn prune(&mut self, most: u32) -> Result<(), StoreError> {
        self.hops.clear();
        for (select, delete) in Table::ALL.map(Table::pruning) {
            let expired: Vec<(Vec<u8>, Vec<u8>, u64)> =
                self.select(select, [self.now.as_micros()], most as usize, |row| row.try_into())?;
            for (hop, item, weight) in expired {
                self.execute(delete, [&hop, &item])?;
                self.recount(&hop, weight, 0)?;
            }
        }
        Ok(())
    }
}

impl Ledger for Rows<'_> {
    fn subject_cutoff(&mut self, subject: &str) -> Result<Option<Timestamp>, StoreError> {
        self.find("SELECT cutoff FROM subjects WHERE name = ?1", [subject], |row| time(row, 0))
    }

    fn agent(&mut self, name: &str) -> Result<Option<Cow<'_, Agent>>, StoreError> {
        Ok(self.find("SELECT * FROM agents WHERE name = ?1", [name], read_agent)?.map(Cow::Owned))
    }

    fn hop(&mut self, hop: &[u8]) -> Result<Option<HopRow>, StoreError> {
        if let Some((_, row)) = self.hops.iter().rfind(|(known, _)| known == hop) {
            return Ok(*row);
        }
        let row = self.find("SELECT * FROM hops WHERE hop = ?1", [hop], read_hop)?;
        self.hops.push((hop.to_vec(), row));
        Ok(row)
    }

    fn put_hop(&mut self, hop: &[u8], row: &HopRow) -> Result<(), StoreError> {
        let old = self.hop(hop)?;
        let values = params![
            hop,
            row.revoked,
            row.ended.map(Counter::as_str),
            row.steps,
            row.spent.as_micros(),
            row.window.as_micros(),
            row.window_calls,
            row.keep_until.as_micros(),
        ];
        if old.is_some_and(|old| old.keep_until == row.keep_until) {
            // This leaves the index alone, so that a call writes one page and not two.
            let sql = "UPDATE hops SET revoked = ?2, ended = ?3, steps = ?4, spent = ?5,
                       window_start = ?6, window_calls = ?7 WHERE hop = ?1";
            self.execute(sql, &values[..7])?;
        } else {
            self.execute("REPLACE INTO hops VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)?;
        }
        self.hops.push((hop.to_vec(), Some(*row)));
        let weight = |row: &HopRow| u64::from(!row.is_permanent());
        self.recount(hop, old.as_ref().map_or(0, weight), weight(row))
    }

    fn is_spent(&mut self, hop: &[u8], nonce: &Nonce) -> Result<bool, StoreError> {
        let sql = "SELECT 1 FROM nonces WHERE hop = ?1 AND nonce = ?2";
        Ok(self.find(sql, params![hop, nonce.bytes], |_| Ok(()))?.is_some())
    }

    fn spend(&mut self, hop: &[u8], nonce: &Nonce) -> Result<(), StoreError> {
        let old = self.is_spent(hop, nonce)?;
        let sql = "INSERT INTO nonces VALUES (?1, ?2, ?3)
                   ON CONFLICT DO UPDATE SET keep_until = max(keep_until, ?3)";
        self.execute(sql, params![hop, nonce.bytes, nonce.keep_until.as_micros()])?;
        self.recount(hop, old.into(), 1)
    }

    fn pending(&mut self, hop: &[u8], id: PendingId) -> Result<Option<PendingRow>, StoreError> {
        let sql = "SELECT request, accepted, approval, keep_until FROM pending
                   WHERE hop = ?1 AND id = ?2";
        self.find(sql, params![hop, id.as_bytes()], |row| {
            let answer = match row.get(1)? {
                Some(true) => Some(Answer::Accept(row.get(2)?)),
                Some(false) => Some(Answer::Reject),
                None => None,
            };
            Ok(PendingRow { request: row.get(0)?, answer, keep_until: time(row, 3)? })
        })
    }

    fn put_pending(
        &mut self,
        hop: &[u8],
        id: PendingId,
        row: Option<PendingRow>,
    ) -> Result<(), StoreError> {
        let sql = "DELETE FROM pending WHERE hop = ?1 AND id = ?2 RETURNING weight";
        let old = self.find(sql, params![hop, id.as_bytes()], |row| row.get(0))?;
        let weight = row.as_ref().map_or(0, |row| pending_weight(&row.request));
        if let Some(PendingRow { request, answer, keep_until }) = row {
            let (accepted, approval) = match answer {
                Some(Answer::Accept(approval)) => (Some(true), Some(approval)),
                Some(Answer::Reject) => (Some(false), None),
                None => (None, None),
            };
            self.execute(
                "INSERT INTO pending VALUES (?, ?, ?, ?, ?, ?, ?)",
                params![
                    hop,
                    id.as_bytes(),
                    weight,
                    keep_until.as_micros(),
                    accepted,
                    approval,
                    request
                ],
            )?;
        }
        self.recount(hop, old.unwrap_or(0), weight)
    }

    fn has_at_most(&mut self, top: &[u8], most: u64) -> Result<bool, StoreError> {
        if self.live_rows(top)? <= most {
            return Ok(true);
        }
        self.prune(PRUNE_WHEN_FULL)?;
        Ok(self.live_rows(top)? <= most)
    }
}

fn time(row: &Row<'_>, column: usize) -> rusqlite::Result<Timestamp> {
    row.get(column).map(Timestamp::from_micros)
}

fn read_hop(row: &Row<'_>) -> rusqlite::Result<HopRow> {
    let ended = row.get_ref(2)?.as_str_or_null()?.map(|word| {
        let counter = Counter::ALL.iter().find(|counter| counter.as_str() == word);
        counter.copied().ok_or(FromSqlError::InvalidType)
    });
    Ok(HopRow {
        revoked: row.get(1)?,
        ended: ended.transpose()?,
        steps: row.get(3)?,
        spent: Amount::saturating_from_micros(row.get(4)?),
        window: time(row, 5)?,
        window_calls: row.get(6)?,
        keep_until: time(row, 7)?,
    })
}

fn read_agent(row: &Row<'_>) -> rusqlite::Result<Agent> {
    let scopes = row.get_ref(2)?.as_str_or_null()?.map(serde_json::from_str);
    let mut agent = Agent::new(row.get_ref(0)?.as_str()?).map_err(FromSqlError::other)?;
    agent.tier = row.get(1)?;
    agent.scopes = scopes.transpose().map_err(FromSqlError::other)?;
    agent.registered = row.get(3)?;
    agent.suspended = row.get(4)?;
    Ok(agent)
}
