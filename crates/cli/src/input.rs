//! Where a command gets its secrets: a token from standard input or a file, keys from the
//! environment. None comes from the arguments, which every user of the machine can read.

use std::env::{self, VarError};
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, bail};
use subgrant::{AgentKey, ApproverKey, Denial, Holder, Reason, Token};
use subgrant_host::read_text;
use zeroize::Zeroizing;

/// Room for the longest token in UTF-16, with white space around it.
const TOKEN_BYTES: usize = 64 << 10;

/// The token of a command. `SUBGRANT_TOKEN` is never read here: a wider token in the environment
/// must not stand in for one that a pipe failed to bring.
#[derive(clap::Args)]
pub struct TokenSource {
    /// Read the token from this file, not from standard input
    #[arg(long, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
}

impl TokenSource {
    /// The token's text. Input that is empty, too long or not text fails with a [`Denial`].
    pub fn text(&self) -> anyhow::Result<Zeroizing<String>> {
        piped("token", self.token_file.as_deref(), TOKEN_BYTES)
    }

    /// The token, unverified.
    pub fn token(&self) -> anyhow::Result<Token> {
        Ok(self.text()?.parse()?)
    }

    /// The token with the keys in `SUBGRANT_AGENT_KEY`, which only a bound one needs.
    pub fn holder(&self) -> anyhow::Result<Holder> {
        hold(self.token()?)
    }
}

/// A token or report, from `file` or else standard input. Another agent may have written it, so
/// text that is empty, longer than `limit` bytes or not text is a [`Denial`] and no wrong call.
pub fn piped(what: &str, file: Option<&Path>, limit: usize) -> anyhow::Result<Zeroizing<String>> {
    let (place, text) = match file {
        Some(path) => {
            (path.display().to_string(), File::open(path).and_then(|file| read_text(file, limit)))
        }
        None if io::stdin().is_terminal() => {
            bail!("this command needs a {what}: pipe one in, or pass --{what}-file FILE")
        }
        None => ("standard input".to_owned(), read_text(io::stdin().lock(), limit)),
    };
    let why = match text {
        Ok(text) if !text.trim().is_empty() => return Ok(text),
        Ok(_) => "it is empty; did the command that should have written it fail?".to_owned(),
        Err(error) if error.kind() == ErrorKind::InvalidData => error.to_string(),
        Err(error) => return Err(error).context(format!("cannot read a {what} from {place}")),
    };
    let place = subgrant::text::printable(&place);
    Err(Denial::new(Reason::Malformed, format!("no {what} in {place}: {why}")).into())
}

/// Holds `token` with the keys in `SUBGRANT_AGENT_KEY`.
pub fn hold(token: Token) -> anyhow::Result<Holder> {
    Holder::with_keys(token, agent_keys()?).context("SUBGRANT_AGENT_KEY lacks a key")
}

/// The keys in `SUBGRANT_AGENT_KEY`. An agent keeps several across a rotation.
pub fn agent_keys() -> anyhow::Result<Vec<AgentKey>> {
    keys_in("SUBGRANT_AGENT_KEY")
}

/// The keys in `SUBGRANT_APPROVER_KEY`.
pub fn approver_keys() -> anyhow::Result<Vec<ApproverKey>> {
    keys_in("SUBGRANT_APPROVER_KEY")
}

/// Keys are separated by commas or white space.
fn keys_in<K: FromStr<Err = subgrant::Error>>(variable: &str) -> anyhow::Result<Vec<K>> {
    let text = match env::var(variable) {
        Ok(text) => Zeroizing::new(text),
        Err(VarError::NotPresent) => return Ok(Vec::new()),
        // That error's own message shows the value.
        Err(VarError::NotUnicode(_)) => bail!("{variable} is not text"),
    };
    let keys = text.split(|c: char| c == ',' || c.is_whitespace()).filter(|key| !key.is_empty());
    keys.zip(1..)
        .map(|(key, place)| key.parse().with_context(|| format!("entry {place} of {variable}")))
        .collect()
}
