//! The handoff: `receipt` on the verifier's side, `report sign` for the child, and
//! `report verify` for its lead.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use serde_json::Value;
use subgrant::text::quote;
use subgrant::{Holder, HopId, Report, ReportError, ToolOutcome, Verifier, json, limits};
use subgrant_host::{Home, Paths, read_file};
use zeroize::Zeroizing;

use super::action::ActionArgs;
use super::shape::Shape;
use crate::input::{self, TokenSource};
use crate::output;

/// Room for the longest report in UTF-16, with white space around it.
const REPORT_BYTES: usize = 2 * limits::REPORT_CHARS + 1024;

/// Print a receipt for what a tool returned to an allowed call; needs the keyring
///
/// Run it on the verifier's side. The agent attaches the receipt to its report.
#[derive(clap::Args)]
#[command(
    mut_group("returned", |result| result.required(true)),
    after_help = r#"Example:
  subgrant receipt --scope test --args '{"suite": "all"}' --result '{"failed": 0}' < worker.token"#
)]
pub struct Receipt {
    #[command(flatten)]
    token: TokenSource,
    #[command(flatten)]
    result: ResultArgs,
    /// The tool reported an error
    #[arg(long)]
    failed: bool,
    #[command(flatten)]
    action: ActionArgs,
}

impl Receipt {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let (text, home) = (self.token.text()?, Home::from_env()?);
        let verifier = Verifier::stateless(&super::keyring(&home)?);
        let verifier = super::named(verifier, self.action.audience.as_deref());
        let (token, call) = (verifier.verify(&text)?, self.action.resolve(&home.paths()?)?);
        let result = self.result.read()?.context("a receipt needs the tool's result")?;
        let outcome = if self.failed { ToolOutcome::Error } else { ToolOutcome::Success };
        output::issue(verifier.receipt(&token, &call.action(), &result, outcome)?)
    }
}

/// Sign a child's result, or verify one as its lead
#[derive(clap::Subcommand)]
#[command(after_help = r#"Example:
  subgrant report sign --task tests --payload '{"passed": true}' < worker.token |
    subgrant report verify --token-file lead.token --hop "$id" --task tests --schema shape.json"#)]
#[allow(clippy::large_enum_variant, reason = "a process has only one")]
pub enum Reports {
    Sign(Sign),
    Verify(Verify),
}

impl Reports {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Sign(command) => command.run(),
            Self::Verify(command) => command.run(),
        }
    }
}

/// Print a report, signed with this token, for a lead above it
#[derive(clap::Args)]
#[command(after_help = r#"Example:
  subgrant report sign --task tests --payload '{"passed": true}' --receipt "$receipt" < worker.token"#)]
pub struct Sign {
    #[command(flatten)]
    token: TokenSource,
    /// The task, as the lead named it
    #[arg(long)]
    task: String,
    /// The findings
    #[arg(long, value_name = "JSON", required_unless_present = "payload_file")]
    payload: Option<String>,
    /// Read the findings from this file
    #[arg(long, value_name = "FILE", conflicts_with = "payload")]
    payload_file: Option<PathBuf>,
    /// Attach this receipt (repeat)
    #[arg(long = "receipt", value_name = "RECEIPT")]
    receipts: Vec<String>,
}

impl Sign {
    fn run(self) -> anyhow::Result<ExitCode> {
        let holder = self.token.holder()?;
        let payload = read_json(self.payload.as_deref(), self.payload_file.as_deref());
        let payload = payload.context("the payload")?.context("a report needs a payload")?;
        let receipts: Vec<&str> = self.receipts.iter().map(String::as_str).collect();
        output::issue(holder.report(&self.task, &payload, &receipts)?)
    }
}

