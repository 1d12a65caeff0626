//! Finds the entry, and the file, that a resource's URI names.

use std::collections::BTreeMap;

use subgrant::text::quote;
use subgrant::{Denial, Reason};

use super::Entry;
use super::route::decode_plain;

/// The entry for exactly this URI, or else for the longest `PREFIX*` that it cannot climb out of.
pub(super) fn find<'a>(resources: &'a BTreeMap<String, Entry>, uri: &str) -> Option<&'a Entry> {
    resources.get(uri).or_else(|| {
        decode_plain(uri.split_once("://").map_or(uri, |(_, rest)| rest))?;
        let covering = resources
            .iter()
            .filter(|(key, _)| key.strip_suffix('*').is_some_and(|prefix| uri.starts_with(prefix)));
        covering.max_by_key(|(key, _)| key.len()).map(|(_, entry)| entry)
    })
}

/// The path of a `file:` URI, or none for any other scheme.
pub(super) fn file_path(uri: &str) -> Result<Option<String>, Denial> {
    let refuse =
        |form| Denial::new(Reason::Argument, format!("resource {} must be {form}", quote(uri)));
    // URL parsers drop white space and control characters, even inside the scheme.
    if uri.starts_with(' ') || uri.contains(char::is_control) {
        return Err(refuse("a URI"));
    }
    if !uri.get(.."file:".len()).is_some_and(|scheme| scheme.eq_ignore_ascii_case("file:")) {
        return Ok(None);
    }
    let path = uri
        .strip_prefix("file://")
        .filter(|path| path.starts_with('/') && !path.contains(['?', '#']) && !path.ends_with(' '));
    path.and_then(decode_plain)
        .map(Some)
        .ok_or_else(|| refuse("file:// and then a plain absolute path"))
}
