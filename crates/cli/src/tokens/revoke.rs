//! `revoke`: by an operator, who has the store, or by a holder, who has a token.

use std::process::ExitCode;

use subgrant::text::quote;
use subgrant::{HopId, Timestamp};

use super::existing_store;
use crate::input::{self, TokenSource};
use crate::output;

/// Revoke a hop and all below it, or all that a subject has been issued
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("holder").args(["as_holder", "token_file"]).multiple(true),
    after_help = r#"Examples:
  subgrant revoke "$(subgrant inspect --json < worker.token | jq -r '.hops[-1].id')"
  subgrant revoke --as-holder < worker.token
  subgrant revoke --subject alice"#
)]
pub struct Revoke {
    /// The hop's id, which `inspect` shows. For a holder the default is its own
    #[arg(value_name = "HOP-ID", required_unless_present_any = ["subject", "holder"])]
    hop: Option<HopId>,
    /// Revoke every token issued to this person until now
    #[arg(long, value_name = "NAME", conflicts_with_all = ["hop", "holder"])]
    subject: Option<String>,
    /// Act with the token on standard input, which reaches only its own hop and those below.
    /// --token-file implies this
    #[arg(long)]
    as_holder: bool,
    #[command(flatten)]
    token: TokenSource,
    /// The verifier's name, for a holder whose token has an audience
    #[arg(long, value_name = "NAME", requires = "holder")]
    audience: Option<String>,
}

impl Revoke {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let hop = match (&self.subject, &self.hop) {
            (Some(subject), _) => {
                existing_store()?.revoke_subject(subject, Timestamp::now())?;
                return output::done(format_args!("revoked all issued to {}", quote(subject)));
            }
            (None, Some(hop)) if !self.as_holder && self.token.token_file.is_none() => {
                existing_store()?.revoke(hop)?;
                hop.clone()
            }
            (None, _) => self.revoke_as_holder()?,
        };
        output::done(format_args!("revoked hop {hop} and all below it"))
    }

    fn revoke_as_holder(&self) -> anyhow::Result<HopId> {
        let (verifier, verified) = super::verify(&self.token, self.audience.as_deref())?;
        let token = verified.token();
        let hop = self.hop.clone().unwrap_or_else(|| token.id());
        let proof = input::hold(token.clone())?.prove_revocation(verifier.name(), &hop)?;
        verifier.revoke(&verified, &hop, Some(&proof))?;
        Ok(hop)
    }
}
