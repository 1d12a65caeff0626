//! What a holder may ask about its own part of a run.

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use subgrant::{HopId, Reason, ReportError};

use super::json_body::read;
use super::message::{bearer, json, problem, with_credentials};
use super::service::{Reply, local, verifier};
use crate::{Call, Gateway};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Revocation {
    hop: HopId,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Handoff {
    report: String,
    hop: HopId,
    task: String,
}

pub(super) async fn revoke(State(gateway): State<Gateway>, request: Request) -> Reply {
    let (headers, Revocation { hop }, _room) = read(&gateway, request).await?;
    let call = request_named("subgrant.revoke", &headers);
    let revoked = gateway.off_runtime(move |gateway| {
        let local = local(gateway)?;
        local.verifier.revoke(&local.authenticate(&call)?, &hop, call.proof.as_deref())?;
        Ok(hop)
    });
    Ok(json(StatusCode::OK, &json!({ "revoked": revoked.await? })))
}

pub(super) async fn usage(State(gateway): State<Gateway>, request: Request) -> Reply {
    let call = request_named("subgrant.usage", request.headers());
    let hops = gateway.off_runtime(move |gateway| {
        match gateway.decide(&call) {
            // A hop that has run out may still learn on what.
            Err(refusal) if !matches!(refusal.reason, Some(Reason::Steps | Reason::Budget)) => {
                return Err(refusal);
            }
            _ => {}
        }
        let verifier = verifier(gateway)?;
        Ok(verifier.usage(&verifier.verify(&call.token)?)?)
    });
    Ok(json(StatusCode::OK, &json!({ "hops": hops.await? })))
}

pub(super) async fn verify_report(State(gateway): State<Gateway>, request: Request) -> Reply {
    let (headers, Handoff { report, hop, task }, _room) = read(&gateway, request).await?;
    let call = request_named("subgrant.verify_report", &headers);
    let checked = gateway.off_runtime(move |gateway| {
        gateway.decide(&call)?;
        let verifier = verifier(gateway)?;
        Ok(verifier.verify_report::<Value>(&verifier.verify(&call.token)?, &report, &hop, &task))
    });
    let refuse = |error: ReportError| {
        problem(StatusCode::UNPROCESSABLE_ENTITY, error.code(), &error.to_string())
    };
    Ok(json(StatusCode::OK, &checked.await?.map_err(refuse)?))
}

fn request_named(name: &str, headers: &HeaderMap) -> Call {
    with_credentials(Call::request(bearer(headers), name), headers)
}
