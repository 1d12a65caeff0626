//! The MCP proxy, against the official clients, servers and conformance suite, and against a
//! server that checks nothing. `scripts/install-mcp` installs the official programs.
#![allow(clippy::unwrap_used)]

mod clients;
mod conformance;
mod draft;
mod filesystem;
mod front;
mod harness;
mod http;
mod manual;
mod messages;
mod scene;
mod standing;
mod stdio;
#[path = "../support/mod.rs"]
mod support;
mod tls;
