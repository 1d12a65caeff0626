//! Plain data in both directions.

use std::io::{self, Write};

use napi_derive::napi;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::ser::{CompactFormatter, Formatter};
use subgrant::text;

use crate::failure::{Failure, Fallible};
use crate::frame::Frame;

const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// Reads an option object. An error names the option.
pub fn options<T: DeserializeOwned>(frame: &[u8]) -> Fallible<T> {
    serde_path_to_error::deserialize(Frame(frame).value()?).map_err(|error| {
        let message = format!("invalid option {}: {}", error.path(), error.inner());
        Failure::new("invalid", text::printable(&message))
    })
}

/// JSON for `parse` in `src/convert.ts`, which is far quicker than building objects from here.
pub fn data(value: &impl Serialize) -> String {
    let mut json = serde_json::Serializer::with_formatter(Vec::with_capacity(512), Bigints);
    value.serialize(&mut json).expect("the library's types have only text keys");
    String::from_utf8(json.into_inner()).expect("JSON is UTF-8")
}

/// Marks each integer that a JavaScript number would round.
struct Bigints;

impl Formatter for Bigints {
    fn write_u64<W: ?Sized + Write>(&mut self, json: &mut W, value: u64) -> io::Result<()> {
        match value {
            ..=MAX_SAFE_INTEGER => CompactFormatter.write_u64(json, value),
            _ => write_bigint(json, value.into()),
        }
    }

    fn write_i64<W: ?Sized + Write>(&mut self, json: &mut W, value: i64) -> io::Result<()> {
        match value.unsigned_abs() {
            ..=MAX_SAFE_INTEGER => CompactFormatter.write_i64(json, value),
            _ => write_bigint(json, value.into()),
        }
    }
}

fn write_bigint<W: ?Sized + Write>(json: &mut W, value: i128) -> io::Result<()> {
    write!(json, r#"{{"$serde_json::private::bigint":"{value}"}}"#)
}

#[napi]
pub fn quote(text: String) -> String {
    text::quote(&text)
}

#[napi]
pub fn redact(text: String) -> String {
    text::redact(&text).into()
}
