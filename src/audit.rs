//! The record of one decision. It holds no secret, and no argument's value unless the action
//! names that argument as safe to log.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::text::{holds_credential, redact};
use crate::wire::{HopView, chain_id};
use crate::{Action, Amount, Caveats, Denial, HopId, PendingId, Reason, Status, Timestamp};

/// The version of the record's format.
pub const VERSION: u32 = 1;

words! {
    /// What was decided on.
    Event {
        /// An agent's call.
        Call = "call",
        /// A cost recorded after the fact. It stands even if its reason is `budget`.
        Charge = "charge",
        /// A holder's revocation.
        Revoke = "revoke",
    }
}

/// One decision. Fields about the token are none if its tag did not match.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// The format's [`VERSION`].
    pub version: u32,
    /// The time that it was decided for.
    pub time: Timestamp,
    /// What was decided on.
    pub event: Event,
    /// The person on whose behalf the chain acts.
    pub subject: Option<String>,
    /// The root's id.
    pub run: Option<HopId>,
    /// The calling hop's id.
    pub hop: Option<HopId>,
    /// Its parent's.
    pub parent: Option<HopId>,
    /// Its depth.
    pub depth: Option<usize>,
    /// Its agent.
    pub agent: Option<String>,
    /// Its purpose.
    pub purpose: Option<String>,
    /// What was attempted.
    pub action: ActionRecord,
    /// The answer.
    pub decision: Status,
    /// Why not, if it was not allowed.
    pub reason: Option<Reason>,
    /// The depth of the hop that refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub denied_at: Option<usize>,
    /// The id under which the action waits for approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending: Option<PendingId>,
    /// The cost that the action stated.
    pub cost: Option<Amount>,
    /// Whether it was only a question.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
    /// Every hop from the root down, so that a row can be read on its own.
    pub chain: Vec<HopRecord>,
}

/// The facts of an action.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ActionRecord {
    /// Its scope.
    pub scope: String,
    /// The tool that was called.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// Its tier, if stated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tier: Option<u8>,
    /// Its paths, if stated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paths: Option<Vec<String>>,
    /// Whether it was declared not to reach into directories.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub non_recursive: bool,
    /// Its level in each class of data.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub classes: BTreeMap<String, u8>,
    /// Those of its arguments that are safe to log.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub arguments: Map<String, Value>,
    /// The agent that the transport authenticated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<String>,
}

/// One hop of the chain.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HopRecord {
    /// Its agent.
    pub agent: String,
    /// Its purpose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub purpose: Option<String>,
    /// When it was made.
    pub issued: Timestamp,
    /// What it adds, but for argument rules and custom caveats, which can hold values.
    pub caveats: Caveats,
    /// The `SCOPE:NAME` of each argument rule, and the name of each custom caveat.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<String>,
}

impl Record {
    pub(crate) fn new(
        event: Event,
        time: Timestamp,
        hops: &[HopView<'_>],
        action: &Action<'_>,
        denial: Option<&Denial>,
    ) -> Self {
        let last = hops.last();
        let hop = HopId::from_bytes(&chain_id(hops));
        Self {
            version: VERSION,
            time,
            event,
            subject: last.map(|last| safe(last.header.subject)),
            run: hop.as_ref().map(HopId::root),
            parent: hop.as_ref().and_then(HopId::parent),
            depth: hop.as_ref().map(HopId::depth),
            hop,
            agent: last.map(|last| safe(last.header.agent)),
            purpose: last.and_then(|last| last.purpose).map(safe),
            action: ActionRecord::new(action),
            decision: denial.map_or(Status::Allow, Denial::status),
            reason: denial.map(Denial::reason),
            denied_at: denial.and_then(Denial::depth),
            pending: denial.and_then(Denial::pending),
            cost: action.cost,
            dry_run: action.dry_run,
            chain: hops.iter().map(HopRecord::new).collect(),
        }
    }
}

impl ActionRecord {
    fn new(action: &Action<'_>) -> Self {
        let loggable = action
            .loggable
            .iter()
            .filter_map(|name| Some((name.clone(), action.argument(name)?.clone())));
        Self {
            scope: safe(action.scope),
            tool: action.tool.map(safe),
            tier: action.tier,
            paths: action.paths.as_ref().map(|paths| paths.iter().map(|path| safe(path)).collect()),
            non_recursive: !action.recursive,
            classes: action.classes.iter().map(|&(name, level)| (safe(name), level)).collect(),
            arguments: loggable
                .filter(|(_, value)| !holds_credential(&value.to_string()))
                .collect(),
            caller: action.caller.map(safe),
        }
    }
}

impl HopRecord {
    fn new(hop: &HopView<'_>) -> Self {
        let rules = hop.rules().map(|rule| safe(&format!("{}:{}", rule.scope, rule.argument)));
        let mut caveats = Caveats { args: Vec::new(), custom: Vec::new(), ..Caveats::of_hop(hop) };
        let sets = [&mut caveats.scopes, &mut caveats.audience, &mut caveats.workspace]
            .into_iter()
            .flatten();
        for name in sets
            .chain([&mut caveats.exclude, &mut caveats.approve])
            .flatten()
            .filter(|name| holds_credential(name))
        {
            *name = safe(name);
        }
        caveats.classes.retain(|name, _| !holds_credential(name));
        Self {
            agent: safe(hop.header.agent),
            purpose: hop.purpose.map(safe),
            issued: hop.issued,
            caveats,
            rules: rules.chain(hop.custom().map(|(name, _)| safe(name))).collect(),
        }
    }
}

/// An agent chooses most of this text, and could put a credential in any of it.
fn safe(text: &str) -> String {
    redact(text).into_owned()
}

/// Whether each record also goes out as a `tracing` event, as soon as the audit hook returns.
/// A hook must not then put off a write that could still fail.
pub fn is_traced() -> bool {
    #[cfg(feature = "tracing")]
    return tracing::enabled!(target: "subgrant::audit", tracing::Level::INFO);
    #[cfg(not(feature = "tracing"))]
    false
}

#[cfg(feature = "tracing")]
pub(crate) fn trace(record: &Record) {
    tracing::info!(
        target: "subgrant::audit",
        decision = record.decision.as_str(),
        reason = record.reason.map(Reason::as_str),
        agent = record.agent,
        scope = record.action.scope,
        record = serde_json::to_string(record).ok(),
    );
}

#[cfg(not(feature = "tracing"))]
pub(crate) fn trace(_: &Record) {}
