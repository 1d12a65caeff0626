//! The native half of the npm package. It only converts: every rule is the library's.
//!
//! Keys, holders and stores cross as opaque handles, and plain data comes in a frame and goes back
//! as JSON. `src/native.ts` declares this interface.
#![cfg_attr(test, allow(dead_code, reason = "`#[napi]` registers no function in a test build"))]

mod action;
mod background;
mod convert;
mod failure;
mod frame;
mod hooks;
mod keys;
mod report;
mod store;
mod terms;
mod token;
mod verifier;
