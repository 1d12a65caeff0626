//! What the page's script is given. All text is already fit to show.

use std::time::Duration;

use serde::Serialize;
use subgrant::audit::Event;
use subgrant::text::printable;
use subgrant::{Amount, Dimension, HopId, Reason, Status, Timestamp, format_duration};

use crate::row::Row;
use crate::trace::{Counts, Node, Run};
use crate::wording::{brief, join};

#[derive(Debug, Serialize)]
pub(super) struct HopView {
    id: HopId,
    parent: Option<HopId>,
    subject: String,
    agent: String,
    purpose: Option<String>,
    status: String,
    counts: Sums,
    scopes: Vec<ScopeView>,
    scopes_used: Vec<String>,
    limits: Vec<LimitView>,
}

#[derive(Debug, Serialize)]
struct ScopeView {
    name: String,
    used: bool,
}

#[derive(Debug, Serialize)]
struct LimitView {
    dimension: Dimension,
    granted: Option<String>,
    used: Option<String>,
}

/// Money is in millionths, which a script adds exactly.
#[derive(Debug, Serialize)]
struct Sums {
    steps: u64,
    micros: u64,
    denied: u64,
    held: u64,
}

#[derive(Debug, Serialize)]
pub(super) struct EventView {
    pub time: Timestamp,
    hop: Option<String>,
    action: String,
    detail: String,
    note: Option<&'static str>,
    outcome: &'static str,
    reason: Option<Reason>,
    cost: Option<Amount>,
    counts: Sums,
}

impl HopView {
    pub fn all(run: &Run) -> impl Iterator<Item = Self> {
        run.hops.iter().map(|node| {
            let granted = node.grant.scopes.iter().flatten().map(|name| ScopeView {
                name: printable(name),
                used: !node.unused_scopes.contains(name),
            });
            Self {
                id: node.id.clone(),
                parent: node.parent.clone(),
                subject: printable(&run.subject),
                agent: printable(&node.agent),
                purpose: node.purpose.as_deref().map(printable),
                status: node.status.to_string(),
                counts: Sums::of(&node.own),
                scopes: granted.collect(),
                scopes_used: node
                    .used
                    .scopes
                    .iter()
                    .flatten()
                    .map(|name| printable(name))
                    .collect(),
                limits: Dimension::ALL
                    .iter()
                    .filter_map(|&dimension| limit(node, dimension))
                    .collect(),
            }
        })
    }
}

fn limit(node: &Node, dimension: Dimension) -> Option<LimitView> {
    let granted = node.grant.limit(dimension);
    let since_issue = |time: Timestamp| {
        let seconds = time.since(node.issued).as_secs_f64().ceil();
        format_duration(Duration::from_secs_f64(seconds))
    };
    let (granted, used) = match dimension {
        Dimension::Scope => return None,
        Dimension::Expiry => (
            node.grant.expires.map(|end| format!("after {}", since_issue(end))),
            node.last_step.map(|last| format!("last step after {}", since_issue(last))),
        ),
        Dimension::Argument => (
            (!node.rules.is_empty()).then(|| printable(&format!("rules on {}", join(&node.rules)))),
            None,
        ),
        Dimension::Steps => (granted, Some(node.total.steps.to_string())),
        Dimension::Budget => {
            let is_relevant = granted.is_some() || node.total.spent > Amount::ZERO;
            (granted, is_relevant.then(|| node.total.spent.to_string()))
        }
        Dimension::Approval => (Some(granted?), Some(format!("{} held", node.total.held))),
        _ => (granted, node.used.limit(dimension)),
    };
    (granted.is_some() || used.is_some()).then_some(LimitView { dimension, granted, used })
}

impl Sums {
    fn of(counts: &Counts) -> Self {
        let Counts { steps, spent, denied, held, .. } = *counts;
        Self { steps, micros: spent.as_micros(), denied, held }
    }
}

impl EventView {
    pub fn new(row: &Row<'_>, note: Option<&'static str>) -> Self {
        let facts = &row.action;
        let details = (facts.tier.iter().map(|tier| format!("tier {tier}")))
            .chain(facts.paths.iter().flatten().map(|path| path.to_string()))
            .chain(facts.classes.iter().map(|(name, level)| format!("{name}={level}")))
            .chain(facts.arguments.iter().map(|(name, value)| format!("{name}: {value}")));
        Self {
            time: row.time,
            hop: row.hop.as_deref().map(str::to_owned),
            action: brief(&facts.scope),
            detail: brief(&join(details)),
            note,
            outcome: match (row.event, row.decision) {
                (Event::Charge, _) if row.is_charged() => "charged",
                (_, Status::Allow) => "allowed",
                (_, Status::Deny) => "denied",
                (_, Status::NeedsApproval) => "held",
            },
            reason: row.reason,
            cost: row.cost,
            counts: Sums::of(&Counts::of(row)),
        }
    }
}
