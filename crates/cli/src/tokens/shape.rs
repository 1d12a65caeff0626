//! The shape that a lead expects of a report's payload, as a JSON Schema.

use std::collections::HashSet;

use anyhow::anyhow;
use jsonschema::paths::Location;
use jsonschema::{OutputUnit, Validator};
use serde_json::Value;
use subgrant::ReportError;

/// The validator keeps a record of each value with its whole JSON pointer, so one long name above
/// many values would cost their product. These bound the bytes of all the records.
const RECORDS_BYTES: usize = 64 << 20;
const BYTES_PER_RECORD: usize = 128;

pub struct Shape(Validator);

impl Shape {
    /// Refuses a schema that is invalid, or whose `$ref` leads out of it.
    pub fn new(schema: &Value) -> anyhow::Result<Self> {
        let validator = jsonschema::options().should_validate_formats(true).build(schema);
        validator.map(Self).map_err(|error| anyhow!("{error}"))
    }

    /// The payload without the fields, at any depth, that the schema does not describe.
    pub fn fit(&self, mut payload: Value) -> Result<Value, ReportError> {
        if records_bytes(&payload, 0) > RECORDS_BYTES {
            return Err(ReportError::Shape("it has too many values, or too long names".into()));
        }
        self.check(&payload, "")?;
        let mut described = HashSet::new();
        collect_described(&self.0.evaluate(&payload).root(), &mut described);
        drop_others(&mut payload, &Location::new(), &described);
        self.check(&payload, " once the fields that the schema does not describe are dropped")?;
        Ok(payload)
    }

    /// The error names the schema's rule and none of the child's words, which the lead has not
    /// agreed to read.
    fn check(&self, payload: &Value, when: &str) -> Result<(), ReportError> {
        self.0.validate(payload).map_err(|error| {
            ReportError::Shape(format!("it breaks the rule at #{}{when}", error.schema_path()))
        })
    }
}

fn records_bytes(value: &Value, pointer_bytes: usize) -> usize {
    const INDEX_BYTES: usize = "/999999".len();
    let own = BYTES_PER_RECORD + pointer_bytes;
    let add = |sum: usize, value, name_bytes| {
        sum.saturating_add(records_bytes(value, pointer_bytes + name_bytes))
    };
    match value {
        Value::Object(fields) => {
            fields.iter().fold(own, |sum, (name, field)| add(sum, field, 1 + name.len()))
        }
        Value::Array(items) => items.iter().fold(own, |sum, item| add(sum, item, INDEX_BYTES)),
        _ => own,
    }
}

/// Notes each place in the payload to which a part of the schema applied, and held.
fn collect_described(unit: &OutputUnit<'_>, described: &mut HashSet<String>) {
    if unit.valid() {
        described.insert(unit.instance_location().as_str().to_owned());
        unit.children().for_each(|child| collect_described(&child, described));
    }
}

fn drop_others(value: &mut Value, place: &Location, described: &HashSet<String>) {
    match value {
        Value::Object(fields) => fields.retain(|name, field| {
            let place = place.join(name);
            let is_described = described.contains(place.as_str());
            if is_described {
                drop_others(field, &place, described);
            }
            is_described
        }),
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                drop_others(item, &place.join(index), described);
            }
        }
        _ => {}
    }
}
