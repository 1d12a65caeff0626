//! The stores, through a verifier, against real files and servers. It needs `redis-server` and
//! `openssl` on the path.

#![cfg(unix)]
#![allow(clippy::unwrap_used)]

#[macro_use]
mod support;

mod approvals;
mod cluster;
mod counters;
mod model;
mod processes;
mod quota;
mod revocation;
mod server;
mod sqlite;
mod urls;
