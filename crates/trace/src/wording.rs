//! Small phrases that every report shares.

use std::fmt::Display;

use subgrant::Caveats;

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
