//! Recognises a credential that has strayed into other text.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use memchr::{memchr_iter, memmem};

use crate::crypto::MAC_BYTES;
use crate::wire::Kind;

/// No credential is shorter: each holds 32 secret bytes.
const CREDENTIAL_CHARS: usize = 43;
const KEY_DIGITS: usize = 2 * MAC_BYTES;

/// Replaces whatever looks like a token, key, proof or approval.
pub fn redact(text: &str) -> Cow<'_, str> {
    let bytes = text.as_bytes();
    if !is_in(bytes) {
        return text.into();
    }
    // Beside one credential, any secret may be a root key whose entry was damaged.
    let mut secrets: Vec<_> = prefixed(bytes).chain(hex_secrets(bytes)).collect();
    secrets.sort_by_key(|secret| secret.start);
    let (mut shown, mut done) = (String::new(), 0);
    for secret in secrets {
        if let Some(before) = text.get(done..secret.start) {
            shown.push_str(before);
            shown.push_str("[redacted]");
        }
        done = secret.end.max(done);
    }
    (shown + &text[done..]).into()
}

/// Whether `text` holds what looks like a token, key, proof or approval.
pub fn holds_credential(text: &str) -> bool {
    is_in(text.as_bytes())
}

pub(crate) fn is_in(bytes: &[u8]) -> bool {
    bytes.len() >= CREDENTIAL_CHARS
        && (prefixed(bytes).next().is_some()
            || hex_secrets(bytes).any(|digits| is_root_key(bytes, &digits)))
}

/// Each run of base64url characters that follows a credential's prefix.
fn prefixed(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let is_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
    let ends_in_prefix = |before: &[u8]| {
        Kind::CREDENTIALS.iter().any(|kind| before.ends_with(kind.prefix.as_bytes()))
    };
    let mut done = 0;
    memchr_iter(b'_', text)
        .filter_map(move |underscore| {
            let start = underscore + 1;
            // A prefix inside a run starts no new one: that would take quadratic time.
            if underscore < done || !ends_in_prefix(&text[..start]) {
                return None;
            }
            done = start + text[start..].iter().take_while(is_base64).count();
            Some(start..done)
        })
        .filter(|secret| secret.len() >= CREDENTIAL_CHARS)
}

/// Each run of hex digits, half a key long or more, that closely follows the word `secret`.
fn hex_secrets(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    const GAP_BYTES: usize = 16;
    static SECRET: LazyLock<memmem::Finder<'_>> = LazyLock::new(|| memmem::Finder::new("secret"));
    SECRET.find_iter(text).filter_map(move |at| {
        let name_end = at + SECRET.needle().len();
        let start =
            name_end + text[name_end..].iter().take(GAP_BYTES).position(u8::is_ascii_hexdigit)?;
        let digits = text[start..].iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
        (digits >= KEY_DIGITS / 2).then_some(start..start + digits)
    })
}

/// A root key has no prefix, so it is known by the members before it in a keyring, as JSON or as a
/// console prints it. Other secrets are none of our business.
fn is_root_key(text: &[u8], digits: &Range<usize>) -> bool {
    const MEMBERS_BYTES: usize = 320;
    let is_key_id = |word: &[u8]| word.len() == 8 && word.iter().all(u8::is_ascii_hexdigit);
    let members = &text[digits.start.saturating_sub(MEMBERS_BYTES)..digits.start];
    digits.len() >= KEY_DIGITS
        && members.split(|byte| br#""'\"#.contains(byte)).any(is_key_id)
        && memmem::find(members, b"created").is_some()
}
