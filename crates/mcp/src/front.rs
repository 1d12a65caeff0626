//! A stdio server that stands for a gateway elsewhere, so that a stock client can use a bound
//! token or a renewed one. It adds the credentials and decides nothing.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use axum::body::Bytes;
use axum::http::header::{ACCEPT, AUTHORIZATION};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use sse_core::SseEvent;
use subgrant_gateway::Call;
use subgrant_gateway::http::PROOF_HEADER;
use tokio::sync::{Mutex, Notify, mpsc};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};

use crate::answer::FromServer;
use crate::http::{END_SESSION, OPEN_STREAM};
use crate::message::INITIALIZED;
use crate::mirror::Mirror;
use crate::raw::{self, Object};
use crate::rpc::{self, Id};
use crate::upstream::{Content, Reply};
use crate::{Agent, Error, Message, Upstream, blocking, headers, limits, lines, screen};

/// The pause before a stream is opened again, unless the server names another.
const RECONNECT: Duration = Duration::from_secs(1);
/// How long the end of the session may delay the exit.
const FAREWELL: Duration = Duration::from_secs(2);

/// Relays between the client on standard input and output and the gateway's `endpoint`, until the
/// client ends.
///
/// # Errors
/// If the client cannot be written to.
pub async fn front(agent: Agent, endpoint: Upstream) -> Result<(), Error> {
    let (mirror, session, admitted) = Default::default();
    let front = Arc::new(Front { agent, endpoint, mirror, session, admitted });
    let (sender, mut from_client) = mpsc::channel(1);
    thread::spawn(move || lines::from_client().try_for_each(|it| sender.blocking_send(it).ok()));
    let mut running = JoinSet::new();
    let mut cancellable = HashMap::<String, AbortHandle>::new();
    while let Some(screened) = from_client.recv().await {
        while running.try_join_next().is_some() {}
        cancellable.retain(|_, request| !request.is_finished());
        let message = match screened {
            Ok(message) => Arc::new(message),
            Err(rejected) if rejected.is_notification => continue,
            Err(rejected) => {
                let flaw = rejected.flaw;
                lines::to_client(&rpc::error(rejected.id.as_ref(), flaw.code, &flaw.why, None))?;
                continue;
            }
        };
        if let Some(request) = message.cancels().and_then(|id| cancellable.remove(&id.key())) {
            request.abort();
        }
        match &message.id {
            Some(id) if running.len() >= limits::WAITING => {
                lines::to_client(&rpc::failure(Some(id), "too many requests are unanswered"))?;
            }
            Some(id) if message.method_name() != Some("initialize") => {
                let (key, front) = (id.key(), Arc::clone(&front));
                cancellable.insert(key, running.spawn(async move { front.relay(message).await }));
            }
            // What follows may depend on it, so it is waited for.
            _ => front.relay(message).await?,
        }
    }
    while running.join_next().await.is_some() {}
    timeout(FAREWELL, front.end_session()).await.ok();
    Ok(())
}

struct Front {
    agent: Agent,
    endpoint: Upstream,
    mirror: Mirror,
    session: Mutex<Session>,
    /// Told of each message that the gateway takes.
    admitted: Notify,
}

/// What the revisions before 2026-07-28 set up by `initialize`.
#[derive(Default)]
struct Session {
    initialize: Option<Arc<Message>>,
    /// The session's id and revision.
    headers: HeaderMap,
    listener: Option<AbortHandle>,
}

/// What one HTTP request is for.
#[derive(Clone)]
enum Purpose {
    Post(Arc<Message>),
    OpenStream,
    EndSession,
}

impl Front {
    /// Sends a message, and gives the client the answer to a request, or else an error.
    async fn relay(self: &Arc<Self>, message: Arc<Message>) -> Result<(), Error> {
        let answer = match message.method_name() {
            Some("initialize") => self.initialize(&mut *self.session.lock().await, &message).await,
            _ => self.exchange(&message).await,
        };
        if message.method_name() == Some(INITIALIZED) {
            self.listen(&mut *self.session.lock().await);
        }
        if let Some(id) = &message.id {
            let answer = answer.unwrap_or_else(|error| rpc::failure(Some(id), error));
            if message.lists_tools() {
                self.mirror.learn_from(answer.as_bytes());
            }
            lines::to_client(&answer)?;
        }
        Ok(())
    }

    async fn exchange(self: &Arc<Self>, message: &Arc<Message>) -> Result<String, Error> {
        let post = Purpose::Post(Arc::clone(message));
        let mut session = self.session.lock().await.headers.clone();
        let mut reply = self.send(post.clone(), &session).await?;
        // The token was renewed or the gateway restarted, and nothing has run.
        if reply.status == StatusCode::NOT_FOUND && session.contains_key(headers::SESSION) {
            session = self.renew(&session).await?;
            reply = self.send(post, &session).await?;
        }
        if reply.status.is_success() {
            self.admitted.notify_one();
        }
        self.await_answer(reply, message.id.as_ref(), session).await
    }

    async fn initialize(
        self: &Arc<Self>,
        session: &mut Session,
        message: &Arc<Message>,
    ) -> Result<String, Error> {
        let reply = self.send(Purpose::Post(Arc::clone(message)), &HeaderMap::new()).await?;
        let mut agreed = HeaderMap::new();
        agreed.extend(reply.headers.get(headers::SESSION).map(|id| (headers::SESSION, id.clone())));
        let answer = self.await_answer(reply, message.id.as_ref(), agreed.clone()).await?;
        let revision = FromServer::parse(&answer)
            .and_then(|answer| answer.result?.get::<String>("protocolVersion"));
        if let Some(revision) = revision {
            agreed.insert(headers::REVISION, headers::encode(&revision));
            (session.initialize, session.headers) = (Some(Arc::clone(message)), agreed);
        }
        Ok(answer)
    }

