//! The keyword arguments of `mint`, `delegate`, `spawn` and `subagent`.

use subgrant::{Custom, Grant};
use subgrant_bindings::Terms;

use crate::convert::{Argument, Keywords, each_keyword};
use crate::error::Result;
use crate::json;

pub fn read(agent: &str, keywords: Option<&Keywords<'_>>) -> Result<Grant> {
    let mut terms = Terms::default();
    each_keyword(keywords, |term| read_term(term, &mut terms))?;
    Ok(terms.grant(agent)?)
}

fn read_term(term: Argument<'_, '_>, terms: &mut Terms) -> Result<()> {
    let caveats = &mut terms.caveats;
    match term.name {
        "purpose" => terms.purpose = term.optional(Argument::string)?,
        "ttl" => terms.ttl = term.optional(Argument::duration)?,
        "issued_at" => terms.issued_at = term.optional(Argument::instant)?,
        "clamp" => terms.clamp = term.flag()?,
        "scopes" => caveats.scopes = term.optional(Argument::strings)?,
        "tier" => caveats.tier = term.optional(Argument::count)?,
        "not_before" => caveats.not_before = term.optional(Argument::instant)?,
        "expires" => caveats.expires = term.optional(Argument::instant)?,
        "audience" => caveats.audience = term.optional(Argument::strings)?,
        "workspace" => caveats.workspace = term.optional(Argument::paths)?,
        "exclude" => caveats.exclude = term.paths()?,
        "classes" => caveats.classes.extend(term.entries(|cap| cap.count())?),
        "args" => caveats.args = term.list(|rule| rule.parsed())?,
        "max_depth" => caveats.max_depth = term.optional(Argument::count)?,
        "steps" => caveats.steps = term.optional(Argument::count)?,
        "budget" => caveats.budget = term.optional(Argument::amount)?,
        "rate" => caveats.rate = term.optional(Argument::parsed)?,
        "escalate_at" => caveats.escalate_at = term.optional(Argument::count)?,
        "approve" => caveats.approve = term.strings()?,
        "bound" => caveats.bound = term.flag()?,
        "custom" => {
            let entries = term.entries(json::read)?.into_iter();
            caveats.custom = entries.map(|(name, value)| Custom::new(name, value)).collect();
        }
        _ => return Err(term.unexpected()),
    }
    Ok(())
}
