//! What a command prints, and the status with which it ends. Only [`issue`] prints a credential.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use anyhow::Context;
use serde::Serialize;
use subgrant::text::{printable, redact};
use subgrant::{Denial, Error, ReportError, Status};

/// The status of a denied action, or of a refused delegation, report or approval.
pub const REFUSED: u8 = 1;
/// The status of a wrong call or a broken set-up.
pub const WRONG_CALL: u8 = 2;
/// The status of an action that waits for approval.
pub const NEEDS_APPROVAL: u8 = 3;

/// Whether a command prints for a person or for a program.
#[derive(clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl Format {
    /// Prints `value` as JSON, or as `draw` words it.
    pub fn print<T: Serialize>(
        &self,
        value: &T,
        draw: impl Fn(&T) -> String,
    ) -> anyhow::Result<()> {
        if self.json { json(value) } else { line(draw(value).trim_end_matches('\n')) }
    }
}

/// Prints a line on standard output.
pub fn line(text: impl Display) -> anyhow::Result<()> {
    write_out(&redact(&format!("{text}\n")))
}

/// Prints the token, key or signed message that a command was asked to make.
pub fn issue(text: impl Display) -> anyhow::Result<ExitCode> {
    write_out(&format!("{text}\n")).map(|()| ExitCode::SUCCESS)
}

/// One write, so that the lines of commands that share a pipe do not mix. A reader that has left
/// is no error, so that the command still ends with the status of its decision.
fn write_out(text: &str) -> anyhow::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Prints the last line of a command that succeeded.
pub fn done(text: impl Display) -> anyhow::Result<ExitCode> {
    line(text).map(|()| ExitCode::SUCCESS)
}

/// Prints a value as one line of JSON, with nothing that steers a terminal.
pub fn json(value: &impl Serialize) -> anyhow::Result<()> {
    let mut safe = String::new();
    for character in serde_json::to_string(value)?.chars() {
        if character == '\x7f' || !character.is_ascii() && character.escape_debug().len() > 1 {
            let mut units = [0; 2];
            safe.extend(character.encode_utf16(&mut units).iter().map(|n| format!("\\u{n:04x}")));
        } else {
            safe.push(character);
        }
    }
    line(safe)
}

/// Prints a line for the person, on standard error.
pub fn note(text: impl Display) {
    // There is nowhere left to report that this failed.
    let _ = io::stderr().write_all(redact(&format!("{text}\n")).as_bytes());
}

/// The exit status of a decision.
pub fn status(decision: Status) -> ExitCode {
    match decision {
        Status::Allow => ExitCode::SUCCESS,
        Status::Deny => REFUSED.into(),
        Status::NeedsApproval => NEEDS_APPROVAL.into(),
    }
}

/// Reports the error that ended a command, and gives its exit status.
pub fn fail(error: &anyhow::Error) -> ExitCode {
    note(format_args!("subgrant: {}", printable(&format!("{error:#}"))));
    if let Some(denial) = error.downcast_ref::<Denial>() {
        return status(denial.status());
    }
    match error.downcast_ref() {
        Some(Error::Wider { .. } | Error::ParentExpired(_) | Error::Key(_)) => REFUSED,
        Some(Error::Malformed { what: "token", .. }) => REFUSED,
        _ if error.is::<ReportError>() => REFUSED,
        _ => WRONG_CALL,
    }
    .into()
}
