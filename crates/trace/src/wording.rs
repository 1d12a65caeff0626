//! Small phrases that every report shares.

use std::fmt::Display;

use subgrant::Caveats;
use subgrant::text::{printable, redact};

const BRIEF_CHARS: usize = 300;

/// Text from a file, safe to print and cut if long.
pub(crate) fn brief(text: &str) -> String {
    // Once cut, a credential would no longer be known for one.
    let text = redact(text);
    match text.char_indices().nth(BRIEF_CHARS) {
        Some((end, _)) => printable(&text[..end]) + "…",
        None => printable(&text),
    }
}

/// `1 step`, `2 steps`.
pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a, b, c`.
pub(crate) fn join(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// `tier 1; workspace /srv`, safe to print.
pub(crate) fn limits(caveats: &Caveats) -> String {
    let limits = caveats.limits().map(|(dimension, limit)| format!("{dimension} {limit}"));
    limits.collect::<Vec<_>>().join("; ")
}
