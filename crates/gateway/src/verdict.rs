//! What a gateway answers.

use std::ops::Deref;

use subgrant::{Allowed, DecisionJson, Denial, HopId, Status};

/// A refusal is an error, so `?` stops on it and the compiler warns if it is dropped.
pub type Verdict = Result<Permit, Refusal>;

/// The call may go ahead.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Permit {
    /// The calling hop.
    pub hop: HopId,
    /// Its agent. Unless the hop is bound, this is its parent's word.
    pub agent: String,
    /// The person on whose behalf the chain acts.
    pub subject: String,
}

/// The call may not go ahead, or not until the subject approves. It prints as a sentence for a
/// person or a model.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Refusal(pub(crate) Box<DecisionJson>);

impl From<Allowed> for Permit {
    fn from(allowed: Allowed) -> Self {
        Self {
            hop: allowed.hop(),
            agent: allowed.agent().into(),
            subject: allowed.subject().into(),
        }
    }
}

impl From<Permit> for DecisionJson {
    fn from(Permit { hop, agent, .. }: Permit) -> Self {
        let depth = hop.depth();
        Self {
            decision: Status::Allow,
            reason: None,
            message: format!("allowed at depth {depth} ({})", subgrant::text::printable(&agent)),
            depth: Some(depth),
            hop: Some(hop),
            agent: Some(agent),
            pending: None,
        }
    }
}

impl From<Denial> for Refusal {
    fn from(denial: Denial) -> Self {
        Self(Box::new((&denial).into()))
    }
}

impl Deref for Refusal {
    type Target = DecisionJson;

    fn deref(&self) -> &DecisionJson {
        &self.0
    }
}
