//! Matches an HTTP method and target, refusing any target that two servers could read differently.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};
use subgrant::text::quote;
use subgrant::{Arguments, Denial, Reason};

use super::file::require;
use super::{Entry, unlisted};
use crate::Call;
use crate::call::QUERY;

const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
/// `matchit` panics on more.
const MOST_CAPTURES: usize = 25;

/// The routes of each method.
#[derive(Debug, Clone, Default)]
pub(super) struct Routes(BTreeMap<String, Routers>);

#[derive(Debug, Clone, Default)]
struct Routers {
    /// Each pattern with its entry.
    exact: matchit::Router<(String, Entry)>,
    /// Each pattern, as a server that ignores case and a final slash would find it.
    folded: matchit::Router<String>,
}

/// What the target of a request holds.
pub(crate) struct Request {
    /// The parts that the route captures, and the query.
    pub arguments: Arguments,
    /// Whether it may have a body, with arguments that nobody has seen.
    pub has_body: bool,
}

impl Routes {
    pub fn insert(&mut self, route: &str, entry: &Entry) -> Result<(), String> {
        let (method, pattern) = route.split_once(' ').unwrap_or_default();
        require(
            METHODS.contains(&method) && pattern.starts_with('/'),
            "write a method in capitals, a space and a path, as in \"GET /notes/{id}\"",
        )?;
        require(
            !pattern.contains(['?', '%']) && !pattern.contains("/:"),
            "a route has no query or escapes, and a parameter is written {name}",
        )?;
        require(
            pattern.matches('*').count() == pattern.matches("{*").count(),
            "a wildcard is written {*name}",
        )?;
        require(pattern.matches('{').count() <= MOST_CAPTURES, "a route has at most 25 captures")?;
        require(
            entry.base.iter().all(|base| base.starts_with('/')),
            "base must be an absolute directory",
        )?;
        require(entry.scope().is_some(), "a route needs a scope")?;
        // Otherwise the body could hold the real path, and a default be checked in its place.
        require(
            !may_have_body(method) || entry.file_arguments().all(|name| captures(pattern, name)),
            "this method's query and body are not read, so each name in paths and globs must be a capture",
        )?;
        let Routers { exact, folded } = self.0.entry(method.into()).or_default();
        exact
            .insert(pattern, (pattern.into(), entry.clone()))
            .map_err(|error| error.to_string())?;
        folded
            .insert(fold(pattern), pattern.into())
            .map_err(|_| "it is another route but for case or a final slash".into())
    }

    pub fn find(&self, call: &Call) -> Result<(&Entry, Request), Denial> {
        let name = &call.name;
        let ambiguous =
            |why| Denial::new(Reason::Argument, format!("request {} {why}", quote(name)));
        let (method, target) = name.split_once(' ').unwrap_or_default();
        let query = call.arguments.get(QUERY).and_then(Value::as_str).unwrap_or_default();
        let path = decode_plain(target).filter(|path| !path.contains(';') && ![target, query].iter().any(|part| part.contains([';', '#'])))
            .ok_or_else(|| ambiguous("has a dot segment, an empty one, a semicolon or an escape that servers read differently"))?;
        let routers = self.0.get(method).ok_or_else(|| unlisted("route", name))?;
        let found = routers.exact.at(&path).map_err(|_| unlisted("route", name))?;
        let (pattern, entry) = found.value;
        if !routers.folded.at(&fold(&path)).is_ok_and(|loose| loose.value == pattern) {
            return Err(ambiguous(
                "is another route to a server that ignores case or a final slash",
            ));
        }

        let has_body = may_have_body(method);
        let mut arguments: Map<String, Value> =
            found.params.iter().map(|(key, value)| (key.into(), value.into())).collect();
        if has_body {
            // Whole, so that a proof or an approval covers it, and no rule takes it for the body.
            arguments.extend(call.arguments.as_map().clone());
        }
        for (key, value) in form_urlencoded::parse(query.as_bytes()) {
            let is_taken =
                found.params.iter().any(|(captured, _)| captured.eq_ignore_ascii_case(&key));
            if is_taken || key == "_method" || key.contains('[') {
                return Err(ambiguous(
                    "has a query that could replace its method or another parameter",
                ));
            }
            if !has_body {
                add(arguments.entry(key).or_insert(Value::Null), value.into());
            }
        }
        let arguments = Value::Object(arguments)
            .try_into()
            .map_err(|_| ambiguous("has parameters that differ only by case"))?;
        Ok((entry, Request { arguments, has_body }))
    }
}

fn may_have_body(method: &str) -> bool {
    !matches!(method, "GET" | "HEAD")
}

fn captures(pattern: &str, name: &str) -> bool {
    // A doubled brace is a literal one.
    let pattern = pattern.replace("{{", "");
    ["", "*"].iter().any(|wildcard| pattern.contains(&format!("{{{wildcard}{name}}}")))
}

/// Drops case and a final slash. Some servers compare in capitals, where `ſ` is `S`.
fn fold(path: &str) -> String {
    format!("/{}", path.trim_matches('/').to_uppercase().to_lowercase())
}

/// A repeated parameter becomes an array, so a rule holds whichever value the server takes.
fn add(parameter: &mut Value, value: Value) {
    match parameter {
        Value::Null => *parameter = value,
        Value::Array(values) => values.push(value),
        first => *first = Value::Array(vec![first.take(), value]),
    }
}

/// Decodes a path, unless normalising it or decoding it again could lead somewhere else.
pub(super) fn decode_plain(path: &str) -> Option<String> {
    let needs_no_escape = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~/%".contains(&byte);
    let mut escapes =
        path.match_indices('%').map(|(start, _)| percent_decode_str(&path[start..]).next());
    if escapes.any(|byte| byte.is_none_or(needs_no_escape)) {
        return None;
    }
    let decoded = percent_decode_str(path).decode_utf8().ok()?;
    let is_plain = !decoded.contains("//")
        && !decoded.contains(|c: char| c == '\\' || c.is_control())
        && !decoded.split(['/', '?', '#']).any(|segment| matches!(segment.trim(), "." | ".."));
    is_plain.then(|| decoded.into_owned())
}
