//! The library, through its public API. Invariants are numbered as in `docs/format.md`.

#![allow(clippy::unwrap_used)]

#[macro_use]
mod support;

mod approvals;
mod audit;
mod by_hand;
mod caveats;
mod counters;
mod delegation;
mod holders;
mod keyring;
mod limits;
mod manual;
mod properties;
mod quota;
mod reports;
mod standing;
mod values;
mod vectors;
mod wire;
