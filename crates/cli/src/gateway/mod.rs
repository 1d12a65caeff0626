//! The commands that decide tool calls for other programs.

mod setup;

use std::process::ExitCode;

pub use setup::GatewayArgs;

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {}
    }
}
