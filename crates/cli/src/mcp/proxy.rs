//! `subgrant mcp`.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Context;
use subgrant_gateway::Gateway;
use subgrant_host::Paths;
use subgrant_mcp::Agent;
use zeroize::Zeroizing;

use super::{block_on, server_command};
use crate::gateway::GatewayArgs;
use crate::input::{self, TokenSource};
use crate::output;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    gateway: GatewayArgs,
    /// Read the token from this file for each message, not from SUBGRANT_TOKEN
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Start no server: relay to the `subgrant serve` whose MCP endpoint is this URL
    #[arg(long, value_name = "URL", conflicts_with_all = ["command", "verifier", "LocalArgs"])]
    upstream: Option<String>,
    /// The server to start, and its arguments
    #[arg(last = true, required_unless_present = "upstream", value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let Some(url) = &self.upstream else {
            let agent = agent(self.token_file, || self.gateway.open())?;
            return Ok(subgrant_mcp::wrap(agent, server_command(&self.command))?);
        };
        let service = url.strip_suffix("/mcp").context("--upstream must end in /mcp")?;
        // The service is only asked for its name, but this also refuses a URL unfit for a token.
        let agent =
            agent(self.token_file, || Ok(Gateway::remote(service, Paths::absolute_only())?))?;
        block_on(subgrant_mcp::front(agent, url.parse()?))
    }
}

/// Fails at once if the token cannot be read, or is bound and its key is not at hand.
fn agent(
    token_file: Option<PathBuf>,
    gateway: impl FnOnce() -> anyhow::Result<Gateway>,
) -> anyhow::Result<Agent> {
    let file = TokenSource { token_file };
    let read = move || match file.token_file {
        Some(_) => file.text(),
        None => env::var_os("SUBGRANT_TOKEN")
            .map(|token| Zeroizing::new(token.to_string_lossy().into_owned()))
            .context("this command needs a token: set SUBGRANT_TOKEN, or pass --token-file FILE"),
    };
    input::hold(read()?.parse()?)?;
    // With no token a message is denied, so an earlier one never stands in for it.
    let token =
        move || read().inspect_err(|error| output::note(format!("{error:#}"))).unwrap_or_default();
    Ok(Agent::new(gateway()?, token, input::agent_keys()?))
}
