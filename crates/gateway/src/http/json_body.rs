//! Turns a request's body into the JSON object that its endpoint takes.

use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use subgrant::Reason;
use subgrant::limits::JSON_BYTES;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::body;
use super::message::{bearer, json};
use crate::{Call, Gateway};

/// Parsed JSON can take dozens of times the room of its text, so long bodies take turns: this many
/// bytes of them are parsed or being decided at once.
static ROOM: Semaphore = Semaphore::const_new(JSON_BYTES);

/// A request's headers, its JSON object, and any share of [`ROOM`] to hold while that lives.
type Parsed<T> = (HeaderMap, T, Option<SemaphorePermit<'static>>);

/// Reads a request. A body that does not parse is a denial, and is audited.
pub(super) async fn read<T: DeserializeOwned + Send + 'static>(
    gateway: &Gateway,
    request: Request,
) -> Result<Parsed<T>, Response> {
    let (head, body) = request.into_parts();
    let (token, name) = (|| bearer(&head.headers), head.uri.path());
    let stands = async { gateway.check_standing_async(token(), Some(name)).await };
    let body = body::read(body, stands).await?;
    let (parsed, room) = if body.len() <= body::SHORT_BYTES {
        (parse(&body), None)
    } else {
        let room = ROOM.acquire_many(body.len() as u32).await.ok();
        gateway.off_runtime(move |_| Ok((parse(&body), room))).await?
    };
    let why = match parsed {
        Ok(value) => return Ok((head.headers, value, room)),
        Err(why) => format!("the body is not what this endpoint takes: {why}"),
    };
    let call = Call::request(token(), name).refused(Reason::Argument, why);
    Err(match gateway.decide_async(&call).await {
        Err(refusal) if refusal.reason == Some(Reason::Argument) => {
            json(StatusCode::BAD_REQUEST, &*refusal)
        }
        verdict => verdict.map(|_| StatusCode::BAD_REQUEST).into_response(),
    })
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, String> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    // Serde would also fill a struct from an array.
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err("it is not a JSON object in UTF-8".into());
    }
    serde_json::from_slice(body).map_err(|error| subgrant::text::quote(&error.to_string()))
}
