//! Which logs a command reads, and which of their rows.

use std::path::PathBuf;

use subgrant::{Timestamp, parse_duration};
use subgrant_host::Home;
use subgrant_trace::{Filter, Log};

use crate::output;

#[derive(clap::Args)]
#[command(next_help_heading = "Rows of a log")]
pub struct Rows {
    /// Only the run whose id starts with this
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    /// Only this agent, and those to whom it delegated
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only from this time on: RFC 3339, or how long ago, like 2h
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Timestamp>,
    /// Only up to this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Timestamp>,
}

impl Rows {
    /// Has `read` go through the logs at `paths`, or else the home's, and reports torn lines.
    pub fn read<T>(
        self,
        paths: &[PathBuf],
        read: impl FnOnce(&mut Log, &Filter) -> Result<T, subgrant_trace::Error>,
    ) -> anyhow::Result<T> {
        let Self { run, agent, since, until } = self;
        let log = match paths {
            [] => Log::with_rotated(&Home::from_env()?.audit_path()),
            paths => Log::open(paths),
        };
        let mut log = log?.with_progress();
        let outcome = read(&mut log, &Filter { run, agent, since, until });
        if let Some(torn) = log.torn() {
            output::note(format_args!("subgrant: {torn}"));
        }
        Ok(outcome?)
    }
}

fn time(text: &str) -> Result<Timestamp, String> {
    let Ok(age) = parse_duration(text) else {
        return text.parse().map_err(|error| format!("{error}, or a length of time like 2h"));
    };
    let since_1970 = Timestamp::now().since(Timestamp::default());
    Ok(Timestamp::default() + since_1970.saturating_sub(age))
}
