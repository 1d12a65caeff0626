//! `key`: the root keys, and the keys of agents and approvers that derive from them.

use std::process::ExitCode;

use subgrant::{AgentKey, KeyId, Keyring};
use subgrant_host::Home;

use crate::input;
use crate::output::{self, Format};

/// Manage the root keys, and print the key of an agent or approver
#[derive(clap::Subcommand)]
#[command(after_help = "\
Examples:
  subgrant key rotate
  export SUBGRANT_AGENT_KEY=$(subgrant key agent lead)
  export SUBGRANT_APPROVER_KEY=$(subgrant key approver alice)")]
pub enum Key {
    /// Add a root key that mints from now on, and print its id. Older tokens keep working
    Rotate,
    /// List the root keys, oldest first
    List(Format),
    /// Destroy a root key: every token that it minted is denied from now on
    Retire {
        /// The key's id
        id: KeyId,
    },
    /// Print an agent's key, for SUBGRANT_AGENT_KEY
    ///
    /// With the key of `lead` in SUBGRANT_AGENT_KEY, that of `lead/reader` needs no keyring.
    Agent(Owner),
    /// Print a person's key, for SUBGRANT_APPROVER_KEY
    Approver(Owner),
}

#[derive(clap::Args)]
pub struct Owner {
    /// Whose key it is
    name: String,
    /// Make it for the tokens of this root key, not of the current one
    #[arg(long, value_name = "ID")]
    root_key: Option<KeyId>,
}

impl Key {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Rotate => output::done(Home::from_env()?.keyring_file().update(Keyring::rotate)?),
            Self::List(format) => {
                let keys = super::keyring(&Home::from_env()?)?.list();
                format.list(&keys, ["ID", "STATUS", "CREATED"], |key| {
                    [key.id.to_string(), key.status.to_string(), key.created.to_string()]
                })
            }
            Self::Retire { id } => {
                Home::from_env()?.keyring_file().update(|keyring| keyring.retire(id))?;
                output::done(format_args!("retired key {id}"))
            }
            Self::Agent(owner) => {
                let keys: Vec<String> = owner.agent_keys()?.iter().map(AgentKey::expose).collect();
                output::issue(keys.join(","))
            }
            Self::Approver(Owner { name, root_key }) => {
                let keyring = Home::from_env()?.keyring_file().load_or_create()?;
                let key = match root_key {
                    Some(id) => keyring.approver_key_under(id, &name),
                    None => keyring.approver_key(&name),
                };
                output::issue(key?.expose())
            }
        }
    }
}

impl Owner {
    /// A key for each root key under which the caller leads this agent, or else the keyring's.
    fn agent_keys(&self) -> anyhow::Result<Vec<AgentKey>> {
        let held = input::agent_keys()?;
        let derived: Vec<AgentKey> = held
            .iter()
            .filter(|key| self.root_key.is_none_or(|id| id == key.key_id()))
            // An agent's own name goes to the keyring: that is how it gets a key after a rotation.
            .filter(|key| key.name() != self.name)
            .filter_map(|key| key.derive(&self.name).ok())
            .collect();
        if !derived.is_empty() {
            return Ok(derived);
        }
        let file = Home::from_env()?.keyring_file();
        let keyring = match file.load() {
            // A new keyring's key would fit none of this agent's tokens.
            Err(error) if error.is_not_found() && !held.is_empty() => {
                let name = subgrant::text::quote(&self.name);
                let why = format!(
                    "{name} is not below a key in SUBGRANT_AGENT_KEY, and there is no keyring"
                );
                return Err(subgrant::Error::Key(why).into());
            }
            Err(error) if error.is_not_found() => file.load_or_create()?,
            loaded => loaded?,
        };
        Ok(vec![match self.root_key {
            Some(id) => keyring.agent_key_under(id, &self.name)?,
            None => keyring.agent_key(&self.name)?,
        }])
    }
}
