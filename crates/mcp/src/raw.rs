//! Edits a server's JSON one level at a time, so that all below that level stays as it was written.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Deserialize, DeserializeOwned, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// A JSON object whose members are still text.
#[derive(Default)]
pub(crate) struct Object<'a>(BTreeMap<String, Cow<'a, str>>);

impl<'a> Object<'a> {
    pub(crate) fn parse(json: &'a str) -> Option<Self> {
        serde_json::from_str(json).ok()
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

    /// Takes a member out, and gives its JSON text.
    pub(crate) fn remove(&mut self, name: &str) -> Option<Cow<'a, str>> {
        self.0.remove(name)
    }

    /// The bytes of its members' values.
    pub(crate) fn bytes(&self) -> usize {
        self.0.values().map(|json| json.len()).sum()
    }

    /// Its JSON text without the braces, so that more members can follow.
    pub(crate) fn members(&self) -> impl fmt::Display {
        fmt::from_fn(|f| {
            self.0.iter().enumerate().try_for_each(|(index, (name, json))| {
                let comma = if index == 0 { "" } else { "," };
                write!(f, "{comma}{}:{json}", Value::from(name.as_str()))
            })
        })
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Object<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let members = BTreeMap::<String, &RawValue>::deserialize(deserializer)?;
        Ok(Self(members.into_iter().map(|(name, raw)| (name, raw.get().into())).collect()))
    }
}

impl fmt::Display for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{{}}}", self.members())
    }
}

/// Puts JSON text on one line. JSON has line breaks only where a space will do.
pub(crate) fn one_line(json: &str) -> Cow<'_, str> {
    match memchr::memchr2(b'\n', b'\r', json.as_bytes()) {
        Some(_) => json.replace(['\n', '\r'], " ").into(),
        None => json.into(),
    }
}

/// A server's bytes as text. Like its clients, the proxy replaces what is not UTF-8.
pub(crate) fn text(bytes: &[u8]) -> Cow<'_, str> {
    // The strict check is many times faster than the lossy one.
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}
