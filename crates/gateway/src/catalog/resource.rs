//! Finds the entry, and the file, that a resource's URI names.

use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};

use percent_encoding::percent_decode_str;
use subgrant::text::quote;
use subgrant::{Denial, Reason};
use url::Url;

use super::Entry;
use super::route::decode_plain;

/// Entries by URI, or by `PREFIX*`.
#[derive(Debug, Clone, Default)]
pub(super) struct Resources {
    /// Each entry with its key.
    entries: Table<(String, Entry)>,
    /// Each key of `entries`, under the form that a server would give it.
    normal_keys: Table<String>,
}

#[derive(Debug, Clone, Default)]
struct Table<T> {
    exact: BTreeMap<String, T>,
    prefixes: BTreeMap<Box<[u8]>, T>,
}

impl Resources {
    pub fn new(entries: BTreeMap<String, Entry>) -> Self {
        let mut resources = Self::default();
        for (key, entry) in entries {
            resources.normal_keys.insert(&key, |uri| decode(&normalise(uri)), key.clone());
            resources.entries.insert(&key, str::to_owned, (key.clone(), entry));
        }
        resources
    }

    /// The entry for exactly this URI, or else for the longest prefix that it cannot climb out of.
    pub fn find(&self, uri: &str) -> Result<Option<&Entry>, Denial> {
        // URL parsers drop these, even inside the scheme.
        if uri.contains(|c: char| c.is_whitespace() || c.is_control()) {
            return Err(refuse(uri, "must have no white space or control character"));
        }
        let Some((key, entry)) = self.entries.select(uri) else {
            return Ok(None);
        };
        if key != uri {
            if decode_plain(uri.split_once("://").map_or(uri, |(_, rest)| rest)).is_none() {
                return Ok(None);
            }
            let selects_another = |reading: &String| {
                self.normal_keys.select(reading).is_some_and(|other| other != key)
            };
            if readings(uri).iter().any(selects_another) {
                return Err(refuse(
                    uri,
                    "is another resource to a server that normalises it, or ignores a query, a fragment or a final slash",
                ));
            }
        }
        Ok(Some(entry))
    }
}

impl<T> Table<T> {
    fn insert(&mut self, key: &str, spell: fn(&str) -> String, row: T) {
        match key.strip_suffix('*') {
            Some(prefix) => self.prefixes.insert(spell(prefix).into_bytes().into(), row),
            None => self.exact.insert(spell(key), row),
        };
    }

    /// The row for exactly this URI, or else for its longest prefix.
    fn select(&self, uri: &str) -> Option<&T> {
        self.exact.get(uri).or_else(|| self.longest_prefix(uri.as_bytes()))
    }

    /// The last key up to `uri` is a prefix of it, or else shares with it any key that is.
    fn longest_prefix(&self, mut uri: &[u8]) -> Option<&T> {
        loop {
            let (key, row) =
                self.prefixes.range::<[u8], _>((Unbounded, Included(uri))).next_back()?;
            let shared = key.iter().zip(uri).take_while(|(a, b)| a == b).count();
            if shared == key.len() {
                return Some(row);
            }
            uri = &uri[..shared];
        }
    }
}

/// What a server could take a URI for.
fn readings(uri: &str) -> [String; 5] {
    let whole = normalise(uri);
    let no_fragment = whole.split('#').next().unwrap_or_default();
    let no_query = no_fragment.split('?').next().unwrap_or_default();
    let no_slash = no_query.trim_end_matches('/');
    [&whole, no_fragment, no_query, no_slash, &format!("{no_slash}/")].map(decode)
}

/// A URI as a WHATWG parser writes it. One that such a parser refuses stays as it is.
fn normalise(uri: &str) -> String {
    Url::parse(uri).map_or_else(|_| uri.into(), String::from)
}

fn decode(uri: &str) -> String {
    percent_decode_str(uri).decode_utf8_lossy().into_owned()
}

/// The path of a `file:` URI, or none for any other scheme.
pub(super) fn file_path(uri: &str) -> Result<Option<String>, Denial> {
    if !uri.get(.."file:".len()).is_some_and(|scheme| scheme.eq_ignore_ascii_case("file:")) {
        return Ok(None);
    }
    let path = uri
        .strip_prefix("file://")
        .filter(|path| path.starts_with('/') && !path.contains(['?', '#']));
    path.and_then(decode_plain)
        .map(Some)
        .ok_or_else(|| refuse(uri, "must be file:// and then a plain absolute path"))
}

fn refuse(uri: &str, why: &str) -> Denial {
    Denial::new(Reason::Argument, format!("resource {} {why}", quote(uri)))
}
