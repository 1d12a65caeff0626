//! The commands that speak MCP.

mod catalog;
mod proxy;

use std::ffi::OsString;
use std::process::{self, ExitCode};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Stand between an MCP client and its server, with the token in SUBGRANT_TOKEN
    Mcp(proxy::Args),
    /// Work with tool catalogs
    #[command(subcommand)]
    Catalog(catalog::Command),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Mcp(args) => args.run()?,
            Self::Catalog(command) => command.run()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The command that these words spell. The parser has made sure that there is a first.
fn server_command(words: &[OsString]) -> process::Command {
    let mut command = process::Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

fn block_on<T>(work: impl Future<Output = Result<T, subgrant_mcp::Error>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    Ok(runtime.block_on(work)?)
}
