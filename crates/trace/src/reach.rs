//! What several tokens can do, each alone and all together.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;

use serde::Serialize;
use subgrant::text::printable;
use subgrant::{Caveats, HopId, Timestamp, Token, scope};

use crate::wording::{self, join};

/// The combined reach of some tokens, by what they say: none is verified.
#[derive(Debug, Serialize)]
pub struct Reach {
    verified: bool,
    tokens: Vec<Member>,
    /// Every power that no other in the list takes in.
    reach: Vec<Power>,
    /// Sets of powers that no token holds all of.
    only_together: Vec<Vec<Group>>,
}

#[derive(Debug, Serialize)]
struct Member {
    name: String,
    subject: String,
    agent: String,
    id: HopId,
    expired: bool,
    effective: Caveats,
}

/// One scope under the limits that one token puts on it.
#[derive(Debug, Serialize)]
struct Power {
    scope: String,
    limits: Caveats,
    /// The tokens that hold all of it, by their place in the list.
    holders: BTreeSet<usize>,
}

/// The powers that the same tokens hold.
#[derive(Debug, Clone, Serialize)]
struct Group {
    holders: BTreeSet<usize>,
    /// Places in the reach.
    powers: Vec<usize>,
}

impl Reach {
    /// The reach of these tokens, each with a name to show. One that has expired by `now` adds nothing.
    pub fn of(tokens: &[(String, Token)], now: Timestamp) -> Self {
        let member = |(name, token): &(String, Token)| Member {
            name: name.clone(),
            subject: token.subject().to_owned(),
            agent: token.agent().to_owned(),
            id: token.id(),
            expired: token.expires() <= now,
            effective: token.effective(),
        };
        let tokens: Vec<Member> = tokens.iter().map(member).collect();
        let mut reach = widest_powers(&tokens);
        reach.sort_by(|a, b| a.scope.cmp(&b.scope));
        Self { verified: false, only_together: combinations(&reach), tokens, reach }
    }

    fn names(&self, holders: &BTreeSet<usize>) -> String {
        join(holders.iter().map(|&holder| printable(&self.tokens[holder].name)))
    }
}

impl Member {
    /// Its limits that are the same in every scope.
    fn general_limits(&self) -> Caveats {
        let grant = &self.effective;
        Caveats {
            tier: grant.tier,
            audience: grant.audience.clone(),
            workspace: grant.workspace.clone(),
            exclude: grant.exclude.clone(),
            classes: grant.classes.clone(),
            escalate_at: grant.escalate_at,
            custom: grant.custom.clone(),
            ..Caveats::default()
        }
    }

    fn holdings(&self, token: usize) -> impl Iterator<Item = Holding<'_>> {
        let grant = &self.effective;
        let is_spent = self.expired || grant.steps == Some(0);
        grant.scopes.iter().flatten().filter(move |_| !is_spent).map(move |scope| {
            let applies = |other: &str| scope::covers(other, scope) || scope::covers(scope, other);
            let particular = Caveats {
                args: grant.args.iter().filter(|rule| applies(rule.scope())).cloned().collect(),
                approve: grant.approve.iter().filter(|gated| applies(gated)).cloned().collect(),
                ..Caveats::default()
            };
            Holding { token, scope, particular }
        })
    }
}

/// One scope of one token, with the limits that are particular to that scope.
struct Holding<'a> {
    token: usize,
    scope: &'a str,
    particular: Caveats,
}

