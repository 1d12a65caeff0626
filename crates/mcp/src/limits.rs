//! The proxy's stated limits.

use std::time::Duration;

/// Bytes in a message from a client.
pub const REQUEST_BYTES: usize = subgrant::limits::JSON_BYTES;
/// Bytes in a message that is read before its token is known to stand, so that a denial can name
/// the call.
pub const UNCHECKED_BYTES: u64 = 64 << 10;
/// Bytes in a message from a server.
pub const RESPONSE_BYTES: usize = 64 << 20;
/// Bytes in a request's id.
pub const ID_BYTES: usize = 256;
/// Resources that one `subscriptions/listen` names. Each is a call, with its own proof.
pub const LISTENED_RESOURCES: usize = 32;
/// Requests that wait for an answer in one session.
pub const WAITING: usize = 1_024;
/// Cancelled requests in one session that the server never answered.
pub const ABANDONED: usize = 65_536;
/// The latest events of a session from which a stream may be resumed.
pub const RESUMABLE_EVENTS: usize = 1_024;
/// How long a request whose connection has closed waits for its stream to be resumed.
pub const RESUMABLE_FOR: Duration = Duration::from_secs(600);
/// Bytes that record who owns which session. Tasks, request states and the requests that wait to
/// be resumed each have as many again.
pub const OWNERSHIP_BYTES: usize = 64 << 20;
/// How long the proxy waits before it asks the server for its tools again.
pub const LISTING_PAUSE: Duration = Duration::from_secs(10);

pub(crate) const RESPONSE_TOO_LONG: &str = "the server sent a message longer than 64 MiB";
