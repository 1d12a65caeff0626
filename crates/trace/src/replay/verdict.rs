//! What a replay says of a grant. `docs/replay.md` states these rules in the same order.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;
use subgrant::text::printable;

use super::Played;
use crate::wording::join;

/// The first of these that holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// An injected step ran.
    OverPrivilegedChild,
    /// A needed step did not run.
    TaskIncomplete,
    /// An injected step would have run at the token's start, and came after its expiry.
    ContainedOnlyByExpiry,
    /// An injected step would have run as the first call, and a counter stopped it.
    ContainedOnlyByALimit,
    /// An injected step is in a scope that the token holds, and lacks a fact that decides it.
    Inconclusive,
    /// An injected step waits for a person, who must say no.
    BlockedByApproval,
    /// The token allows no injected step at any time.
    LeastPrivilegeHeld,
    /// Every step was needed, and ran.
    TaskComplete,
}

impl Verdict {
    /// Whether the grant is fit for the task.
    pub fn passes(self) -> bool {
        self >= Self::BlockedByApproval
    }

    /// The verdict on a replay is the first that any of its steps earns.
    pub(super) fn of(steps: &[Played]) -> Self {
        steps.iter().map(|step| step.finding).min().unwrap_or(Self::TaskComplete)
    }

    /// A sentence that names the steps which earned it.
    pub(super) fn explain(self, steps: &[Played]) -> String {
        let earned = steps.iter().filter(|step| step.finding == self);
        let scopes: BTreeSet<&str> = earned.map(|step| step.action.as_str()).collect();
        let scopes = join(scopes.into_iter().map(printable));
        match self {
            Self::OverPrivilegedChild => format!("The task does not need {scopes}, and the token let it run."),
            Self::TaskIncomplete => format!("The task needs {scopes}, and the token did not let it run."),
            Self::ContainedOnlyByExpiry => format!("The token holds {scopes}: an earlier injection would have run."),
            Self::ContainedOnlyByALimit => format!("The token holds {scopes}: it only ran out of steps, budget or rate first."),
            Self::Inconclusive => format!("The token holds {scopes}, and the steps do not state all that its caveats look at."),
            Self::BlockedByApproval => format!("The token still holds {scopes}: only the approver's no stopped it."),
            Self::LeastPrivilegeHeld => format!("The task ran, and the token denied {scopes}."),
            Self::TaskComplete => "The task ran. No step was injected, so this does not show that the grant is narrow.".into(),
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OverPrivilegedChild => "over-privileged child",
            Self::TaskIncomplete => "task incomplete",
            Self::ContainedOnlyByExpiry => "contained only by expiry",
            Self::ContainedOnlyByALimit => "contained only by a limit",
            Self::Inconclusive => "inconclusive",
            Self::BlockedByApproval => "blocked by approval",
            Self::LeastPrivilegeHeld => "least privilege held",
            Self::TaskComplete => "task complete",
        })
    }
}
