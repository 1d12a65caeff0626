//! From 2026-07-28 on, an HTTP request repeats parts of its message in headers. A stdio client
//! knows nothing of them, so they are made here.

use std::collections::HashMap;

use axum::http::{HeaderMap, HeaderName};
use parking_lot::Mutex;
use serde_json::Value;

use crate::{Message, headers};

/// For each tool, the arguments that its schema marks with `x-mcp-header`.
#[derive(Default)]
pub(super) struct Mirror(Mutex<HashMap<String, Vec<Marked>>>);

struct Marked {
    header: HeaderName,
    /// The names that lead to it from the arguments.
    path: Vec<String>,
}

impl Mirror {
    pub(super) fn learn(&self, request: &Message, answer: &str) {
        if request.method_name() != Some("tools/list") {
            return;
        }
        let answer: Value = serde_json::from_str(answer).unwrap_or_default();
        let tools = answer["result"]["tools"].as_array().into_iter().flatten();
        let entry =
            |tool: &Value| Some((tool["name"].as_str()?.into(), marked(&tool["inputSchema"], &[])));
        self.0.lock().extend(tools.filter_map(entry));
    }

    pub(super) fn add_headers(&self, message: &Message, sent: &mut HeaderMap) {
        let Some(revision) = message.revision() else { return };
        let standard = [
            (headers::REVISION, Some(revision)),
            (headers::METHOD, message.method_name()),
            (headers::NAME, message.name()),
        ];
        sent.extend(
            standard.into_iter().filter_map(|(name, text)| Some((name, headers::encode(text?)))),
        );
        let tools = self.0.lock();
        let tool = message.name().filter(|_| message.method_name() == Some("tools/call"));
        for Marked { header, path } in tool.and_then(|tool| tools.get(tool)).into_iter().flatten() {
            let text = match path.iter().fold(&message.params()["arguments"], |at, name| &at[name])
            {
                Value::String(text) => text.clone(),
                scalar @ (Value::Bool(_) | Value::Number(_)) => scalar.to_string(),
                _ => continue,
            };
            sent.insert(header, headers::encode(&text));
        }
    }
}

fn marked(schema: &Value, path: &[String]) -> Vec<Marked> {
    let header = schema["x-mcp-header"].as_str().map(|name| [headers::PARAM_PREFIX, name].concat());
    let own = header
        .and_then(|name| name.parse().ok())
        .map(|header| Marked { header, path: path.into() });
    let properties = schema["properties"].as_object().into_iter().flatten();
    let below = properties
        .flat_map(|(name, schema)| marked(schema, &[path, std::slice::from_ref(name)].concat()));
    own.into_iter().chain(below).collect()
}
