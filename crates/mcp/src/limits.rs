//! The proxy's stated limits.

/// Bytes in a message from a client.
pub const REQUEST_BYTES: usize = subgrant::limits::JSON_BYTES;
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
/// Bytes that record who owns which session; as many again for tasks, and for request states.
pub const OWNERSHIP_BYTES: usize = 64 << 20;

pub(crate) const RESPONSE_TOO_LONG: &str = "the server sent a message longer than 64 MiB";
