//! JSON that every reader takes the same way, so that a tool gets what the verifier checked.

use std::cell::Cell;
use std::fmt;
use std::str::FromStr;

use hashbrown::HashSet;
use serde::de::{DeserializeSeed, Error as _, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, map};

use crate::caveat::Scalar;
use crate::text::{self, quote};
use crate::wire::{Sink, Writer};
use crate::{Error, limits};

/// Parses JSON, refusing what readers disagree on: a repeated or reserved key, or an integer
/// past 64 bits.
///
/// # Errors
/// On those, on bad syntax, and past [`limits::JSON_BYTES`] or [`limits::JSON_DEPTH`].
pub fn parse(json: &str) -> Result<Value, Error> {
    if json.len() > limits::JSON_BYTES {
        return Err(Error::invalid("JSON", "it is longer than 16 MiB"));
    }
    let wide_number = Cell::new(false);
    let mut deserializer = serde_json::Deserializer::from_str(text::trim(json));
    let value = (Strict { wide_number: &wide_number, depth: 0 }.deserialize(&mut deserializer))
        .and_then(|value| deserializer.end().map(|()| value))
        .map_err(|error| Error::invalid("JSON", error))?;
    // The parser hands over such an integer already rounded, just as it does `1e30`.
    if wide_number.get() && has_wide_integer(json) {
        return Err(Error::invalid("JSON", TOO_WIDE));
    }
    Ok(value)
}

/// Whether well-formed JSON spells, outside its strings, an integer that does not fit 64 bits.
fn has_wide_integer(json: &str) -> bool {
    let (mut in_string, mut escaped) = (false, false);
    let mut words = json.split(|c: char| {
        in_string ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        in_string || !(c.is_ascii_alphanumeric() || "+-.".contains(c))
    });
    words.any(|word| {
        let digits = word.strip_prefix('-').unwrap_or(word);
        let is_integer = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        is_integer && word.parse::<i64>().is_err() && word.parse::<u64>().is_err()
    })
}

/// An action's arguments: a JSON object in which, at any depth, no two keys differ only by case.
#[derive(Clone, Default, PartialEq, Serialize)]
pub struct Arguments(Map<String, Value>);

impl Arguments {
    /// The value of a top-level argument.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    /// All of them.
    pub fn as_map(&self) -> &Map<String, Value> {
        &self.0
    }

    /// The key that a tool which ignores case would take for `name`.
    pub fn find_any_case(&self, name: &str) -> Option<&str> {
        self.0.keys().map(String::as_str).find(|key| fold_case(key).eq(fold_case(name)))
    }
}

impl TryFrom<Value> for Arguments {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self, Error> {
        check_depth(&value)?;
        check_keys(&value)?;
        match value {
            Value::Object(arguments) => Ok(Self(arguments)),
            _ => Err(Error::invalid("arguments", "they are not a JSON object")),
        }
    }
}

impl FromStr for Arguments {
    type Err = Error;

    fn from_str(json: &str) -> Result<Self, Error> {
        parse(json)?.try_into()
    }
}

/// As strict as [`parse`]. With no text to look at, it refuses every number past 64 bits.
impl<'de> Deserialize<'de> for Arguments {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let wide_number = Cell::new(false);
        let value = Strict { wide_number: &wide_number, depth: 0 }.deserialize(deserializer)?;
        if wide_number.get() {
            return Err(D::Error::custom(TOO_WIDE));
        }
        value.try_into().map_err(D::Error::custom)
    }
}

/// Reads back arguments that were checked before they were stored.
pub(crate) fn stored_arguments<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Arguments, D::Error> {
    Value::deserialize(deserializer)?.try_into().map_err(D::Error::custom)
}

/// Shows the names only: values may be secrets.
impl fmt::Debug for Arguments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

/// Upper case first, so that `ſ` and the Kelvin sign meet `s` and `k`, as they do in Go.
fn fold_case(key: &str) -> impl Iterator<Item = char> {
    key.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase)
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value
        .as_array()
        .into_iter()
        .flatten()
        .chain(value.as_object().into_iter().flat_map(Map::values))
}

fn check_keys(value: &Value) -> Result<(), Error> {
    if value
        .as_object()
        .is_some_and(|object| object.keys().any(|key| key.starts_with(RESERVED_PREFIX)))
    {
        return Err(Error::invalid("arguments", RESERVED));
    }
    let is_folded =
        |key: &String| key.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase());
    if let Some(object) = value.as_object().filter(|object| !object.keys().all(is_folded)) {
        let mut seen = HashSet::with_capacity(object.len());
        let folded = |key: &str| {
            if key.is_ascii() { key.to_ascii_lowercase() } else { fold_case(key).collect() }
        };
        if let Some(key) = object.keys().find(|key| !seen.insert(folded(key))) {
            return Err(Error::invalid(
                "arguments",
                format_args!("key {} differs from another only by case", quote(key)),
            ));
        }
    }
    children(value).try_for_each(check_keys)
}

/// `serde_json` reads an object with such a key as another value altogether.
const RESERVED_PREFIX: &str = "$serde_json::private::";
const RESERVED: &str = "a key starts with $serde_json::private::, which is reserved";
const TOO_WIDE: &str = "a number does not fit 64 bits; send it as a string";
const TOO_DEEP: &str = "it nests more than 64 levels deep";

pub(crate) fn check_depth(value: &Value) -> Result<(), Error> {
    fn fits(value: &Value, depth: usize) -> bool {
        depth <= limits::JSON_DEPTH && children(value).all(|child| fits(child, depth + 1))
    }
    if fits(value, 0) { Ok(()) } else { Err(Error::invalid("JSON", TOO_DEEP)) }
}

/// Writes a value for a digest: keys in byte order, integers and floats kept apart.
pub(crate) fn write<W: Sink>(writer: &mut Writer<W>, value: &Value) {
    match value {
        Value::Object(object) => write_object(writer, object),
        Value::Array(elements) => {
            writer.array(elements.len());
            elements.iter().for_each(|element| write(writer, element));
        }
        scalar => Scalar::of(scalar).unwrap_or(Scalar::Null).write(writer),
    }
}

pub(crate) fn write_object<W: Sink>(writer: &mut Writer<W>, object: &Map<String, Value>) {
    writer.map(object.len());
    let write_entry = |(key, value): (&String, &Value)| write(writer.text(key), value);
    if object.keys().is_sorted() {
        return object.iter().for_each(write_entry);
    }
    // Any crate in the build can make `serde_json` keep keys in the order of insertion.
    let mut entries: Vec<_> = object.iter().collect();
    entries.sort_unstable_by_key(|&(key, _)| key);
    entries.into_iter().for_each(write_entry);
}

#[derive(Clone, Copy)]
struct Strict<'a> {
    wide_number: &'a Cell<bool>,
    depth: usize,
}

impl Strict<'_> {
    fn below(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }
}

impl<'de> DeserializeSeed<'de> for Strict<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.depth > limits::JSON_DEPTH {
            return Err(D::Error::custom(TOO_DEEP));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Strict<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        if value.abs() >= i64::MAX as f64 {
            self.wide_number.set(true);
        }
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| elements.next_element_seed(self.below()).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            if key.starts_with(RESERVED_PREFIX) {
                return Err(A::Error::custom(RESERVED));
            }
            match object.entry(key) {
                map::Entry::Vacant(entry) => entry.insert(entries.next_value_seed(self.below())?),
                map::Entry::Occupied(entry) => {
                    return Err(A::Error::custom(format_args!(
                        "key {} is repeated",
                        quote(entry.key())
                    )));
                }
            };
        }
        Ok(object.into())
    }
}
