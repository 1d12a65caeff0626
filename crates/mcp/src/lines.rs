//! The stdio transport's framing: one message on each line.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use crate::message::Flaw;
use crate::{Message, Rejected, limits, raw, screen};

/// Enough to spare system calls, and little enough to stay in the processor's cache.
const BUFFER_BYTES: usize = 64 << 10;

/// A line past the limit. It was skipped, not kept.
pub(crate) struct TooLong;

/// Reads lines into one buffer, since fresh memory costs more than the reading.
pub(crate) struct Lines<R> {
    source: BufReader<R>,
    line: Vec<u8>,
    limit: usize,
}

impl<R: Read> Lines<R> {
    pub(crate) fn new(source: R, limit: usize) -> Self {
        Self { source: BufReader::with_capacity(BUFFER_BYTES, source), line: Vec::new(), limit }
    }

    /// The next line that is not blank, until the source ends or fails.
    pub(crate) fn next(&mut self) -> Option<Result<&[u8], TooLong>> {
        loop {
            self.line.clear();
            let mut allowed = (&mut self.source).take(self.limit as u64 + 1);
            let length = allowed.read_until(b'\n', &mut self.line).ok().filter(|&it| it > 0)?;
            if length > self.limit && !self.line.ends_with(b"\n") {
                self.source.skip_until(b'\n').ok()?;
                return Some(Err(TooLong));
            }
            if !self.line.trim_ascii_end().is_empty() {
                return Some(Ok(self.line.trim_ascii_end()));
            }
        }
    }
}

/// The client's messages, screened.
pub(crate) fn from_client() -> impl Iterator<Item = Result<Message, Rejected>> {
    let mut lines = Lines::new(io::stdin(), limits::REQUEST_BYTES);
    let too_long = |TooLong| Rejected::of(b"", Flaw::too_long());
    std::iter::from_fn(move || Some(lines.next()?.map_err(too_long).and_then(screen)))
}

/// Writes JSON text as one line.
pub(crate) fn write(sink: impl Write, json: &str) -> io::Result<()> {
    write_with(sink, |line| line.write_all(raw::one_line(json).as_bytes()))
}

/// Ends the line that `fill` writes. A short one goes in one piece, and a long one is not copied.
pub(crate) fn write_with(
    sink: impl Write,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut line = BufWriter::with_capacity(BUFFER_BYTES, sink);
    fill(&mut line)?;
    line.write_all(b"\n")?;
    line.flush()
}

pub(crate) fn to_client(json: &str) -> io::Result<()> {
    write(io::stdout().lock(), json)
}
