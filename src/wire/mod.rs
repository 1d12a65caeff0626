//! The bytes of tokens, keys and messages, as `docs/format.md` describes them.

mod cbor;
mod envelope;
mod hop;
mod write;

pub(crate) use cbor::{Items, Malformed, Names, Reader, Sink, Writer};
pub(crate) use envelope::{Buffer, Bytes, Kind, frame, read_frame, read_message};
pub(crate) use hop::{Header, Headers, HopView, IdBytes, chain_expiry, chain_id, extend_id};
pub(crate) use write::{Place, write_hop};

/// The map keys of a hop, in the order in which they are written.
mod key {
    pub const NONCE: u64 = 0;
    pub const AGENT: u64 = 1;
    pub const KEY_ID: u64 = 2;
    pub const SUBJECT: u64 = 3;
    pub const BOUND: u64 = 4;
    pub const ISSUED: u64 = 5;
    pub const PURPOSE: u64 = 6;
    pub const TTL: u64 = 7;
    pub const NOT_BEFORE: u64 = 8;
    pub const SCOPES: u64 = 9;
    pub const TIER: u64 = 10;
    pub const AUDIENCE: u64 = 11;
    pub const WORKSPACE: u64 = 12;
    pub const EXCLUDE: u64 = 13;
    pub const CLASSES: u64 = 14;
    pub const ARGUMENTS: u64 = 15;
    pub const DEPTH: u64 = 16;
    pub const STEPS: u64 = 17;
    pub const BUDGET: u64 = 18;
    pub const RATE: u64 = 19;
    pub const ESCALATE_AT: u64 = 20;
    pub const APPROVE: u64 = 21;
    pub const CUSTOM: u64 = 22;
}
