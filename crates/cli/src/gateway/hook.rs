//! `subgrant hook`. A coding agent runs the tool unless its hook exits with 2 and says why, so
//! every way out but an allow does just that.

use std::process::{self, ExitCode};
use std::time::Duration;
use std::{env, io, panic, thread};

use anyhow::Context;
use subgrant::{Token, format_duration, limits, parse_duration};
use subgrant_gateway::Call;
use zeroize::Zeroizing;

use super::GatewayArgs;
use super::setup::note;
use crate::input::{self, TokenSource};

const BLOCK: i32 = 2;

#[derive(clap::Args)]
pub struct Hook {
    #[command(flatten)]
    gateway: GatewayArgs,
    /// Read the token from this file, not from SUBGRANT_TOKEN
    #[arg(long, value_name = "FILE")]
    token_file: Option<std::path::PathBuf>,
    /// Block the call if it is not decided by then; keep this below the agent's own limit
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = parse_duration)]
    timeout: Duration,
}

impl Hook {
    pub fn run(self) -> ExitCode {
        // A panic's own message could quote the input.
        panic::set_hook(Box::new(|_| block("blocked: the hook failed inside")));
        let timeout = self.timeout;
        thread::spawn(move || {
            thread::sleep(timeout);
            block(&format!("blocked: no decision within {}", format_duration(timeout)))
        });
        match self.decide() {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => block(&format!("{error:#}")),
        }
    }

    fn decide(self) -> anyhow::Result<()> {
        let input = subgrant_host::read_text(io::stdin().lock(), limits::JSON_BYTES)
            .context("cannot read the hook's input")?;
        let token = match self.token_file {
            None => Zeroizing::new(
                env::var("SUBGRANT_TOKEN")
                    .ok()
                    .context("no token: set SUBGRANT_TOKEN or pass --token-file")?,
            ),
            token_file => TokenSource { token_file }.text()?,
        };
        let gateway = self.gateway.open()?;
        let call = Call::hook(&token, &input);
        let proof = match Token::parse(&token) {
            Ok(token) if token.is_bound() => {
                Some(input::hold(token)?.prove(gateway.audience()?, &call.action())?)
            }
            _ => None,
        };
        gateway.decide(&call.proof(proof))?;
        Ok(())
    }
}

fn block(why: &str) -> ! {
    note(why);
    process::exit(BLOCK)
}
