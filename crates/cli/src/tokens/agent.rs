//! `agent`: the operator's records of agents.

use std::process::ExitCode;

use subgrant::store::Agent;
use subgrant::text::quote;
use subgrant_host::Home;

use super::table::cell;
use crate::output::{self, Format};

/// Register, limit and suspend agents
///
/// A record only restricts. It applies at every hop that names the agent or a name below it, so
/// suspending `lead` stops `lead/reader` too.
#[derive(clap::Subcommand)]
#[command(after_help = "\
Examples:
  subgrant agent add lead --tier 2 --scope Read --scope 'crm.*'
  subgrant agent suspend lead")]
pub enum Agents {
    /// Register an agent, or replace its limits
    Add {
        /// The agent's name
        #[arg(value_name = "NAME", value_parser = Agent::new)]
        agent: Agent,
        /// The highest tier that it may use
        #[arg(long, value_name = "N")]
        tier: Option<u8>,
        /// A scope that it may use (repeat)
        #[arg(long = "scope", value_name = "SCOPE")]
        scopes: Option<Vec<String>>,
    },
    /// Deny every call through this agent
    Suspend(Named),
    /// End a suspension
    Resume(Named),
    /// List the agents that are registered or suspended
    List(Format),
}

#[derive(clap::Args)]
pub struct Named {
    /// The agent's name
    #[arg(value_name = "NAME", value_parser = Agent::new)]
    agent: Agent,
}

impl Agents {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let store = match self {
            Self::Suspend(_) => super::existing_store()?,
            _ => Home::from_env()?.store()?,
        };
        let (done, agent) = match self {
            Self::Add { agent, tier, scopes } => {
                let agent = tier.into_iter().fold(agent, Agent::tier);
                let agent = scopes.into_iter().try_fold(agent, Agent::scopes)?;
                store.register(&agent)?;
                ("registered", agent)
            }
            Self::Suspend(Named { agent }) => {
                store.set_suspended(&agent, true)?;
                ("suspended", agent)
            }
            Self::Resume(Named { agent }) => {
                store.set_suspended(&agent, false)?;
                ("resumed", agent)
            }
            Self::List(format) => {
                return format.list(&store.agents()?, ["NAME", "STATUS", "TIER", "SCOPES"], row);
            }
        };
        output::done(format_args!("{done} agent {}", quote(&agent.name)))
    }
}

fn row(agent: &Agent) -> [String; 4] {
    let status = if agent.suspended { "suspended" } else { "active" };
    let scopes = agent.scopes.as_ref().map(|scopes| scopes.join(", "));
    [agent.name.clone(), status.to_owned(), cell(agent.tier), cell(scopes)]
}
