//! `subgrant catalog`.

use std::ffi::OsString;

use anyhow::Context;
use subgrant_mcp::Source;

use super::{block_on, server_command};
use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a catalog of an MCP server's tools, for a person to review
    Draft {
        /// The URL of a server that speaks Streamable HTTP
        #[arg(long, value_name = "URL", conflicts_with = "command")]
        upstream: Option<String>,
        /// The server to start, and its arguments
        #[arg(last = true, required_unless_present = "upstream", value_name = "COMMAND")]
        command: Vec<OsString>,
    },
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        let Self::Draft { upstream, command } = self;
        let source = match upstream {
            Some(url) => Source::Http(url.parse().context("--upstream")?),
            None => Source::Stdio(server_command(&command).into()),
        };
        output::line(block_on(subgrant_mcp::draft_catalog(source))?.trim_end())
    }
}
