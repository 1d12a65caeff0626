//! JSON values to and from Python's.

use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use serde::Serialize;
use serde_json::{Number, Value};
use subgrant::{Arguments, limits};
use subgrant_bindings::Room;

use crate::convert::{Argument, module};
use crate::error::{Result, invalid};

/// The JSON form of a value. What it cannot hold exactly is refused, never rounded or dropped.
pub fn read(argument: Argument<'_, '_>) -> Result<Value> {
    read_nested(argument, 0, &mut Room::default())
}

pub fn read_arguments(argument: Argument<'_, '_>) -> Result<Arguments> {
    Ok(read(argument)?.try_into()?)
}

fn read_nested(argument: Argument<'_, '_>, depth: usize, room: &mut Room) -> Result<Value> {
    if depth > limits::JSON_DEPTH {
        return Err(argument.invalid("nests too deep, or contains itself"));
    }
    let value = argument.value;
    if value.is_none() {
        Ok(Value::Null)
    } else if value.is_instance_of::<PyString>() {
        Ok(room.text(argument.text()?)?.into())
    } else if value.is_instance_of::<PyBool>() {
        argument.flag().map(Value::Bool)
    } else if value.is_instance_of::<PyInt>() {
        let number = value.extract::<i64>().map(Value::from);
        let number = number.or_else(|_| value.extract::<u64>().map(Value::from));
        number.map_err(|_| argument.invalid("does not fit 64 bits"))
    } else if value.is_instance_of::<PyFloat>() {
        let number = Number::from_f64(value.extract()?);
        number.map(Value::Number).ok_or_else(|| argument.invalid("is not a finite number"))
    } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
        let mut items = room.items(value.len()?)?;
        for item in value.try_iter()? {
            items.push(read_nested(Argument::new(argument.name, &item?), depth + 1, room)?);
        }
        Ok(Value::Array(items))
    } else if let Ok(dict) = value.cast::<PyDict>() {
        let mut entries = room.items(dict.len())?;
        // A copy, since reading a value may run Python, which may change the dict.
        for (key, item) in dict.copy()? {
            let key = Argument::new("a key of a dict", &key).text()?;
            entries
                .push((room.text(key)?, read_nested(Argument::new(key, &item), depth + 1, room)?));
        }
        Ok(Value::from_iter(entries))
    } else {
        let plain = match module!(value.py(), "subgrant._plain")?.call_method1("plain", (value,)) {
            Err(error) if error.is_instance_of::<PyKeyError>(value.py()) => {
                return Err(argument.invalid("has two fields of one name"));
            }
            plain => plain?,
        };
        if plain.is_none() {
            return Err(argument.is_not("a value that JSON can hold exactly"));
        }
        read_nested(Argument::new(argument.name, &plain), depth + 1, room)
    }
}

/// Dicts, lists and scalars, as `json.loads` gives them.
pub fn write<'py>(py: Python<'py>, value: &impl Serialize) -> Result<Bound<'py, PyAny>> {
    Ok(module!(py, "json")?.call_method1("loads", (to_text(value)?,))?)
}

/// An instance of the dataclass `class` of `subgrant._records`, or a list of them.
pub fn record<'py>(
    py: Python<'py>,
    class: &str,
    value: &impl Serialize,
) -> Result<Bound<'py, PyAny>> {
    let records = module!(py, "subgrant._records")?;
    Ok(records.call_method1("load", (class, to_text(value)?))?)
}

pub fn to_text(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| invalid("JSON", error.to_string()))
}
