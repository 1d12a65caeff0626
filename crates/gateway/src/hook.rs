//! Reads what a coding agent sends to a pre-tool hook.

use serde_json::Value;
use subgrant::{Arguments, Reason, json};

use crate::{Call, Kind};

impl Call {
    /// The call in a hook's JSON: `tool_name`, `tool_input` and `cwd`. Input of any other shape
    /// makes a call that is denied and audited.
    pub fn hook(token: &str, input: &str) -> Self {
        parse(token, input).unwrap_or_else(|why| {
            Self::request(token, "hook")
                .refused(Reason::Argument, format!("the hook's input does not fit: {why}"))
        })
    }
}

fn parse(token: &str, input: &str) -> Result<Call, Box<dyn std::error::Error>> {
    let mut input = json::parse(input)?;
    let mut take = |field: &str| input.get_mut(field).map(Value::take).unwrap_or_default();
    let Value::String(name) = take("tool_name") else {
        return Err("it has no tool_name".into());
    };
    let arguments =
        Arguments::try_from(take("tool_input")).map_err(|error| format!("tool_input: {error}"))?;
    let call = Call::new(token, Kind::Hook, name, arguments);
    match take("cwd") {
        Value::String(cwd) if cwd.starts_with('/') => Ok(call.base(cwd)),
        Value::Null => Ok(call),
        _ => Err("its cwd is not an absolute path".into()),
    }
}
