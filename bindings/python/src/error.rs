//! Turns Rust's errors into the exceptions of `subgrant._errors`.

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use subgrant::store::StoreError;
use subgrant::{DecisionJson, Denial, ReportError, Status};

use crate::convert::module;

pub type Result<T> = std::result::Result<T, Error>;

/// Whatever can fail. It needs no interpreter until it is raised.
pub enum Error {
    Python(PyErr),
    Library(subgrant::Error),
    Denied(Denial),
    Report(ReportError),
    Store(StoreError),
    Setup(subgrant_host::Error),
}

/// A value of the right type that makes no sense.
pub fn invalid(what: &'static str, why: impl Into<String>) -> Error {
    Error::Library(subgrant::Error::Invalid { what, why: why.into() })
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Python(error) => error,
            Error::Library(error) => match &error {
                subgrant::Error::Wider { dimension, asked, limit } => exception(
                    "WiderError",
                    (error.to_string(), dimension.to_string(), asked, limit),
                ),
                subgrant::Error::Invalid { .. } | subgrant::Error::Malformed { .. } => {
                    exception("InvalidError", (error.to_string(), error.code()))
                }
                _ => exception("SubgrantError", (error.to_string(), error.code())),
            },
            Error::Denied(denial) => denied(&denial),
            Error::Report(error) => exception("ReportError", (error.to_string(), error.code())),
            Error::Store(error) => {
                exception("StoreError", (error.to_string(), "store_unavailable"))
            }
            Error::Setup(error) => exception("SetupError", (error.to_string(), "setup")),
        }
    }
}

fn denied(denial: &Denial) -> PyErr {
    let DecisionJson { decision, depth, hop, agent, message, pending, .. } = denial.into();
    let (hop, pending) = (hop.map(|id| id.to_string()), pending.map(|id| id.to_string()));
    exception(
        if decision == Status::NeedsApproval { "NeedsApprovalError" } else { "DeniedError" },
        (message, denial.reason().as_str(), depth, hop, agent, pending),
    )
}

fn exception(class: &str, arguments: impl for<'py> PyCallArgs<'py>) -> PyErr {
    Python::attach(|py| {
        module!(py, "subgrant._errors")
            .and_then(|errors| errors.call_method1(class, arguments))
            .map_or_else(|error| error, PyErr::from_value)
    })
}

impl From<subgrant_host::Error> for Error {
    fn from(error: subgrant_host::Error) -> Self {
        match error {
            subgrant_host::Error::Library(error) => Self::Library(error),
            subgrant_host::Error::Store(error) => Self::Store(error),
            subgrant_host::Error::Unresolved(why) => invalid("directory", why),
            error => Self::Setup(error),
        }
    }
}

macro_rules! wraps {
    ($($variant:ident($source:ty)),*) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Self::$variant(error)
            }
        }
    )*};
}

wraps!(
    Python(PyErr),
    Library(subgrant::Error),
    Denied(Denial),
    Report(ReportError),
    Store(StoreError)
);
