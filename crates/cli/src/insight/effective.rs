//! `subgrant effective`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use subgrant::{Timestamp, Token};
use subgrant_trace::Reach;

use crate::input::TokenSource;
use crate::output::Format;

/// Show what several tokens can do, each alone and all together
#[derive(clap::Args)]
#[command(after_help = "Example:
  subgrant effective reader.token mailer.token")]
pub struct Args {
    /// Files with one token each
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let tokens = self.files.into_iter().map(read).collect::<anyhow::Result<Vec<_>>>()?;
        self.format.print(&Reach::of(&tokens, Timestamp::now()), ToString::to_string)?;
        Ok(ExitCode::SUCCESS)
    }
}

fn read(path: PathBuf) -> anyhow::Result<(String, Token)> {
    let name = path.display().to_string();
    let text = TokenSource { token_file: Some(path) }.text()?;
    let token = text.parse().with_context(|| name.clone())?;
    Ok((name, token))
}
