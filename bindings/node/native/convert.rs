//! Plain data in both directions.

use napi::bindgen_prelude::{JsObjectValue, Null, Object, ToNapiValue};
use napi::{Env, Property, sys};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use subgrant::text::printable;

use crate::failure::{Failure, Fallible};

const MAX_SAFE_INTEGER: u128 = (1 << 53) - 1;

/// Reads an option object. An error names the option.
pub fn options<T: DeserializeOwned>(json: &str) -> Fallible<T> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(
        |error| {
            let (option, why) = (error.path(), error.inner().to_string());
            // The caller wrote an object, so a position in its JSON would only mislead.
            let why = why.rsplit_once(" at line ").map_or(&*why, |(why, _)| why);
            Failure::new("invalid", printable(&format!("invalid option {option}: {why}")))
        },
    )
}

/// A value for JavaScript, with a `bigint` wherever a number would round.
pub struct Data(pub Value);

impl Data {
    pub fn of(value: &impl Serialize) -> Self {
        Self(serde_json::to_value(value).expect("the library's types have only text keys"))
    }
}

#[allow(unsafe_code, reason = "the trait's one method is unsafe")]
impl ToNapiValue for Data {
    unsafe fn to_napi_value(
        env: sys::napi_env,
        Self(value): Self,
    ) -> napi::Result<sys::napi_value> {
        // SAFETY: each arm hands the caller's live `env` to the same method of another type.
        unsafe {
            match value {
                Value::Null => Null::to_napi_value(env, Null),
                Value::Bool(flag) => bool::to_napi_value(env, flag),
                Value::String(text) => String::to_napi_value(env, text),
                Value::Number(number) => match number.as_i128() {
                    Some(large) if large.unsigned_abs() > MAX_SAFE_INTEGER => {
                        i128::to_napi_value(env, large)
                    }
                    _ => f64::to_napi_value(env, number.as_f64().unwrap_or(f64::NAN)),
                },
                Value::Array(items) => {
                    Vec::to_napi_value(env, items.into_iter().map(Self).collect())
                }
                Value::Object(fields) => {
                    Object::to_napi_value(env, object(&Env::from_raw(env), fields)?)
                }
            }
        }
    }
}

/// Defines each field, since assigning one called `__proto__` would hide it.
fn object(env: &Env, fields: serde_json::Map<String, Value>) -> napi::Result<Object<'_>> {
    let properties = fields.into_iter().map(|(name, value)| {
        Property::new().with_name(env, name)?.with_napi_value(env, Data(value))
    });
    let mut object = Object::new(env)?;
    object.define_properties(&properties.collect::<napi::Result<Vec<_>>>()?)?;
    Ok(object)
}
