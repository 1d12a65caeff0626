//! A hunt for keys, tags and token text in all that the binary prints, answers, passes on and
//! keeps. Needs `node` and `redis-server`.
#![allow(clippy::unwrap_used)]

#[allow(dead_code, reason = "the MCP tests use the rest")]
#[path = "../mcp/harness.rs"]
mod harness;
#[allow(dead_code, reason = "the gateway's tests use the rest")]
#[path = "../gateway/servers.rs"]
mod servers;
#[path = "../support/mod.rs"]
mod support;

mod commands;
mod endpoints;
mod hunt;
