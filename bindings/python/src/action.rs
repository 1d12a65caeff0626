//! The keyword arguments that describe an action.

use subgrant_bindings::Facts;

use crate::convert::{Argument, Keywords, each_keyword};
use crate::error::Result;
use crate::json;

/// The facts own their text, so that they outlive the interpreter's lock.
pub fn read(keywords: Option<&Keywords<'_>>) -> Result<Facts<'static>> {
    let mut facts = Facts::default();
    each_keyword(keywords, |fact| read_fact(fact, &mut facts))?;
    Ok(facts)
}

pub fn read_fact(fact: Argument<'_, '_>, facts: &mut Facts<'_>) -> Result<()> {
    let text = || fact.optional(|text| text.string().map(Into::into));
    match fact.name {
        "tier" => facts.tier = fact.optional(Argument::count)?,
        "paths" => {
            let paths = fact.optional(|paths| paths.list(|path| path.path().map(Into::into)))?;
            facts.paths = paths.map(Into::into);
        }
        "recursive" => facts.non_recursive = !fact.flag()?,
        "classes" => {
            let classes = fact.entries(|level| level.count())?.into_iter();
            facts.classes = classes.map(|(name, level)| (name.into(), level)).collect();
        }
        "arguments" => facts.arguments = fact.optional(json::read_arguments)?,
        "log_arguments" => facts.log_arguments = fact.strings()?,
        "cost" => facts.cost = fact.optional(Argument::amount)?,
        "tool" => facts.tool = text()?,
        "caller" => facts.caller = text()?,
        "proof" => facts.proof = text()?,
        "approval" => facts.approval = text()?,
        "at" => facts.at = fact.optional(Argument::instant)?,
        "dry_run" => facts.dry_run = fact.flag()?,
        _ => return Err(fact.unexpected()),
    }
    Ok(())
}
