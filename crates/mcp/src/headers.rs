//! The headers of Streamable HTTP. Some repeat parts of the message, and must agree with it.

use std::borrow::Cow;

use axum::http::header::{ACCEPT, ALLOW, CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderMap, HeaderName, HeaderValue};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use subgrant::text::holds_credential;

use crate::message::{Flaw, Message};
use crate::mirror::Mirror;
use crate::rpc;

pub(crate) const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
pub(crate) const REVISION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub(crate) const METHOD: HeaderName = HeaderName::from_static("mcp-method");
pub(crate) const NAME: HeaderName = HeaderName::from_static("mcp-name");
pub(crate) const LAST_EVENT: HeaderName = HeaderName::from_static("last-event-id");
pub(crate) const PARAM_PREFIX: &str = "mcp-param-";
pub(crate) const JSON: &str = "application/json";
pub(crate) const EVENTS: &str = "text/event-stream";
pub(crate) const JSON_OR_EVENTS: &str = "application/json, text/event-stream";

const TRACE_PARENT: HeaderName = HeaderName::from_static("traceparent");
const TRACE_STATE: HeaderName = HeaderName::from_static("tracestate");
pub(crate) const FIRST_STATELESS_REVISION: &str = "2026-07-28";
const ENCODED: (&str, &str) = ("=?base64?", "?=");

/// MCP's own among a client's headers, one value of each.
pub(crate) fn of_mcp(sent: &HeaderMap) -> HeaderMap {
    let known = [ACCEPT, SESSION, REVISION, METHOD, NAME, LAST_EVENT, TRACE_PARENT, TRACE_STATE];
    let mut headers = HeaderMap::new();
    for (name, value) in sent {
        let is_known = known.contains(name) || is_param(name);
        if is_known && value.to_str().is_ok_and(|text| !holds_credential(text)) {
            headers.insert(name, value.clone());
        }
    }
    headers
}

/// The headers that the server gets. A client's `Mcp-Param-*` is never among them, and its
/// `Mcp-Method` and `Mcp-Name` only beside a message, which [`check_against`] has held them to.
pub(crate) fn for_server(
    sent: &HeaderMap,
    message: Option<&Message>,
    mirror: &Mirror,
) -> HeaderMap {
    let passes = |name| !is_param(name) && (message.is_some() || ![METHOD, NAME].contains(name));
    let passed = sent.iter().filter(|&(name, _)| passes(name));
    let mut headers = passed.map(|(name, value)| (name.clone(), value.clone())).collect();
    if let Some(message) = message {
        mirror.add_headers(message, &mut headers);
    }
    headers
}

/// Adds what a client that speaks HTTP would repeat of its message.
pub(crate) fn repeat(message: &Message, mirror: &Mirror, sent: &mut HeaderMap) {
    let Some(revision) = message.revision() else { return };
    let parts =
        [(REVISION, Some(revision)), (METHOD, message.method_name()), (NAME, message.name())];
    sent.extend(parts.into_iter().filter_map(|(name, text)| Some((name, encode(text?)))));
    mirror.add_headers(message, sent);
}

pub(crate) fn is_param(name: &HeaderName) -> bool {
    name.as_str().starts_with(PARAM_PREFIX)
}

/// The server's headers that the client gets.
pub(crate) fn for_client(sent: &HeaderMap) -> HeaderMap {
    let known = [CONTENT_TYPE, SESSION, REVISION, ALLOW, RETRY_AFTER];
    known.into_iter().filter_map(|name| Some((name.clone(), sent.get(name)?.clone()))).collect()
}

pub(crate) fn text<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

pub(crate) fn has_type(headers: &HeaderMap, essence: &str) -> bool {
    let given = text(headers, &CONTENT_TYPE).and_then(|text| text.parse::<mime::Mime>().ok());
    given.is_some_and(|given| given.essence_str() == essence)
}

pub(crate) fn is_stateless(headers: &HeaderMap) -> bool {
    text(headers, &REVISION).is_some_and(|revision| revision >= FIRST_STATELESS_REVISION)
}

/// A server, or a balancer on either side of the proxy, may act on the headers alone.
pub(crate) fn check_against(
    headers: &HeaderMap,
    message: &Message,
    mirror: &Mirror,
) -> Result<(), Flaw> {
    let agrees = |name: &HeaderName, text: &str| match name {
        name if name == METHOD => message.method_name() == Some(text),
        name if name == NAME => message.name() == Some(text),
        name if is_param(name) => {
            mirror.argument(message, name).is_none_or(|argument| spells(text, argument))
        }
        _ => true,
    };
    let differs = |(name, value): &(&HeaderName, &HeaderValue)| {
        !decode(value).is_some_and(|text| agrees(name, &text))
    };
    headers.iter().find(differs).map_or(Ok(()), |(name, _)| {
        Err(Flaw::new(rpc::HEADER_MISMATCH, format!("header {name} contradicts the message")))
    })
}

fn spells(text: &str, argument: &Value) -> bool {
    match argument {
        Value::String(string) => string == text,
        Value::Bool(bool) => text.parse() == Ok(*bool),
        Value::Number(number) if number.is_f64() => number.as_f64() == text.parse().ok(),
        Value::Number(number) => number.to_string() == text,
        Value::Null | Value::Array(_) | Value::Object(_) => false,
    }
}

/// Text as a header's value, in base64 unless it is plain.
pub(crate) fn encode(text: &str) -> HeaderValue {
    let (start, end) = ENCODED;
    let is_plain = !text.is_empty()
        && !text.starts_with(start)
        && text.trim_ascii() == text
        && text.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic());
    let text = if is_plain { text.into() } else { [start, &STANDARD.encode(text), end].concat() };
    HeaderValue::try_from(text).expect("it is visible ASCII")
}

fn decode(value: &HeaderValue) -> Option<Cow<'_, str>> {
    let (text, (start, end)) = (value.to_str().ok()?, ENCODED);
    match text.strip_prefix(start).and_then(|rest| rest.strip_suffix(end)) {
        Some(encoded) => Some(String::from_utf8(STANDARD.decode(encoded).ok()?).ok()?.into()),
        None => Some(text.into()),
    }
}
