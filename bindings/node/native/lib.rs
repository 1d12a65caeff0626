//! The native half of the npm package. It only converts: every rule is the library's.
//!
//! Keys, tokens and stores cross as opaque handles, and options as JSON text. `src/native.ts`
//! declares this interface, and is all that calls it.

mod action;
mod background;
mod convert;
mod failure;
mod hooks;
mod keys;
mod report;
mod shortcut;
mod store;
mod terms;
mod token;
mod verifier;
