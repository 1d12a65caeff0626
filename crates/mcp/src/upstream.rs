//! The client side of Streamable HTTP.

use std::error::Error as StdError;
use std::io;
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, HeaderValue, Method, Request, StatusCode, Uri};
use http_body_util::BodyExt;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::CertificateError::NotValidForNameContext;
use rustls::Error::InvalidCertificate;
use rustls::{ClientConfig, RootCertStore};
use sse_core::{SseDecoder, SseEvent};

use crate::{Error, headers, limits};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Shorter than the five seconds after which Node and uvicorn close an idle connection.
const POOL_IDLE: Duration = Duration::from_secs(3);

/// An MCP endpoint, parsed from its `http` or `https` URL. Redirects are not followed.
#[derive(Debug, Clone)]
pub struct Upstream {
    url: Uri,
    client: Arc<Client<HttpsConnector<HttpConnector>, Body>>,
}

impl FromStr for Upstream {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self, Error> {
        let is_http = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https"));
        let has_no_user = |url: &Uri| url.authority().is_some_and(|it| !it.as_str().contains('@'));
        let url: Uri = url.parse().ok().filter(is_http).filter(has_no_user).ok_or_else(|| {
            Error::Server("it is not an http or https URL without a user name".into())
        })?;
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let mut roots = RootCertStore::empty();
        if url.scheme_str() == Some("https") {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        #[allow(deprecated, reason = "the build has one provider, so there is none to choose")]
        let tls = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
        let tls = HttpsConnectorBuilder::new().with_tls_config(tls);
        let connector = tls.https_or_http().enable_http1().wrap_connector(tcp);
        let mut client = Client::builder(TokioExecutor::new());
        client.pool_timer(TokioTimer::new()).pool_idle_timeout(POOL_IDLE);
        Ok(Self { url, client: Arc::new(client.build(connector)) })
    }
}

impl Upstream {
    /// Sends a request, with a message if it is a POST.
    pub(crate) async fn send(
        &self,
        method: Method,
        mut headers: HeaderMap,
        message: Bytes,
    ) -> Result<Reply, Error> {
        if method == Method::POST {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static(headers::JSON));
        }
        let mut request = Request::new(Body::from(message));
        *request.method_mut() = method;
        *request.uri_mut() = self.url.clone();
        *request.headers_mut() = headers;
        let response = self.client.request(request).await;
        let (head, body) =
            response.map_err(|error| broken("cannot be reached", &error))?.into_parts();
        let content = if headers::has_type(&head.headers, headers::EVENTS) {
            Content::Events(Box::new(Events::new(Body::new(body))))
        } else {
            let bytes = axum::body::to_bytes(Body::new(body), limits::RESPONSE_BYTES).await;
            let bytes = bytes.map_err(|error| broken("sent no whole answer", &error))?;
            Content::Whole(bytes)
        };
        Ok(Reply { status: head.status, headers: head.headers, content })
    }
}

pub(crate) struct Reply {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) content: Content,
}

pub(crate) enum Content {
    Whole(Bytes),
    Events(Box<Events>),
}

/// A stream of server-sent events.
pub(crate) struct Events {
    body: Body,
    unread: Bytes,
    decoder: SseDecoder,
}

impl Events {
    fn new(body: Body) -> Self {
        const LIMIT: NonZeroUsize = NonZeroUsize::new(limits::RESPONSE_BYTES).unwrap();
        Self { body, unread: Bytes::new(), decoder: SseDecoder::with_limit(LIMIT) }
    }

    /// The next event, or none at the end. Dropping the future loses nothing.
    pub(crate) async fn next(&mut self) -> Result<Option<SseEvent>, Error> {
        loop {
            if let Some(event) = self.decoder.next(&mut self.unread) {
                return event
                    .map(Some)
                    .map_err(|_| Error::Server(limits::RESPONSE_TOO_LONG.into()));
            }
            let Some(frame) = self.body.frame().await else { return Ok(None) };
            let frame = frame.map_err(|error| broken("broke off its answer", &error))?;
            self.unread = frame.into_data().unwrap_or_default();
        }
    }
}

/// Names the first cause, and not the server's address, which is not the agent's to know.
fn broken(what: &str, error: &(dyn StdError + 'static)) -> Error {
    let cause = std::iter::successors(Some(error), |&error| error.source()).last();
    let cause = cause.unwrap_or(error);
    // `io::Error` gives the source of what it wraps, and not that itself.
    let mut wrapped = std::iter::successors(Some(cause), |&error| {
        Some(error.downcast_ref::<io::Error>()?.get_ref()? as &dyn StdError)
    });
    let cause = match wrapped.find_map(|error| error.downcast_ref()) {
        Some(InvalidCertificate(NotValidForNameContext { .. })) => {
            "its certificate is not valid for its name".into()
        }
        _ => cause.to_string(),
    };
    Error::Server(format!("the server {what}: {cause}"))
}
