//! The host crate against a real file system.
#![allow(clippy::unwrap_used)]

mod audit_log;
mod keyring_file;
mod paths;
