//! Caveats as a value: what one hop adds, or what a whole chain comes to.

mod cover;
mod custom;
mod dimension;
pub mod path;
mod rule;
mod rule_text;
mod scalar;
pub mod scope;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub(crate) use cover::Cover;
pub use custom::Custom;
pub use dimension::Dimension;
pub(crate) use rule::{RuleView, Test};
pub use rule_text::ArgRule;
pub(crate) use scalar::Scalar;

use crate::wire::{HopView, Names};
use crate::{Amount, Rate, Timestamp};

/// A set of restrictions. `None` leaves a dimension open; an empty set or a zero allows nothing.
///
/// This is for showing and comparing. A verifier evaluates each hop as the token holds it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Caveats {
    /// The scopes that may be used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scopes: Option<Vec<String>>,
    /// The highest tier.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tier: Option<u8>,
    /// The first instant at which it works.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Timestamp>,
    /// The first instant at which it no longer works.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<Timestamp>,
    /// The names of the verifiers that may accept it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audience: Option<Vec<String>>,
    /// The directories in which every path must lie.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<Vec<String>>,
    /// The directories in which no path may lie.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
    /// The highest level of each class of data.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub classes: BTreeMap<String, u8>,
    /// Rules that arguments must all meet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<ArgRule>,
    /// How many more delegations may follow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_depth: Option<u8>,
    /// The calls that the hop and all below it may make together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<u64>,
    /// What those calls may cost together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<Amount>,
    /// How often those calls may be made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<Rate>,
    /// The lowest tier that needs the subject's approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub escalate_at: Option<u8>,
    /// The scopes that need the subject's approval.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approve: Vec<String>,
    /// Whether calls and delegations need the agent's key.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub bound: bool,
    /// Caveats for the application's own handlers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub custom: Vec<Custom>,
}

impl Caveats {
    /// What both allow, with sets sorted and reduced, so that equal grants compare equal.
    /// Of two rates it keeps the slower.
    #[must_use]
    pub fn intersect(&self, other: &Self) -> Self {
        let mut classes = self.classes.clone();
        other.classes.iter().for_each(|(name, &cap)| cap_class(&mut classes, name.clone(), cap));
        Self {
            scopes: common(&self.scopes, &other.scopes, scope::covers),
            tier: lower(self.tier, other.tier),
            not_before: self.not_before.max(other.not_before),
            expires: lower(self.expires, other.expires),
            audience: common(&self.audience, &other.audience, str::eq),
            workspace: common(&self.workspace, &other.workspace, path::contains),
            exclude: widest(union(&self.exclude, &other.exclude), path::contains),
            classes,
            args: strictest(union(&self.args, &other.args)),
            max_depth: lower(self.max_depth, other.max_depth),
            steps: lower(self.steps, other.steps),
            budget: lower(self.budget, other.budget),
            rate: match (self.rate, other.rate) {
                (Some(own), Some(other)) if own.is_faster_than(other) => Some(other),
                (own, other) => own.or(other),
            },
            escalate_at: lower(self.escalate_at, other.escalate_at),
            approve: widest(union(&self.approve, &other.approve), scope::covers),
            bound: self.bound || other.bound,
            custom: union(&self.custom, &other.custom),
        }
    }

    /// Whether `other` is known to allow all that this allows.
    pub fn is_within(&self, other: &Self) -> bool {
        // A slower rate with a longer window can still allow a larger burst.
        let bursts_fit =
            self.rate.zip(other.rate).is_none_or(|(own, limit)| own.calls() <= limit.calls());
        bursts_fit && self.intersect(other) == self.intersect(self)
    }

