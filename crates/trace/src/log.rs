//! Streams the rows of audit logs, one line in memory at a time.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use subgrant::text::quote;

use crate::Error;
use crate::row::{Flaw, Row};

/// Several times the longest arguments that an action may have.
const LONGEST_LINE: u64 = 64 << 20;
const BUFFER_BYTES: usize = 128 << 10;
/// Files that were joined keep their marks, so one may start any line.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// One or more files of audit records, which can be read once.
pub struct Log {
    sources: Vec<Source>,
    progress: ProgressBar,
    torn: Option<Torn>,
}

/// The lines that were skipped because they stop in the middle of a record.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Torn {
    count: u64,
    first_file: String,
    first_line: u64,
}

struct Source {
    name: String,
    bytes: Box<dyn Read>,
}

impl Log {
    /// These files, in this order. `-` is standard input, and a `.gz` file is unpacked.
    ///
    /// # Errors
    /// If one cannot be opened.
    pub fn open(paths: &[PathBuf]) -> Result<Self, Error> {
        let progress = ProgressBar::hidden().with_finish(ProgressFinish::AndClear);
        progress.set_length(0);
        let open = |path: &PathBuf| {
            let name = path.to_string_lossy().into_owned();
            match open_text(path, &progress) {
                Ok(bytes) => Ok(Source { name, bytes }),
                Err(cause) => Err(Error::Read { file: name, cause }),
            }
        };
        let sources = paths.iter().map(open).collect::<Result<_, _>>()?;
        Ok(Self { sources, progress, torn: None })
    }

    /// The log at `path` and the files beside it that were rotated from it, oldest first.
    ///
    /// # Errors
    /// If there is none, or one cannot be opened.
    pub fn with_rotated(path: &Path) -> Result<Self, Error> {
        let file = || path.to_string_lossy().into_owned();
        let paths = rotations(path).map_err(|cause| Error::Read { file: file(), cause })?;
        if paths.is_empty() {
            return Err(Error::Read { file: file(), cause: io::ErrorKind::NotFound.into() });
        }
        Self::open(&paths)
    }

    /// Draws a progress bar while it is read, if standard error is a terminal.
    #[must_use]
    pub fn with_progress(self) -> Self {
        let style = ProgressStyle::with_template("reading {wide_bar} {bytes}/{total_bytes} {eta}");
        self.progress.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        self.progress.set_draw_target(indicatif::ProgressDrawTarget::stderr());
        self
    }

    /// The torn lines that reading has skipped.
    pub fn torn(&self) -> Option<&Torn> {
        self.torn.as_ref()
    }

    /// Takes the name and text of the only file if it does not start as a record does.
    pub(crate) fn take_other_text(&mut self, most: u64) -> Result<Option<(String, String)>, Error> {
        let [source] = &mut self.sources[..] else {
            return Ok(None);
        };
        let file = source.name.clone();
        let unreadable = |cause| Error::Read { file: file.clone(), cause };
        let mut start = Vec::new();
        (&mut source.bytes).take(most + 1).read_to_end(&mut start).map_err(unreadable)?;
        if start.trim_ascii_start().starts_with(b"{") {
            let rest = std::mem::replace(&mut source.bytes, Box::new(io::empty()));
            source.bytes = Box::new(Cursor::new(start).chain(rest));
            return Ok(None);
        }
        self.progress.finish_and_clear();
        if start.len() as u64 > most {
            let why = format!("it is no log, and is longer than {} MiB", most >> 20);
            return Err(unreadable(io::Error::other(why)));
        }
        match String::from_utf8(start) {
            Ok(text) => Ok(Some((file, text))),
            Err(error) => {
                let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
                Err(Error::Line { file, line, why: "it is not UTF-8: save it as that".into() })
            }
        }
    }

    /// Shows `visit` every row. What it refuses is reported with the file and the line.
    pub(crate) fn each_row(
        &mut self,
        mut visit: impl FnMut(&Row<'_>) -> Result<(), String>,
    ) -> Result<(), Error> {
        let outcome = std::mem::take(&mut self.sources)
            .into_iter()
            .try_for_each(|source| self.read(source, &mut visit));
        self.progress.finish_and_clear();
        outcome
    }

    fn read(
        &mut self,
        Source { name, bytes }: Source,
        visit: &mut impl FnMut(&Row<'_>) -> Result<(), String>,
    ) -> Result<(), Error> {
        let mut reader = BufReader::with_capacity(BUFFER_BYTES, bytes);
        let mut buffer = Vec::new();
        for line in 1.. {
            let refuse = |why| Error::Line { file: name.clone(), line, why };
            buffer.clear();
            match (&mut reader).take(LONGEST_LINE).read_until(b'\n', &mut buffer) {
                Ok(0) => break,
                Ok(length) if length as u64 == LONGEST_LINE => {
                    return Err(refuse(format!("it is longer than {} MiB", LONGEST_LINE >> 20)));
                }
                Ok(_) => {}
                Err(cause) => return Err(Error::Read { file: name, cause }),
            }
            let text = buffer.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&buffer).trim_ascii();
            if text.is_empty() {
                continue;
            }
            match Row::parse(text) {
                Ok(row) => visit(&row).map_err(refuse)?,
                Err(Flaw::Invalid(why)) => return Err(refuse(why)),
                Err(Flaw::Torn) => {
                    let first = || Torn { count: 0, first_file: name.clone(), first_line: line };
                    self.torn.get_or_insert_with(first).count += 1;
                }
            }
        }
        Ok(())
    }
}

impl fmt::Display for Torn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "skipped a torn record at {}, line {}",
            quote(&self.first_file),
            self.first_line
        )?;
        if self.count > 1 {
            write!(f, ", and {} more", self.count - 1)?;
        }
        Ok(())
    }
}

/// The number of the line that holds the byte at `offset`.
pub(crate) fn line_at(text: &[u8], offset: usize) -> u64 {
    1 + text.iter().take(offset).filter(|&&byte| byte == b'\n').count() as u64
}

fn open_text(path: &Path, progress: &ProgressBar) -> io::Result<Box<dyn Read>> {
    let mut bytes: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        let file = File::open(path)?;
        progress.inc_length(file.metadata()?.len());
        Box::new(progress.wrap_read(file))
    };
    if path.extension().is_some_and(|extension| extension == "gz") {
        bytes = Box::new(MultiGzDecoder::new(bytes));
    }
    Ok(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)))
}

/// For `audit.jsonl`: itself, `audit.jsonl.1`, `audit.jsonl-20270131.gz`, `audit.2.jsonl` and
/// so on. A digit must follow the separator, so that `audit.jsonl.bak` is not counted twice.
fn rotations(path: &Path) -> io::Result<Vec<PathBuf>> {
    let path = std::path::absolute(path)?;
    let [name, stem] =
        [path.file_name(), path.file_stem()].map(|part| part.unwrap_or_default().to_string_lossy());
    let is_rotation = |other: &str| {
        let rest = other.strip_prefix(&*name).or_else(|| {
            other.strip_prefix(&*stem).filter(|rest| rest.contains(&name[stem.len()..]))
        });
        matches!(rest.map(str::as_bytes), Some([] | [b'.' | b'-', b'0'..=b'9', ..]))
    };
    let mut found = Vec::new();
    for entry in fs::read_dir(path.parent().unwrap_or(&path))? {
        let entry = entry?;
        if is_rotation(&entry.file_name().to_string_lossy()) {
            found.push((entry.path() == path, entry.metadata()?.modified()?, entry.path()));
        }
    }
    found.sort();
    Ok(found.into_iter().map(|(_, _, path)| path).collect())
}
