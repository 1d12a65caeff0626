//! JSON-RPC's ids and errors.

use serde_json::{Value, json};

use crate::limits;

pub(crate) const PARSE_ERROR: i32 = -32700;
pub(crate) const INVALID_REQUEST: i32 = -32600;
pub(crate) const METHOD_NOT_FOUND: i32 = -32601;
pub(crate) const INVALID_PARAMS: i32 = -32602;
pub(crate) const INTERNAL_ERROR: i32 = -32603;
pub(crate) const HEADER_MISMATCH: i32 = -32020;
/// Subgrant's own code, outside the range that JSON-RPC reserves.
pub(crate) const DENIED: i32 = 403;

/// A request's id, of a form that every server gives back unchanged.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Id(Value);

impl Id {
    pub(crate) fn new(id: &Value) -> Option<Self> {
        const EXACT_IN_JAVASCRIPT: u64 = 1 << 53;
        let fits = match id {
            Value::String(text) => text.len() <= limits::ID_BYTES,
            _ => id.as_i64().is_some_and(|number| number.unsigned_abs() < EXACT_IN_JAVASCRIPT),
        };
        fits.then(|| Self(id.clone()))
    }

    /// Equal for ids that a server might confuse, such as `7` and `"07"`.
    pub(crate) fn key(&self) -> String {
        match &self.0 {
            Value::String(text) => {
                text.trim().parse().map_or_else(|_| text.clone(), |number: i64| number.to_string())
            }
            number => number.to_string(),
        }
    }
}

impl From<Id> for Value {
    fn from(id: Id) -> Self {
        id.0
    }
}

pub(crate) fn notification(method: &str) -> String {
    json!({"jsonrpc": "2.0", "method": method}).to_string()
}

pub(crate) fn result(id: &Id, result: Value) -> String {
    json!({"jsonrpc": "2.0", "id": id.0, "result": result}).to_string()
}

pub(crate) fn error(id: Option<&Id>, code: i32, message: &str, data: Option<Value>) -> String {
    let mut error = json!({"code": code, "message": format!("subgrant: {message}")});
    if let Some(data) = data {
        error["data"] = data;
    }
    json!({"jsonrpc": "2.0", "id": id.map(|id| &id.0), "error": error}).to_string()
}

/// The answer to a request that was allowed and that the server did not answer.
pub(crate) fn failure(id: Option<&Id>, why: impl ToString) -> String {
    error(id, INTERNAL_ERROR, &why.to_string(), None)
}
