//! The stdio transport's framing: one message on each line.

use std::io::{self, BufRead, BufReader, Read, Write};

use crate::message::{Flaw, Rejected};
use crate::{limits, raw};

/// What a pipe holds on Linux.
const BUFFER_BYTES: usize = 64 << 10;

/// A line past the limit. It was skipped, not kept.
pub(crate) struct TooLong;

/// The lines of `source` that are not blank, until it ends or fails.
pub(crate) fn read(
    source: impl Read,
    limit: usize,
) -> impl Iterator<Item = Result<Vec<u8>, TooLong>> {
    let mut source = BufReader::with_capacity(BUFFER_BYTES, source);
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        let length = (&mut source).take(limit as u64 + 1).read_until(b'\n', &mut line).ok()?;
        if length > limit && !line.ends_with(b"\n") {
            source.skip_until(b'\n').ok()?;
            return Some(Err(TooLong));
        }
        line.truncate(line.trim_ascii_end().len());
        (length > 0).then_some(Ok(line))
    })
    .filter(|line| !line.as_ref().is_ok_and(Vec::is_empty))
}

/// The client's lines.
pub(crate) fn from_client() -> impl Iterator<Item = Result<Vec<u8>, Rejected>> {
    read(io::stdin(), limits::REQUEST_BYTES)
        .map(|line| line.map_err(|TooLong| Rejected::of(b"", Flaw::too_long())))
}

/// Writes JSON text as one line, in one piece.
pub(crate) fn write(sink: &mut impl Write, json: String) -> io::Result<()> {
    let mut line = raw::one_line(json);
    line.push('\n');
    sink.write_all(line.as_bytes())?;
    sink.flush()
}

pub(crate) fn to_client(json: String) -> io::Result<()> {
    write(&mut io::stdout().lock(), json)
}
