//! `subgrant trace`.

use std::path::PathBuf;
use std::process::ExitCode;

use subgrant::Timestamp;
use subgrant_trace::{Page, Trace};

use super::rows::Rows;
use super::{PageFile, write_page};
use crate::output::Format;

/// Draw each run in the audit log as a tree of agents
#[derive(clap::Args)]
#[command(after_help = "Examples:
  subgrant trace --since 2h
  subgrant trace --agent summarizer --html run.html")]
pub struct Args {
    /// Audit logs, or - for standard input [default: the home's, with its rotated files]
    #[arg(value_name = "LOG")]
    logs: Vec<PathBuf>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    page: PageFile,
    #[command(flatten)]
    rows: Rows,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let now = Timestamp::now();
        let trace = if let Some(path) = self.page.path()? {
            let (trace, page) =
                self.rows.read(&self.logs, |log, rows| Page::read(log, rows, now))?;
            write_page(&page, path)?;
            trace
        } else {
            self.rows.read(&self.logs, |log, rows| Trace::read(log, rows, now))?
        };
        self.format.print(&trace, ToString::to_string)?;
        Ok(ExitCode::SUCCESS)
    }
}
