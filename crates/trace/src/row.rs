//! One line of a log, read only as far as every reader needs it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use subgrant::audit::{self, Event, Record};
use subgrant::{Amount, Reason, Status, Timestamp};

use crate::wording::brief;

/// The fields of a [`Record`] that change from call to call, borrowed from the line. Most of a
/// line describes its chain, which [`Row::record`] reads for a hop that is new.
#[derive(Deserialize)]
pub(crate) struct Row<'a> {
    version: u32,
    pub time: Timestamp,
    pub event: Event,
    #[serde(borrow)]
    pub hop: Option<Text<'a>>,
    #[serde(borrow)]
    pub action: Facts<'a>,
    pub decision: Status,
    pub reason: Option<Reason>,
    pub denied_at: Option<usize>,
    pub cost: Option<Amount>,
    #[serde(default)]
    pub dry_run: bool,
    #[serde(skip)]
    line: &'a str,
}

/// An [`audit::ActionRecord`], borrowed.
#[derive(Deserialize)]
pub(crate) struct Facts<'a> {
    #[serde(borrow)]
    pub scope: Text<'a>,
    pub tier: Option<u8>,
    #[serde(borrow)]
    pub paths: Option<Vec<Text<'a>>>,
    #[serde(default)]
    pub non_recursive: bool,
    #[serde(default)]
    pub classes: BTreeMap<String, u8>,
    #[serde(default)]
    pub arguments: Map<String, Value>,
}

/// A string that is copied only if it holds an escape.
#[derive(Deserialize)]
pub(crate) struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl std::ops::Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// Why a line is not a row.
pub(crate) enum Flaw {
    /// It is the start of one, as a crash or a full disk leaves it.
    Torn,
    Invalid(String),
}

impl<'a> Row<'a> {
    pub fn parse(line: &'a [u8]) -> Result<Self, Flaw> {
        let why = match str::from_utf8(line).map(|line| (serde_json::from_str::<Self>(line), line))
        {
            Ok((Ok(row), line)) if row.version == audit::VERSION => {
                return Ok(Self { line, ..row });
            }
            Ok((Ok(row), _)) => {
                format!("its version is {}, and this release reads {}", row.version, audit::VERSION)
            }
            _ if is_torn(line) => return Err(Flaw::Torn),
            Ok((Err(error), _)) => not_a_record(&error),
            Err(_) => "it is not UTF-8 text".into(),
        };
        Err(Flaw::Invalid(why))
    }

    pub fn record(&self) -> Result<Record, String> {
        serde_json::from_str(self.line).map_err(|error| not_a_record(&error))
    }

    /// Whether it is a call that ran.
    pub fn is_step(&self) -> bool {
        self.event == Event::Call && self.decision == Status::Allow
    }

    /// Whether its cost was counted. A charge stands even if it passed a budget.
    pub fn is_charged(&self) -> bool {
        self.is_step()
            || self.event == Event::Charge && matches!(self.reason, None | Some(Reason::Budget))
    }
}

fn is_torn(line: &[u8]) -> bool {
    line.starts_with(b"{")
        && serde_json::from_slice::<IgnoredAny>(line).is_err_and(|error| error.is_eof())
}

fn not_a_record(error: &serde_json::Error) -> String {
    let why = error.to_string().replace(" at line 1 column ", " at column ");
    format!("it is not an audit record: {}", brief(&why))
}
