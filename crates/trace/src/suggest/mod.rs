//! The narrowest grant that still allows what an agent was allowed to do in a log.

mod arguments;
mod command;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use subgrant::text::quote;
use subgrant::{Amount, Caveats};

use self::arguments::SeenArguments;
use crate::footprint::Footprint;
use crate::hops::{Hop, Hops};
use crate::row::Row;
use crate::trace::Counts;
use crate::{Error, Filter, Log};

const MINUTE: u64 = 60;

/// Terms for an agent's next token. It prints as a `subgrant delegate` command for a POSIX shell.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Suggestion {
    /// The agent's name.
    pub agent: String,
    /// The purpose, if all of its hops had the same.
    pub purpose: Option<String>,
    /// How long it needs.
    pub ttl: Duration,
    /// Its other limits.
    pub caveats: Caveats,
    /// The argument rules and custom caveats that its hops had and this lacks: a log holds
    /// only their names.
    pub lost_rules: BTreeSet<String>,
}

/// What one hop and all below it needed. Each hop has limits of its own.
#[derive(Default)]
struct Need {
    counts: Counts,
    lifetime: Duration,
    levels_below: usize,
}

/// What all hops of one agent, and all below them, touched.
#[derive(Default)]
struct Habits {
    footprint: Footprint,
    arguments: SeenArguments,
}

impl Suggestion {
    /// One for each agent that was allowed a call, by name, or only for the agent that `filter`
    /// names. A grant also bounds those to whom its agent delegates, so their calls count.
    ///
    /// # Errors
    /// If the log cannot be read, or shows no such call.
    pub fn read(log: &mut Log, filter: &Filter) -> Result<Vec<Self>, Error> {
        let mut hops = Hops::<Need>::new(filter);
        let mut agents = BTreeMap::<String, Habits>::new();
        log.each_row(|row| {
            let Some(caller) = hops.selected(row)?.filter(|_| row.is_charged()) else {
                return Ok(());
            };
            let depth = hops.all[caller].id.depth();
            hops.each_upwards(caller, |hop| {
                if filter.agent.as_ref().is_none_or(|agent| *agent == hop.terms.agent) {
                    note(hop, &mut agents, row, depth);
                }
            });
            Ok(())
        })?;

        let mut held = BTreeMap::<&str, Vec<usize>>::new();
        for (place, hop) in hops.all.iter().enumerate() {
            if hop.notes.counts.steps > 0 {
                held.entry(&hop.terms.agent).or_default().push(place);
            }
        }
        if held.is_empty() {
            let who = filter.agent.as_deref().map_or("any agent".into(), quote);
            return Err(Error::Unusable(format!("the log shows no allowed call by {who}")));
        }
        Ok(held.iter().map(|(&agent, held)| Self::new(&agents[agent], &hops, held)).collect())
    }

    /// `held` is the places of the agent's hops, of which there is at least one.
    fn new(habits: &Habits, hops: &Hops<Need>, held: &[usize]) -> Self {
        let each = || held.iter().map(|&place| &hops.all[place]);
        let needs = || each().map(|hop| &hop.notes);
        let first = &hops.all[held[0]].terms;

        let needed = Caveats {
            args: habits.arguments.rules(),
            max_depth: needs().map(|need| need.levels_below as u8).max(),
            steps: needs().map(|need| need.counts.steps).max(),
            budget: (needs().map(|need| need.counts.spent).max())
                .filter(|_| habits.footprint.is_priced()),
            ..habits.footprint.caveats()
        };
        let had = loosest(&each().map(|hop| &hop.terms.caveats).collect::<Vec<_>>());
        // This also keeps merged scopes and directories within what the agent had.
        let mut caveats = needed.intersect(&had);
        if caveats.workspace.take_if(|directories| directories.is_empty()).is_some() {
            caveats.exclude = vec!["/".into()];
        }

        // A root's own token is the parent of the suggested one, and passes its rules on.
        let lost_rules = each().filter(|hop| hop.parent.is_some()).flat_map(|hop| &hop.terms.rules);
        let pinned: Vec<String> = (caveats.args.iter())
            .filter(|rule| habits.arguments.is_listed(rule))
            .map(|rule| format!("{}:{}", rule.scope(), rule.argument()))
            .collect();
        let is_replaced = |rule: &String| pinned.contains(rule);

        let lifetime = needs().map(|need| need.lifetime).max().unwrap_or_default();
        let whole_minutes = Duration::from_secs((lifetime.as_secs() / MINUTE + 1) * MINUTE);
        let longest_ttl = each().map(|hop| hop.ttl().unwrap_or(Duration::MAX)).max();
        Self {
            agent: first.agent.clone(),
            purpose: (first.purpose.clone())
                .filter(|_| each().all(|hop| hop.terms.purpose == first.purpose)),
            ttl: longest_ttl.map_or(whole_minutes, |longest| longest.min(whole_minutes)),
            caveats,
            lost_rules: lost_rules.filter(|rule| !is_replaced(rule)).cloned().collect(),
        }
    }
}

fn note(hop: &mut Hop<Need>, agents: &mut BTreeMap<String, Habits>, row: &Row<'_>, depth: usize) {
    let need = &mut hop.notes;
    need.counts.spend(row.cost.unwrap_or(Amount::ZERO));
    if !row.is_step() {
        return;
    }
    need.counts.steps += 1;
    need.lifetime = need.lifetime.max(row.time.since(hop.terms.issued));
    need.levels_below = need.levels_below.max(depth - hop.id.depth());
    let habits = match agents.get_mut(&hop.terms.agent) {
        Some(habits) => habits,
        None => agents.entry(hop.terms.agent.clone()).or_default(),
    };
    habits.footprint.add(row);
    habits.arguments.add(&row.action);
}

/// The restrictions that keep what any of these hops allowed. Dates are worked out anew.
fn loosest(hops: &[&Caveats]) -> Caveats {
    let in_any = |set: fn(&Caveats) -> &Option<Vec<String>>| {
        let sets: Vec<_> = hops.iter().map(|hop| set(hop).as_ref()).collect::<Option<_>>()?;
        Some(BTreeSet::from_iter(sets.into_iter().flatten()).into_iter().cloned().collect())
    };
    let in_all = |set: fn(&Caveats) -> &Vec<String>| {
        let sets = hops.iter().map(|hop| BTreeSet::from_iter(set(hop)));
        sets.reduce(|a, b| &a & &b).into_iter().flatten().cloned().collect()
    };
    Caveats {
        scopes: in_any(|hop| &hop.scopes),
        audience: in_any(|hop| &hop.audience),
        workspace: in_any(|hop| &hop.workspace),
        exclude: in_all(|hop| &hop.exclude),
        approve: in_all(|hop| &hop.approve),
        budget: highest(hops.iter().map(|hop| hop.budget)),
        rate: hops[0].rate.filter(|_| hops.iter().all(|hop| hop.rate == hops[0].rate)),
        escalate_at: highest(hops.iter().map(|hop| hop.escalate_at)),
        bound: hops.iter().all(|hop| hop.bound),
        ..Caveats::default()
    }
}

/// None, if one of the limits is.
fn highest<T: Ord>(limits: impl Iterator<Item = Option<T>>) -> Option<T> {
    limits.reduce(|a, b| Some(a?.max(b?)))?
}
