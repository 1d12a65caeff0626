//! Accepts connections within stated limits, and lets them finish before it stops.

use std::convert::Infallible;
use std::io::{self, Write};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::http::header::CONNECTION;
use axum::http::{HeaderValue, Request, StatusCode};
use axum::response::Response;
use http_body_util::Limited;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;
use tower::ServiceExt;

use super::body::{Deadline, too_large};
use super::message::problem;
use super::{Origins, Tls, forward_auth};

/// Room for the longest token, a proof, an approval and a proxy's own headers.
const HEADER_BYTES: usize = 64 << 10;
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
const LINGER: Duration = Duration::from_secs(2);
const BUSY: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\nretry-after: 1\r\n\r\ntoo many connections\n";

/// What one server spends on its callers.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Bytes in a request's body.
    pub body_bytes: usize,
    /// Connections open at once. Any more are refused.
    pub connections: usize,
    /// How long a peer may take over a handshake, the next request's head, its body, or reading
    /// the next part of a response. A response may stream for longer.
    pub idle: Duration,
    /// How long requests in flight may take to finish at shutdown.
    pub drain: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_bytes: subgrant::limits::JSON_BYTES,
            connections: 512,
            idle: Duration::from_secs(30),
            drain: Duration::from_secs(10),
        }
    }
}

/// Serves a router over HTTP/1.1.
#[derive(Debug, Clone, Default)]
pub struct Server {
    /// What it spends on its callers.
    pub limits: Limits,
    /// Which `Host` and `Origin` it accepts.
    pub origins: Origins,
    /// Its certificate, if it speaks TLS.
    pub tls: Option<Tls>,
}

struct Running {
    server: Server,
    router: Router,
    /// Whether callers may use any name: over TLS the certificate already vouches for it.
    any_host: bool,
}

impl Server {
    /// Serves until `shutdown` completes and the requests in flight have finished.
    pub async fn run(
        self,
        listener: TcpListener,
        router: Router,
        shutdown: impl Future<Output = ()>,
    ) {
        let (limits, is_plain) = (self.limits, self.tls.is_none());
        let any_host = !is_plain && self.origins.hosts.is_empty();
        let running = Arc::new(Running { server: self, router, any_host });
        // Each connection holds a receiver, so the channel counts them too.
        let stop = watch::Sender::new(());
        let mut shutdown = pin!(shutdown);
        loop {
            let accepted = tokio::select! {
                () = &mut shutdown => break,
                accepted = listener.accept() => accepted,
            };
            match accepted {
                Ok((stream, _)) if stop.receiver_count() < limits.connections => {
                    tokio::spawn(running.clone().connection(stream, stop.subscribe()));
                }
                Ok((stream, _)) if is_plain => {
                    drop(stream.into_std().and_then(|mut stream| stream.write_all(BUSY)))
                }
                Ok(_) => {}
                // Out of file descriptors, most likely, until a connection ends.
                Err(_) => sleep(ACCEPT_PAUSE).await,
            }
        }
        drop(listener);
        stop.send_replace(());
        let _ = timeout(limits.drain, stop.closed()).await;
    }
}

impl Running {
    async fn connection(
        self: Arc<Self>,
        stream: TcpStream,
        stop: watch::Receiver<()>,
    ) -> io::Result<()> {
        let idle = self.server.limits.idle;
        stream.set_nodelay(true)?;
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(idle));
        let stream = Box::pin(stream);
        match &self.server.tls {
            Some(Tls(acceptor)) => {
                self.requests(timeout(idle, acceptor.accept(stream)).await??, stop).await
            }
            None => self.requests(stream, stop).await,
        }
    }

    async fn requests(
        &self,
        mut stream: impl AsyncRead + AsyncWrite + Unpin,
        mut stop: watch::Receiver<()>,
    ) -> io::Result<()> {
        let mut builder = http1::Builder::new();
        builder
            .timer(TokioTimer::new())
            .header_read_timeout(self.server.limits.idle)
            .max_header_size(HEADER_BYTES);
        let service = service_fn(|request| self.respond(request));
        let mut connection = builder.serve_connection(TokioIo::new(&mut stream), service);
        tokio::select! {
            biased;
            ended = &mut connection => ended.map_err(io::Error::other)?,
            _ = stop.changed() => {
                std::pin::Pin::new(&mut connection).graceful_shutdown();
                return connection.await.map_err(io::Error::other);
            }
        }
        drop(connection);
        // Closing on a peer that is still sending resets it, and it would never read its refusal.
        timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await?.map(drop)
    }

    async fn respond(&self, request: Request<Incoming>) -> Result<Response, Infallible> {
        let Server { limits, origins, .. } = &self.server;
        let (head, body) = request.into_parts();
        let is_too_large = body.size_hint().lower() > limits.body_bytes as u64;
        let (body, is_read) = Deadline::new(Limited::new(body, limits.body_bytes), limits.idle);
        let mut response = match origins.check(&head.headers, self.any_host) {
            // A reverse proxy passes on the Host and Origin of the site that it guards.
            Err(why) if !forward_auth::serves(head.uri.path()) => {
                problem(StatusCode::FORBIDDEN, "origin", why)
            }
            _ if is_too_large => too_large(),
            _ => self.router.clone().oneshot(Request::from_parts(head, Body::new(body))).await?,
        };
        // The connection cannot go on past an unread body, and the peer must not count on it.
        if !is_read.load(Ordering::Relaxed) {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        Ok(response)
    }
}
