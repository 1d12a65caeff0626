//! `approve`: the subject sees a call, and accepts or rejects it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use serde_json::json;
use subgrant::store::Answer;
use subgrant::text::quote;
use subgrant::{Error, Pending, PendingId};
use subgrant_host::{Home, Paths};

use super::action::ActionArgs;
use super::table::table;
use crate::input::{self, TokenSource};
use crate::output::{self, Format};

/// List the calls that wait for a person, or accept or reject one
///
/// With an id it shows the call and asks; the retried call then passes once. With the action's
/// flags and the caller's token it needs no store, and prints an approval for `check --approval`.
/// Accepting needs SUBGRANT_APPROVER_KEY.
#[derive(clap::Args)]
#[command(
    mut_arg("scope", |scope| scope.required(false)),
    mut_arg("token_file", |file| file.requires("scope")),
    mut_arg("json", |json| json.conflicts_with_all(["yes", "reject", "action"])),
    group = clap::ArgGroup::new("call").args(["id", "scope"]),
    after_help = r#"Examples:
  subgrant approve
  subgrant approve "$id"
  subgrant approve --scope pay --args '{"amount": 40}' --yes < buyer.token"#
)]
pub struct Approve {
    /// The id of a pending call
    #[arg(conflicts_with = "action")]
    id: Option<PendingId>,
    /// Accept without asking
    #[arg(long, requires = "call")]
    yes: bool,
    /// Reject without asking
    #[arg(long, requires = "id", conflicts_with_all = ["yes", "action"])]
    reject: bool,
    /// Only show the call. So does --json
    #[arg(long, requires = "id", conflicts_with_all = ["yes", "reject", "action"])]
    show: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    token: TokenSource,
    #[command(flatten)]
    action: Option<ActionArgs>,
}

impl Approve {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match (self.id, &self.action) {
            (Some(id), _) => self.answer(id),
            (None, Some(action)) => self.sign_offline(action),
            (None, None) => self.list(),
        }
    }

    fn list(&self) -> anyhow::Result<ExitCode> {
        let pending = Home::from_env()?.store()?.pending()?;
        self.format.list(&pending, ["ID", "REQUESTED", "SUBJECT", "AGENT", "CALL"], |call| {
            [
                call.id.to_string(),
                call.requested.to_string(),
                call.subject.clone(),
                call.chain.last().map(|hop| hop.agent.clone()).unwrap_or_default(),
                call.tool.as_ref().unwrap_or(&call.scope).clone(),
            ]
        })
    }

    fn answer(&self, id: PendingId) -> anyhow::Result<ExitCode> {
        let store = Home::from_env()?.store()?;
        let gone = || format!("no call waits as {id}: it was answered, or has lapsed");
        let call = store.pending()?.into_iter().find(|call| call.id == id).with_context(gone)?;
        if self.show || self.format.json {
            return self.format.print(&call, describe).map(|()| ExitCode::SUCCESS);
        }
        let (done, answer) = match self.decide(&call)? {
            Some(approval) => ("accepted", Answer::Accept(approval)),
            None => ("rejected", Answer::Reject),
        };
        ensure!(store.answer(&call, &answer)?, gone());
        output::done(format_args!("{done} {id}"))
    }

    fn sign_offline(&self, flags: &ActionArgs) -> anyhow::Result<ExitCode> {
        let token = self.token.token()?;
        let resolved = flags.resolve(&Paths::of_this_process())?;
        let call = Pending::of(&token, flags.audience_name(), &resolved.action());
        output::note("The agents and purposes below come from a token that is unverified.");
        match self.decide(&call)? {
            Some(approval) => output::issue(approval),
            None => Ok(output::REFUSED.into()),
        }
    }

    /// Shows the call, and gives the signed approval if the person accepts it.
    fn decide(&self, call: &Pending) -> anyhow::Result<Option<String>> {
        output::note(describe(call));
        if self.reject {
            return Ok(None);
        }
        let keys = input::approver_keys()?;
        let key = keys.iter().find(|key| key.name() == call.subject && key.key_id() == call.key_id);
        let key = key.ok_or_else(|| {
            let (subject, root) = (quote(&call.subject), call.key_id);
            Error::Key(format!(
                "SUBGRANT_APPROVER_KEY lacks the key of {subject} under root key {root}"
            ))
        })?;
        Ok((self.yes || ask()?).then(|| key.approve(call)).transpose()?)
    }
}

/// The whole call. An agent's words are JSON here, so that it is plain where they end.
fn describe(call: &Pending) -> String {
    let mut rows = vec![("subject", json!(call.subject).to_string())];
    for hop in &call.chain {
        let purpose = hop.purpose.as_ref().map(|purpose| format!(" for {}", json!(purpose)));
        rows.push(("agent", format!("{}{}", json!(hop.agent), purpose.unwrap_or_default())));
    }
    rows.push(("hop", call.hop.to_string()));
    if !call.audience.is_empty() {
        rows.push(("audience", json!(call.audience).to_string()));
    }
    rows.extend(call.tool.iter().map(|tool| ("tool", json!(tool).to_string())));
    rows.push(("scope", json!(call.scope).to_string()));
    rows.extend(call.tier.map(|tier| ("tier", tier.to_string())));
    rows.extend(call.cost.map(|cost| ("cost", cost.to_string())));
    rows.extend(call.paths.iter().map(|path| ("path", json!(path).to_string())));
    rows.push(("arguments", json!(call.arguments).to_string()));
    table(rows.into_iter().map(|(name, value)| [name.to_owned(), value]))
}

/// Asks on the terminal, never on standard input: what an agent pipes in is no answer.
fn ask() -> anyhow::Result<bool> {
    const NO_TERMINAL: &str = "there is no terminal to ask on: pass --yes, --reject or --show";
    ensure!(io::stderr().is_terminal(), NO_TERMINAL);
    let mut replies = BufReader::new(File::open("/dev/tty").context(NO_TERMINAL)?).lines();
    loop {
        output::note("Accept this call? Type yes or no.");
        match replies.next().context("no answer was given")??.trim().to_lowercase().as_str() {
            "y" | "yes" => return Ok(true),
            "n" | "no" => return Ok(false),
            _ => {}
        }
    }
}
