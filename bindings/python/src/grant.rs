//! The keyword arguments of `mint`, `delegate`, `spawn` and `subagent`.

use subgrant::{Caveats, Custom, Grant};
use subgrant_host::Paths;

use crate::convert::{Argument, Keywords, each_keyword};
use crate::error::Result;
use crate::json;

/// The grant that `terms` describe, with its directories resolved as the command line does.
pub fn read(agent: &str, terms: Option<&Keywords<'_>>) -> Result<Grant> {
    let mut caveats = Caveats::default();
    let (mut purpose, mut ttl, mut issued, mut clamp) = (None, None, None, false);
    each_keyword(terms, |term| {
        match term.name {
            "purpose" => purpose = term.optional(Argument::string)?,
            "ttl" => ttl = term.optional(Argument::duration)?,
            "issued_at" => issued = term.optional(Argument::instant)?,
            "clamp" => clamp = term.flag()?,
            _ => read_caveat(term, &mut caveats)?,
        }
        Ok(())
    })?;
    if caveats.workspace.is_some() || !caveats.exclude.is_empty() || !caveats.args.is_empty() {
        Paths::of_this_process().resolve_directories(&mut caveats)?;
    }

    let mut grant = Grant::with_caveats(agent, caveats).optional_ttl(ttl);
    if let Some(purpose) = purpose {
        grant = grant.purpose(purpose);
    }
    if let Some(issued) = issued {
        grant = grant.issued_at(issued);
    }
    Ok(if clamp { grant.clamp() } else { grant })
}

fn read_caveat(term: Argument<'_, '_>, caveats: &mut Caveats) -> Result<()> {
    match term.name {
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
