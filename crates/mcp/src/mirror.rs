//! From 2026-07-28 on, an HTTP request repeats parts of its message in headers. Which argument a
//! header repeats is learned here, to make the headers for a stdio client and to check them.

use std::collections::HashMap;

use axum::http::{HeaderMap, HeaderName};
use parking_lot::Mutex;
use serde_json::Value;

use crate::{Message, headers};

/// For each tool, the arguments that its schema marks with `x-mcp-header`.
#[derive(Default)]
pub(crate) struct Mirror(Mutex<HashMap<String, Vec<Marked>>>);

struct Marked {
    header: HeaderName,
    /// The names that lead to it from the arguments.
    path: Vec<String>,
}

impl Marked {
    fn argument<'a>(&self, message: &'a Message) -> &'a Value {
        self.path.iter().fold(&message.params()["arguments"], |at, name| &at[name])
    }
}

impl Mirror {
    /// Reads an answer to `tools/list`.
    pub(crate) fn learn(&self, answer: &str) {
        let answer: Value = serde_json::from_str(answer).unwrap_or_default();
        let tools = answer["result"]["tools"].as_array().into_iter().flatten();
        let entry =
            |tool: &Value| Some((tool["name"].as_str()?.into(), marked(&tool["inputSchema"], &[])));
        self.0.lock().extend(tools.filter_map(entry));
    }

    /// The argument that an `Mcp-Param-*` header stands for: the one that the tool's schema marks
    /// with it, or else the one that has its name.
    pub(crate) fn argument<'a>(
        &self,
        message: &'a Message,
        header: &HeaderName,
    ) -> Option<&'a Value> {
        if let Some(marked) = marks(&self.0.lock(), message).iter().find(|it| it.header == header) {
            return Some(marked.argument(message));
        }
        let name = header.as_str().strip_prefix(headers::PARAM_PREFIX)?;
        let mut arguments = message.params()["arguments"].as_object()?.iter();
        arguments.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    pub(crate) fn add_headers(&self, message: &Message, sent: &mut HeaderMap) {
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
        for marked in marks(&tools, message) {
            let text = match marked.argument(message) {
                Value::String(text) => text.clone(),
                scalar @ (Value::Bool(_) | Value::Number(_)) => scalar.to_string(),
                _ => continue,
            };
            sent.insert(&marked.header, headers::encode(&text));
        }
    }
}

fn marks<'a>(tools: &'a HashMap<String, Vec<Marked>>, message: &Message) -> &'a [Marked] {
    let tool = message.name().filter(|_| message.method_name() == Some("tools/call"));
    tool.and_then(|tool| tools.get(tool)).map_or(&[], Vec::as_slice)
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
