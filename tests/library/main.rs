//! The library, through its public API. Invariants are numbered as in `docs/format.md`.

#![allow(clippy::unwrap_used)]

mod vectors;
