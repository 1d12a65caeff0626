//! The commands that make, narrow, check and revoke tokens.

mod action;
mod agent;
mod approve;
mod check;
mod grant;
mod inspect;
mod key;
mod report;
mod revoke;
mod shape;
mod table;
mod usage;

use std::env;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, ensure};
use subgrant::{Keyring, Store, Verified, Verifier};
use subgrant_host::Home;

use crate::input::TokenSource;

#[derive(clap::Subcommand)]
pub enum Command {
    Mint(grant::Mint),
    Delegate(grant::Delegate),
    Inspect(inspect::Inspect),
    Check(check::Check),
    #[command(subcommand)]
    Key(key::Key),
    Revoke(revoke::Revoke),
    #[command(subcommand)]
    Agent(agent::Agents),
    Usage(usage::Usage),
    Charge(usage::Charge),
    Prove(check::Prove),
    Approve(approve::Approve),
    Receipt(report::Receipt),
    #[command(subcommand)]
    Report(report::Reports),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Mint(command) => command.run(),
            Self::Delegate(command) => command.run(),
            Self::Inspect(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::Key(command) => command.run(),
            Self::Revoke(command) => command.run(),
            Self::Agent(command) => command.run(),
            Self::Usage(command) => command.run(),
            Self::Charge(command) => command.run(),
            Self::Prove(command) => command.run(),
            Self::Approve(command) => command.run(),
            Self::Receipt(command) => command.run(),
            Self::Report(command) => command.run(),
        }
    }
}

/// The keyring, which must exist. Read the token first: the `mint` at the head of the same pipe
/// may still be making the keyring.
fn keyring(home: &Home) -> anyhow::Result<Keyring> {
    match home.keyring_file().load() {
        Err(error) if error.is_not_found() => {
            Err(error).context("no keyring: mint a token first, or set SUBGRANT_HOME")
        }
        loaded => Ok(loaded?),
    }
}

/// A revocation or suspension in a new store would stop nothing, and would look as if it had.
fn existing_store() -> anyhow::Result<Arc<dyn Store>> {
    let home = Home::from_env()?;
    let elsewhere = env::var_os("SUBGRANT_STORE").is_some_and(|url| !url.is_empty());
    ensure!(
        elsewhere || home.path().exists(),
        "nothing was stopped: {} does not exist; set SUBGRANT_HOME or SUBGRANT_STORE",
        home.path().display()
    );
    Ok(home.store()?)
}

/// This home's verifier, and the token whose tag it has matched.
fn verify(token: &TokenSource, audience: Option<&str>) -> anyhow::Result<(Verifier, Verified)> {
    let (text, home) = (token.text()?, Home::from_env()?);
    let verifier = named(home.verifier(&keyring(&home)?)?, audience);
    let token = verifier.verify(&text)?;
    Ok((verifier, token))
}

fn named(verifier: Verifier, audience: Option<&str>) -> Verifier {
    audience.into_iter().fold(verifier, Verifier::audience)
}
