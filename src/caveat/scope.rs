//! Scopes: exact names, `crm.*` for all below `crm.`, and `*` for all.

use crate::Error;
use crate::text::quote;

/// Whether `pattern` covers `scope`. If `scope` is a pattern too: whether it covers all of it.
#[inline]
pub fn covers(pattern: &str, scope: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some("") => true,
        Some(prefix) if prefix.ends_with('.') => {
            scope.len() > prefix.len() && scope.starts_with(prefix)
        }
        _ => pattern == scope,
    }
}

/// Refuses what a person meant as a list or a wildcard but would match only itself.
///
/// # Errors
/// If no grant can name it.
pub fn check(pattern: &str) -> Result<(), Error> {
    let literal = if pattern == "*" { "" } else { pattern.strip_suffix(".*").unwrap_or(pattern) };
    let why = if pattern.is_empty() {
        "is empty"
    } else if literal.contains('*') {
        "has a * that is neither the whole scope nor its last segment, as in crm.*"
    } else if literal.contains(|c: char| c == ',' || c.is_whitespace() || c.is_control()) {
        "holds a comma, a space or a control character; give each scope on its own"
    } else {
        return Ok(());
    };
    Err(Error::invalid("scope", format_args!("{} {why}", quote(pattern))))
}
