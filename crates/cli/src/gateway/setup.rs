//! Makes a gateway from the command line and the environment.

use std::path::{Path, PathBuf};

use anyhow::Context;
use subgrant::Verifier;
use subgrant::text::printable;
use subgrant_gateway::{Catalog, Gateway, Reload};
use subgrant_host::{Home, Paths};

/// How calls are decided on this machine.
#[derive(clap::Args)]
pub struct LocalArgs {
    /// The TOML file that states each tool's scope, tier, paths and cost
    #[arg(long, value_name = "FILE")]
    catalog: Option<PathBuf>,
    /// This verifier's name, for audience caveats, proofs and approvals
    #[arg(long, value_name = "NAME")]
    audience: Option<String>,
    /// Deny a token unless it is bound from its root down
    #[arg(long)]
    require_bound: bool,
    /// Deny a token unless all its agents are registered
    #[arg(long)]
    require_registered: bool,
}

/// How calls are decided, on this machine or another.
#[derive(clap::Args)]
pub struct GatewayArgs {
    #[command(flatten)]
    local: LocalArgs,
    /// Ask the `subgrant serve` at this URL, whose catalog applies; no keyring is needed here
    #[arg(long, value_name = "URL", conflicts_with = "LocalArgs")]
    verifier: Option<String>,
}

impl GatewayArgs {
    pub fn open(&self) -> anyhow::Result<Gateway> {
        match &self.verifier {
            Some(url) => Ok(Gateway::remote(url, Home::from_env()?.paths()?)?),
            None => self.local.open(None),
        }
    }
}

impl LocalArgs {
    /// A gateway that follows its keyring and catalog, and lets no call touch the file `secret`.
    pub fn open(&self, secret: Option<&Path>) -> anyhow::Result<Gateway> {
        let home = Home::from_env()?;
        let catalog = self.catalog.as_deref().map(Catalog::load).transpose()?;
        let keyring = match home.keyring_file().follow() {
            Err(error) if error.is_not_found() => {
                Err(error).context("no keyring: mint a token first, or set SUBGRANT_HOME")?
            }
            followed => followed?,
        };
        let verifier =
            self.audience.iter().fold(home.verifier(keyring.keyring())?, Verifier::audience);
        let verifier = if self.require_bound { verifier.require_bound() } else { verifier };
        let verifier =
            if self.require_registered { verifier.require_registered() } else { verifier };
        // An agent that could write the catalog would state its own tier and cost.
        let paths = self
            .catalog
            .as_deref()
            .into_iter()
            .chain(secret)
            .try_fold(home.paths()?, Paths::protect)?;
        let reload = Reload::new(keyring, self.catalog.clone(), note);
        Ok(Gateway::reloading(verifier, catalog.unwrap_or_else(Catalog::none), paths, reload))
    }
}

/// Writes a line to standard error.
pub fn note(line: &str) {
    crate::output::note(format_args!("subgrant: {}", printable(line)));
}
