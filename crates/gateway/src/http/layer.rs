//! Decides requests inside any axum service.

use std::pin::Pin;
use std::task::{Context, Poll};

use axum::extract::OriginalUri;
use axum::http::Request;
use axum::http::header::AUTHORIZATION;
use axum::response::{IntoResponse, Response};
use tower::{Layer, Service};

use super::message::{APPROVAL_HEADER, PROOF_HEADER, route_call};
use crate::Gateway;

/// Lets through only what the catalog's routes and the request's token allow. A handler finds the
/// [`Permit`](crate::Permit) among the extensions, and no credential among the headers.
///
/// ```
/// use axum::{Extension, Router, routing::get};
/// use subgrant_gateway::{Gateway, Permit, http::SubgrantLayer};
///
/// fn app(gateway: Gateway) -> Router {
///     Router::new()
///         .route("/notes/{id}", get(async |Extension(permit): Extension<Permit>| permit.agent))
///         .layer(SubgrantLayer::new(gateway))
/// }
/// ```
#[derive(Debug, Clone)]
pub struct SubgrantLayer(Gateway);

/// A service behind a [`SubgrantLayer`].
#[derive(Debug, Clone)]
pub struct Guarded<S> {
    gateway: Gateway,
    inner: S,
}

impl SubgrantLayer {
    /// Has `gateway` decide every request.
    pub fn new(gateway: Gateway) -> Self {
        Self(gateway)
    }
}

impl<S> Layer<S> for SubgrantLayer {
    type Service = Guarded<S>;

    fn layer(&self, inner: S) -> Guarded<S> {
        Guarded { gateway: self.0.clone(), inner }
    }
}

impl<S, B> Service<Request<B>> for Guarded<S>
where
    S: Service<Request<B>, Response = Response, Future: Send> + Clone + Send + 'static,
    B: Send + 'static,
{
    type Response = Response;
    type Error = S::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Response, S::Error>> + Send>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, mut request: Request<B>) -> Self::Future {
        // It is this service that was polled until ready, not its clone.
        let Self { gateway, mut inner } = std::mem::replace(self, self.clone());
        // A nested router sees its paths without their prefix; the catalog has them whole.
        let uri = request.extensions().get().map_or(request.uri(), |OriginalUri(uri)| uri);
        let target = uri.path_and_query().map_or("", |target| target.as_str());
        let call = route_call(request.method().as_str(), target, request.headers());
        Box::pin(async move {
            let permit = match gateway.decide_async(&call).await {
                Ok(permit) => permit,
                Err(refusal) => return Ok(refusal.into_response()),
            };
            for credential in [AUTHORIZATION, PROOF_HEADER, APPROVAL_HEADER] {
                request.headers_mut().remove(credential);
            }
            request.extensions_mut().insert(permit);
            inner.call(request).await
        })
    }
}
