//! Edits a server's JSON one level at a time, so that all below that level stays as it was written.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

/// A JSON object whose members are still text.
#[derive(Default)]
pub(crate) struct Object<'a>(BTreeMap<String, Cow<'a, str>>);

impl<'a> Object<'a> {
    pub(crate) fn parse(json: &'a str) -> Option<Self> {
        let members: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
        Some(Self(members.into_iter().map(|(name, raw)| (name, raw.get().into())).collect()))
    }

    /// A member's JSON text.
    pub(crate) fn raw(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(Cow::as_ref)
    }

    /// A member, if it is a `T`.
    pub(crate) fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.raw(name)?).ok()
    }

    pub(crate) fn object(&self, name: &str) -> Option<Object<'_>> {
        Object::parse(self.raw(name)?)
    }

    /// The JSON text of each element of a member; none if it is not an array.
    pub(crate) fn elements(&self, name: &str) -> Vec<&str> {
        let elements = self.raw(name).and_then(|json| serde_json::from_str(json).ok());
        elements.map_or_else(Vec::new, |raw: Vec<&RawValue>| {
            raw.into_iter().map(RawValue::get).collect()
        })
    }

    /// Sets a member to `json`, which must be JSON text.
    pub(crate) fn set_raw(&mut self, name: &str, json: String) {
        self.0.insert(name.to_owned(), json.into());
    }

    pub(crate) fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.set_raw(name, value.into().to_string());
    }

    pub(crate) fn to_json(&self) -> String {
        let size = self.0.iter().map(|(name, json)| name.len() + json.len() + 4).sum::<usize>();
        let mut text = String::with_capacity(size + 2);
        text.push('{');
        for (index, (name, json)) in self.0.iter().enumerate() {
            let comma = if index == 0 { "" } else { "," };
            text.extend([comma, &Value::from(name.as_str()).to_string(), ":", json]);
        }
        text.push('}');
        text
    }
}

/// Puts JSON text on one line. JSON has line breaks only where a space will do.
pub(crate) fn one_line(json: String) -> String {
    let has = |byte| json.as_bytes().contains(&byte);
    if has(b'\n') || has(b'\r') { json.replace(['\n', '\r'], " ") } else { json }
}

/// A server's bytes as text. Like its clients, the proxy replaces what is not UTF-8.
pub(crate) fn into_text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}
