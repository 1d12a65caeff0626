//! Reads a request's body within limits on size and time.

use std::error::Error;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use axum::BoxError;
use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use axum::response::Response;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Frame, SizeHint};
use subgrant::limits::JSON_BYTES;
use tokio::time::{Sleep, sleep};

use super::message::problem;
use crate::Refusal;

/// A body up to this long is read for anyone.
pub(super) const SHORT_BYTES: usize = 64 << 10;

/// The whole of a body, or the response that refuses it. Once it is known to be long, no more is
/// read until `permission` is given.
pub(super) async fn read(
    body: Body,
    permission: impl Future<Output = Result<(), Refusal>>,
) -> Result<Vec<u8>, Response> {
    let (mut body, mut permission) = (Limited::new(body, JSON_BYTES), Some(permission));
    let mut bytes = Vec::new();
    loop {
        if bytes.len() as u64 + body.size_hint().lower() > SHORT_BYTES as u64
            && let Some(permission) = permission.take()
        {
            permission.await?;
        }
        match body.frame().await {
            Some(Ok(frame)) => bytes.extend_from_slice(&frame.into_data().unwrap_or_default()),
            Some(Err(error)) => return Err(unreadable(&*error)),
            None => return Ok(bytes),
        }
    }
}

fn unreadable(error: &(dyn Error + 'static)) -> Response {
    let mut causes = std::iter::successors(Some(error), |&error| error.source());
    if causes.any(|cause| cause.is::<LengthLimitError>()) {
        too_large()
    } else {
        problem(StatusCode::BAD_REQUEST, "body", "the body did not arrive whole and in time")
    }
}

pub(super) fn too_large() -> Response {
    problem(
        StatusCode::PAYLOAD_TOO_LARGE,
        "too_large",
        "the body is longer than this server's limit",
    )
}

/// A body that fails unless it ends within a time of the first wait for it, however it trickles.
pub(super) struct Deadline<B> {
    body: B,
    time: Duration,
    timer: Option<Pin<Box<Sleep>>>,
    is_read: Arc<AtomicBool>,
}

impl<B: HttpBody> Deadline<B> {
    /// The body, and a flag that says when it has been read to its end.
    pub fn new(body: B, time: Duration) -> (Self, Arc<AtomicBool>) {
        let is_read = Arc::new(AtomicBool::new(body.is_end_stream()));
        (Self { body, time, timer: None, is_read: is_read.clone() }, is_read)
    }
}

impl<B: HttpBody<Error = BoxError> + Unpin> HttpBody for Deadline<B> {
    type Data = B::Data;
    type Error = BoxError;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, BoxError>>> {
        let Self { body, time, timer, is_read } = self.get_mut();
        match Pin::new(body).poll_frame(context) {
            Poll::Pending => {
                let timer = timer.get_or_insert_with(|| Box::pin(sleep(*time)));
                timer.as_mut().poll(context).map(|()| Some(Err("the body took too long".into())))
            }
            ready => {
                is_read.store(matches!(ready, Poll::Ready(None)), Ordering::Relaxed);
                ready
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