/// Of equal powers the first stands for all.
fn widest_powers(tokens: &[Member]) -> Vec<Power> {
    let all: Vec<Holding<'_>> =
        tokens.iter().enumerate().flat_map(|(place, token)| token.holdings(place)).collect();
    let mut by_scope = HashMap::<&str, Vec<usize>>::new();
    for (place, holding) in all.iter().enumerate() {
        by_scope.entry(holding.scope).or_default().push(place);
    }
    // General limits can be long, so those of two tokens are compared once and not in each scope.
    let general: Vec<Caveats> = tokens.iter().map(Member::general_limits).collect();
    let mut compared = HashMap::new();
    let mut is_within = |inner: &Holding<'_>, outer: &Holding<'_>| {
        let compare = || general[inner.token].is_within(&general[outer.token]);
        scope::covers(outer.scope, inner.scope)
            && *compared.entry((inner.token, outer.token)).or_insert_with(compare)
            && inner.particular.is_within(&outer.particular)
    };

    let widest = |(place, own): (usize, &Holding<'_>)| {
        let mut holders = BTreeSet::new();
        for &other in patterns_for(own.scope).filter_map(|scope| by_scope.get(&*scope)).flatten() {
            if is_within(own, &all[other]) {
                if other < place || !is_within(&all[other], own) {
                    return None;
                }
                holders.insert(all[other].token);
            }
        }
        let Caveats { args, approve, .. } = own.particular.clone();
        let limits = Caveats { args, approve, ..general[own.token].clone() };
        Some(Power { scope: own.scope.to_owned(), limits, holders })
    };
    all.iter().enumerate().filter_map(widest).collect()
}

/// All that could cover a scope.
fn patterns_for(scope: &str) -> impl Iterator<Item = String> {
    let above = scope.match_indices('.').map(|(dot, _)| format!("{}*", &scope[..=dot]));
    ["*".to_owned(), scope.to_owned()].into_iter().chain(above)
}

/// Each pair of groups that share no holder, or else all the groups if no token holds them all.
fn combinations(reach: &[Power]) -> Vec<Vec<Group>> {
    let mut by_holders = BTreeMap::<_, Vec<usize>>::new();
    for (place, power) in reach.iter().enumerate() {
        by_holders.entry(power.holders.clone()).or_default().push(place);
    }
    let groups: Vec<Group> =
        by_holders.into_iter().map(|(holders, powers)| Group { holders, powers }).collect();
    let mut pairs = Vec::new();
    for (place, first) in groups.iter().enumerate() {
        let apart =
            groups[place..].iter().filter(|other| first.holders.is_disjoint(&other.holders));
        pairs.extend(apart.map(|second| vec![first.clone(), second.clone()]));
    }
    let holds_all = groups.iter().map(|group| group.holders.clone()).reduce(|a, b| &a & &b);
    if pairs.is_empty() && holds_all.is_some_and(|holders| holders.is_empty()) {
        pairs.push(groups);
    }
    pairs
}

impl fmt::Display for Reach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for token in &self.tokens {
            let [name, agent, subject] =
                [&token.name, &token.agent, &token.subject].map(|text| printable(text));
            writeln!(
                f,
                "{name}: {agent} for {subject}{}",
                if token.expired { " [expired]" } else { "" }
            )?;
            token.effective.to_string().lines().try_for_each(|limit| writeln!(f, "  {limit}"))?;
            writeln!(f)?;
        }
        writeln!(
            f,
            "Together they can use{}",
            if self.reach.is_empty() { " nothing." } else { ":" }
        )?;
        for power in &self.reach {
            writeln!(f, "  {power}  from {}", self.names(&power.holders))?;
        }
        if self.only_together.is_empty() {
            writeln!(f, "\nThat is no more than one of them can do alone.")?;
        } else {
            writeln!(f, "\nOnly together can they combine:")?;
        }
        for combination in &self.only_together {
            for (index, group) in combination.iter().enumerate() {
                let powers = join(group.powers.iter().map(|&power| &self.reach[power]));
                let lead = if index == 0 { "-" } else { "  with" };
                writeln!(f, "  {lead} {powers}  from {}", self.names(&group.holders))?;
            }
        }
        writeln!(f, "\nThis is what the tokens say. None was verified.")
    }
}

impl fmt::Display for Power {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.scope))?;
        match wording::limits(&self.limits) {
            limits if limits.is_empty() => Ok(()),
            limits => write!(f, " ({limits})"),
        }
    }
}
