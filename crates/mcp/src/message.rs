//! Reads what a client sent into a message that has only one meaning.

use std::fmt;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::{Map, Value};
use subgrant::text::{holds_credential, quote};
use subgrant::{Arguments, Reason};
use subgrant_gateway::{Call, Kind};

use crate::method::Method;
use crate::rpc::{self, Id};
use crate::{limits, scrub};

pub(crate) const INITIALIZED: &str = "notifications/initialized";
pub(crate) const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";
const LISTEN_FILTERS: [&str; 5] = [
    "toolsListChanged",
    "promptsListChanged",
    "resourcesListChanged",
    "resourceSubscriptions",
    "taskIds",
];

/// Screens one message from a client, before any token is looked at.
///
/// # Errors
/// If it is not one JSON-RPC message of a known method, if a server could read it otherwise than
/// the proxy does, or if it would carry a credential to the server.
pub fn screen(bytes: &[u8]) -> Result<Message, Rejected> {
    read(bytes).map_err(|flaw| Rejected::of(bytes, flaw))
}

/// A client's message that passed [`screen`].
pub struct Message {
    /// All but the arguments, which are in `need`.
    value: Value,
    text: String,
    /// None for a notification, and for a response to the server's own request.
    pub(crate) id: Option<Id>,
    /// None for a response.
    pub(crate) method: Option<Method>,
    need: Need,
}

/// What the token must allow.
enum Need {
    /// Nothing, but it must stand.
    Standing,
    Tool(String, Arc<Arguments>),
    Prompt(String, Arc<Arguments>),
    /// One URI or more.
    Resources(Vec<String>),
}

impl Message {
    /// What the server gets: one line, written from the value that was checked.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn into_text(self) -> String {
        self.text
    }

    /// The tool that it calls, and the arguments.
    pub(crate) fn tool(&self) -> Option<(&str, &Arguments)> {
        match &self.need {
            Need::Tool(name, arguments) => Some((name, arguments)),
            _ => None,
        }
    }

    /// What the gateway decides on, and what a bound token's proofs are for. There is one call,
    /// unless the message listens to several resources.
    pub(crate) fn calls(&self, token: &str) -> Vec<Call> {
        match &self.need {
            Need::Standing => vec![Call::request(token, self.audit_name())],
            Need::Tool(name, arguments) => {
                vec![Call::tool(token, name, Arguments::default()).sharing(Arc::clone(arguments))]
            }
            Need::Prompt(name, arguments) => {
                vec![Call::prompt(token, name, Arguments::default()).sharing(Arc::clone(arguments))]
            }
            Need::Resources(uris) => uris.iter().map(|uri| Call::resource(token, uri)).collect(),
        }
    }

    pub(crate) fn needs_scope(&self) -> bool {
        !matches!(self.need, Need::Standing)
    }

    pub(crate) fn rejected(&self, flaw: Flaw) -> Rejected {
        let name = self.audit_name().to_owned();
        Rejected { id: self.id.clone(), name, is_notification: self.id.is_none(), flaw }
    }

    pub(crate) fn method_name(&self) -> Option<&str> {
        self.value["method"].as_str()
    }

    pub(crate) fn lists_tools(&self) -> bool {
        self.method == Some(Method::List(Kind::Tool))
    }

    fn audit_name(&self) -> &str {
        self.method_name().unwrap_or("response")
    }

    pub(crate) fn params(&self) -> &Value {
        &self.value["params"]
    }

    /// The tool, prompt, resource or task that it is about.
    pub(crate) fn name(&self) -> Option<&str> {
        self.params()[self.method?.naming_parameter()?].as_str()
    }

    /// The revision that it names, as each request does from 2026-07-28 on.
    pub(crate) fn revision(&self) -> Option<&str> {
        self.params()["_meta"][PROTOCOL_VERSION].as_str()
    }

    /// Whether it answers, cancels or reports on another message.
    pub(crate) fn refers_to_a_request(&self) -> bool {
        self.id.is_none() && self.method_name() != Some(INITIALIZED)
    }

    /// The request that it cancels.
    pub(crate) fn cancels(&self) -> Option<Id> {
        let cancels = self.method_name() == Some("notifications/cancelled");
        Id::new(&self.params()["requestId"]).filter(|_| cancels)
    }

    /// Every task id that it mentions.
    pub(crate) fn tasks(&self) -> impl Iterator<Item = &Value> {
        let params = self.params();
        let related = [params, &self.value["result"]].map(|part| &part["_meta"][RELATED_TASK]);
        let listened = params["notifications"]["taskIds"].as_array().into_iter().flatten();
        let own = params.get("taskId").filter(|_| self.method != Some(Method::Notification));
        related.into_iter().filter_map(|task| task.get("taskId")).chain(own).chain(listened)
    }
}

