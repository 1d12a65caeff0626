//! Errors on their way to JavaScript.

use serde_json::{Value, json};
use subgrant::store::StoreError;
use subgrant::text::redact;
use subgrant::{DecisionJson, Denial, Error, Reason, ReportError};

/// An error's fields. They travel as JSON in a message, and `src/errors.ts` picks the class.
pub struct Failure(Value);

pub type Fallible<T> = Result<T, Failure>;

impl Failure {
    pub fn new(code: &str, message: impl ToString) -> Self {
        Self(json!({ "kind": "other", "code": code, "message": redact(&message.to_string()) }))
    }
}

impl From<Denial> for Failure {
    fn from(denial: Denial) -> Self {
        Self(json!({ "kind": "denial", "denial": DecisionJson::from(&denial) }))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match &error {
            Error::Wider { dimension, asked, limit } => Self(json!({
                "kind": "wider",
                "message": error.to_string(),
                "dimension": dimension,
                "asked": asked,
                "limit": limit,
            })),
            _ => Self::new(error.code(), &error),
        }
    }
}

impl From<ReportError> for Failure {
    fn from(error: ReportError) -> Self {
        match error {
            ReportError::Denied(denial) => denial.into(),
            _ => Self(
                json!({ "kind": "report", "code": error.code(), "message": error.to_string() }),
            ),
        }
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::new(Reason::StoreUnavailable.as_str(), error)
    }
}

impl From<subgrant_host::Error> for Failure {
    fn from(error: subgrant_host::Error) -> Self {
        match error {
            subgrant_host::Error::Library(error) => error.into(),
            subgrant_host::Error::Store(error) => error.into(),
            subgrant_host::Error::Unresolved(_) => Self::new("invalid", error),
            _ => Self::new("io", error),
        }
    }
}

impl From<Failure> for napi::Error {
    fn from(Failure(fields): Failure) -> Self {
        Self::from_reason(fields.to_string())
    }
}

/// Runs a step in which `?` takes any of the library's errors.
pub fn attempt<T>(step: impl FnOnce() -> Fallible<T>) -> napi::Result<T> {
    Ok(step()?)
}
