//! JSON values to and from Python's.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use serde::Serialize;
use serde_json::{Number, Value};
use subgrant::{Arguments, limits};

use crate::convert::{Argument, module};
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
        let number = value.extract::<i64>().map(Value::from);
        let number = number.or_else(|_| value.extract::<u64>().map(Value::from));
        number.map_err(|_| argument.invalid("does not fit 64 bits"))
    } else if value.is_instance_of::<PyFloat>() {
        let number = Number::from_f64(value.extract()?);
        number.map(Value::Number).ok_or_else(|| argument.invalid("is not a finite number"))
    } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
        argument.list(below).map(Value::Array)
    } else if value.is_instance_of::<PyDict>() {
        argument.entries::<String, _>(below).map(Value::from_iter)
    } else {
        let plain = module!(value.py(), "subgrant._plain")?.call_method1("plain", (value,))?;
        if plain.is_none() {
            return Err(argument.is_not("a value that JSON can hold exactly"));
        }
        below(Argument::new(argument.name, &plain))
    }
}

/// `copy.deepcopy`, which for plain data would take many times as long as the decision.
#[pyfunction]
#[pyo3(name = "_deepcopy")]
pub fn deepcopy(value: Bound<'_, PyAny>) -> PyResult<Bound<'_, PyAny>> {
    copy_plain(value.clone(), 0)
        .map_or_else(|| module!(value.py(), "copy")?.call_method1("deepcopy", (&value,)), Ok)
}

/// None unless it is all dicts, lists and scalars, with no subclass and no cycle.
fn copy_plain(value: Bound<'_, PyAny>, depth: usize) -> Option<Bound<'_, PyAny>> {
    let below = |item| (depth < limits::JSON_DEPTH).then(|| copy_plain(item, depth + 1))?;
    if let Ok(list) = value.cast_exact::<PyList>() {
        let items: Vec<_> = list.iter().map(below).collect::<Option<_>>()?;
        return Some(PyList::new(value.py(), items).ok()?.into_any());
    }
    if let Ok(dict) = value.cast_exact::<PyDict>() {
        let copy = dict.copy().ok()?;
        for (key, item) in copy.iter().filter(|(_, item)| !is_scalar(item)) {
            copy.set_item(key, below(item)?).ok()?;
        }
        return Some(copy.into_any());
    }
    is_scalar(&value).then_some(value)
}

fn is_scalar(value: &Bound<'_, PyAny>) -> bool {
    value.is_exact_instance_of::<PyString>()
        || value.is_exact_instance_of::<PyInt>()
        || value.is_exact_instance_of::<PyFloat>()
        || value.is_exact_instance_of::<PyBool>()
        || value.is_none()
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