/// Check a child's report with the lead's token, and print it as JSON
///
/// With an action's flags, the report must also hold a receipt which shows that this call
/// succeeded and, with --result, what it returned.
#[derive(clap::Args)]
#[command(
    mut_arg("scope", |scope| scope.required(false)),
    mut_group("returned", |result| result.requires("scope")),
    after_help = r#"Example:
  subgrant report verify --report-file worker.report --hop "$id" --task tests --schema shape.json \
    --scope test --args '{"suite": "all"}' --result '{"failed": 0}' < lead.token"#
)]
pub struct Verify {
    #[command(flatten)]
    token: TokenSource,
    /// Read the report from this file. With --token-file the default is standard input
    #[arg(long, value_name = "FILE", required_unless_present = "token_file")]
    report_file: Option<PathBuf>,
    /// The hop that must have signed it
    #[arg(long, value_name = "HOP-ID")]
    hop: HopId,
    /// The task that it must answer
    #[arg(long)]
    task: String,
    /// The JSON Schema that the payload must fit; fields that it does not describe are dropped
    #[arg(long, value_name = "FILE")]
    schema: PathBuf,
    #[command(flatten)]
    result: ResultArgs,
    #[command(flatten)]
    call: Option<ActionArgs>,
}

impl Verify {
    fn run(self) -> anyhow::Result<ExitCode> {
        let shape = json_file(&self.schema).and_then(|schema| Shape::new(&schema));
        let shape = shape.context("the schema")?;
        let lead = self.token.holder()?;
        let text = input::piped("report", self.report_file.as_deref(), REPORT_BYTES)?;
        let mut report = self.authenticate(&lead, &text)?;
        report.payload = shape.fit(report.payload)?;
        if let Some(flags) = &self.call {
            self.confirm(&report, flags)?;
        }
        output::json(&report).map(|()| ExitCode::SUCCESS)
    }

    /// Offline, unless a bound agent on the way has a key that the lead cannot derive.
    fn authenticate(&self, lead: &Holder, report: &str) -> anyhow::Result<Report<Value>> {
        let error = match lead.verify_report(report, &self.hop, &self.task) {
            Err(error @ ReportError::NeedsVerifier(_)) => error,
            verified => return Ok(verified?),
        };
        let verifier = match Home::from_env()?.keyring_file().load() {
            Err(missing) if missing.is_not_found() => return Err(error.into()),
            keyring => Verifier::stateless(&keyring?),
        };
        let lead = verifier.verify(&Zeroizing::new(lead.token().expose()))?;
        Ok(verifier.verify_report(&lead, report, &self.hop, &self.task)?)
    }

    fn confirm(&self, report: &Report<Value>, flags: &ActionArgs) -> anyhow::Result<()> {
        let call = flags.resolve(&Paths::of_this_process())?;
        let receipt = report.confirm(&call.action(), self.result.read()?.as_ref())?;
        if flags.audience.as_ref().is_some_and(|audience| *audience != receipt.audience) {
            let why = "was made at another audience, by its receipt";
            return Err(ReportError::Unconfirmed { call: quote(&receipt.name), why }.into());
        }
        Ok(())
    }
}

#[derive(clap::Args)]
#[group(id = "returned", multiple = false)]
struct ResultArgs {
    /// What the tool returned
    #[arg(long, value_name = "JSON")]
    result: Option<String>,
    /// Read what the tool returned from this JSON file
    #[arg(long, value_name = "FILE")]
    result_file: Option<PathBuf>,
}

impl ResultArgs {
    fn read(&self) -> anyhow::Result<Option<Value>> {
        read_json(self.result.as_deref(), self.result_file.as_deref()).context("the result")
    }
}

fn read_json(text: Option<&str>, file: Option<&Path>) -> anyhow::Result<Option<Value>> {
    match text {
        Some(text) => Ok(Some(json::parse(text)?)),
        None => file.map(json_file).transpose(),
    }
}

fn json_file(path: &Path) -> anyhow::Result<Value> {
    json::parse(&read_file(path, limits::JSON_BYTES)?).context(path.display().to_string())
}
