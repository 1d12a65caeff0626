//! `subgrant suggest`.

use std::path::PathBuf;
use std::process::ExitCode;

use subgrant::text::printable;
use subgrant_trace::Suggestion;

use super::rows::Rows;
use crate::output;

/// Print the narrowest delegate command that allows what an agent did
#[derive(clap::Args)]
#[command(after_help = "Examples:
  subgrant suggest --agent summarizer
  sh -c \"$(subgrant suggest --agent summarizer)\" < parent.token > summarizer.token")]
pub struct Args {
    /// Audit logs, or - for standard input [default: the home's, with its rotated files]
    #[arg(value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// Print a command even if it lacks an argument rule or custom caveat that the agent had
    #[arg(long)]
    without_rules: bool,
    #[command(flatten)]
    rows: Rows,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let mut status = ExitCode::SUCCESS;
        for suggestion in self.rows.read(&self.logs, Suggestion::read)? {
            if self.without_rules || suggestion.lost_rules.is_empty() {
                output::line(suggestion)?;
                continue;
            }
            // Run as it stands, the command could give the agent more than it had.
            let rules = Vec::from_iter(suggestion.lost_rules.iter().cloned()).join(", ");
            output::note(printable(&format!(
                "subgrant: {} had rules that a log does not hold ({rules}): \
                 pass --without-rules, and add them to the command again",
                suggestion.agent
            )));
            status = output::REFUSED.into();
        }
        Ok(status)
    }
}