/// Why a client's message goes no further.
#[derive(Debug)]
pub struct Rejected {
    pub(crate) id: Option<Id>,
    /// The method, as far as it can be told, for the audit log.
    pub(crate) name: String,
    /// Whether it is a notification, which JSON-RPC never answers.
    pub(crate) is_notification: bool,
    pub(crate) flaw: Flaw,
}

#[derive(Debug)]
pub(crate) struct Flaw {
    pub(crate) code: i32,
    pub(crate) why: String,
}

impl Flaw {
    pub(crate) fn new(code: i32, why: impl ToString) -> Self {
        Self { code, why: why.to_string() }
    }

    pub(crate) fn request(why: impl ToString) -> Self {
        Self::new(rpc::INVALID_REQUEST, why)
    }

    pub(crate) fn params(why: impl ToString) -> Self {
        Self::new(rpc::INVALID_PARAMS, why)
    }

    pub(crate) fn too_long() -> Self {
        Self::request("the message is longer than 16 MiB")
    }

    pub(crate) fn reason(&self) -> Reason {
        if self.code == rpc::METHOD_NOT_FOUND { Reason::UnknownTool } else { Reason::Argument }
    }
}

impl Rejected {
    /// Reads the id leniently, so that the client is not left waiting.
    pub(crate) fn of(bytes: &[u8], flaw: Flaw) -> Self {
        #[derive(Default, Deserialize)]
        struct Envelope {
            id: Option<Value>,
            method: Option<String>,
        }
        let Envelope { id, method } = serde_json::from_slice(bytes).unwrap_or_default();
        Self {
            is_notification: method.is_some() && id.is_none(),
            id: id.as_ref().and_then(Id::new).filter(|_| method.is_some()),
            name: method.filter(|name| name.len() <= 128).unwrap_or_else(|| "message".into()),
            flaw,
        }
    }
}

impl fmt::Display for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.flaw.why)
    }
}

impl std::error::Error for Rejected {}

fn read(bytes: &[u8]) -> Result<Message, Flaw> {
    let text = str::from_utf8(bytes).map_err(|error| Flaw::new(rpc::PARSE_ERROR, error))?;
    let mut value =
        subgrant::json::parse(text).map_err(|error| Flaw::new(rpc::PARSE_ERROR, error))?;
    let (id, method) = read_envelope(&value)?;
    scrub::scrub(&mut value)?;
    let text = serde_json::to_string(&value).map_err(Flaw::request)?;
    let params = &mut value["params"];
    let need = method.map_or(Ok(Need::Standing), |method| read_need(method, params))?;
    if holds_credential(&text) {
        return Err(Flaw::params("it holds a token or key, which must not reach the server"));
    }
    Ok(Message { value, text, id, method, need })
}

fn read_envelope(message: &Value) -> Result<(Option<Id>, Option<Method>), Flaw> {
    let members = (message.as_object().filter(|_| message["jsonrpc"] == "2.0"))
        .ok_or_else(|| Flaw::request("it is not a single JSON-RPC 2.0 message"))?;
    let Some(name) = members.get("method") else {
        let outcome = if members.contains_key("result") { "result" } else { "error" };
        allow_only(members, &["jsonrpc", "id", outcome]).map_err(Flaw::request)?;
        return match message[outcome] {
            Value::Object(_) => Ok((None, None)),
            _ => Err(Flaw::request("it has no method, result or error")),
        };
    };
    allow_only(members, &["jsonrpc", "id", "method", "params"]).map_err(Flaw::request)?;
    let name = name.as_str().ok_or_else(|| Flaw::request("its method is not a string"))?;
    let method = Method::named(name).ok_or_else(|| {
        Flaw::new(rpc::METHOD_NOT_FOUND, format!("method {} is not passed on", quote(name)))
    })?;
    if !matches!(message["params"], Value::Null | Value::Object(_)) {
        return Err(Flaw::params("its params are not an object"));
    }
    let id = match (method, members.get("id")) {
        (Method::Notification, None) => None,
        (Method::Notification, Some(_)) => return Err(Flaw::request("a notification has no id")),
        (_, id) => Some(id.and_then(Id::new).ok_or_else(|| {
            Flaw::request("a request needs an id: a short string, or an integer below 2^53")
        })?),
    };
    Ok((id, Some(method)))
}

