//! Argument rules as people write them: `pay:amount 1..500`.

use std::fmt;
use std::str::FromStr;

use serde_json::Value;

use super::rule::{RuleView, Test, kind};
use super::scalar::Scalar;
use super::{path, scope};
use crate::Error;
use crate::text::{quote, serde_as_text};
use crate::wire::{Malformed, Reader, Writer};

const FORMS: Malformed = Malformed(
    "write SCOPE:NAME, then =VALUE, in A,B, MIN..MAX, glob PATTERN, under DIR, host HOST, domain DOMAIN or absent",
);

/// A rule on one top-level argument of the actions in a scope. Parse it from `SCOPE:NAME RULE`.
///
/// The rules are `=VALUE`, `in A,B`, `MIN..MAX`, `glob PATTERN`, `under DIR`, `host HOST`,
/// `domain DOMAIN` and `absent`. A value is JSON if it reads as JSON, and text otherwise.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ArgRule(Box<[u8]>);

impl ArgRule {
    /// The scope, or pattern of scopes, that it applies to.
    pub fn scope(&self) -> &str {
        self.view().scope
    }

    /// The argument's name.
    pub fn argument(&self) -> &str {
        self.view().argument
    }

    /// The directory of an `under` rule.
    pub fn directory(&self) -> Option<&str> {
        if let Test::Under(directory) = self.view().test { Some(directory) } else { None }
    }

    pub(crate) fn view(&self) -> RuleView<'_> {
        RuleView::read(&mut Reader::new(&self.0)).expect("checked when it was made")
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl From<RuleView<'_>> for ArgRule {
    fn from(rule: RuleView<'_>) -> Self {
        Self(rule.bytes.into())
    }
}

impl FromStr for ArgRule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let refuse = |Malformed(why)| {
            Error::invalid("argument rule", format_args!("{}: {why}", quote(text)))
        };
        let bytes = encode(text.trim()).map_err(refuse)?;
        let rule = RuleView::read(&mut Reader::new(&bytes)).map_err(refuse)?;
        scope::check(rule.scope)?;
        Ok(rule.into())
    }
}

fn encode(text: &str) -> Result<Vec<u8>, Malformed> {
    let (target, rule) =
        text.split_at(text.find(|c: char| c == '=' || c.is_whitespace()).ok_or(FORMS)?);
    let (scope, argument) =
        target.rsplit_once(':').filter(|(_, name)| !name.is_empty()).ok_or(FORMS)?;
    let rule = rule.trim_start();
    let (word, operand) = match rule.strip_prefix('=') {
        Some(value) => ("=", value),
        None => rule.split_once(char::is_whitespace).unwrap_or((rule, "")),
    };
    let mut writer = Writer::to(Vec::new());
    writer.array(4).text(scope).text(argument);
    match (word, operand.trim()) {
        ("absent", "") => writer.uint(kind::ABSENT).null(),
        ("=" | "in" | "glob" | "under" | "host" | "domain", "") => return Err(FORMS),
        ("=", value) => write_values(writer.uint(kind::ONE_OF), &[parse_value(value)])?,
        ("in", values) => write_values(writer.uint(kind::ONE_OF), &parse_list(values)?)?,
        ("glob", pattern) => writer.uint(kind::GLOB).text(pattern),
        ("under", directory) => {
            writer.uint(kind::UNDER).text(&path::clean(directory).unwrap_or_default())
        }
        ("host", host) => writer.uint(kind::HOST).text(&host.to_ascii_lowercase()),
        ("domain", domain) => writer.uint(kind::DOMAIN).text(&domain.to_ascii_lowercase()),
        _ => {
            let (min, max) = rule.split_once("..").ok_or(FORMS)?;
            let ends = [min.trim(), max.trim()]
                .map(|end| if end.is_empty() { Value::Null } else { parse_value(end) });
            write_values(writer.uint(kind::RANGE), &ends)?
        }
    };
    Ok(writer.finish())
}

fn parse_value(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}

fn parse_list(text: &str) -> Result<Vec<Value>, Malformed> {
    if let Ok(values) =
        serde_json::from_str(text).or_else(|_| serde_json::from_str(&format!("[{text}]")))
    {
        return Ok(values);
    }
    let unclear = text.starts_with('[')
        || text.contains('"')
        || text.split(',').any(|value| value.trim().is_empty());
    Malformed::unless(
        !unclear,
        "a list needs a value after each comma, and quotes on all its text or none",
    )?;
    Ok(text.split(',').map(str::trim).map(parse_value).collect())
}

fn write_values<'w>(writer: &'w mut Writer, values: &[Value]) -> Result<&'w mut Writer, Malformed> {
    writer.array(values.len());
    for value in values {
        Scalar::of(value)
            .ok_or(Malformed("a value must not be an array or an object"))?
            .write(writer);
    }
    Ok(writer)
}

impl fmt::Display for ArgRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rule = self.view();
        write!(f, "{}:{} {}", rule.scope, rule.argument, rule.test)
    }
}

impl fmt::Display for Test<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Absent => f.write_str("absent"),
            Self::OneOf(values) => {
                match &values.read(Scalar::read).map(Scalar::to_json).collect::<Vec<_>>()[..] {
                    [] => f.write_str("in []"),
                    [value] => write!(f, "={value}"),
                    values => write!(f, "in {}", values.join(",")),
                }
            }
            Self::Range(min, max) => {
                let [min, max] = [min, max]
                    .map(|end| end.map(|end| Scalar::Number(end).to_json()).unwrap_or_default());
                write!(f, "{min}..{max}")
            }
            Self::Glob(pattern) => write!(f, "glob {pattern}"),
            // The slash keeps the space from being trimmed when the rule is read back.
            Self::Under(directory) if directory.ends_with(char::is_whitespace) => {
                write!(f, "under {directory}/")
            }
            Self::Under(directory) => write!(f, "under {directory}"),
            Self::Host(host) => write!(f, "host {host}"),
            Self::Domain(domain) => write!(f, "domain {domain}"),
        }
    }
}

serde_as_text!(ArgRule);
