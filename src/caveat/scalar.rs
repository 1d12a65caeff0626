//! The JSON values that an argument rule can name, compared without rounding.

use std::cmp::Ordering;

use minicbor::data::Type;
use serde_json::Value;

use crate::wire::{Malformed, Reader, Sink, Writer};

/// From here on a double stands for more than one integer.
const EXACT_FLOATS: f64 = (1_u64 << 53) as f64;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scalar<'a> {
    Null,
    Bool(bool),
    Number(Number),
    Text(&'a str),
}

impl<'a> Scalar<'a> {
    /// None for an array or an object.
    pub fn of(value: &'a Value) -> Option<Self> {
        Some(match value {
            Value::Null => Self::Null,
            Value::Bool(value) => Self::Bool(*value),
            Value::Number(number) => Self::Number(match number.as_i128() {
                Some(integer) => Number::Integer(integer),
                None => Number::Float(number.as_f64()?),
            }),
            Value::String(text) => Self::Text(text),
            Value::Array(_) | Value::Object(_) => return None,
        })
    }

    pub fn read(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        Ok(match reader.peek()? {
            Type::Null => reader.null().map(|()| Self::Null)?,
            Type::Bool => Self::Bool(reader.bool()?),
            Type::String => Self::Text(reader.text()?),
            Type::F64 => Self::Number(Number::Float(reader.float()?)),
            _ => Self::Number(Number::Integer(reader.int()?)),
        })
    }

    pub fn write<W: Sink>(self, writer: &mut Writer<W>) {
        match self {
            Self::Null => writer.null(),
            Self::Bool(value) => writer.bool(value),
            Self::Number(Number::Integer(value)) => writer.int(value),
            Self::Number(Number::Float(value)) => writer.float(value),
            Self::Text(text) => writer.text(text),
        };
    }

    pub fn to_json(self) -> String {
        match self {
            Self::Null => "null".into(),
            Self::Bool(value) => value.to_string(),
            Self::Number(Number::Integer(value)) => value.to_string(),
            Self::Number(Number::Float(value)) => Value::from(value).to_string(),
            Self::Text(text) => Value::from(text).to_string(),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    /// The whole part and the fraction; none for a float that may have been rounded.
    pub fn exact(self) -> Option<(i128, f64)> {
        match self {
            Self::Integer(value) => Some((value, 0.0)),
            Self::Float(value) => {
                (value.abs() < EXACT_FLOATS).then(|| (value as i128, value.fract()))
            }
        }
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.exact()?.partial_cmp(&other.exact()?)
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}
