//! The option object of a new hop.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use subgrant::{Amount, ArgRule, Caveats, Custom, Grant, Rate, Timestamp, parse_duration};
use subgrant_bindings::Terms;

use crate::convert::options;
use crate::failure::{Failure, Fallible};

/// A misspelt option is refused: dropping it would make a wider token than was meant.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
struct Given {
    agent: Option<String>,
    purpose: Option<String>,
    ttl: Option<String>,
    issued_at: Option<Timestamp>,
    clamp: bool,
    scopes: Option<Vec<String>>,
    tier: Option<u8>,
    not_before: Option<Timestamp>,
    expires: Option<Timestamp>,
    audience: Option<Vec<String>>,
    workspace: Option<Vec<String>>,
    exclude: Vec<String>,
    classes: BTreeMap<String, u8>,
    args: Vec<ArgRule>,
    max_depth: Option<u8>,
    steps: Option<u64>,
    budget: Option<Amount>,
    rate: Option<Rate>,
    escalate_at: Option<u8>,
    approve: Vec<String>,
    bound: bool,
    custom: BTreeMap<String, Value>,
}

pub fn grant(frame: &[u8]) -> Fallible<Grant> {
    let terms: Given = options(frame)?;
    let caveats = Caveats {
        scopes: terms.scopes,
        tier: terms.tier,
        not_before: terms.not_before,
        expires: terms.expires,
        audience: terms.audience,
        workspace: terms.workspace,
        exclude: terms.exclude,
        classes: terms.classes,
        args: terms.args,
        max_depth: terms.max_depth,
        steps: terms.steps,
        budget: terms.budget,
        rate: terms.rate,
        escalate_at: terms.escalate_at,
        approve: terms.approve,
        bound: terms.bound,
        custom: terms.custom.into_iter().map(|(name, value)| Custom::new(name, value)).collect(),
    };
    let Given { agent, purpose, issued_at, clamp, .. } = terms;
    let agent =
        agent.ok_or_else(|| Failure::new("invalid", "invalid terms: they name no agent"))?;
    let ttl = terms.ttl.as_deref().map(parse_duration).transpose()?;
    Ok(Terms { caveats, purpose, ttl, issued_at, clamp }.grant(&agent)?)
}
