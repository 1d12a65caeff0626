//! What can go wrong outside a decision. A refused action is a [`Denial`](crate::Denial).

use crate::{Dimension, Timestamp};

/// Why a token, key or value could not be made or read. No variant holds a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The caller passed a value that makes no sense or is past a stated limit.
    #[error("invalid {what}: {why}")]
    Invalid {
        /// The kind of value.
        what: &'static str,
        /// What is wrong with it.
        why: String,
    },
    /// A token, key or message is not in its format.
    #[error("malformed {what}: {why}")]
    Malformed {
        /// What was expected.
        what: &'static str,
        /// What is wrong with it.
        why: &'static str,
    },
    /// A child asked for more than its parent has.
    #[error(
        "the child is wider than its parent in {dimension}: it asks for {asked}, and the parent's limit is {limit}"
    )]
    Wider {
        /// Where it is wider.
        dimension: Dimension,
        /// The value that the child asked for.
        asked: String,
        /// The parent's limit.
        limit: String,
    },
    /// The parent can no longer act, so it cannot delegate.
    #[error("the parent token expired at {0}")]
    ParentExpired(Timestamp),
    /// The key that the step needs is missing, or is another's.
    #[error("{0}")]
    Key(String),
    /// The operating system gave no random bytes.
    #[error("no random bytes: {0}")]
    Random(String),
}

impl Error {
    pub(crate) fn invalid(what: &'static str, why: impl ToString) -> Self {
        let why = crate::text::redact(&why.to_string()).into_owned();
        Self::Invalid { what, why }
    }

    /// A stable word for the kind of error, the same in every language.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Invalid { .. } => "invalid",
            Self::Malformed { .. } => "malformed",
            Self::Wider { .. } => "wider",
            Self::ParentExpired(_) => "expired",
            Self::Key(_) => "key",
            Self::Random(_) => "random",
        }
    }
}
