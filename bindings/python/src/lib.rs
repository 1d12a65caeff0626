//! The native half of the Python package `subgrant`. It converts values and decides nothing.
//! `python/subgrant/_native.pyi` holds the types and the documentation that Python users see.

mod action;
mod convert;
mod copy;
mod credential;
mod decision;
mod error;
mod grant;
mod holder;
mod home;
mod json;
mod keys;
mod messages;
mod setup;
mod store;
mod token;
mod verifier;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        convert::quoted,
        copy::deepcopy,
        decision::Decision,
        holder::Holder,
        home::Home,
        keys::{AgentKey, ApproverKey, Keyring},
        messages::{Pending, Report},
        store::Store,
        token::{Token, Verified},
        verifier::Verifier,
    };
}
