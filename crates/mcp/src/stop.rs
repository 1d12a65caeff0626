//! What the proxy itself tells a client when a message or an answer goes no further.

use axum::http::StatusCode;
use serde_json::json;
use subgrant::{DecisionJson, Reason};
use subgrant_gateway::Refusal;

use crate::method::Method;
use crate::rpc::{self, Id};
use crate::{DECISION_KEY, Message};

/// The proxy's own answer to a message that goes no further.
pub(crate) struct Stop {
    pub(crate) cause: Cause,
    pub(crate) answer: String,
    /// Whether the sender waits for no answer.
    pub(crate) is_one_way: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Cause {
    /// The token does not stand, for a reason that has this HTTP status.
    Token(StatusCode),
    /// It does not allow the call.
    Denied,
    /// The message has the flaw with this JSON-RPC code.
    Flaw(i32),
}

/// Whether the reason is that nobody is known to be calling.
pub(crate) fn is_unauthenticated(reason: Reason) -> bool {
    matches!(
        reason,
        Reason::Malformed | Reason::UnknownKey | Reason::BadSignature | Reason::Expired
    )
}

/// A tool's denial is a result, which clients show to the model; other methods have only errors.
pub(crate) fn denial(message: &Message, decision: &Refusal) -> Stop {
    let stop = token_failure(message.id.as_ref(), decision);
    let is_known = !decision.reason.is_some_and(is_unauthenticated);
    let cause = if is_known && message.needs_scope() { Cause::Denied } else { stop.cause };
    let answer = match (&message.id, message.method) {
        (Some(id), Some(Method::CallTool)) => {
            let mut result = json!({
                "content": [{"type": "text", "text": format!("subgrant: {}", advice(decision))}],
                "isError": true,
                "_meta": {DECISION_KEY: **decision},
            });
            if message.revision().is_some() {
                result["resultType"] = "complete".into();
            }
            rpc::result(id, result)
        }
        _ => stop.answer,
    };
    Stop { cause, answer, is_one_way: message.id.is_none() }
}

pub(crate) fn token_failure(id: Option<&Id>, decision: &Refusal) -> Stop {
    Stop {
        cause: Cause::Token(decision.http_status()),
        answer: rpc::error(id, rpc::DENIED, &advice(decision), Some(json!(**decision))),
        is_one_way: false,
    }
}

/// What a request gets in place of the server's answer. Unlike a denied one, it may have run.
pub(crate) fn withheld(id: Option<&Id>, decision: &Refusal) -> String {
    let why = format!("the request was passed on, but its answer is withheld: {decision}");
    rpc::error(id, rpc::DENIED, &why, Some(json!(**decision)))
}

fn advice(decision: &DecisionJson) -> String {
    match decision.pending {
        Some(pending) => format!(
            "{}. Ask the user to approve request {pending}, then send the same call again.",
            decision.message
        ),
        None => decision.message.clone(),
    }
}
