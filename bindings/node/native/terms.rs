//! The option object of a new hop.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use subgrant::{Amount, ArgRule, Caveats, Custom, Grant, Rate, Timestamp, parse_duration};
use subgrant_host::Paths;

use crate::convert::options;
use crate::failure::{Failure, Fallible};

/// A misspelt option is refused: dropping it would make a wider token than was meant.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
struct Terms {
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

/// Reads a grant, with its directories resolved as the command line resolves them.
pub fn grant(json: &str) -> Fallible<Grant> {
    let terms: Terms = options(json)?;
    let mut caveats = Caveats {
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
    Paths::of_this_process().resolve_directories(&mut caveats)?;

    let agent =
        terms.agent.ok_or_else(|| Failure::new("invalid", "invalid terms: they name no agent"))?;
    let mut grant = Grant::with_caveats(agent, caveats);
    grant = terms.purpose.into_iter().fold(grant, Grant::purpose);
    grant = terms.issued_at.into_iter().fold(grant, Grant::issued_at);
    if terms.clamp {
        grant = grant.clamp();
    }
    Ok(grant.optional_ttl(terms.ttl.as_deref().map(parse_duration).transpose()?))
}
