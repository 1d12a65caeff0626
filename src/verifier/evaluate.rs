//! The one evaluator of stateless caveats. Every caveat of every hop must clear.

use std::borrow::Cow;

use serde_json::Value;

use super::Handlers;
use crate::caveat::{RuleView, Scalar, Test, path, scope};
use crate::decision::deny;
use crate::text::{list, printable, quote};
use crate::wire::{HopView, Names};
use crate::{Action, Denial, Timestamp, limits};

/// What a look at a path or a value costs besides its bytes.
const STEP_WORK: u64 = 32;
/// What resolving each component of a path on a file system costs, in the same unit.
const RESOLVE_WORK: u64 = 4_096;

/// One action, held against one chain.
pub(super) struct Evaluation<'a> {
    pub action: &'a Action<'a>,
    pub now: Timestamp,
    pub audience: Option<&'a str>,
    pub handlers: &'a Handlers,
    pub work: u64,
}

impl Evaluation<'_> {
    /// Checks every hop, deepest first. Gives the depth of the deepest that wants approval.
    #[inline]
    pub fn clear(mut self, hops: &[HopView<'_>]) -> Result<Option<usize>, Denial> {
        let mut gate = None;
        for (depth, hop) in hops.iter().enumerate().rev() {
            self.clear_hop(hop, hops.len() - 1 - depth).map_err(|denial| denial.at(hops, depth))?;
            if gate.is_none() && wants_approval(hop, self.action) {
                gate = Some(depth);
            }
        }
        Ok(gate)
    }

    /// Checks only what does not depend on the action.
    pub fn clear_standing(&self, hops: &[HopView<'_>]) -> Result<(), Denial> {
        hops.iter().enumerate().rev().try_for_each(|(depth, hop)| {
            self.standing(hop, hops.len() - 1 - depth).map_err(|denial| denial.at(hops, depth))
        })
    }

    #[inline]
    fn clear_hop(&mut self, hop: &HopView<'_>, hops_below: usize) -> Result<(), Denial> {
        self.standing(hop, hops_below)?;
        kind_of_action(hop, self.action)?;
        self.paths(hop)?;
        for rule in hop.rules().filter(|rule| scope::covers(rule.scope, self.action.scope)) {
            self.argument(rule)?;
        }
        for (name, json) in hop.custom() {
            match self.handlers.get(name) {
                None => deny!(
                    UnknownCaveat,
                    "this verifier has no handler for the custom caveat {}",
                    quote(name)
                ),
                Some(handler) if handler(json, self.action) => {}
                Some(_) => deny!(Custom, "the custom caveat {} does not clear", quote(name)),
            }
        }
        Ok(())
    }

    #[inline]
    fn standing(&self, hop: &HopView<'_>, hops_below: usize) -> Result<(), Denial> {
        if let Some(key) = hop.unknown {
            deny!(UnknownCaveat, "caveat {key} is of a kind that this verifier does not know");
        }
        if let Some(expires) = hop.expires.filter(|&expires| self.now >= expires) {
            deny!(Expired, "it expired at {expires}, and the time is {}", self.now);
        }
        if let Some(start) = hop.not_before.filter(|&start| self.now < start) {
            deny!(NotYetValid, "it starts at {start}, and the time is {}", self.now);
        }
        if let Some(limit) = hop.max_depth.filter(|&limit| hops_below > limit.into()) {
            deny!(Depth, "{hops_below} delegations follow it, and its limit is {limit}");
        }
        match (hop.audience, self.audience) {
            (Some(audience), None) => {
                deny!(Audience, "it is for {}, and this verifier has no name", list(audience))
            }
            (Some(audience), Some(own)) if !{ audience }.any(|name| name == own) => {
                deny!(Audience, "verifier {} is not among {}", quote(own), list(audience))
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn paths(&mut self, hop: &HopView<'_>) -> Result<(), Denial> {
        if !limits_paths(hop) {
            return Ok(());
        }
        let paths = self.action.paths.as_deref().unwrap_or_default();
        if self.action.unplaced_path {
            let unplaced = paths.iter().find(|path| !path::is_clean(path)).map(|path| quote(path));
            deny!(Workspace, "path {} is not absolute, or holds NUL", unplaced.unwrap_or_default());
        }
        let directories = hop.workspace.unwrap_or_default().size() + hop.exclude.size();
        self.spend(paths.len() as u64 * (directories as u64 + STEP_WORK))?;
        if let Some(workspace) = hop.workspace {
            for path in paths {
                if !{ workspace }.any(|inside| path::contains(inside, path))
                    && !self.links_to(workspace, path)?
                {
                    deny!(Workspace, "path {} is not in {}", quote(path), list(workspace));
                }
            }
        }
        for excluded in hop.exclude.filter(|_| !paths.is_empty()) {
            self.outside(excluded, paths)?;
            // The action's paths are real ones, so an exclusion that is a link must be followed.
            if let Some(resolve) = self.action.resolver {
                self.spend(resolve_work(excluded))?;
                let Some(real) = resolve(excluded) else {
                    deny!(
                        Workspace,
                        "the excluded directory {} cannot be resolved",
                        quote(excluded)
                    );
                };
                self.outside(&real, paths)?;
            }
        }
        Ok(())
    }

    /// Whether `path` is a link to a directory of the workspace itself, and so another name for it.
    #[cold]
    fn links_to(&mut self, mut workspace: Names<'_>, path: &str) -> Result<bool, Denial> {
        let Some(resolve) = self.action.resolver else {
            return Ok(false);
        };
        self.spend(resolve_work(path))?;
        Ok(resolve(path).is_some_and(|real| workspace.any(|directory| directory == real)))
    }

    fn outside(&self, excluded: &str, paths: &[Cow<'_, str>]) -> Result<(), Denial> {
        for path in paths {
            if path::contains(excluded, path) {
                deny!(Workspace, "path {} is in the excluded {}", quote(path), printable(excluded));
            }
            if self.action.recursive && path::contains(path, excluded) {
                deny!(
                    Workspace,
                    "path {} contains the excluded {}, and the action may recurse",
                    quote(path),
                    printable(excluded)
                );
            }
        }
        Ok(())
    }

    fn argument(&mut self, rule: RuleView<'_>) -> Result<(), Denial> {
        let name = || quote(rule.argument);
        let test = || printable(&rule.test.to_string());
        let Some(arguments) = self.action.arguments else {
            deny!(Argument, "the action states no arguments, and {} must be {}", name(), test());
        };
        if let Test::Absent = rule.test {
            self.spend(arguments.as_map().len() as u64 * (rule.argument.len() as u64 + STEP_WORK))?;
            return match arguments.find_any_case(rule.argument) {
                Some(key) => deny!(Argument, "argument {} must be absent", quote(key)),
                None => Ok(()),
            };
        }
        let values = match arguments.get(rule.argument) {
            Some(Value::Array(elements)) => elements.as_slice(),
            value => value.map(std::slice::from_ref).unwrap_or_default(),
        };
        if values.is_empty() {
            deny!(Argument, "argument {} is missing or empty, and must meet `{}`", name(), test());
        }
        for value in values {
            if !self.meets(rule.test, value)? {
                deny!(
                    Argument,
                    "argument {} is {}, which does not meet `{}`",
                    name(),
                    describe(value),
                    test()
                );
            }
        }
        Ok(())
    }

    fn meets(&mut self, test: Test<'_>, value: &Value) -> Result<bool, Denial> {
        let Some(value) = Scalar::of(value) else {
            return Ok(false);
        };
        self.spend(test.work(value).saturating_add(STEP_WORK))?;
        Ok(match (test, value, self.action.resolver) {
            (Test::Under(_), Scalar::Text(path), Some(resolve)) => {
                self.spend(resolve_work(path))?;
                resolve(path).is_some_and(|real| test.is_met_by(Scalar::Text(&real)))
            }
            _ => test.is_met_by(value),
        })
    }

    #[inline]
    fn spend(&mut self, work: u64) -> Result<(), Denial> {
        self.work = self.work.saturating_add(work);
        if self.work > limits::WORK {
            deny!(
                TooComplex,
                "checking these paths and arguments against its caveats is past the limit on work"
            );
        }
        Ok(())
    }
}

/// Checks what all calls to one tool have in common: scope, tier, classes, and which facts are stated.
#[inline]
pub(super) fn kind_of_action(hop: &HopView<'_>, action: &Action<'_>) -> Result<(), Denial> {
    if let Some(scopes) = hop.scopes
        && !{ scopes }.any(|granted| scope::covers(granted, action.scope))
    {
        deny!(Scope, "scope {} is not among {}", quote(action.scope), list(scopes));
    }
    match (action.tier, hop.tier) {
        (Some(tier), Some(limit)) if tier > limit => {
            deny!(Tier, "tier {tier} is above the limit of {limit}")
        }
        (None, Some(limit)) => {
            deny!(Tier, "the limit is tier {limit}, and the action states none: declare its tier")
        }
        (None, None) if hop.escalate_at.is_some() => {
            deny!(
                Tier,
                "approval depends on the tier, and the action states none: declare its tier"
            )
        }
        _ => {}
    }
    for (name, cap) in hop.classes() {
        match action
            .classes
            .iter()
            .filter(|(class, _)| *class == name)
            .map(|&(_, level)| level)
            .max()
        {
            Some(level) if level <= cap => {}
            Some(level) => deny!(
                Classification,
                "class {} at level {level} is above the cap of {cap}",
                quote(name)
            ),
            None => deny!(
                Classification,
                "class {} is capped at {cap}, and the action states no level: declare it",
                quote(name)
            ),
        }
    }
    if limits_paths(hop) && action.paths.is_none() {
        deny!(
            Workspace,
            "the action does not say which paths it touches: declare them, or that it touches none"
        );
    }
    Ok(())
}

#[inline]
fn limits_paths(hop: &HopView<'_>) -> bool {
    hop.workspace.is_some() || !hop.exclude.is_empty()
}

#[inline]
fn wants_approval(hop: &HopView<'_>, action: &Action<'_>) -> bool {
    hop.escalate_at.zip(action.tier).is_some_and(|(threshold, tier)| tier >= threshold) || {
        hop.approve
    }
    .any(|gated| scope::covers(gated, action.scope))
}

fn resolve_work(path: &str) -> u64 {
    RESOLVE_WORK * path.split('/').filter(|name| !name.is_empty()).count().max(1) as u64
}

fn describe(value: &Value) -> String {
    match value {
        Value::String(text) => quote(text),
        Value::Array(_) => "a nested array".into(),
        Value::Object(_) => "an object".into(),
        scalar => scalar.to_string(),
    }
}
