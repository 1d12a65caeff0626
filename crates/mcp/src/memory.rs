//! Estimates the memory that parsed JSON holds, which can be many times its text.

use serde_json::{Map, Value};

pub(crate) fn members_bytes(members: &Map<String, Value>) -> usize {
    // A tree's nodes have room for eleven members, and all but the first hold five or more.
    const NODE: usize = 12 * size_of::<(String, Value)>();
    let held = members.iter().map(|(name, value)| allocated(name.len()) + value_bytes(value));
    members.len().div_ceil(5) * NODE + held.sum::<usize>()
}

fn value_bytes(value: &Value) -> usize {
    match value {
        Value::Object(members) => members_bytes(members),
        Value::Array(elements) => {
            allocated(size_of_val(&elements[..])) + elements.iter().map(value_bytes).sum::<usize>()
        }
        Value::String(text) => allocated(text.len()),
        Value::Null | Value::Bool(_) | Value::Number(_) => 0,
    }
}

/// With an allocator's header and rounding.
fn allocated(bytes: usize) -> usize {
    bytes + 32
}
