//! `subgrant replay`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use subgrant_trace::{Replay, Script};

use super::rows::Rows;
use super::{PageFile, write_page};
use crate::input::TokenSource;
use crate::output::{self, Format};

/// Run a list of steps, or a log, against a candidate token; fail on a bad verdict
#[derive(clap::Args)]
#[command(after_help = "Examples:
  subgrant replay steps.toml < candidate.token
  subgrant replay audit.jsonl --agent summarizer --injected email.send < candidate.token")]
pub struct Args {
    /// A TOML list of steps, or audit logs
    #[arg(value_name = "STEPS", required = true)]
    steps: Vec<PathBuf>,
    #[command(flatten)]
    token: TokenSource,
    /// The task does not need the steps in this scope (repeat)
    #[arg(long, value_name = "SCOPE")]
    injected: Vec<String>,
    /// The verifier's name [default: one that the token names]
    #[arg(long, value_name = "NAME")]
    audience: Option<String>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    page: PageFile,
    #[command(flatten)]
    rows: Rows,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        ensure!(
            self.token.token_file.is_some() || self.steps.iter().all(|path| path != "-"),
            "the steps take standard input, so the token needs --token-file"
        );
        let (token, audience) = (self.token.token()?, self.audience.as_deref());
        let mut script = self.rows.read(&self.steps, Script::read)?;
        self.injected.iter().try_for_each(|scope| script.mark_injected(scope))?;
        let replay = if let Some(path) = self.page.path()? {
            let (replay, page) = Replay::run_with_page(&script, &token, audience)?;
            write_page(&page, path)?;
            replay
        } else {
            Replay::run(&script, &token, audience)?
        };
        self.format.print(&replay, ToString::to_string)?;
        Ok(if replay.verdict().passes() { ExitCode::SUCCESS } else { output::REFUSED.into() })
    }
}
