//! Copies a guarded tool's arguments.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString};
use subgrant::limits;
use subgrant_bindings::Room;

use crate::convert::{Argument, module};
use crate::error::Error;
use crate::json;

/// `copy.deepcopy`, which for plain data would take many times as long as the decision.
#[pyfunction]
#[pyo3(name = "_deepcopy")]
pub fn deepcopy(value: Bound<'_, PyAny>) -> PyResult<Bound<'_, PyAny>> {
    if let Some(copy) = plain(value.clone(), 0, &mut Room::default()) {
        return Ok(copy);
    }
    module!(value.py(), "copy")?.call_method1("deepcopy", (&value,)).or_else(|error| {
        match json::read(Argument::new("arguments", &value)) {
            // Too deep to copy is too deep to allow: leave it to the verifier, which audits that.
            Err(Error::Library(_)) => Ok(value),
            _ => Err(error),
        }
    })
}

/// None unless it is all dicts, lists and scalars, with no subclass and within JSON's limits.
fn plain<'py>(
    value: Bound<'py, PyAny>,
    depth: usize,
    room: &mut Room,
) -> Option<Bound<'py, PyAny>> {
    if is_scalar(&value) {
        return Some(value);
    }
    if depth >= limits::JSON_DEPTH {
        return None;
    }
    if let Ok(list) = value.cast_exact::<PyList>() {
        let mut items = room.items(list.len()).ok()?;
        for item in list {
            items.push(plain(item, depth + 1, room)?);
        }
        return Some(PyList::new(value.py(), items).ok()?.into_any());
    }
    let copy = value.cast_exact::<PyDict>().ok()?.copy().ok()?;
    room.items::<()>(copy.len()).ok()?;
    for (key, item) in copy.iter().filter(|(_, item)| !is_scalar(item)) {
        // Another kind of key may hash differently now, and so grow the dict under the loop.
        let key = key.cast_exact::<PyString>().ok()?;
        copy.set_item(key, plain(item, depth + 1, room)?).ok()?;
    }
    Some(copy.into_any())
}

fn is_scalar(value: &Bound<'_, PyAny>) -> bool {
    value.is_exact_instance_of::<PyString>()
        || value.is_exact_instance_of::<PyInt>()
        || value.is_exact_instance_of::<PyFloat>()
        || value.is_exact_instance_of::<PyBool>()
        || value.is_none()
}
