//! One allowed request on its way to the server, and the answer on its way back.

use std::convert::Infallible;
use std::fmt::Display;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::header::CACHE_CONTROL;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use sse_core::{MessageEvent, SseEvent};
use subgrant_gateway::Refusal;
use tokio::time::timeout;

use super::pending::Pending;
use super::session::Session;
use super::{Incoming, Proxy, json_response};
use crate::answer::FromServer;
use crate::policy::Caller;
use crate::rpc::{self, Id};
use crate::stop::withheld;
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
    caller: Arc<Caller>,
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
        let caller = Arc::new(incoming.caller.clone());
        let last_event = headers::text(&incoming.headers, &headers::LAST_EVENT).map(Arc::from);
        Self { proxy, session, session_id, caller, request, last_event }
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
            Content::Whole(bytes) => match self.hear(bytes).await {
                Err(refusal) => {
                    let status =
                        self.request.as_ref().map_or(refusal.http_status(), |_| StatusCode::OK);
                    json_response(status, withheld(self.request_id(), &refusal))
                }
                Ok(answer) if !answer.is_empty() && !is_the_proxys_problem(reply.status) => {
                    (head.0, head.1, answer).into_response()
                }
                Ok(_) if reply.status.is_success() && self.request.is_none() => {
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
                sessions.claim(
                    id.to_owned(),
                    self.caller.owner.clone(),
                    Arc::clone(&self.session),
                    0,
                );
                self.session_id = Some(id.to_owned());
            }
            _ => {}
        }
    }

    /// What the client gets of a message from the server, which may be nothing.
    async fn hear(&self, message: Bytes) -> Result<Bytes, Refusal> {
        let (proxy, session) = (Arc::clone(&self.proxy), Arc::clone(&self.session));
        let (caller, request) = (Arc::clone(&self.caller), self.request.clone());
        blocking(move || {
            let hearing = proxy.policy.check_hearing(&caller.token, &session.waiting);
            hearing.inspect_err(|_| proxy.policy.audit_withholding(&caller.token))?;
            Ok(answer(&proxy, &message, request.as_deref()).unwrap_or_default().into())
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
            let (frame, state) = match exchange.next_frame(&mut events).await {
                ControlFlow::Continue(frame) => (frame, Some((exchange, events))),
                ControlFlow::Break(error) => (exchange.break_off(&error?)?, None),
            };
            Some((Ok::<_, Infallible>(frame), state))
        }))
    }

    /// Breaks at the stream's end, with the error for a request that will now get no answer.
    async fn next_frame(&mut self, events: &mut Events) -> ControlFlow<Option<String>, Vec<u8>> {
        let fail =
            |why: &dyn Display| ControlFlow::Break(Some(rpc::failure(self.request_id(), why)));
        let frame = match timeout(KEEP_ALIVE, events.next()).await {
            Err(_quiet) => self.hear(Bytes::new()).await.map(|_| ":\n\n".into()),
            Ok(Ok(Some(SseEvent::Retry(pause)))) => {
                self.hear(Bytes::new()).await.map(|_| format!("retry: {pause}\n").into())
            }
            Ok(Ok(Some(SseEvent::Message(event)))) => self.relay(event).await,
            Ok(Ok(None)) if self.is_resumable() => return ControlFlow::Break(None),
            Ok(Ok(None)) => return fail(&UNANSWERED),
            Ok(Err(error)) => return fail(&error),
        };
        match frame {
            Ok(frame) => ControlFlow::Continue(frame),
            Err(refusal) => ControlFlow::Break(Some(withheld(self.request_id(), &refusal))),
        }
    }

    async fn relay(&mut self, event: MessageEvent) -> Result<Vec<u8>, Refusal> {
        // An event with no data is not a message, but still marks a place to resume from.
        let data = self.hear(event.data.into()).await?;
        let mut head = String::new();
        if let Some(id) = event.last_event_id.filter(|id| self.last_event.as_ref() != Some(id)) {
            head = format!("id: {id}\n");
            self.session.note_event(Arc::clone(&id), self.request.as_ref());
            self.last_event = Some(id);
        }
        head.extend(["event: ", &event.event, "\ndata: "]);
        Ok([head.as_bytes(), &data, b"\n\n"].concat())
    }

    /// The last event of a stream that ends before its answer, so that the client stops waiting.
    fn break_off(self, error: &str) -> Option<Vec<u8>> {
        self.request.as_ref().filter(|request| self.session.waiting.abandon(&request.ticket))?;
        Some(format!("event: message\ndata: {error}\n\n").into())
    }

    fn is_resumable(&self) -> bool {
        self.session_id.is_some() && self.last_event.is_some()
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if let Some(request) = self.request.take().filter(|_| self.is_resumable()) {
            self.proxy.parking.keep(request, self.caller.owner.clone());
        }
    }
}

/// Applies the policy to a message, on one line. Of answers, only that to `request` passes.
fn answer(proxy: &Proxy, message: &[u8], request: Option<&Pending>) -> Option<Vec<u8>> {
    let text = raw::text(message);
    let text = raw::one_line(&text);
    let message = FromServer::parse(&text)?;
    let Some(id) = &message.answers else { return Some(text.as_bytes().into()) };
    let request = request.filter(|request| request.ticket.id.key() == id.key())?;
    let awaited = request.session.waiting.take(&request.ticket)?;
    let mut answer = Vec::new();
    proxy.policy.answer(message, &awaited, &mut answer).ok()?;
    if request.lists_tools {
        proxy.mirror.learn_from(&answer);
    }
    Some(answer)
}

/// The server refused the proxy or sent it elsewhere. The client could mend neither.
fn is_the_proxys_problem(status: StatusCode) -> bool {
    status.is_redirection() || matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
}
