//! Reads the command's arguments, and turns away a credential that was put among them.

use std::process::ExitCode;

use anyhow::ensure;
use clap::{ArgMatches, Parser};
use subgrant::text::{holds_credential, printable};

use crate::output;

const ADVICE: &str = "Pass a token on standard input or by --token-file, a key in the environment.";
/// These describe a call as it was made, and only a digest of them is kept.
const DIGESTED: [&str; 3] = ["args", "path", "result"];

/// Has `run` carry out the command, or else prints the help or what was wrong.
pub fn parse<C: Parser>(
    run: impl FnOnce(C) -> anyhow::Result<ExitCode>,
) -> anyhow::Result<ExitCode> {
    let mut parser = C::command();
    match parser.try_get_matches_from_mut(std::env::args_os()) {
        Ok(mut matches) => {
            refuse_credentials(&parser, &matches)?;
            run(C::from_arg_matches_mut(&mut matches)?)
        }
        Err(error) => explain_usage(&error),
    }
}

/// Such a value would end up in a new token, the store, a file's name or a child's arguments.
fn refuse_credentials(parser: &clap::Command, matches: &ArgMatches) -> anyhow::Result<()> {
    for argument in parser.get_arguments() {
        let is_digested = argument.get_long().is_some_and(|flag| DIGESTED.contains(&flag));
        let mut values = matches.get_raw(argument.get_id().as_str()).into_iter().flatten();
        ensure!(
            is_digested || !values.any(|value| holds_credential(&value.to_string_lossy())),
            "{argument} holds a token, key, proof or approval. {ADVICE}"
        );
    }
    // An agent chooses much of what `check` is told, and each such call is decided and audited.
    let below = matches.subcommand().filter(|(name, _)| *name != "check");
    let below = below.and_then(|(name, matches)| Some((parser.find_subcommand(name)?, matches)));
    below.map_or(Ok(()), |(parser, matches)| refuse_credentials(parser, matches))
}

fn explain_usage(error: &clap::Error) -> anyhow::Result<ExitCode> {
    let message = error.to_string();
    if !error.use_stderr() {
        return output::done(message.trim_end());
    }
    message.lines().map(printable).for_each(output::note);
    if holds_credential(&message) {
        output::note(ADVICE);
    }
    Ok(output::WRONG_CALL.into())
}
