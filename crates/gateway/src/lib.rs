//! Puts Subgrant in front of tools without changing them.
//!
//! A [`Catalog`] states the facts of each tool. A [`Gateway`] is the one path from a [`Call`] to a
//! decision and its audit row; [`http`] and the MCP proxy only translate to and from it.

mod call;
mod catalog;
mod gateway;
mod hook;
pub mod http;
mod verdict;

pub use call::{Call, Kind};
pub use catalog::{Catalog, CatalogError};
pub use gateway::{Gateway, InvalidUrl, Reload};
pub use verdict::{Permit, Refusal, Verdict};