    /// Starts a session in place of `lost`, unless another request has done so, unseen by the client.
    async fn renew(self: &Arc<Self>, lost: &HeaderMap) -> Result<HeaderMap, Error> {
        let mut session = self.session.lock().await;
        if let Some(initialize) = session.initialize.clone().filter(|_| session.headers == *lost) {
            self.initialize(&mut session, &initialize).await?;
            let done = screen(rpc::notification(INITIALIZED).as_bytes());
            let done = Arc::new(done.expect("it is a known notification"));
            self.send(Purpose::Post(done), &session.headers).await?;
            self.listen(&mut session);
        }
        Ok(session.headers.clone())
    }

    /// Keeps open the stream on which the server sends what belongs to no request.
    fn listen(self: &Arc<Self>, session: &mut Session) {
        let (front, mut stream) = (Arc::clone(self), Stream::new(session.headers.clone()));
        let listener = tokio::spawn(async move {
            loop {
                match front.send(Purpose::OpenStream, &stream.headers).await {
                    // A suspension can be lifted.
                    Ok(reply) if reply.status == StatusCode::FORBIDDEN => {
                        front.admitted.notified().await;
                    }
                    Ok(reply) if reply.status.is_client_error() => return,
                    Ok(reply) => drop(stream.relay(reply, None).await),
                    Err(_) => {}
                }
                sleep(stream.pause).await;
            }
        });
        if let Some(previous) = session.listener.replace(listener.abort_handle()) {
            previous.abort();
        }
    }

    /// Relays all that comes before the answer, and resumes a stream that is closed early.
    async fn await_answer(
        self: &Arc<Self>,
        mut reply: Reply,
        request: Option<&Id>,
        session: HeaderMap,
    ) -> Result<String, Error> {
        let mut stream = Stream::new(session);
        loop {
            let status = reply.status;
            if let Some(answer) = stream.relay(reply, request).await? {
                return Ok(answer);
            }
            if !(status.is_success() && stream.headers.contains_key(headers::LAST_EVENT)) {
                return Err(Error::Server(format!(
                    "the gateway gave no answer, with status {status}"
                )));
            }
            sleep(stream.pause).await;
            reply = self.send(Purpose::OpenStream, &stream.headers).await?;
        }
    }

    async fn end_session(self: &Arc<Self>) {
        let session = self.session.lock().await;
        if session.headers.contains_key(headers::SESSION) {
            self.send(Purpose::EndSession, &session.headers).await.ok();
        }
    }

    async fn send(self: &Arc<Self>, purpose: Purpose, session: &HeaderMap) -> Result<Reply, Error> {
        let (front, proven) = (Arc::clone(self), purpose.clone());
        let caller = blocking(move || front.agent.caller(|token| proven.calls(token))).await;
        let mut sent = session.clone();
        sent.insert(ACCEPT, HeaderValue::from_static(headers::JSON_OR_EVENTS));
        // Text that no header can hold is no token, and the gateway says so.
        sent.extend(
            secret(&format!("Bearer {}", caller.token.trim())).map(|it| (AUTHORIZATION, it)),
        );
        sent.extend(caller.proofs.as_deref().and_then(secret).map(|it| (PROOF_HEADER, it)));
        let (method, body) = match purpose {
            Purpose::Post(message) => {
                headers::repeat(&message, &self.mirror, &mut sent);
                (Method::POST, Bytes::from(message.text().to_owned()))
            }
            Purpose::OpenStream => (Method::GET, Bytes::new()),
            Purpose::EndSession => (Method::DELETE, Bytes::new()),
        };
        self.endpoint.send(method, sent, body).await
    }
}

impl Purpose {
    fn calls(&self, token: &str) -> Vec<Call> {
        match self {
            Self::Post(message) => message.calls(token),
            Self::OpenStream => vec![Call::request(token, OPEN_STREAM)],
            Self::EndSession => vec![Call::request(token, END_SESSION)],
        }
    }
}

/// What it takes to resume a stream.
struct Stream {
    headers: HeaderMap,
    pause: Duration,
}

impl Stream {
    fn new(headers: HeaderMap) -> Self {
        Self { headers, pause: RECONNECT }
    }

    /// Gives the client each message of a reply, up to the answer to `request`, which it returns.
    async fn relay(&mut self, reply: Reply, request: Option<&Id>) -> Result<Option<String>, Error> {
        let is_answer = |text: &str| {
            FromServer::parse(text).map(|it| request.is_some() && it.answers.as_ref() == request)
        };
        let mut events = match reply.content {
            Content::Events(events) => events,
            Content::Whole(bytes) => {
                let text = raw::text(&bytes);
                if is_answer(&text) == Some(true) {
                    return Ok(Some(text.into_owned()));
                }
                // A gateway that turns the token away has not read the request's id.
                let refusal = Object::parse(&text).filter(|it| it.raw("id") == Some("null"));
                return Ok(refusal.zip(request).map(|(mut refusal, id)| {
                    refusal.set("id", id.clone());
                    refusal.to_string()
                }));
            }
        };
        while let Some(event) = events.next().await? {
            let event = match event {
                SseEvent::Message(event) => event,
                SseEvent::Retry(milliseconds) => {
                    self.pause = Duration::from_millis(milliseconds.into());
                    continue;
                }
            };
            if let Some(id) = event.last_event_id.and_then(|id| HeaderValue::from_str(&id).ok()) {
                self.headers.insert(headers::LAST_EVENT, id);
            }
            match is_answer(&event.data) {
                Some(true) => return Ok(Some(event.data)),
                Some(false) => lines::to_client(&event.data)?,
                None => {}
            }
        }
        Ok(None)
    }
}

fn secret(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}
