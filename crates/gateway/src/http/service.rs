//! The decision service. Nothing here mints, approves, signs a receipt or takes a caller's word
//! for a tier or a cost.

use std::time::Instant;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use serde::Deserialize;
use subgrant::{Arguments, DecisionJson, Verifier};

use super::holder;
use super::json_body::read;
use super::message::{bearer, json, problem, with_credentials};
use crate::gateway::remote::{self, Answer, Ask, Listing, Standing};
use crate::gateway::{Local, unavailable};
use crate::{Call, Gateway, Permit, Refusal};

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
        .route(remote::STANDING, post(standing))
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
    let (headers, ToolCall { tool, arguments }, _room) = read(&gateway, request).await?;
    let call = with_credentials(Call::tool(bearer(&headers), &tool, arguments), &headers);
    Ok(json(StatusCode::OK, &DecisionJson::from(gateway.decide_async(&call).await?)))
}

/// Apart from `/v1/decide`, so that a tool which passes an agent's JSON on to that endpoint never
/// passes on the agent's word for where a path leads.
async fn decide_for_remote(State(gateway): State<Gateway>, request: Request) -> Reply {
    let (headers, Ask { call, placement }, _room) = read(&gateway, request).await?;
    let call = call.received_with(bearer(&headers));
    let answer = gateway.off_runtime(move |gateway| {
        let (local, started) = (local(gateway)?, Instant::now());
        match local.decide_elsewhere(&call, placement.as_ref()) {
            Ok(verdict) => {
                local.metrics.count(started, &call, &verdict);
                verdict.map(|Permit { hop, agent, subject }| Answer::Allow { hop, agent, subject })
            }
            Err(question) => Ok(Answer::Resolve(question)),
        }
    });
    Ok(json(StatusCode::OK, &answer.await?))
}

async fn offered(State(gateway): State<Gateway>, request: Request) -> Reply {
    let (headers, Listing { kind, names }, _room) = read(&gateway, request).await?;
    Ok(json(
        StatusCode::OK,
        &Answer::Offered(gateway.offered_async(bearer(&headers), kind, &names).await?),
    ))
}

async fn standing(State(gateway): State<Gateway>, request: Request) -> Reply {
    let (headers, Standing { audit_as }, _room) = read(&gateway, request).await?;
    gateway.check_standing_async(bearer(&headers), audit_as.as_deref()).await?;
    Ok(json(StatusCode::OK, &Answer::Stands {}))
}

async fn audience(State(gateway): State<Gateway>) -> Reply {
    Ok(json(StatusCode::OK, &Answer::Audience(verifier(&gateway)?.name().into())))
}

async fn metrics(State(gateway): State<Gateway>) -> Reply {
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4")], local(&gateway)?.metrics.to_string())
        .into_response())
}

pub(super) fn verifier(gateway: &Gateway) -> Result<&Verifier, Refusal> {
    let local = local(gateway)?;
    local.refresh()?;
    Ok(&local.verifier)
}

pub(super) fn local(gateway: &Gateway) -> Result<&Local, Refusal> {
    gateway.local().ok_or_else(|| unavailable("this gateway has no keyring: ask its verifier"))
}
