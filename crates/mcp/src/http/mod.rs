//! The proxy over Streamable HTTP, for many agents at once.

mod exchange;
mod session;

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on};
use subgrant::Token;
use subgrant_gateway::http::{APPROVAL_HEADER, PROOF_HEADER, bearer};
use subgrant_gateway::{Gateway, Kind};

use self::exchange::Exchange;
use self::session::Session;
use crate::message::Flaw;
use crate::owners::{Owner, Owners};
use crate::policy::{Caller, Cause, Policy, Stop};
use crate::{Message, Rejected, Upstream, blocking, headers, limits, rpc, screen};

/// What a bound token's proof is for when it opens a stream, and when it ends a session.
pub(crate) const OPEN_STREAM: &str = "stream";
pub(crate) const END_SESSION: &str = "end";

/// Serves MCP at `/mcp`, and passes on to `upstream` what each request's token allows.
///
/// TLS, the check of `Origin` and limits on connections are the caller's part.
pub fn router(gateway: Gateway, upstream: Upstream) -> Router {
    let sessions = Owners::new(limits::OWNERSHIP_BYTES);
    let proxy = Proxy { policy: Policy::new(gateway), sessions, upstream };
    let methods = MethodFilter::POST.or(MethodFilter::GET).or(MethodFilter::DELETE);
    Router::new().route("/mcp", on(methods, serve)).with_state(Arc::new(proxy))
}

struct Proxy {
    policy: Policy,
    sessions: Owners<Arc<Session>>,
    upstream: Upstream,
}

/// A request as it came.
struct Incoming {
    method: Method,
    caller: Caller,
    /// Only those that the server would get.
    headers: HeaderMap,
    is_json: bool,
}

async fn serve(State(proxy): State<Arc<Proxy>>, request: Request) -> Result<Response, Response> {
    let (head, body) = request.into_parts();
    let incoming = Incoming {
        method: head.method,
        caller: caller(&head.headers),
        headers: headers::for_server(&head.headers),
        is_json: headers::has_type(&head.headers, headers::JSON),
    };
    // A stranger's body is neither kept nor parsed. The gateway then refuses the token itself.
    let token = &incoming.caller.token;
    let body = match proxy.policy.gateway.offered_async(token, Kind::Tool, &[]).await {
        Ok(_) => axum::body::to_bytes(body, limits::REQUEST_BYTES).await.ok(),
        Err(_) => None,
    };
    let (exchange, incoming, message) = blocking(move || {
        let decided = proxy.decide(&incoming, body).map_err(|refusal| *refusal);
        decided.map(|(session, message)| {
            let exchange = Exchange::new(proxy, session, &incoming, message.as_ref());
            let text = message.map(|message| Bytes::from(message.text().to_owned()));
            (exchange, incoming, text.unwrap_or_default())
        })
    })
    .await?;
    Ok(exchange.run(incoming.method, incoming.headers, message).await)
}

type Decided<T> = Result<T, Box<Response>>;

impl Proxy {
    /// Gives the request's session, and its message if it has one, or else the answer to it.
    fn decide(
        &self,
        incoming: &Incoming,
        body: Option<Bytes>,
    ) -> Decided<(Arc<Session>, Option<Message>)> {
        let Incoming { caller, headers, .. } = incoming;
        let stopped = |stop| refusal(stop, headers, None);
        let request = match incoming.method {
            Method::POST => None,
            Method::GET => Some(OPEN_STREAM),
            Method::DELETE => Some(END_SESSION),
            _ => return Err(Box::new(StatusCode::METHOD_NOT_ALLOWED.into_response())),
        };
        if let Some(request) = request {
            let session = self.session(incoming, None)?;
            self.policy.admit(caller, request).map_err(stopped)?;
            // Without a session, a stream could carry what is meant for other agents.
            let session = session.ok_or_else(|| StatusCode::METHOD_NOT_ALLOWED.into_response())?;
            return Ok((session, None));
        }
        let message = self.read(incoming, body)?;
        let session = self.session(incoming, Some(&message))?;
        // Likewise, a response or cancellation could be taken for another agent's.
        let stays_here = session.is_none() && message.refers_to_a_request();
        let session = session.unwrap_or_default();
        self.policy.pass(caller, &session.waiting, &message).map_err(stopped)?;
        if stays_here {
            return Err(Box::new(StatusCode::ACCEPTED.into_response()));
        }
        Ok((session, Some(message)))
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
        headers::check_against(&incoming.headers, &message)
            .map_err(|flaw| refuse(Some(StatusCode::BAD_REQUEST), message.rejected(flaw)))?;
        Ok(message)
    }

    /// The session that the request names. Another agent's looks like one that does not exist.
    fn session(
        &self,
        incoming: &Incoming,
        message: Option<&Message>,
    ) -> Decided<Option<Arc<Session>>> {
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
        let is_unseen = |event| !session.as_ref().is_some_and(|session| session.has_seen(event));
        if headers::text(&incoming.headers, &headers::LAST_EVENT).is_some_and(is_unseen) {
            return Err(refuse(StatusCode::BAD_REQUEST, "this session has had no such event"));
        }
        Ok(session)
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
    // The id is not verified yet. It only finds a session, which the gateway then guards.
    let owner = token.parse().map_or(Owner::Client, |it: Token| Owner::Hop(it.id(), it.expires()));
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
