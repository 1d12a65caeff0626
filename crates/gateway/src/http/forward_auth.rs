//! Answers a reverse proxy that asks whether to let a request through.

use std::str::FromStr;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use subgrant::Reason;

use super::message::{bearer, only, route_call};
use crate::{Call, Gateway, Permit};

const PATH: &str = "/v1/forward-auth";
/// With all that is not ASCII, what is escaped in a name so that it stays one header's value.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b',');

/// The kind of proxy that asks. Each passes on a client's headers of the other kinds, so it is
/// configured and never guessed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Proxy {
    /// Sends `X-Original-Method` and `X-Original-URI`.
    Nginx,
    /// Sends `X-Forwarded-Method` and `X-Forwarded-Uri`.
    Traefik,
    /// Keeps the method, and appends the target to the endpoint's path.
    Envoy,
}

/// Serves `/v1/forward-auth`, which decides a request by the catalog's routes.
pub fn forward_auth(gateway: Gateway, proxy: Proxy) -> Router {
    let paths = match proxy {
        Proxy::Envoy => vec![format!("{PATH}/"), format!("{PATH}/{{*target}}")],
        Proxy::Nginx | Proxy::Traefik => vec![PATH.into()],
    };
    paths
        .iter()
        .fold(Router::new(), |router, path| router.route(path, any(answer)))
        .with_state((gateway, proxy))
}

pub(super) fn serves(path: &str) -> bool {
    path.starts_with(PATH)
}

async fn answer(State((gateway, proxy)): State<(Gateway, Proxy)>, request: Request) -> Response {
    let (head, _) = request.into_parts();
    let call = match proxy.original(&head) {
        Some((method, target)) => route_call(method, target, &head.headers),
        None => Call::request(bearer(&head.headers), PATH).refused(
            Reason::Argument,
            format!("the method and target are not given once each, as {proxy:?} gives them"),
        ),
    };
    match gateway.decide_async(&call).await {
        Ok(Permit { hop, agent, subject }) => {
            let escape = |name: &str| utf8_percent_encode(name, ESCAPED).to_string();
            let caller = [
                ("subgrant-hop", hop.to_string()),
                ("subgrant-agent", escape(&agent)),
                ("subgrant-subject", escape(&subject)),
            ];
            let credentials = "authorization, subgrant-proof, subgrant-approval";
            let remove = (proxy == Proxy::Envoy)
                .then_some([("x-envoy-auth-headers-to-remove", credentials)]);
            (StatusCode::OK, caller, remove, ()).into_response()
        }
        // nginx drops the body, so what a caller needs in order to act is in headers too.
        Err(refusal) => {
            let reason = refusal.reason.map(|reason| [("subgrant-reason", reason.as_str())]);
            let pending = refusal.pending.map(|id| [("subgrant-pending", id.to_string())]);
            (reason, pending, refusal).into_response()
        }
    }
}

impl Proxy {
    /// The method and target of the request that is asked about.
    fn original(self, head: &Parts) -> Option<(&str, &str)> {
        let header = |name| only(&head.headers, &HeaderName::from_static(name));
        match self {
            Self::Nginx => header("x-original-method").zip(header("x-original-uri")),
            Self::Traefik => header("x-forwarded-method").zip(header("x-forwarded-uri")),
            Self::Envoy => Some((
                head.method.as_str(),
                head.uri.path_and_query()?.as_str().strip_prefix(PATH)?,
            )),
        }
    }
}

impl FromStr for Proxy {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "nginx" => Ok(Self::Nginx),
            "traefik" => Ok(Self::Traefik),
            "envoy" => Ok(Self::Envoy),
            _ => Err("it is nginx, traefik or envoy"),
        }
    }
}
