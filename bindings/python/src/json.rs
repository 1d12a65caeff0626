//! JSON values to and from Python's.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use serde::Serialize;
use serde_json::{Number, Value};
use subgrant::{Arguments, limits};

use crate::convert::Argument;
use crate::error::{Result, invalid};

/// The JSON form of a value. What it cannot hold exactly is refused, never rounded or dropped.
pub fn read(argument: Argument<'_, '_>) -> Result<Value> {
    read_nested(argument, 0)
}

pub fn read_arguments(argument: Argument<'_, '_>) -> Result<Arguments> {
    Ok(read(argument)?.try_into()?)
}

fn read_nested(argument: Argument<'_, '_>, depth: usize) -> Result<Value> {
    if depth > limits::JSON_DEPTH {
        return Err(argument.invalid("nests too deep, or contains itself"));
    }
    let value = argument.value;
    let below = |item: Argument<'_, '_>| read_nested(item, depth + 1);
    if value.is_none() {
        Ok(Value::Null)
    } else if value.is_instance_of::<PyString>() {
        argument.string().map(Value::String)
    } else if value.is_instance_of::<PyBool>() {
        argument.flag().map(Value::Bool)
    } else if value.is_instance_of::<PyInt>() {
        let number = value.extract().ok().and_then(Number::from_i128);
        number.map(Value::Number).ok_or_else(|| argument.invalid("does not fit 64 bits"))
    } else if value.is_instance_of::<PyFloat>() {
        let number = Number::from_f64(value.extract()?);
        number.map(Value::Number).ok_or_else(|| argument.invalid("is not a finite number"))
    } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
        argument.list(below).map(Value::Array)
    } else if value.is_instance_of::<PyDict>() {
        Ok(argument.entries(below)?.into_iter().collect())
    } else {
        let plain = value.py().import("subgrant._plain")?.call_method1("plain", (value,))?;
        if plain.is_none() {
            return Err(argument.is_not("a value that JSON can hold exactly"));
        }
        below(Argument::new(argument.name, &plain))
    }
}

/// Dicts, lists and scalars, as `json.loads` gives them.
pub fn write<'py>(py: Python<'py>, value: &impl Serialize) -> Result<Bound<'py, PyAny>> {
    Ok(py.import("json")?.call_method1("loads", (to_text(value)?,))?)
}

/// An instance of the dataclass `class` of `subgrant._records`, or a list of them.
pub fn record<'py>(
    py: Python<'py>,
    class: &str,
    value: &impl Serialize,
) -> Result<Bound<'py, PyAny>> {
    let records = py.import("subgrant._records")?;
    Ok(records.call_method1("load", (records.getattr(class)?, write(py, value)?))?)
}

pub fn to_text(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| invalid("JSON", error.to_string()))
}
