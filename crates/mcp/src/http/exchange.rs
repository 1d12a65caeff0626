//! One allowed request on its way to the server, and the answer on its way back.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::header::CACHE_CONTROL;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use sse_core::{MessageEvent, SseEvent};
use subgrant::Timestamp;
use tokio::time::timeout;

use super::pending::Pending;
use super::session::Session;
use super::{Incoming, Proxy, json_response};
use crate::owners::Owner;
use crate::rpc::{self, Id};
use crate::upstream::{Content, Events, Reply};
use crate::{Error, blocking, headers, raw};

/// A quiet stream gets a comment this often, so that nothing on the way takes it for dead.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const UNANSWERED: &str = "the server closed the stream before it had answered";

/// Dropping it, as a client's disconnection does, closes the connection to the server too.
pub(super) struct Exchange {
    proxy: Arc<Proxy>,
    session: Arc<Session>,
    session_id: Option<String>,
    owner: Owner,
    /// The only request that this reply may answer. An id would not do: a resumed stream can
    /// replay the answer to an earlier request that had the same.
    request: Option<Arc<Pending>>,
    last_event: Option<Arc<str>>,
}

impl Exchange {
    pub(super) fn new(
        proxy: Arc<Proxy>,
        session: Arc<Session>,
        incoming: &Incoming,
        request: Option<Arc<Pending>>,
    ) -> Self {
        let session_id = headers::text(&incoming.headers, &headers::SESSION).map(str::to_owned);
        let owner = incoming.caller.owner.clone();
        let last_event = headers::text(&incoming.headers, &headers::LAST_EVENT).map(Arc::from);
        Self { proxy, session, session_id, owner, request, last_event }
    }

    pub(super) async fn run(mut self, method: Method, sent: HeaderMap, message: Bytes) -> Response {
        let ends_session = method == Method::DELETE;
        let reply = match self.proxy.upstream.send(method, sent, message).await {
            Ok(reply) => reply,
            Err(error) => return self.fail(StatusCode::BAD_GATEWAY, error),
        };
        self.track_session(&reply, ends_session);
        let head = (reply.status, headers::for_client(&reply.headers));
        match reply.content {
            Content::Events(events) if reply.status.is_success() => {
                let unbuffered =
                    [(CACHE_CONTROL.as_str(), "no-store"), ("x-accel-buffering", "no")];
                (head.0, head.1, unbuffered, self.into_stream(events)).into_response()
            }
            Content::Events(_) => self.fail_as(reply.status),
            Content::Whole(text) => match self.answer(text).await {
                Some(answer) if !is_the_proxys_problem(reply.status) => {
                    (head.0, head.1, answer).into_response()
                }
                None if reply.status.is_success() && self.request.is_none() => {
                    (head.0, head.1).into_response()
                }
                _ => self.fail_as(reply.status),
            },
        }
    }

    fn track_session(&mut self, reply: &Reply, ends_session: bool) {
        let sessions = &self.proxy.sessions;
        match (&self.session_id, headers::text(&reply.headers, &headers::SESSION)) {
            (Some(id), _) if ends_session && reply.status.is_success() => sessions.release(id),
            (None, Some(id)) if reply.status.is_success() => {
                sessions.claim(id.to_owned(), self.owner.clone(), Arc::clone(&self.session), 0);
                self.session_id = Some(id.to_owned());
            }
            _ => {}
        }
    }

    /// Applies the policy to a message from the server.
    async fn answer(&mut self, text: String) -> Option<String> {
        let (proxy, request) = (Arc::clone(&self.proxy), self.request.clone());
        blocking(move || {
            let mut lists_tools = false;
            let answer = proxy.policy.answer(text, |id| {
                let request = request.filter(|request| request.ticket.id.key() == id.key())?;
                lists_tools = request.lists_tools;
                request.session.waiting.take(&request.ticket)
            })?;
            if lists_tools {
                proxy.mirror.learn(&answer);
            }
            Some(answer)
        })
        .await
    }

    fn request_id(&self) -> Option<&Id> {
        self.request.as_ref().map(|request| &request.ticket.id)
    }

    fn fail_as(self, status: StatusCode) -> Response {
        let is_relayed = status.is_client_error() && !is_the_proxys_problem(status);
        let why = Error::Server(format!("the server gave no MCP answer, with status {status}"));
        self.fail(if is_relayed { status } else { StatusCode::BAD_GATEWAY }, why)
    }

    fn fail(self, status: StatusCode, why: Error) -> Response {
        json_response(status, rpc::failure(self.request_id(), why))
    }

    fn into_stream(self, events: Box<Events>) -> Body {
        Body::from_stream(stream::unfold(Some((self, events)), async |state| {
            let (mut exchange, mut events) = state?;
            let next = timeout(KEEP_ALIVE, events.next()).await;
            if exchange.only_listens() && exchange.owner.has_expired(Timestamp::now()) {
                return Some((Ok(exchange.break_off("the token has expired")?), None));
            }
            let frame = match next {
                Err(_quiet) => ":\n\n".to_owned(),
                Ok(Ok(Some(SseEvent::Retry(milliseconds)))) => format!("retry: {milliseconds}\n"),
                Ok(Ok(Some(SseEvent::Message(event)))) => exchange.relay(event).await,
                Ok(Ok(None)) if exchange.is_resumable() => return None,
                Ok(Ok(None)) => return Some((Ok(exchange.break_off(UNANSWERED)?), None)),
                Ok(Err(error)) => return Some((Ok(exchange.break_off(error)?), None)),
            };
            Some((Ok::<_, Infallible>(frame), Some((exchange, events))))
        }))
    }

    async fn relay(&mut self, event: MessageEvent) -> String {
        let mut frame = String::new();
        if let Some(id) = event.last_event_id.filter(|id| self.last_event.as_ref() != Some(id)) {
            frame = format!("id: {id}\n");
            self.session.note_event(Arc::clone(&id), self.request.as_ref());
            self.last_event = Some(id);
        }
        // An event with no data is not a message, but still marks a place to resume from.
        let data = self.answer(event.data).await.map(raw::one_line).unwrap_or_default();
        frame.extend(["event: ", &event.event, "\ndata: ", &data, "\n\n"]);
        frame
    }

    /// The last event of a stream that ended before its answer, so that the client stops waiting.
    fn break_off(self, why: impl ToString) -> Option<String> {
        self.request.as_ref().filter(|request| self.session.waiting.abandon(&request.ticket))?;
        Some(format!("event: message\ndata: {}\n\n", rpc::failure(self.request_id(), why)))
    }

    fn only_listens(&self) -> bool {
        let request = self.request.as_ref();
        request.is_none_or(|it| it.is_endless || !self.session.waiting.has(&it.ticket))
    }

    fn is_resumable(&self) -> bool {
        self.session_id.is_some() && self.last_event.is_some()
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if let Some(request) = self.request.take().filter(|_| self.is_resumable()) {
            self.proxy.parking.keep(request, self.owner.clone());
        }
    }
}

/// The server refused the proxy or sent it elsewhere. The client could mend neither.
fn is_the_proxys_problem(status: StatusCode) -> bool {
    status.is_redirection() || matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
}
