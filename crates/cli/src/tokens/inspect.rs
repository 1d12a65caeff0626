//! `inspect` draws a token's chain.

use std::process::ExitCode;

use subgrant::text::printable;
use subgrant::{Caveats, Hop, Inspection, Timestamp};

use super::table::table;
use crate::input::TokenSource;
use crate::output::Format;

/// Show a token's hops and what they come to, without verifying it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  subgrant inspect < worker.token
  subgrant inspect --json < worker.token | jq -r '.hops[-1].id'")]
pub struct Inspect {
    #[command(flatten)]
    token: TokenSource,
    #[command(flatten)]
    format: Format,
}

impl Inspect {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let inspection = self.token.token()?.inspect();
        self.format.print(&inspection, draw).map(|()| ExitCode::SUCCESS)
    }
}

fn draw(token: &Inspection) -> String {
    let mut lines = vec![
        "This is unverified: anyone can write a token that reads like it. `check` verifies.".into(),
        String::new(),
        format!("{} (subject, root key {})", printable(&token.subject), token.key_id),
    ];
    for hop in &token.hops {
        let indent = "   ".repeat(hop.depth);
        let stem = if hop.depth + 1 < token.hops.len() { '│' } else { ' ' };
        lines.push(format!("{indent}└─ {} (depth {})", printable(&hop.agent), hop.depth));
        lines.extend(table(details(hop)).lines().map(|line| format!("{indent}   {stem}  {line}")));
    }
    let expired = token.effective.expires.is_some_and(|end| end <= Timestamp::now());
    lines.push(format!("\nEffective grant{}", if expired { " (expired)" } else { "" }));
    lines.extend(table(limits(&token.effective)).lines().map(|line| format!("   {line}")));
    lines.join("\n")
}

fn details(hop: &Hop) -> impl Iterator<Item = [String; 2]> {
    let unknown = hop.unknown_caveat.map(|key| format!("caveat {key}, which denies every action"));
    [("id", Some(hop.id.to_string())), ("purpose", hop.purpose.clone()), ("unknown", unknown)]
        .into_iter()
        .filter_map(|(name, value)| Some([name.to_owned(), value?]))
        .chain(limits(&hop.caveats))
}

fn limits(caveats: &Caveats) -> impl Iterator<Item = [String; 2]> {
    caveats.limits().map(|(dimension, limit)| [dimension.to_string(), limit])
}
