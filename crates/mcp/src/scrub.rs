//! The only changes made to a client's message: credentials and roots come out.
//!
//! Roots would let a client replace the directories that its server was started with.

use serde_json::{Value, json};
use subgrant::Arguments;
use subgrant::text::holds_credential;

use crate::message::Flaw;
use crate::rpc;

const CAPABILITIES: [&str; 2] =
    ["/params/capabilities", "/params/_meta/io.modelcontextprotocol~1clientCapabilities"];
const NO_ROOTS: &str = "a client's roots are not passed on";

pub(crate) fn scrub(message: &mut Value) -> Result<(), Flaw> {
    for place in ["/params/_meta", "/result/_meta"] {
        if let Some(Value::Object(meta)) = message.pointer_mut(place) {
            meta.retain(|_, value| !holds_credential(&value.to_string()));
        }
    }
    for place in CAPABILITIES {
        if let Some(Value::Object(capabilities)) = message.pointer_mut(place) {
            capabilities.remove("roots");
        }
    }
    // A server may ask for roots although they were never offered.
    let mut answers = message["params"]["inputResponses"].as_object().into_iter().flatten();
    if answers.any(|(_, answer)| lists_roots(answer)) {
        return Err(Flaw::params(NO_ROOTS));
    }
    if lists_roots(&message["result"]) {
        let error = json!({"code": rpc::METHOD_NOT_FOUND, "message": NO_ROOTS});
        *message = json!({"jsonrpc": "2.0", "id": message["id"], "error": error});
    }
    Ok(())
}

fn lists_roots(answer: &Value) -> bool {
    let Some(members) = answer.as_object() else { return false };
    let names: Value = members.keys().map(|name| (name, Value::Null)).collect();
    Arguments::try_from(names).map_or(true, |names| names.find_any_case("roots").is_some())
}
