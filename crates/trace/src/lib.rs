//! Shows what Subgrant tokens did and could do.
//!
//! - [`Trace`] draws each run in an audit [`Log`] as a tree of agents.
//! - [`Suggestion`] is the narrowest grant that allows what an agent did.
//! - [`Replay`] runs a [`Script`] of steps against a candidate token and gives a [`Verdict`].
//! - [`Reach`] is what several tokens can do together.
//!
//! Each prints for a terminal through `Display` and as JSON through `Serialize`.

mod error;
mod footprint;
mod hops;
mod log;
mod page;
mod reach;
mod replay;
mod row;
mod suggest;
mod trace;
mod wording;

pub use error::Error;
pub use hops::Filter;
pub use log::{Log, Torn};
pub use page::Page;
pub use reach::Reach;
pub use replay::{Replay, Script, Verdict};
pub use suggest::Suggestion;
pub use trace::Trace;
