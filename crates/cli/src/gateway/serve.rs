//! `subgrant serve`.

use std::net::ToSocketAddrs;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use subgrant::parse_duration;
use subgrant::text::quote;
use subgrant_gateway::http::{Limits, Origins, Proxy, Server, Tls, decision_service, forward_auth};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use super::setup::{LocalArgs, note};

/// How many decisions may wait for the store or the file system at once.
const BLOCKING_THREADS: usize = 32;

#[derive(clap::Args)]
pub struct Serve {
    /// Where to listen; port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8470")]
    listen: String,
    #[command(flatten)]
    gateway: LocalArgs,
    /// Serve MCP at /mcp, in front of the Streamable HTTP server at this URL
    #[arg(long, value_name = "URL")]
    upstream: Option<String>,
    /// Serve /v1/forward-auth for this proxy: nginx, traefik or envoy
    #[arg(long, value_name = "PROXY", requires = "catalog")]
    forward_auth: Option<Proxy>,
    /// Speak TLS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Listen beyond loopback without TLS, where something else encrypts the traffic
    #[arg(long, conflicts_with = "tls_cert")]
    plaintext: bool,
    /// Accept this name in Host, besides localhost and IP addresses (repeat)
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// Accept this Origin, besides those on loopback (repeat)
    #[arg(long, value_name = "ORIGIN")]
    allow_origin: Vec<String>,
    /// The longest request body
    #[arg(long, value_name = "BYTES", default_value_t = Limits::default().body_bytes)]
    max_body: usize,
    /// The most connections open at once
    #[arg(long, value_name = "N")]
    max_connections: Option<NonZeroUsize>,
    /// How long a peer may keep the server waiting
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    idle_timeout: Option<Duration>,
    /// How long requests in flight may take to finish after SIGTERM or SIGINT
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    drain_timeout: Option<Duration>,
}

impl Serve {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .max_blocking_threads(BLOCKING_THREADS)
            .enable_all()
            .build()?;
        let served = runtime.block_on(self.serve());
        // A decision whose caller has left may still be on its way to the audit log.
        runtime.shutdown_timeout(Limits::default().drain);
        served.map(|()| ExitCode::SUCCESS)
    }

    async fn serve(self) -> anyhow::Result<()> {
        let cannot_listen = || format!("cannot listen on {}", quote(&self.listen));
        let addresses: Vec<_> =
            self.listen.to_socket_addrs().with_context(cannot_listen)?.collect();
        let server = self.server()?;
        ensure!(
            server.tls.is_some()
                || self.plaintext
                || addresses.iter().all(|address| address.ip().is_loopback()),
            "beyond loopback tokens would cross a network in the clear: pass --tls-cert and --tls-key, or --plaintext"
        );

        let gateway = self.gateway.open(self.tls_key.as_deref())?;
        let mut router = decision_service(gateway.clone());
        if let Some(proxy) = self.forward_auth {
            router = router.merge(forward_auth(gateway.clone(), proxy));
        }
        // Parsed here because clap's error would show the URL, and any password in it.
        if let Some(upstream) = &self.upstream {
            let upstream = upstream.parse().map_err(|why| anyhow::anyhow!("--upstream: {why}"))?;
            router = router.merge(subgrant_mcp::router(gateway, upstream));
        }

        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let listener = TcpListener::bind(&*addresses).await.with_context(cannot_listen)?;
        let scheme = if server.tls.is_some() { "https" } else { "http" };
        note(&format!("listening on {scheme}://{}", listener.local_addr()?));
        let stopped = async {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            note("stopping");
        };
        server.run(listener, router, stopped).await;
        Ok(())
    }

    fn server(&self) -> anyhow::Result<Server> {
        let default = Limits::default();
        ensure!(
            self.max_body <= default.body_bytes,
            "--max-body can be at most {}",
            default.body_bytes
        );
        let limits = Limits {
            body_bytes: self.max_body,
            connections: self.max_connections.map_or(default.connections, NonZeroUsize::get),
            idle: self.idle_timeout.unwrap_or(default.idle),
            drain: self.drain_timeout.unwrap_or(default.drain),
        };
        let tls = self.tls_cert.as_deref().zip(self.tls_key.as_deref());
        let tls = tls.map(|(certificate, key)| Tls::load(certificate, key)).transpose()?;
        Ok(Server {
            limits,
            tls,
            origins: Origins { hosts: self.allow_host.clone(), origins: self.allow_origin.clone() },
        })
    }
}
