//! From 2026-07-28 on, an HTTP request repeats some arguments in `Mcp-Param-*` headers. Only a
//! tool's schema says which, so that is learned here, and the headers are written from the message.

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
        let arguments = message.tool().map(|(_, arguments)| arguments);
        let found = self.path.split_first().and_then(|(first, rest)| {
            rest.iter().try_fold(arguments?.get(first)?, |at, name| at.get(name))
        });
        found.unwrap_or(&Value::Null)
    }
}

impl Mirror {
    /// Reads an answer to `tools/list`.
    pub(crate) fn learn_from(&self, answer: &[u8]) {
        let answer: Value = serde_json::from_slice(answer).unwrap_or_default();
        self.learn(answer["result"]["tools"].as_array().map_or(&[], Vec::as_slice));
    }

    pub(crate) fn learn(&self, tools: &[Value]) {
        let entry =
            |tool: &Value| Some((tool["name"].as_str()?.into(), marked(&tool["inputSchema"], &[])));
        self.0.lock().extend(tools.iter().filter_map(entry));
    }

    /// The argument that a header stands for, if the tool's schema is known to mark one with it.
    pub(crate) fn argument<'a>(
        &self,
        message: &'a Message,
        header: &HeaderName,
    ) -> Option<&'a Value> {
        let tools = self.0.lock();
        let marked = marks(&tools, message).iter().find(|marked| marked.header == header);
        marked.map(|marked| marked.argument(message))
    }

    /// Adds a header for each marked argument that one can spell.
    pub(crate) fn add_headers(&self, message: &Message, sent: &mut HeaderMap) {
        for marked in marks(&self.0.lock(), message) {
            let value = match marked.argument(message) {
                Value::String(text) => headers::encode(text),
                scalar @ (Value::Bool(_) | Value::Number(_)) => {
                    headers::encode(&scalar.to_string())
                }
                _ => continue,
            };
            sent.insert(&marked.header, value);
        }
    }
}

fn marks<'a>(tools: &'a HashMap<String, Vec<Marked>>, message: &Message) -> &'a [Marked] {
    message.tool().and_then(|(name, _)| tools.get(name)).map_or(&[], Vec::as_slice)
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
