//! The `subgrant` command.

mod gateway;
mod input;
mod insight;
mod mcp;
mod output;
mod tokens;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use clap_complete::Shell;
use subgrant::text::{holds_credential, printable};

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
    let outcome = match Command::try_parse() {
        Ok(Command::Tokens(command)) => command.run(),
        Ok(Command::Gateway(command)) => command.run(),
        Ok(Command::Mcp(command)) => command.run(),
        Ok(Command::Insight(command)) => command.run(),
        Ok(Command::Completions { shell }) => completions(shell),
        Err(error) => explain_usage(&error),
    };
    outcome.unwrap_or_else(|error| output::fail(&error))
}

fn completions(shell: Shell) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "subgrant", &mut script);
    output::done(String::from_utf8(script)?.trim_end())
}

/// Prints the help, or what was wrong with the arguments. The parser's own message repeats a bad
/// argument, which may be a secret.
fn explain_usage(error: &clap::Error) -> anyhow::Result<ExitCode> {
    let message = error.to_string();
    if !error.use_stderr() {
        return output::done(message.trim_end());
    }
    message.lines().map(printable).for_each(output::note);
    if holds_credential(&message) {
        output::note(
            "Pass a token on standard input or by --token-file, a key in the environment.",
        );
    }
    Ok(output::WRONG_CALL.into())
}