fn read_need(method: Method, params: &mut Value) -> Result<Need, Flaw> {
    if let Some((params, known)) = params.as_object().zip(method.parameters()) {
        allow_only(params, known).map_err(Flaw::params)?;
    }
    Ok(match method {
        Method::Harmless | Method::Notification | Method::List(_) | Method::ListTasks => {
            Need::Standing
        }
        Method::UseTask | Method::TaskResult => string(params, "taskId").map(|_| Need::Standing)?,
        Method::CallTool => {
            Need::Tool(string(params, "name")?, take_arguments(params, "/arguments")?)
        }
        Method::GetPrompt => {
            Need::Prompt(string(params, "name")?, take_arguments(params, "/arguments")?)
        }
        Method::ReadResource | Method::Subscribe => Need::Resources(vec![uri(&params["uri"])?]),
        Method::Listen => read_listen(&params["notifications"])?,
        Method::Complete => read_completion(params)?,
    })
}

fn read_listen(filters: &Value) -> Result<Need, Flaw> {
    let members = filters.as_object().ok_or_else(|| Flaw::params("it names no notifications"))?;
    allow_only(members, &LISTEN_FILTERS).map_err(Flaw::params)?;
    let list = |name: &str| match &filters[name] {
        Value::Null => Ok(&[][..]),
        Value::Array(elements) => Ok(&elements[..]),
        _ => Err(Flaw::params(format!("{name} is not an array"))),
    };
    list("taskIds")?;
    Ok(match list("resourceSubscriptions")? {
        [] => Need::Standing,
        uris if uris.len() > limits::LISTENED_RESOURCES => {
            return Err(Flaw::params("it listens to more than 32 resources"));
        }
        uris => Need::Resources(uris.iter().map(uri).collect::<Result<_, _>>()?),
    })
}

/// A completion shows a little of a prompt or resource, so it takes the same scope.
fn read_completion(params: &mut Value) -> Result<Need, Flaw> {
    let target = params["ref"].clone();
    let members = target.as_object().ok_or_else(|| Flaw::params("it has no ref"))?;
    let (need, known) = match target["type"].as_str() {
        Some("ref/prompt") => (
            Need::Prompt(string(&target, "name")?, take_arguments(params, "/context/arguments")?),
            &["type", "name", "title"][..],
        ),
        Some("ref/resource") => (Need::Resources(vec![uri(&target["uri"])?]), &["type", "uri"][..]),
        _ => return Err(Flaw::params("its ref is neither a prompt nor a resource")),
    };
    allow_only(members, known).map_err(Flaw::params)?;
    Ok(need)
}

fn allow_only(object: &Map<String, Value>, known: &[&str]) -> Result<(), String> {
    match object.keys().find(|key| !known.contains(&key.as_str())) {
        Some(key) => Err(format!("member {} is not among {}", quote(key), known.join(", "))),
        None => Ok(()),
    }
}

fn string(object: &Value, name: &str) -> Result<String, Flaw> {
    let text = object[name].as_str().map(str::to_owned);
    text.ok_or_else(|| Flaw::params(format!("{name} is missing or is not a string")))
}

fn take_arguments(params: &mut Value, pointer: &str) -> Result<Arc<Arguments>, Flaw> {
    match params.pointer_mut(pointer).map(Value::take) {
        None | Some(Value::Null) => Ok(Arc::default()),
        Some(arguments) => arguments.try_into().map(Arc::new).map_err(Flaw::params),
    }
}

/// Rules compare a URI as text, and servers normalize it: `docs/../secret` must not pass as `docs/`.
fn uri(uri: &Value) -> Result<String, Flaw> {
    let text = uri.as_str().ok_or_else(|| Flaw::params("a URI is missing or is not a string"))?;
    let decoded = percent_decode_str(text).decode_utf8_lossy();
    let climbs = decoded.split(['/', '\\', '?', '#']).any(|segment| segment.trim() == "..");
    if climbs || text.contains(char::is_control) {
        return Err(Flaw::params(format!("URI {} holds .. or a control character", quote(text))));
    }
    Ok(text.to_owned())
}
