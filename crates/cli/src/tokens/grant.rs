//! `mint` and `delegate`, and the caveat flags that they share.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::Duration;

use subgrant::{Amount, ArgRule, Caveats, Custom, Grant, Rate, Timestamp, parse_duration};
use subgrant_host::{Home, Paths};

use super::action::parse_class;
use crate::input::TokenSource;
use crate::output;

/// Print a new root token; makes the keyring on first use
#[derive(clap::Args)]
#[command(
    mut_arg("scopes", |scopes| scopes.required(true)),
    group = clap::ArgGroup::new("end").args(["ttl", "expires"]).required(true).multiple(true),
    after_help = "\
Examples:
  subgrant mint --subject alice --agent lead --scope Read --scope Bash --tier 3 --ttl 1h
  subgrant mint --subject alice --agent buyer --scope pay --arg 'pay:amount 1..500' \\
    --budget 5.00 --ttl '2 days'"
)]
pub struct Mint {
    /// The person on whose behalf the agents act
    #[arg(long, value_name = "NAME", display_order = 0)]
    subject: String,
    #[command(flatten)]
    grant: GrantArgs,
}

impl Mint {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let grant = self.grant.into_grant()?.for_root()?;
        let keyring = Home::from_env()?.keyring_file().load_or_create()?;
        output::issue(keyring.mint(&self.subject, grant)?.expose())
    }
}

/// Print a narrower child of a token; needs no keyring and no network
///
/// The child inherits whatever is not named. A bound token needs SUBGRANT_AGENT_KEY.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  subgrant delegate --agent worker --scope Read --tier 1 --ttl 30m < lead.token > worker.token")]
pub struct Delegate {
    #[command(flatten)]
    token: TokenSource,
    /// Cut what is wider than the parent down to it, instead of refusing
    #[arg(long)]
    clamp: bool,
    #[command(flatten)]
    grant: GrantArgs,
}

impl Delegate {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let parent = self.token.holder()?;
        let grant = self.grant.into_grant()?;
        let grant = if self.clamp { grant.clamp() } else { grant };
        output::issue(parent.delegate(grant)?.expose())
    }
}

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
struct GrantArgs {
    /// The agent that gets the token
    #[arg(long, value_name = "NAME")]
    agent: String,
    /// What it is for; shown to people, and restricts nothing
    #[arg(long, value_name = "TEXT")]
    purpose: Option<String>,
    #[command(flatten)]
    caveats: CaveatArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Caveats")]
struct CaveatArgs {
    /// Allow this scope: a name, 'crm.*' or '*' (repeat)
    #[arg(long = "scope", value_name = "SCOPE")]
    scopes: Option<Vec<String>>,
    /// Allow actions up to this tier
    #[arg(long, value_name = "N")]
    tier: Option<u8>,
    /// End after this long: 90s, 1h30m, '2 days'
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    ttl: Option<Duration>,
    /// End at this time: 2031-01-31T09:00:00+01:00
    #[arg(long, value_name = "TIME")]
    expires: Option<Timestamp>,
    /// Start at this time
    #[arg(long, value_name = "TIME")]
    not_before: Option<Timestamp>,
    /// Work only at the verifier with this name (repeat)
    #[arg(long, value_name = "NAME")]
    audience: Option<Vec<String>>,
    /// Allow paths only in this directory (repeat)
    #[arg(long, value_name = "DIR")]
    workspace: Option<Vec<String>>,
    /// Allow no path in this directory (repeat)
    #[arg(long, value_name = "DIR")]
    exclude: Vec<String>,
    /// Cap the level of a class of data: pii=2 (repeat)
    #[arg(long = "class", value_name = "NAME=N", value_parser = parse_class)]
    classes: Vec<(String, u8)>,
    /// Hold an argument to a rule: =VALUE, in A,B, MIN..MAX, glob PATTERN, under DIR, host HOST,
    /// domain DOMAIN or absent (repeat)
    #[arg(long = "arg", value_name = "'SCOPE:NAME RULE'", value_parser = parse_rule)]
    args: Vec<ArgRule>,
    /// Allow this many more delegations; 0 seals the token. A root allows 5 by default
    #[arg(long, value_name = "N")]
    max_depth: Option<u8>,
    /// Limit the calls of this hop and all below it together
    #[arg(long, value_name = "N")]
    steps: Option<u64>,
    /// Limit what they spend together: 5.00
    #[arg(long, value_name = "AMOUNT")]
    budget: Option<Amount>,
    /// Limit how often they call: 20/1m
    #[arg(long, value_name = "N/DURATION")]
    rate: Option<Rate>,
    /// Have the subject approve each action at this tier or above
    #[arg(long, value_name = "TIER")]
    escalate_at: Option<u8>,
    /// Have the subject approve each action in this scope (repeat)
    #[arg(long, value_name = "SCOPE")]
    approve: Vec<String>,
    /// Make the token worthless without its agent's key
    #[arg(long)]
    bound: bool,
    /// Add a caveat for a handler in an application's own verifier (repeat)
    #[arg(long, value_name = "NAME=JSON")]
    custom: Vec<Custom>,
}

impl GrantArgs {
    fn into_grant(self) -> anyhow::Result<Grant> {
        let flags = self.caveats;
        let mut caveats = Caveats {
            scopes: flags.scopes,
            tier: flags.tier,
            not_before: flags.not_before,
            expires: flags.expires,
            audience: flags.audience,
            workspace: flags.workspace,
            exclude: flags.exclude,
            classes: BTreeMap::new(),
            args: flags.args,
            max_depth: flags.max_depth,
            steps: flags.steps,
            budget: flags.budget,
            rate: flags.rate,
            escalate_at: flags.escalate_at,
            approve: flags.approve,
            bound: flags.bound,
            custom: flags.custom,
        };
        Paths::of_this_process().resolve_directories(&mut caveats)?;
        let grant = Grant::with_caveats(self.agent, caveats).optional_ttl(flags.ttl);
        let grant =
            flags.classes.into_iter().fold(grant, |grant, (name, cap)| grant.class(name, cap));
        Ok(self.purpose.into_iter().fold(grant, Grant::purpose))
    }
}

/// Reads a rule. The directory of an `under` rule may be relative, as that of a workspace may.
fn parse_rule(text: &str) -> anyhow::Result<ArgRule> {
    let mut words = text.split_whitespace();
    let (Some(target), Some("under")) = (words.next().filter(|it| !it.contains('=')), words.next())
    else {
        return Ok(text.parse()?);
    };
    let directory = text.trim()[target.len()..].trim_start()["under".len()..].trim_start();
    Ok(format!("{target} under {}/", Paths::of_this_process().resolve(directory)?).parse()?)
}
