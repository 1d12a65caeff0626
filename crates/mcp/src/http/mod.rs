//! The proxy over Streamable HTTP, for many agents at once.

mod exchange;
mod pending;
mod session;

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::{Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on};
use subgrant::Token;
use subgrant_gateway::http::{APPROVAL_HEADER, PROOF_HEADER, bearer};
use subgrant_gateway::{Gateway, Kind};
use tokio::sync::Mutex;

use self::exchange::Exchange;
use self::pending::{Parking, Pending};
use self::session::{Resumed, Session};
use crate::message::Flaw;
use crate::mirror::Mirror;
use crate::owners::{Owner, Owners};
use crate::policy::{Caller, Policy};
use crate::stop::{Cause, Stop, token_failure};
use crate::{Message, Rejected, Upstream, blocking, headers, limits, listing, rpc, screen};

/// What a bound token's proof is for when it opens a stream, and when it ends a session.
pub(crate) const OPEN_STREAM: &str = "stream";
pub(crate) const END_SESSION: &str = "end";

/// Serves MCP at `/mcp`, and passes on to `upstream` what each request's token allows.
///
/// TLS, the check of `Origin` and limits on connections are the caller's part.
pub fn router(gateway: Gateway, upstream: Upstream) -> Router {
    let sessions = Owners::new(limits::OWNERSHIP_BYTES);
    let parking = Parking::new(limits::OWNERSHIP_BYTES, limits::RESUMABLE_FOR);
    let proxy = Proxy {
        policy: Policy::new(gateway),
        sessions,
        parking,
        mirror: Mirror::default(),
        listed: Mutex::default(),
        upstream,
    };
    let methods = MethodFilter::POST.or(MethodFilter::GET).or(MethodFilter::DELETE);
    Router::new().route("/mcp", on(methods, serve)).with_state(Arc::new(proxy))
}

struct Proxy {
    policy: Policy,
    sessions: Owners<Arc<Session>>,
    parking: Parking,
    mirror: Mirror,
    /// When the proxy last asked the server for its tools.
    listed: Mutex<Option<Instant>>,
    upstream: Upstream,
}

/// A request as it came.
struct Incoming {
    method: Method,
    caller: Caller,
    /// Only MCP's own.
    headers: HeaderMap,
    is_json: bool,
}

async fn serve(State(proxy): State<Arc<Proxy>>, request: Request) -> Result<Response, Response> {
    let (head, body) = request.into_parts();
    let incoming = Incoming {
        method: head.method,
        caller: caller(&head.headers),
        headers: headers::of_mcp(&head.headers),
        is_json: headers::has_type(&head.headers, headers::JSON),
    };
    let (gateway, token) = (&proxy.policy.gateway, &incoming.caller.token);
    let is_authentic = if body.size_hint().upper().is_some_and(|it| it <= limits::UNCHECKED_BYTES) {
        gateway.offered_async(token, Kind::Tool, &[]).await.is_ok()
    } else {
        let standing = gateway.check_standing_async(token, Some("message")).await;
        standing.map_err(|why| *refusal(token_failure(None, &why), &incoming.headers, None))?;
        true
    };
    // A stranger's body is neither kept nor parsed. The gateway then refuses the token itself.
    let body = if is_authentic {
        axum::body::to_bytes(body, limits::REQUEST_BYTES).await.ok()
    } else {
        None
    };
    let decider = Arc::clone(&proxy);
    let (decided, incoming) = blocking(move || (decider.decide(&incoming, body), incoming)).await;
    let Passed { session, request, message } = decided.map_err(|refusal| *refusal)?;
    if let Some(message) = &message {
        proxy.learn_marks(&incoming.headers, message).await;
    }
    let sent = headers::for_server(&incoming.headers, message.as_ref(), &proxy.mirror);
    let text = message.map(Message::into_text).unwrap_or_default();
    let exchange = Exchange::new(proxy, session, &incoming, request);
    Ok(exchange.run(incoming.method, sent, text.into()).await)
}

/// A session, and the request in it whose stream is to be resumed.
type Named = (Arc<Session>, Option<Arc<Pending>>);
type Decided<T> = Result<T, Box<Response>>;

/// A request that goes on to the server.
struct Passed {
    session: Arc<Session>,
    /// What the server's reply may answer.
    request: Option<Arc<Pending>>,
    message: Option<Message>,
}

impl Proxy {
    /// Asks the server for its tools if the client knows of a mark that the proxy has not seen.
    /// Should that fail, the header is left out, and the server says that it is missing.
    async fn learn_marks(&self, sent: &HeaderMap, message: &Message) {
        let is_unknown =
            |name| headers::is_param(name) && self.mirror.argument(message, name).is_none();
        if message.tool().is_none() || !headers::is_stateless(sent) || !sent.keys().any(is_unknown)
        {
            return;
        }
        // Any client can make a header up, so they all share one listing at a time.
        let mut listed = self.listed.lock().await;
        if listed.is_none_or(|time| time.elapsed() >= limits::LISTING_PAUSE) {
            // Noted first too: a client that hangs up ends the listing here.
            *listed = Some(Instant::now());
            if let Ok(tools) = listing::stateless_tools(self.upstream.clone()).await {
                self.mirror.learn(&tools);
            }
            *listed = Some(Instant::now());
        }
    }

