//! `check` decides an action, and `prove` makes the proof that a bound token needs for it.

use std::process::ExitCode;

use subgrant::{Action, Decision, DecisionJson, Denial, Timestamp, Verified, Verifier};
use subgrant_host::{Error as HostError, Home, Paths};

use super::action::{ActionArgs, Resolved};
use crate::input::TokenSource;
use crate::output::{self, Format};

/// Decide whether a token allows an action, charge it, and record the decision
///
/// A caveat that needs a fact which is not stated here denies.
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  subgrant check --scope Read --tier 1 --path logs/app.log < worker.token
  subgrant check --scope pay --args '{"amount": 40}' --cost 0.25 --json < buyer.token

Exit status:
  0 allowed, 1 denied, 2 a wrong call or broken set-up, 3 needs approval"#)]
pub struct Check {
    #[command(flatten)]
    token: TokenSource,
    /// The agent that the transport authenticated; it must be the token's
    #[arg(long, value_name = "AGENT")]
    caller: Option<String>,
    /// The proof that came with a bound token
    #[arg(long)]
    proof: Option<String>,
    /// The signed approval that came with the call
    #[arg(long)]
    approval: Option<String>,
    /// Deny a token unless it is bound from its root
    #[arg(long)]
    require_bound: bool,
    /// Deny a chain unless each of its agents is registered
    #[arg(long)]
    require_registered: bool,
    /// Only ask: charge nothing, and use up no proof or approval
    #[arg(long)]
    dry_run: bool,
    /// Ask about this time; implies --dry-run
    #[arg(long, value_name = "TIME")]
    at: Option<Timestamp>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    action: ActionArgs,
}

impl Check {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let decision = DecisionJson::from(&self.decide()?);
        self.format.print(&decision, |decision| decision.message.clone())?;
        Ok(output::status(decision.decision))
    }

    /// Every way to a denial leads through a verifier, which audits it.
    fn decide(&self) -> anyhow::Result<Decision> {
        let token = match self.token.text() {
            Ok(text) => Ok(text),
            Err(error) => Err(error.downcast::<Denial>()?),
        };
        let home = Home::from_env()?;
        let (keyring, paths) = (super::keyring(&home)?, home.paths()?);
        let refuse = |token: &str, denial: Denial| {
            let verifier = home.audited(Verifier::stateless(&keyring));
            verifier.refuse(token, &self.call(&self.action.unresolved()), denial)
        };
        let token = match token {
            Ok(token) => token,
            Err(denial) => {
                // The verifier's denial has the same reason; this one says where the token was sought.
                let _ = refuse("", denial.clone());
                return Ok(Err(denial));
            }
        };
        let resolved = match self.action.resolve(&paths) {
            Ok(resolved) => resolved,
            Err(denial) => return Ok(Err(refuse(&token, denial))),
        };
        let verifier = match home.verifier(&keyring) {
            Ok(verifier) => self.configure(verifier),
            Err(HostError::Store(error)) => return Ok(Err(refuse(&token, error.into()))),
            Err(error) => return Err(error.into()),
        };
        let resolver = paths.resolver();
        let action = self.call(&resolved).resolver(&resolver);
        let guarded = |token: Verified| resolved.guard_ruled(&paths, token.token()).map(|()| token);
        Ok(match verifier.verify(&token).and_then(guarded) {
            Ok(verified) => verifier.check(&verified, &action),
            Err(denial) => Err(verifier.refuse(&token, &action, denial)),
        })
    }

    fn configure(&self, mut verifier: Verifier) -> Verifier {
        if self.require_bound {
            verifier = verifier.require_bound();
        }
        if self.require_registered {
            verifier = verifier.require_registered();
        }
        super::named(verifier, self.action.audience.as_deref())
    }

    /// The action, with what came with this one call.
    fn call<'a>(&'a self, facts: &'a Resolved<'_>) -> Action<'a> {
        let mut action = facts.action();
        action = self.caller.as_deref().into_iter().fold(action, Action::caller);
        action = self.proof.as_deref().into_iter().fold(action, Action::proof);
        action = self.approval.as_deref().into_iter().fold(action, Action::approval);
        action = self.at.into_iter().fold(action, Action::at);
        if self.dry_run { action.dry_run() } else { action }
    }
}

/// Print the proof for one call with a bound token; needs SUBGRANT_AGENT_KEY
///
/// Give it the action's flags as `check` will get them. A proof works once, within a minute.
#[derive(clap::Args)]
#[command(after_help = r#"Example:
  proof=$(subgrant prove --scope Read --path app.log < lead.token)
  subgrant check --scope Read --path app.log --proof "$proof" < lead.token"#)]
pub struct Prove {
    #[command(flatten)]
    token: TokenSource,
    #[command(flatten)]
    action: ActionArgs,
}

impl Prove {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let holder = self.token.holder()?;
        let call = self.action.resolve(&Paths::of_this_process())?;
        output::issue(holder.prove(self.action.audience_name(), &call.action())?)
    }
}
