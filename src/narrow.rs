//! The early check that a child asks for no more than its parent has.
//!
//! This only spares a holder a useless token. Enforcement never rests on it: a verifier
//! evaluates every hop.

use std::fmt::Display;

use crate::caveat::{Cover, RuleView, Test, path, scope};
use crate::grant::Terms;
use crate::text::{printable, quote};
use crate::wire::{HopView, Names, chain_expiry};
use crate::{ArgRule, Caveats, Dimension, Error, Timestamp, format_duration};

/// Refuses terms that are wider than the parent's, or clamps them if they ask for that.
pub(crate) fn fit(terms: &mut Terms, parent: &[HopView<'_>], now: Timestamp) -> Result<(), Error> {
    let expiry = chain_expiry(parent);
    if expiry <= now {
        return Err(Error::ParentExpired(expiry));
    }
    let depth_left = depth_left(parent)?;
    if terms.clamp {
        clamp(terms, parent);
        return Ok(());
    }
    if let Some(asked) = terms.caveats.max_depth.filter(|&asked| asked > depth_left) {
        let (asked, limit) =
            (format!("{asked} more delegations"), format!("{depth_left} below this child"));
        return Err(Error::Wider { dimension: Dimension::Depth, asked, limit });
    }
    if let Some((asked, limit)) = terms.ttl.zip(parent.iter().filter_map(HopView::ttl).min())
        && asked > limit
    {
        let [asked, limit] = [asked, limit].map(|ttl| format!("a TTL of {}", format_duration(ttl)));
        return Err(Error::Wider { dimension: Dimension::Expiry, asked, limit });
    }
    parent.iter().rev().try_for_each(|hop| within_hop(&terms.caveats, hop)).map_err(
        |Excess(dimension, asked)| {
            let effective = Caveats::of_chain(parent);
            let limit = effective.limit(dimension).unwrap_or_default();
            match dimension {
                Dimension::Exclude => Error::Wider {
                    dimension: Dimension::Workspace,
                    asked,
                    limit: format!("outside {limit}"),
                },
                _ => Error::Wider { dimension, asked, limit },
            }
        },
    )
}

/// The delegations that may follow a new child, if there is room for that child at all.
fn depth_left(parent: &[HopView<'_>]) -> Result<u8, Error> {
    let deepest = (0_u8..)
        .zip(parent)
        .filter_map(|(depth, hop)| Some(depth + hop.max_depth?))
        .min()
        .unwrap_or(0);
    let depth = parent.len() as u8;
    deepest.checked_sub(depth).ok_or_else(|| Error::Wider {
        dimension: Dimension::Depth,
        asked: format!("a hop at depth {depth}"),
        limit: format!("depth {deepest}"),
    })
}

/// A dimension in which a child is wider, and what it asks for there.
struct Excess(Dimension, String);

fn within_hop(asked: &Caveats, hop: &HopView<'_>) -> Result<(), Excess> {
    all_covered(Dimension::Scope, &asked.scopes, hop.scopes, scope::covers)?;
    at_most(Dimension::Tier, asked.tier, hop.tier)?;
    at_most(Dimension::Expiry, asked.expires, hop.expires)?;
    refuse(Dimension::Start, asked.not_before.filter(|&start| Some(start) < hop.not_before))?;
    all_covered(Dimension::Audience, &asked.audience, hop.audience, str::eq)?;
    all_covered(Dimension::Workspace, &asked.workspace, hop.workspace, path::contains)?;
    let is_excluded =
        |directory: &&String| { hop.exclude }.any(|excluded| path::contains(excluded, directory));
    refuse(
        Dimension::Exclude,
        asked.workspace.iter().flatten().find(is_excluded).map(|directory| quote(directory)),
    )?;
    for (name, cap) in hop.classes() {
        let level = asked.classes.get(name).filter(|&&level| level > cap);
        refuse(Dimension::Classification, level.map(|level| format!("{name}={level}")))?;
    }
    for rule in hop.rules() {
        refuse(Dimension::Argument, wider_rule(&asked.args, rule))?;
    }
    at_most(Dimension::Steps, asked.steps, hop.steps)?;
    at_most(Dimension::Budget, asked.budget, hop.budget)?;
    refuse(
        Dimension::Rate,
        asked.rate.filter(|rate| hop.rate.is_some_and(|limit| rate.is_faster_than(limit))),
    )?;
    at_most(Dimension::Approval, asked.escalate_at, hop.escalate_at)
}

/// The child's rule on the same argument as `limit`, unless one of its rules there keeps to it.
fn wider_rule<'a>(asked: &'a [ArgRule], limit: RuleView<'_>) -> Option<&'a ArgRule> {
    let is_glob = |rule: RuleView<'_>| matches!(rule.test, Test::Glob(_));
    let mut wider = None;
    for rule in asked {
        let view = rule.view();
        if view.argument == limit.argument
            && scope::covers(limit.scope, view.scope)
            && !is_glob(view)
        {
            if is_glob(limit) || view.test.is_within(limit.test) {
                return None;
            }
            wider = Some(rule);
        }
    }
    wider
}

fn all_covered(
    dimension: Dimension,
    asked: &Option<Vec<String>>,
    limit: Option<Names<'_>>,
    covers: fn(&str, &str) -> bool,
) -> Result<(), Excess> {
    /// Up to here, passes over the parent's set cost less than indexing it.
    const FEW: usize = 8;
    let outside = match (asked, limit) {
        (Some(asked), Some(limit)) if asked.len() <= FEW => {
            asked.iter().find(|name| !{ limit }.any(|outer| covers(outer, name)))
        }
        (Some(asked), Some(limit)) => {
            let limit = Cover::new(limit, covers);
            asked.iter().find(|name| !limit.has(name))
        }
        _ => None,
    };
    refuse(dimension, outside.map(|name| quote(name)))
}

fn at_most<T: Ord + Display>(
    dimension: Dimension,
    asked: Option<T>,
    limit: Option<T>,
) -> Result<(), Excess> {
    refuse(dimension, asked.filter(|asked| limit.is_some_and(|limit| *asked > limit)))
}

fn refuse(dimension: Dimension, excess: Option<impl Display>) -> Result<(), Excess> {
    excess.map_or(Ok(()), |asked| Err(Excess(dimension, printable(&asked.to_string()))))
}

/// Cuts each dimension that the child names down to the parent's. The rest it inherits.
fn clamp(terms: &mut Terms, parent: &[HopView<'_>]) {
    let mut limit = Caveats::of_chain(parent);
    limit.max_depth = limit.max_depth.map(|depth| depth.saturating_sub(1));
    let asked = &mut terms.caveats;
    let both = asked.intersect(&limit);
    asked.scopes = asked.scopes.take().and(both.scopes);
    asked.tier = asked.tier.and(both.tier);
    asked.not_before = asked.not_before.and(both.not_before);
    asked.expires = asked.expires.and(both.expires);
    asked.audience = asked.audience.take().and(both.audience);
    asked.workspace = asked.workspace.take().and(both.workspace);
    asked.classes =
        both.classes.into_iter().filter(|(name, _)| asked.classes.contains_key(name)).collect();
    asked.max_depth = asked.max_depth.and(both.max_depth);
    asked.steps = asked.steps.and(both.steps);
    asked.budget = asked.budget.and(both.budget);
    asked.rate = asked.rate.and(both.rate);
    asked.escalate_at = asked.escalate_at.and(both.escalate_at);
    terms.ttl = terms.ttl.map(|ttl| parent.iter().filter_map(HopView::ttl).fold(ttl, Ord::min));
}