    /// Gives what goes on to the server, or else the answer to the request.
    fn decide(&self, incoming: &Incoming, body: Option<Bytes>) -> Decided<Passed> {
        let Incoming { caller, headers, .. } = incoming;
        let stopped = |stop| refusal(stop, headers, None);
        let purpose = match incoming.method {
            Method::POST => None,
            Method::GET => Some(OPEN_STREAM),
            Method::DELETE => Some(END_SESSION),
            _ => return Err(Box::new(StatusCode::METHOD_NOT_ALLOWED.into_response())),
        };
        if let Some(purpose) = purpose {
            let named = self.session(incoming, None)?;
            self.policy.admit(caller, purpose).map_err(stopped)?;
            // Without a session, a stream could carry what is meant for other agents.
            let (session, request) =
                named.ok_or_else(|| StatusCode::METHOD_NOT_ALLOWED.into_response())?;
            return Ok(Passed { session, request, message: None });
        }
        let message = self.read(incoming, body)?;
        let session = self.session(incoming, Some(&message))?.map(|(session, _)| session);
        // Likewise, a response or cancellation could be taken for another agent's.
        let stays_here = session.is_none() && message.refers_to_a_request();
        let session = session.unwrap_or_default();
        let ticket = self.policy.pass(caller, &session.waiting, &message).map_err(stopped)?;
        if stays_here {
            return Err(Box::new(StatusCode::ACCEPTED.into_response()));
        }
        let request = ticket.map(|ticket| {
            let (session, lists_tools) = (Arc::clone(&session), message.lists_tools());
            Arc::new(Pending { session, ticket, lists_tools })
        });
        Ok(Passed { session, request, message: Some(message) })
    }

    fn read(&self, incoming: &Incoming, body: Option<Bytes>) -> Decided<Message> {
        let refuse = |status, rejected| self.refuse(incoming, status, rejected);
        let body = body.ok_or_else(|| {
            refuse(Some(StatusCode::PAYLOAD_TOO_LARGE), Rejected::of(b"", Flaw::too_long()))
        })?;
        if !incoming.is_json {
            let flaw = Flaw::request("its content type is not application/json");
            return Err(refuse(
                Some(StatusCode::UNSUPPORTED_MEDIA_TYPE),
                Rejected::of(&body, flaw),
            ));
        }
        let message = screen(&body).map_err(|rejected| refuse(None, rejected))?;
        headers::check_against(&incoming.headers, &message, &self.mirror)
            .map_err(|flaw| refuse(Some(StatusCode::BAD_REQUEST), message.rejected(flaw)))?;
        Ok(message)
    }

    /// The session that the request names, and the request whose stream it resumes. Another
    /// agent's session looks like one that does not exist.
    fn session(&self, incoming: &Incoming, message: Option<&Message>) -> Decided<Option<Named>> {
        let refuse = |status, why: &str| {
            let flaw = Flaw::request(why);
            let rejected = match message {
                Some(message) => message.rejected(flaw),
                None => Rejected::of(b"", flaw),
            };
            self.refuse(incoming, Some(status), rejected)
        };
        let find = |id| {
            let session = self.sessions.get(id, &incoming.caller.owner);
            session.ok_or_else(|| refuse(StatusCode::NOT_FOUND, "there is no such session"))
        };
        let session = headers::text(&incoming.headers, &headers::SESSION).map(find).transpose()?;
        let Some(event) = headers::text(&incoming.headers, &headers::LAST_EVENT) else {
            return Ok(session.map(|session| (session, None)));
        };
        let resumable = session.filter(|_| incoming.method == Method::GET);
        match resumable.and_then(|session| Some((session.resume(event)?, session))) {
            Some((Resumed::ServersOwn, session)) => Ok(Some((session, None))),
            Some((Resumed::Request(request), session)) => Ok(Some((session, Some(request)))),
            None => {
                Err(refuse(StatusCode::BAD_REQUEST, "no stream can be resumed from this event"))
            }
        }
    }

    fn refuse(
        &self,
        incoming: &Incoming,
        status: Option<StatusCode>,
        rejected: Rejected,
    ) -> Box<Response> {
        let status = status.or(rejected.id.is_none().then_some(StatusCode::BAD_REQUEST));
        refusal(self.policy.reject(&incoming.caller, rejected), &incoming.headers, status)
    }
}

fn caller(sent: &HeaderMap) -> Caller {
    let token = bearer(sent).to_owned();
    // The token is not verified yet. It only finds a session, which the gateway then guards.
    let owner = token.parse().map_or(Owner::Client, |it: Token| Owner::of(&it));
    let header = |name| sent.get(name).and_then(|value| value.to_str().ok()).map(str::to_owned);
    let (proofs, approval) = (header(PROOF_HEADER), header(APPROVAL_HEADER));
    Caller { token: token.into(), proofs, approval, owner }
}

/// A denied call gets 200, since clients show a model only what came with that.
fn refusal(stop: Stop, sent: &HeaderMap, flaw_status: Option<StatusCode>) -> Box<Response> {
    let status = match stop.cause {
        Cause::Token(status) => status,
        Cause::Denied => StatusCode::OK,
        Cause::Flaw(code) => flaw_status.unwrap_or(match code {
            _ if stop.is_one_way => StatusCode::BAD_REQUEST,
            rpc::METHOD_NOT_FOUND if headers::is_stateless(sent) => StatusCode::NOT_FOUND,
            _ => StatusCode::OK,
        }),
    };
    let mut response = json_response(status, stop.answer);
    if status == StatusCode::UNAUTHORIZED {
        let challenge = HeaderValue::from_static(r#"Bearer error="invalid_token""#);
        response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
    }
    Box::new(response)
}

fn json_response(status: StatusCode, json: String) -> Response {
    (status, [(CONTENT_TYPE, headers::JSON)], json).into_response()
}
