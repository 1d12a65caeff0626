//! Text as people save it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use zeroize::Zeroizing;

use crate::Error;

/// Reads UTF-8 or, behind a byte-order mark, UTF-16. The result is wiped on drop.
///
/// # Errors
/// If reading fails, there are more than `limit` bytes, or they are not text.
pub fn read_text(source: impl Read, limit: usize) -> io::Result<Zeroizing<String>> {
    const TYPICAL_SECRET: usize = 16 << 10;
    let invalid = |why: String| io::Error::new(io::ErrorKind::InvalidData, why);
    // Sized in advance: growing would leave copies of a token or key behind.
    let mut bytes = Zeroizing::new(Vec::with_capacity(TYPICAL_SECRET));
    if source.take(limit as u64 + 1).read_to_end(&mut bytes)? > limit {
        return Err(invalid(format!("it is longer than {limit} bytes")));
    }
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
    let text = Zeroizing::new(text.into_owned());
    if has_errors {
        let line =
            text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
        return Err(invalid(format!("line {line} is not UTF-8; save it as UTF-8")));
    }
    Ok(text)
}

/// [`read_text`] from a file.
///
/// # Errors
/// As [`read_text`], with the file's name.
pub fn read_file(path: &Path, limit: usize) -> Result<Zeroizing<String>, Error> {
    File::open(path).and_then(|file| read_text(file, limit)).map_err(Error::io("read", path))
}
