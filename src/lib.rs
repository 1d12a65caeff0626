#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

#[macro_use]
mod words;

mod action;
mod amount;
pub mod audit;
mod caveat;
mod chain;
mod credential;
mod crypto;
mod decision;
mod error;
mod few;
mod grant;
mod holder;
mod id;
pub mod json;
mod keyring;
mod keys;
pub mod limits;
mod message;
pub mod name;
mod narrow;
pub mod store;
pub mod text;
mod time;
mod token;
mod verifier;
mod wire;

pub use action::{Action, Resolver};
pub use amount::{Amount, Rate};
pub use caveat::{ArgRule, Caveats, Custom, Dimension, path, scope};
pub use decision::{Allowed, Decision, DecisionJson, Denial, Reason, Status};
pub use error::Error;
pub use grant::{Grant, Named, Open};
pub use holder::Holder;
pub use id::{HopId, KeyId, PendingId};
pub use json::Arguments;
pub use keyring::{KeyInfo, KeyStatus, Keyring};
pub use keys::{AgentKey, ApproverKey};
pub use message::pending::{Delegate, Pending};
pub use message::receipt::{Receipt, ToolOutcome};
pub use message::report::{Report, ReportError};
pub use store::{MemoryStore, Store};
pub use time::{Timestamp, format_duration, parse_duration};
pub use token::{Hop, Inspection, Token};
pub use verifier::{HopUsage, Verified, Verifier};
