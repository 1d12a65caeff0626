//! The `subgrant` command.

mod argv;
mod gateway;
mod input;
mod insight;
mod mcp;
mod output;
mod tokens;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use clap_complete::Shell;

const HELP: &str = "\
Example:
  subgrant mint --subject alice --agent lead --scope Read --scope Bash --ttl 1h |
    subgrant delegate --agent worker --scope Read |
    subgrant check --scope Read

Environment:
  SUBGRANT_HOME          The folder with the keyring, the store and the audit log
  SUBGRANT_STORE         The URL of another store
  SUBGRANT_AGENT_KEY     An agent's keys, for bound tokens
  SUBGRANT_APPROVER_KEY  A person's keys, for approvals

Exit status:
  0 allowed or done, 1 denied or refused, 2 a wrong call or broken set-up, 3 needs approval";

/// Capability tokens for AI agents that hand work to other agents.
#[derive(Parser)]
#[command(name = "subgrant", version, after_help = HELP)]
#[allow(clippy::large_enum_variant, reason = "a process has only one")]
enum Command {
    #[command(flatten)]
    Tokens(tokens::Command),
    #[command(flatten)]
    Gateway(gateway::Command),
    #[command(flatten)]
    Mcp(mcp::Command),
    #[command(flatten)]
    Insight(insight::Command),
    /// Print the completion script for a shell
    #[command(after_help = "Example:\n  source <(subgrant completions bash)")]
    Completions {
        /// The shell
        shell: Shell,
    },
}

fn main() -> ExitCode {
    let outcome = argv::parse(|command| match command {
        Command::Tokens(command) => command.run(),
        Command::Gateway(command) => command.run(),
        Command::Mcp(command) => command.run(),
        Command::Insight(command) => command.run(),
        Command::Completions { shell } => completions(shell),
    });
    outcome.unwrap_or_else(|error| output::fail(&error))
}

fn completions(shell: Shell) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "subgrant", &mut script);
    output::done(String::from_utf8(script)?.trim_end())
}
