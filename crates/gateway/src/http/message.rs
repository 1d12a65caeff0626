//! How credentials come in, and how answers go out.

use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use subgrant::Reason;

use crate::{Call, Refusal};

/// Carries the proof of a bound token.
pub const PROOF_HEADER: HeaderName = HeaderName::from_static("subgrant-proof");
/// Carries a signed approval.
pub const APPROVAL_HEADER: HeaderName = HeaderName::from_static("subgrant-approval");

/// The token in `Authorization: Bearer`. With no such header, or several, it is empty, which a
/// gateway denies and audits as malformed.
pub fn bearer(headers: &HeaderMap) -> &str {
    let credentials = only(headers, &AUTHORIZATION).and_then(|value| value.split_once(' '));
    credentials
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map_or("", |(_, token)| token)
}

pub(super) fn with_credentials(call: Call, headers: &HeaderMap) -> Call {
    let text = |name| only(headers, &name).map(str::to_owned);
    call.proof(text(PROOF_HEADER)).approval(text(APPROVAL_HEADER))
}

/// The call that an HTTP request makes, refused if its headers could make a server read another.
pub(super) fn route_call(method: &str, target: &str, headers: &HeaderMap) -> Call {
    let call = with_credentials(Call::route(bearer(headers), method, target), headers);
    // nginx cannot pass on the first two without the body, and says so in the third.
    let framing = ["content-length", "transfer-encoding", "x-original-body"];
    let has_body = framing.iter().flat_map(|&name| headers.get_all(name)).any(|value| value != "0");
    if ["x-http-method-override", "x-http-method", "x-method-override"]
        .iter()
        .any(|&name| headers.contains_key(name))
    {
        call.refused(Reason::Argument, "a header would replace the request's method")
    } else if has_body && matches!(method, "GET" | "HEAD") {
        call.refused(Reason::Argument, "a GET or HEAD request may not have a body")
    } else {
        call
    }
}

/// A header's text, unless it is missing or repeated.
pub(super) fn only<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<&'a str> {
    let mut values = headers.get_all(name).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

pub(super) fn json(status: StatusCode, body: &impl Serialize) -> Response {
    let mut bytes = Vec::with_capacity(256);
    if serde_json::to_writer(&mut bytes, body).is_err() {
        return StatusCode::INTERNAL_SERVER_ERROR.into_response();
    }
    let mut response = Response::new(bytes.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// An answer that is no decision.
pub(super) fn problem(status: StatusCode, code: &str, message: &str) -> Response {
    json(status, &serde_json::json!({ "error": code, "message": message }))
}

impl Refusal {
    /// 401 if the token is no good for anything, 503 if nothing could be decided, and else 403.
    pub fn http_status(&self) -> StatusCode {
        use Reason::*;
        match self.reason {
            Some(
                Malformed | UnknownKey | BadSignature | Expired | NotYetValid | Revoked | Audience,
            ) => StatusCode::UNAUTHORIZED,
            Some(StoreUnavailable | AuditUnavailable) => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::FORBIDDEN,
        }
    }
}

/// The decision as JSON, with [`Refusal::http_status`] and a bearer challenge.
impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = json(self.http_status(), &*self);
        let challenge = match response.status() {
            StatusCode::UNAUTHORIZED => Some(r#"Bearer error="invalid_token""#),
            StatusCode::FORBIDDEN => Some(r#"Bearer error="insufficient_scope""#),
            _ => None,
        };
        let headers = response.headers_mut();
        headers.extend(
            challenge.map(|challenge| (WWW_AUTHENTICATE, HeaderValue::from_static(challenge))),
        );
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        response
    }
}

impl From<Refusal> for Response {
    fn from(refusal: Refusal) -> Self {
        refusal.into_response()
    }
}
