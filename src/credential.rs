//! Recognises a credential that has strayed into other text.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use memchr::{memchr_iter, memmem};

use crate::crypto::MAC_BYTES;
use crate::wire::Kind;

/// No credential is shorter: each holds 32 secret bytes.
const CREDENTIAL_CHARS: usize = 43;

/// Replaces whatever looks like a token, key, proof or approval.
pub fn redact(text: &str) -> Cow<'_, str> {
    let mut secrets: Vec<_> = find_all(text.as_bytes()).collect();
    if secrets.is_empty() {
        return text.into();
    }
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
    bytes.len() >= CREDENTIAL_CHARS && find_all(bytes).next().is_some()
}

fn find_all(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    prefixed(text).chain(root_keys(text))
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

/// The digits of each secret in a keyring's JSON, however that is spaced or escaped. A root key
/// has no prefix, so it is known by the members before it: other secrets are none of our business.
fn root_keys(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    const MEMBERS_BYTES: usize = 160;
    const GAP_BYTES: usize = 16;
    static SECRET: LazyLock<memmem::Finder<'_>> = LazyLock::new(|| memmem::Finder::new("secret"));
    let is_key_id = |word: &[u8]| word.len() == 8 && word.iter().all(u8::is_ascii_hexdigit);
    SECRET.find_iter(text).filter_map(move |at| {
        let name_end = at + SECRET.needle().len();
        let start =
            name_end + text[name_end..].iter().take(GAP_BYTES).position(u8::is_ascii_hexdigit)?;
        let digits = start..start + 2 * MAC_BYTES;
        text.get(digits.clone()).filter(|digits| digits.iter().all(u8::is_ascii_hexdigit))?;
        let members = &text[at.saturating_sub(MEMBERS_BYTES)..at];
        let mut quoted = members.split(|byte| br#""'\"#.contains(byte));
        (quoted.clone().any(is_key_id) && quoted.any(|word| word == b"created")).then_some(digits)
    })
}
