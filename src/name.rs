//! The names of agents, subjects and verifiers. `lead/reader` is a name below `lead`.

use crate::limits;
use crate::wire::Malformed;

/// Passes on a subject's or verifier's name if it is within the limit.
#[inline]
pub(crate) fn check(name: &str) -> Result<&str, Malformed> {
    Malformed::unless(!name.is_empty(), "a name is empty")?;
    Malformed::unless(name.len() <= limits::NAME_BYTES, "a name is over 128 bytes")?;
    Ok(name)
}

/// Passes on an agent's name if it and its segments are within the limits.
#[inline]
pub(crate) fn check_agent(name: &str) -> Result<&str, Malformed> {
    Malformed::unless(check(name).is_ok(), "an agent's name is empty or over 128 bytes")?;
    if name.bytes().fold(false, |nested, byte| nested | (byte == b'/')) {
        Malformed::unless(
            !name.split('/').any(str::is_empty),
            "an agent's name has an empty segment",
        )?;
        Malformed::unless(
            lineage(name).count() <= limits::NAME_SEGMENTS,
            "an agent's name has over 8 segments",
        )?;
    }
    Ok(name)
}

/// The segments that lead from `ancestor` down to `name`, if it is that name or one below.
pub(crate) fn segments_below<'a>(
    name: &'a str,
    ancestor: &str,
) -> Option<impl Iterator<Item = &'a str>> {
    let mut segments = name.strip_prefix(ancestor)?.split('/');
    (segments.next() == Some("")).then_some(segments)
}

/// `lead`, then `lead/reader`, for `lead/reader`: the names whose records apply to an agent.
#[inline]
pub fn lineage(name: &str) -> impl Iterator<Item = &str> {
    let slashes = name.bytes().enumerate().filter(|&(_, byte)| byte == b'/');
    slashes.map(|(end, _)| &name[..end]).chain([name])
}
