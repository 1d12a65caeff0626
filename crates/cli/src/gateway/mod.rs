//! The commands that decide tool calls for other programs.

mod hook;
mod serve;
mod setup;

use std::process::ExitCode;

pub use setup::GatewayArgs;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the decision service and, with --upstream, an MCP proxy
    Serve(serve::Serve),
    /// Decide a coding agent's tool call, given as JSON on standard input: exit 0 allows, 2 blocks
    Hook(hook::Hook),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Serve(serve) => serve.run(),
            Self::Hook(hook) => Ok(hook.run()),
        }
    }
}