    pub(crate) fn of_hop(hop: &HopView<'_>) -> Self {
        let mut classes = BTreeMap::new();
        hop.classes().for_each(|(name, cap)| cap_class(&mut classes, name.to_owned(), cap));
        Self {
            scopes: hop.scopes.map(Names::to_vec),
            tier: hop.tier,
            not_before: hop.not_before,
            expires: hop.expires,
            audience: hop.audience.map(Names::to_vec),
            workspace: hop.workspace.map(Names::to_vec),
            exclude: hop.exclude.to_vec(),
            classes,
            args: hop.rules().map(ArgRule::from).collect(),
            max_depth: hop.max_depth,
            steps: hop.steps,
            budget: hop.budget,
            rate: hop.rate,
            escalate_at: hop.escalate_at,
            approve: hop.approve.to_vec(),
            bound: hop.header.bound,
            custom: hop
                .custom()
                .map(|(name, json)| Custom { name: name.into(), json: json.into() })
                .collect(),
        }
    }

    /// The effective grant of the last hop.
    pub(crate) fn of_chain(hops: &[HopView<'_>]) -> Self {
        let chain = hops.iter().fold(Self::default(), |mut above, hop| {
            if above.max_depth == Some(0) || hop.unknown.is_some() {
                // A hop past the depth limit, or with an unknown caveat, can do nothing.
                above.scopes = Some(Vec::new());
            }
            above.max_depth = above.max_depth.map(|depth| depth.saturating_sub(1));
            Self { args: Vec::new(), ..Self::of_hop(hop) }.intersect(&above)
        });
        // Rules are compared in pairs, so that is done once and not at each hop.
        let rules: Vec<ArgRule> = hops.iter().flat_map(HopView::rules).map(ArgRule::from).collect();
        Self { args: strictest(union(&rules, &[])), ..chain }
    }
}

type Covers = fn(&str, &str) -> bool;

/// Adds a cap. Of two on one class, the lower holds.
pub(crate) fn cap_class(classes: &mut BTreeMap<String, u8>, name: String, cap: u8) {
    classes.entry(name).and_modify(|own| *own = cap.min(*own)).or_insert(cap);
}

fn lower<T: Ord>(a: Option<T>, b: Option<T>) -> Option<T> {
    a.into_iter().chain(b).min()
}

fn union<T: Ord + Clone>(a: &[T], b: &[T]) -> Vec<T> {
    let mut all = [a, b].concat();
    // Both are mostly sorted already, and then this sort only merges them.
    all.sort();
    all.dedup();
    all
}

/// The members of either set that the other covers. Two patterns overlap only if one covers
/// the other, so this is all that the sets share.
fn common(a: &Option<Vec<String>>, b: &Option<Vec<String>>, covers: Covers) -> Option<Vec<String>> {
    let covered = |inner: &Option<Vec<String>>, outer: &Option<Vec<String>>| -> Vec<String> {
        let outer =
            outer.as_ref().map(|outer| Cover::new(outer.iter().map(String::as_str), covers));
        let is_covered = |name: &&String| outer.as_ref().is_none_or(|outer| outer.has(name));
        inner.iter().flatten().filter(is_covered).cloned().collect()
    };
    (a.is_some() || b.is_some()).then(|| widest(union(&covered(a, b), &covered(b, a)), covers))
}

/// Drops each name that another covers.
fn widest(names: Vec<String>, covers: Covers) -> Vec<String> {
    let all = Cover::new(names.iter().map(String::as_str), covers);
    names.iter().filter(|name| all.covering(name).all(|other| other == *name)).cloned().collect()
}

/// Drops each rule that a stricter one on the same argument implies.
fn strictest(rules: Vec<ArgRule>) -> Vec<ArgRule> {
    let views: Vec<RuleView<'_>> = rules.iter().map(ArgRule::view).collect();
    let implies = |a: &RuleView<'_>, b: &RuleView<'_>| {
        a.argument == b.argument && scope::covers(a.scope, b.scope) && a.test.is_within(b.test)
    };
    let is_implied = |rule| views.iter().any(|other| implies(other, rule) && !implies(rule, other));
    views.iter().filter(|rule| !is_implied(rule)).map(|&rule| rule.into()).collect()
}
