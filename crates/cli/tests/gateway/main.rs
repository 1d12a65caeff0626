//! `serve` and `hook` through the binary. Needs `nginx`, `redis-server`, `curl` and `openssl`.
#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod decide;
mod docs;
mod forward_auth;
mod holder;
mod hook;
mod operations;
mod servers;
mod stores;
