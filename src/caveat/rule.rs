//! Argument rules as a token holds them, and what meets each.

use fluent_uri::Iri;
use minicbor::data::Type;

use super::path;
use super::scalar::{Number, Scalar};
use crate::wire::{Items, Malformed, Reader};

/// The third element of a rule's array.
pub(super) mod kind {
    pub const ABSENT: u64 = 0;
    pub const ONE_OF: u64 = 1;
    pub const RANGE: u64 = 2;
    pub const GLOB: u64 = 3;
    pub const UNDER: u64 = 4;
    pub const HOST: u64 = 5;
    pub const DOMAIN: u64 = 6;
}

/// `[scope, argument, kind, operand]`, borrowed from a token.
#[derive(Clone, Copy)]
pub(crate) struct RuleView<'a> {
    pub scope: &'a str,
    pub argument: &'a str,
    pub test: Test<'a>,
    pub(super) bytes: &'a [u8],
}

#[derive(Clone, Copy)]
pub(crate) enum Test<'a> {
    Absent,
    OneOf(Items<'a>),
    Range(Option<Number>, Option<Number>),
    Glob(&'a str),
    Under(&'a str),
    Host(&'a str),
    Domain(&'a str),
}

impl<'a> RuleView<'a> {
    pub fn read(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        let start = reader.rest();
        reader.tuple(4)?;
        let (scope, argument) = (reader.text()?, reader.text()?);
        let test = match reader.uint()? {
            kind::ABSENT => reader.null().map(|()| Test::Absent)?,
            kind::ONE_OF => Test::OneOf(reader.items(read_operand)?),
            kind::RANGE => {
                reader.tuple(2)?;
                Test::Range(read_bound(reader)?, read_bound(reader)?)
            }
            kind::GLOB => Test::Glob(reader.text()?),
            kind::UNDER => Test::Under(reader.text()?),
            kind::HOST => Test::Host(reader.text()?),
            kind::DOMAIN => Test::Domain(reader.text()?),
            _ => return Err(Malformed("an argument rule is of no known kind")),
        };
        test.check()?;
        Ok(Self { scope, argument, test, bytes: &start[..start.len() - reader.rest().len()] })
    }
}

impl Test<'_> {
    pub fn is_met_by(self, value: Scalar<'_>) -> bool {
        match (self, value) {
            (Self::OneOf(allowed), _) => allowed.read(Scalar::read).any(|allowed| allowed == value),
            (Self::Range(min, max), Scalar::Number(number)) => {
                min.is_none_or(|min| min <= number) && max.is_none_or(|max| number <= max)
            }
            (Self::Glob(pattern), Scalar::Text(text)) => {
                // `logs/**` would match `logs/../secret`, and a tool in C stops reading at NUL.
                !text.contains('\0')
                    && !text.split('/').any(|segment| segment == "..")
                    && fast_glob::glob_match(pattern, text)
            }
            (Self::Under(directory), Scalar::Text(text)) => {
                path::clean(text).is_some_and(|path| path::contains(directory, &path))
            }
            (Self::Host(pattern), Scalar::Text(url)) => {
                host_of(url).is_some_and(|host| covers_host(pattern, host))
            }
            (Self::Domain(pattern), Scalar::Text(address)) => {
                domain_of(address).is_some_and(|domain| covers_host(pattern, domain))
            }
            _ => false,
        }
    }

    /// Whether all that meets this test is known to meet `outer`.
    pub fn is_within(self, outer: Self) -> bool {
        match (self, outer) {
            (Self::Absent, Self::Absent) => true,
            // No glob is run here: outside a decision nothing caps its work.
            (_, Self::Glob(outer)) => matches!(self, Self::Glob(inner) if inner == outer),
            (Self::OneOf(values), _) => {
                values.read(Scalar::read).all(|value| outer.is_met_by(value))
            }
            (Self::Range(min, max), Self::Range(outer_min, outer_max)) => {
                outer_min.is_none_or(|outer| min.is_some_and(|min| outer <= min))
                    && outer_max.is_none_or(|outer| max.is_some_and(|max| max <= outer))
            }
            (Self::Under(inner), Self::Under(outer)) => path::contains(outer, inner),
            (Self::Host(inner), Self::Host(outer)) | (Self::Domain(inner), Self::Domain(outer)) => {
                covers_host(outer, inner)
            }
            _ => false,
        }
    }

    /// An upper bound on the bytes that [`Self::is_met_by`] compares.
    pub fn work(self, value: Scalar<'_>) -> u64 {
        let length = if let Scalar::Text(text) = value { text.len() as u64 } else { 0 };
        match self {
            Self::OneOf(allowed) => allowed.size() as u64,
            Self::Glob(pattern) => {
                let count = |mark| pattern.bytes().filter(|&byte| byte == mark).count() as u32;
                let alternatives = u64::from(count(b',') + 1).saturating_pow(count(b'{'));
                alternatives.saturating_mul((length + 1) * pattern.len() as u64)
            }
            _ => length,
        }
    }

    fn check(self) -> Result<(), Malformed> {
        let (holds, why) = match self {
            Self::Absent | Self::OneOf(_) => return Ok(()),
            Self::Range(None, None) => (false, "a range needs at least one end"),
            Self::Range(min, max) => (
                min.zip(max).is_none_or(|(min, max)| min <= max),
                "a range must not end below its start",
            ),
            // The matcher reads bytes, so `[é]` would match the first byte of `ü` too.
            Self::Glob(pattern) if pattern.contains('[') && !pattern.is_ascii() => {
                (false, "a glob with brackets must be ASCII; write {é,ü} for a choice")
            }
            Self::Glob(pattern) => (
                !pattern.starts_with('!') && fast_glob::validate(pattern).is_ok(),
                "a glob must close its brackets and braces, have at most 10 pairs of braces, and not start with !",
            ),
            Self::Under(directory) => (path::is_clean(directory), "a directory must be absolute"),
            Self::Host(host) | Self::Domain(host) => (
                is_host(host.strip_prefix("*.").unwrap_or(host)),
                "a host must be an ASCII name like wiki.test or *.wiki.test, with no scheme or port",
            ),
        };
        Malformed::unless(holds, why)
    }
}

fn read_operand<'a>(reader: &mut Reader<'a>) -> Result<Scalar<'a>, Malformed> {
    let operand = Scalar::read(reader)?;
    let inexact = matches!(operand, Scalar::Number(number) if number.exact().is_none());
    Malformed::unless(!inexact, "a number is too large to compare exactly")?;
    Ok(operand)
}

fn read_bound(reader: &mut Reader<'_>) -> Result<Option<Number>, Malformed> {
    if reader.peek()? == Type::Null {
        return reader.null().map(|()| None);
    }
    match read_operand(reader)? {
        Scalar::Number(number) => Ok(Some(number)),
        _ => Err(Malformed("the ends of a range must be numbers")),
    }
}

/// The host of an http(s) URL. URL parsers disagree on user names, backslashes and encoded
/// hosts, so a URL with any of them has none.
fn host_of(url: &str) -> Option<&str> {
    let url = Iri::parse(url).ok()?;
    let authority = url.authority().filter(|authority| !authority.has_userinfo())?;
    let is_web =
        ["http", "https"].iter().any(|web| url.scheme().as_str().eq_ignore_ascii_case(web));
    Some(authority.host()).filter(|host| is_web && is_host(host))
}

/// The domain of one bare e-mail address. Quotes, `%` and `!` can route mail elsewhere.
fn domain_of(address: &str) -> Option<&str> {
    let (mailbox, domain) = address.split_once('@')?;
    (is_word(mailbox, b"._+-'") && is_host(domain)).then_some(domain)
}

fn is_host(host: &str) -> bool {
    host.split('.').all(|label| is_word(label, b"-_"))
}

fn is_word(text: &str, marks: &[u8]) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || marks.contains(&byte))
}

/// `*.wiki.test` covers the names below `wiki.test`, but not that name itself.
fn covers_host(pattern: &str, host: &str) -> bool {
    match pattern.strip_prefix('*') {
        Some(suffix) => (host.len().checked_sub(suffix.len()))
            .and_then(|start| host.get(start..))
            .is_some_and(|end| end.eq_ignore_ascii_case(suffix)),
        None => pattern.eq_ignore_ascii_case(host),
    }
}
