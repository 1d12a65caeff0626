//! `usage` shows a chain's counters, and `charge` adds a cost to them after the fact.

use std::process::ExitCode;

use subgrant::{Amount, HopUsage, Reason};

use super::table::cell;
use crate::input::TokenSource;
use crate::output::{self, Format};

/// Show what each hop of a token has used and has left
///
/// What is used includes every hop below; what is left takes every hop above into account.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  subgrant usage < worker.token")]
pub struct Usage {
    #[command(flatten)]
    token: TokenSource,
    #[command(flatten)]
    format: Format,
}

impl Usage {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let (verifier, token) = super::verify(&self.token, None)?;
        let headings = [
            "DEPTH",
            "AGENT",
            "STEPS",
            "STEPS LEFT",
            "SPENT",
            "BUDGET LEFT",
            "RATE LEFT",
            "STOPPED",
        ];
        self.format.list(&verifier.usage(&token)?, headings, |hop: &HopUsage| {
            [
                hop.depth.to_string(),
                hop.agent.clone(),
                hop.steps_used.to_string(),
                cell(hop.steps_left),
                hop.spent.to_string(),
                cell(hop.budget_left),
                cell(hop.rate_left),
                cell(hop.stopped),
            ]
        })
    }
}

/// Record a cost that was known only after the call
///
/// It is charged to the token's hop and every hop above. A cost that passes a budget still
/// stands: it ends that hop, and the exit status is 1.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  subgrant charge --cost 0.0375 < worker.token")]
pub struct Charge {
    #[command(flatten)]
    token: TokenSource,
    /// What the call cost
    #[arg(long, value_name = "AMOUNT", allow_negative_numbers = true)]
    cost: Amount,
}

impl Charge {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let (verifier, token) = super::verify(&self.token, None)?;
        let charged = format!("charged {}", self.cost);
        match verifier.charge(&token, self.cost) {
            Ok(()) => output::done(charged),
            // The charge stands: say so, or the caller may send it again.
            Err(denial) if matches!(denial.reason(), Reason::Budget | Reason::AuditUnavailable) => {
                output::line(charged)?;
                Err(denial.into())
            }
            Err(denial) => Err(denial.into()),
        }
    }
}
