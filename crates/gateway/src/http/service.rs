//! The decision service. Nothing here mints, approves, signs a receipt or takes a caller's word
//! for a tier or a cost.

use axum::Router;
use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use subgrant::{Arguments, DecisionJson, Reason, Timestamp, Verifier};

use super::message::{bearer, json, problem, with_credentials};
use super::{body, holder};
use crate::gateway::remote::{self, Answer, Ask, Listing};
use crate::gateway::{Local, unavailable};
use crate::{Call, Gateway, Refusal};

/// The most that is read from a caller whose token is not authentic, or has expired.
const STRANGERS_BYTES: u64 = 64 << 10;

/// Either way, a response.
pub(super) type Reply = Result<Response, Response>;

/// The routes that `/openapi.json` describes, but for forward-auth.
pub fn decision_service(gateway: Gateway) -> Router {
    let openapi = ([(CONTENT_TYPE, "application/json")], include_str!("openapi.json"));
    Router::new()
        .route("/v1/decide", post(decide))
        .route("/v1/revoke", post(holder::revoke))
        .route("/v1/usage", get(holder::usage))
        .route("/v1/reports/verify", post(holder::verify_report))
        .route(remote::DECIDE, post(decide_for_remote))
        .route(remote::OFFERED, post(offered))
        .route(remote::AUDIENCE, get(audience))
        .route("/healthz", get(async || "ok\n"))
        .route("/metrics", get(metrics))
        .route("/openapi.json", get(async move || openapi))
        .fallback(async || problem(StatusCode::NOT_FOUND, "not_found", "see /openapi.json"))
        .with_state(gateway)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ToolCall {
    tool: String,
    #[serde(default)]
    arguments: Arguments,
}

async fn decide(State(gateway): State<Gateway>, request: Request) -> Reply {
    let (headers, ToolCall { tool, arguments }) = read(&gateway, request).await?;
    let call = with_credentials(Call::tool(bearer(&headers), &tool, arguments), &headers);
    Ok(json(StatusCode::OK, &DecisionJson::from(gateway.decide_async(&call).await?)))
}

/// Apart from `/v1/decide`, so that a tool which passes an agent's JSON on to that endpoint never
/// passes on the agent's word for where a path leads.
async fn decide_for_remote(State(gateway): State<Gateway>, request: Request) -> Reply {
    let (headers, Ask { call, placement }) = read(&gateway, request).await?;
    let call = call.received_with(bearer(&headers));
    let answer = gateway.off_runtime(move |gateway| {
        match local(gateway)?.decide_elsewhere(&call, placement.as_ref()) {
            Ok(verdict) => verdict.map(|permit| Answer::Allow {
                hop: permit.hop,
                agent: permit.agent,
                subject: permit.subject,
            }),
            Err(question) => Ok(Answer::Resolve(question)),
        }
    });
    Ok(json(StatusCode::OK, &answer.await?))
}

async fn offered(State(gateway): State<Gateway>, request: Request) -> Reply {
    let (headers, Listing { kind, names }) = read(&gateway, request).await?;
    Ok(json(
        StatusCode::OK,
        &Answer::Offered(gateway.offered_async(bearer(&headers), kind, &names).await?),
    ))
}

async fn audience(State(gateway): State<Gateway>) -> Reply {
    Ok(json(StatusCode::OK, &Answer::Audience(verifier(&gateway)?.name().into())))
}

async fn metrics(State(gateway): State<Gateway>) -> Reply {
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4")], local(&gateway)?.metrics.to_string())
        .into_response())
}

/// A request's headers and its JSON object. One that does not parse is a denial, and is audited.
pub(super) async fn read<T: DeserializeOwned>(
    gateway: &Gateway,
    request: Request,
) -> Result<(HeaderMap, T), Response> {
    let (head, body) = request.into_parts();
    let token = bearer(&head.headers);
    let is_small = body.size_hint().upper().is_some_and(|bytes| bytes <= STRANGERS_BYTES);
    let unread = if is_small { None } else { why_unread(verifier(gateway)?, token) };
    let (reason, why) = match unread {
        Some(refusal) => refusal,
        None => match parse(&body::read(body).await?) {
            Ok(value) => return Ok((head.headers, value)),
            Err(why) => {
                (Reason::Argument, format!("the body is not what this endpoint takes: {why}"))
            }
        },
    };
    let call = Call::request(token, head.uri.path()).refused(reason, why);
    Err(match gateway.decide_async(&call).await {
        Err(refusal) if refusal.reason == Some(Reason::Argument) => {
            json(StatusCode::BAD_REQUEST, &*refusal)
        }
        verdict => verdict.map(|_| StatusCode::BAD_REQUEST).into_response(),
    })
}

/// Why a large body is not worth reading for this token, if it is not.
fn why_unread(verifier: &Verifier, token: &str) -> Option<(Reason, String)> {
    match verifier.verify(token).map(|verified| verified.token().expires()) {
        Ok(expires) if Timestamp::now() < expires => None,
        Ok(expires) => Some((Reason::Expired, format!("it expired at {expires}"))),
        Err(denial) => Some((denial.reason(), "the body was not read".into())),
    }
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, String> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    // Serde would also fill a struct from an array.
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err("it is not a JSON object in UTF-8".into());
    }
    serde_json::from_slice(body).map_err(|error| subgrant::text::quote(&error.to_string()))
}

pub(super) fn verifier(gateway: &Gateway) -> Result<&Verifier, Refusal> {
    let local = local(gateway)?;
    local.refresh()?;
    Ok(&local.verifier)
}

fn local(gateway: &Gateway) -> Result<&Local, Refusal> {
    gateway.local().ok_or_else(|| unavailable("this gateway has no keyring: ask its verifier"))
}
