//! The keyword arguments that describe an action.

use subgrant::{Action, Amount, Arguments, Timestamp};

use crate::convert::{Argument, Keywords, each_keyword};
use crate::error::Result;
use crate::json;

/// An action's facts, owned, so that they outlive the interpreter's lock.
#[derive(Default)]
pub struct Facts {
    pub paths: Option<Vec<String>>,
    pub non_recursive: bool,
    pub arguments: Option<Arguments>,
    proof: Option<String>,
    tool: Option<String>,
    tier: Option<u8>,
    classes: Vec<(String, u8)>,
    log_arguments: Vec<String>,
    cost: Option<Amount>,
    caller: Option<String>,
    approval: Option<String>,
    at: Option<Timestamp>,
    dry_run: bool,
}

impl Facts {
    pub fn read(keywords: Option<&Keywords<'_>>) -> Result<Self> {
        let mut facts = Self::default();
        each_keyword(keywords, |fact| facts.set(fact))?;
        Ok(facts)
    }

    pub fn set(&mut self, fact: Argument<'_, '_>) -> Result<()> {
        match fact.name {
            "tier" => self.tier = fact.optional(Argument::count)?,
            "paths" => self.paths = fact.optional(Argument::paths)?,
            "recursive" => self.non_recursive = !fact.flag()?,
            "classes" => self.classes = fact.entries(|level| level.count())?,
            "arguments" => self.arguments = fact.optional(json::read_arguments)?,
            "log_arguments" => self.log_arguments = fact.strings()?,
            "cost" => self.cost = fact.optional(Argument::amount)?,
            "tool" => self.tool = fact.optional(Argument::string)?,
            "caller" => self.caller = fact.optional(Argument::string)?,
            "proof" => self.proof = fact.optional(Argument::string)?,
            "approval" => self.approval = fact.optional(Argument::string)?,
            "at" => self.at = fact.optional(Argument::instant)?,
            "dry_run" => self.dry_run = fact.flag()?,
            _ => return Err(fact.unexpected()),
        }
        Ok(())
    }

    pub fn action<'a>(&'a self, scope: &'a str) -> Action<'a> {
        let mut action = Action::new(scope).log_arguments(&self.log_arguments);
        macro_rules! state {
            ($($method:ident: $fact:expr),*) => {$(
                if let Some(fact) = $fact {
                    action = action.$method(fact);
                }
            )*};
        }
        state!(
            tool: &self.tool,
            tier: self.tier,
            paths: &self.paths,
            arguments: &self.arguments,
            cost: self.cost,
            caller: &self.caller,
            proof: &self.proof,
            approval: &self.approval,
            at: self.at
        );
        for (name, level) in &self.classes {
            action = action.class(name, *level);
        }
        if self.non_recursive {
            action = action.non_recursive();
        }
        if self.dry_run { action.dry_run() } else { action }
    }
}
