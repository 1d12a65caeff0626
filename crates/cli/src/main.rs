//! The `subgrant` command.

mod gateway;
mod input;
mod insight;
mod mcp;
mod output;
mod tokens;

use std::process::ExitCode;

use clap::Parser;

/// Capability tokens for AI agents that hand work to other agents.
#[derive(Parser)]
#[command(name = "subgrant", version)]
enum Command {
    #[command(flatten)]
    Tokens(tokens::Command),
    #[command(flatten)]
    Gateway(gateway::Command),
    #[command(flatten)]
    Mcp(mcp::Command),
    #[command(flatten)]
    Insight(insight::Command),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Tokens(command) => command.run(),
        Command::Gateway(command) => command.run(),
        Command::Mcp(command) => command.run(),
        Command::Insight(command) => command.run(),
    };
    outcome.unwrap_or_else(|error| output::fail(&error))
}
