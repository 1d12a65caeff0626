//! The stated limits. Writers and readers enforce the same ones.

use std::time::Duration;

/// Characters in a token's text: it must fit one header line in nginx.
pub const TOKEN_CHARS: usize = 8_000;
/// The deepest hop of any chain. The root is depth 0.
pub const DEPTH: usize = 32;
/// Delegations that a root allows unless it is minted with another limit.
pub const DEFAULT_DEPTH: u8 = 5;
/// Bytes in the name of an agent, a subject or a verifier.
pub const NAME_BYTES: usize = 128;
/// Segments in an agent's name. Each costs a verifier one HMAC before the tag is known to match.
pub const NAME_SEGMENTS: usize = 8;
/// Bytes in a hop's purpose.
pub const PURPOSE_BYTES: usize = 512;
/// The largest count of steps, calls or millionths of money. Sums of such counts stay exact
/// in a store that computes with doubles.
pub const COUNT: u64 = 1_000_000_000_000_000;
/// Bytes in a JSON text: an action's arguments or a report's payload.
pub const JSON_BYTES: usize = 16 << 20;
/// Levels of nesting in an action's arguments, a tool's result or a report's payload.
pub const JSON_DEPTH: usize = 64;
/// Characters in a report's text.
pub const REPORT_CHARS: usize = 24 << 20;
/// Receipts attached to one report.
pub const RECEIPTS: usize = 1_000;
/// Byte comparisons that the path and argument caveats of one decision may cost together.
pub const WORK: u64 = 1 << 27;
/// How far a proof's time may lie from the verifier's, and a verifier's from its store's.
pub const CLOCK_SKEW: Duration = Duration::from_secs(60);
/// How long an approval is good for after the person signs it.
pub const APPROVAL_LIFETIME: Duration = Duration::from_secs(5 * 60);
/// How long a request waits for the person, and how long a rejection stands.
pub const PENDING_LIFETIME: Duration = Duration::from_secs(15 * 60);

pub(crate) const HOPS: usize = DEPTH + 1;
