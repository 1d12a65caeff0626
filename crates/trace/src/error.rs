//! What can go wrong with a log, a list of steps or a replay.

use subgrant::text::quote;

/// Input that cannot be used. It names the file, the line and the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read.
    #[error("cannot read {}: {cause}", quote(file))]
    Read {
        /// The file's name.
        file: String,
        /// Why not.
        cause: std::io::Error,
    },
    /// A line is not in the format.
    #[error("{}, line {line}: {why}", quote(file))]
    Line {
        /// The file's name.
        file: String,
        /// The line, from 1.
        line: u64,
        /// What is wrong with it.
        why: String,
    },
    /// The input is well formed, and there is nothing to be made of it.
    #[error("{0}")]
    Unusable(String),
    /// The library refused.
    #[error(transparent)]
    Library(#[from] subgrant::Error),
}
