//! Seeded sequences of operations, on every store and on a model too plain to be wrong.

use std::collections::HashMap;

use fastrand::Rng;
use subgrant::store::Answer;
use subgrant::{Action, Amount, Grant, Keyring, Pending, Rate, Timestamp, Token};

use crate::support::*;

const NAMES: [&str; 5] = ["a", "a/x", "a/x/y", "ab", "b"];
const SCOPES: [&str; 3] = ["notes.read", "notes.write", "pay"];
const COUNTERS: [&str; 3] = ["steps", "budget", "rate"];
const KINDS: [Kind; 4] = [Kind::Memory, Kind::Sqlite, Kind::Redis, Kind::Cluster];

#[derive(Debug, Clone, Copy)]
enum Step {
    Call {
        hop: usize,
        scope: &'static str,
        tier: u8,
        cost: u64,
        dry_run: bool,
    },
    Charge {
        hop: usize,
        cost: u64,
    },
    Revoke {
        hop: usize,
    },
    RevokeAs {
        holder: usize,
        hop: usize,
    },
    RevokeSubject {
        hop: usize,
    },
    Suspend {
        name: &'static str,
        suspended: bool,
    },
    Register {
        name: &'static str,
        tier: u8,
        scope: &'static str,
    },
    /// Answers the hop's call to `pay` at no cost.
    Answer {
        hop: usize,
        accept: bool,
    },
}

struct Hop {
    token: Token,
    /// The hops from the root down to this one.
    chain: Vec<usize>,
    limits: [Option<u64>; 3],
    revoked: bool,
    ended: Option<&'static str>,
}

#[derive(Default)]
struct Model {
    hops: Vec<Hop>,
    /// The hop, the calls and the cost of all that was ever charged.
    charges: Vec<(usize, u64, u64)>,
    /// Roots up to this one are revoked with their subject.
    cutoff: Option<usize>,
    suspended: HashMap<&'static str, bool>,
    records: HashMap<&'static str, (u8, &'static str)>,
    /// By hop and cost.
    requests: HashMap<(usize, u64), Option<bool>>,
}

/// Each root is issued a second after the one before.
fn issued(hop: usize) -> Timestamp {
    Timestamp::from_secs(1_000_000_000 + hop as u64)
}

fn amount(micros: u64) -> Amount {
    Amount::from_micros(micros).unwrap()
}

fn limited<S, E>(mut grant: Grant<S, E>, [steps, budget, rate]: [Option<u64>; 3]) -> Grant<S, E> {
    grant = steps.into_iter().fold(grant, Grant::steps);
    grant = budget.map(amount).into_iter().fold(grant, Grant::budget);
    rate.map(|calls| Rate::new(calls, HOUR * 200_000).unwrap()).into_iter().fold(grant, Grant::rate)
}

impl Model {
    /// Mints or delegates.
    fn grow(&mut self, rng: &mut Rng, keyring: &Keyring) {
        let parent = (!self.hops.is_empty() && rng.u8(..4) > 0).then(|| self.recent(rng));
        let mut chain = parent.map_or(Vec::new(), |parent| self.hops[parent].chain.clone());
        let limits = [0, 1, 2].map(|counter| {
            let above = chain.iter().filter_map(|&hop| self.hops[hop].limits[counter]).min();
            rng.bool().then(|| rng.u64(..20).min(above.unwrap_or(u64::MAX)))
        });
        let grant = limited(Grant::to(rng.choice(NAMES).unwrap()), limits);
        let token = match parent {
            Some(parent) => self.hops[parent].token.delegate(grant),
            None => {
                let grant = grant.scopes(["*"]).approve("pay").max_depth(32);
                let grant = grant.issued_at(issued(self.hops.len()));
                keyring.mint("alice", grant.expires(Timestamp::now() + HOUR))
            }
        };
        chain.push(self.hops.len());
        self.hops.push(Hop { token: token.unwrap(), chain, limits, revoked: false, ended: None });
    }

    fn recent(&self, rng: &mut Rng) -> usize {
        rng.usize(self.hops.len().saturating_sub(4)..self.hops.len())
    }

    fn choose(&self, rng: &mut Rng) -> Step {
        let (hop, name) = (self.recent(rng), rng.choice(NAMES).unwrap());
        let (scope, tier) = (rng.choice(SCOPES).unwrap(), rng.u8(..3));
        match rng.u8(..200) {
            0..2 => Step::Revoke { hop },
            2..7 => Step::RevokeAs { holder: self.recent(rng), hop },
            7 => Step::RevokeSubject { hop: rng.usize(..=hop) },
            8..14 => Step::Suspend { name, suspended: rng.u8(..8) == 0 },
            14..18 => {
                let scope = rng.choice(["*", "*", "*", "notes.*", "pay"]).unwrap();
                Step::Register { name, tier: tier + 1, scope }
            }
            18..28 => Step::Charge { hop, cost: rng.u64(..4) },
            28..60 => Step::Answer { hop, accept: rng.u8(..4) > 0 },
            _ => {
                let cost = if scope == "pay" { rng.u64(..5) / 4 } else { rng.u64(..4) };
                Step::Call { hop, scope, tier, cost, dry_run: rng.u8(..8) == 0 }
            }
        }
    }

    fn used(&self, hop: usize) -> (u64, u64) {
        let below = self.charges.iter().filter(|(by, ..)| self.hops[*by].chain.contains(&hop));
        below.fold((0, 0), |(calls, cost), charge| (calls + charge.1, cost + charge.2))
    }

    fn expect(&mut self, step: Step) -> String {
        let mut refusal = None;
        match step {
            Step::Call { hop, scope, tier, cost, dry_run } => {
                refusal = (self.standing(hop, Some((scope, tier))))
                    .or_else(|| self.overrun(hop, 1, cost, dry_run))
                    .or_else(|| (scope == "pay").then(|| self.gate(hop, cost, dry_run))?);
                self.charges.extend((refusal.is_none() && !dry_run).then_some((hop, 1, cost)));
            }
            Step::Charge { hop, cost } => {
                refusal = self.overrun(hop, 0, cost, false);
                self.charges.push((hop, 0, cost));
            }
            Step::RevokeAs { holder, hop } if !self.hops[hop].chain.contains(&holder) => {
                refusal = Some(("holder", self.hops[holder].token.depth()));
            }
            Step::RevokeAs { holder, hop } => {
                refusal = self.standing(holder, None).filter(|(reason, _)| *reason == "suspended");
                self.hops[hop].revoked |= refusal.is_none();
            }
            Step::Revoke { hop } => self.hops[hop].revoked = true,
            Step::RevokeSubject { hop } => self.cutoff = self.cutoff.max(Some(hop)),
            Step::Suspend { name, suspended } => self.suspended.extend([(name, suspended)]),
            Step::Register { name, tier, scope } => self.records.extend([(name, (tier, scope))]),
            Step::Answer { hop, accept } => {
                let request = self.requests.get_mut(&(hop, 0));
                return request.map(|answer| *answer = Some(accept)).is_some().to_string();
            }
        }
        refusal.map_or(ALLOWED.into(), |(reason, depth)| format!("{reason} at {depth}"))
    }

    fn standing(&self, hop: usize, call: Option<(&str, u8)>) -> Option<(&'static str, usize)> {
        let chain = &self.hops[hop].chain;
        let first = |reason: &dyn Fn(&Hop) -> Option<&'static str>| {
            chain.iter().zip(0..).find_map(|(&hop, depth)| Some((reason(&self.hops[hop])?, depth)))
        };
        let by_record = |name: &str| match self.records.get(name).zip(call) {
            _ if self.suspended.get(name) == Some(&true) => Some("suspended"),
            Some(((_, granted), (scope, _)))
                if !scope.starts_with(granted.trim_end_matches('*')) =>
            {
                Some("scope")
            }
            Some((&(limit, _), (_, tier))) if tier > limit => Some("tier"),
            _ => None,
        };
        let by_records = |hop: &Hop| {
            let agent = format!("{}/", hop.token.agent());
            NAMES
                .into_iter()
                .filter(|name| agent.starts_with(&format!("{name}/")))
                .find_map(by_record)
        };
        (Some(chain[0]) <= self.cutoff)
            .then_some(("revoked", 0))
            .or_else(|| first(&|hop| hop.revoked.then_some("revoked")))
            .or_else(|| first(&by_records))
            .or_else(|| first(&|hop| hop.ended))
    }

    fn overrun(
        &mut self,
        hop: usize,
        calls: u64,
        cost: u64,
        dry_run: bool,
    ) -> Option<(&'static str, usize)> {
        let mut passed = Vec::new();
        for (depth, above) in self.hops[hop].chain.clone().into_iter().enumerate() {
            let ((steps, spent), above) = (self.used(above), &mut self.hops[above]);
            for (counter, used, needed) in [(0, steps, calls), (1, spent, cost), (2, steps, calls)]
            {
                let left =
                    above.limits[counter].map_or(u64::MAX, |limit| limit.saturating_sub(used));
                if left < needed {
                    passed.push((counter, left, depth));
                    if !dry_run && COUNTERS[counter] != "rate" {
                        above.ended.get_or_insert(COUNTERS[counter]);
                    }
                }
            }
        }
        passed.into_iter().min().map(|(counter, _, depth)| (COUNTERS[counter], depth))
    }

    fn gate(&mut self, hop: usize, cost: u64, dry_run: bool) -> Option<(&'static str, usize)> {
        let answer = self.requests.get(&(hop, cost)).copied().flatten();
        match answer {
            _ if dry_run => {}
            Some(true) => drop(self.requests.remove(&(hop, cost))),
            _ => self.requests.extend([((hop, cost), answer)]),
        }
        match answer {
            Some(true) => None,
            Some(false) => Some(("rejected", self.hops[hop].token.depth())),
            None => Some(("approval", 0)),
        }
    }

    fn apply(&self, step: Step, world: &World) -> String {
        let (store, token) = (&world.store, |hop: usize| &self.hops[hop].token);
        let done = match step {
            Step::Call { hop, scope, tier, cost, dry_run } => {
                let action = Action::new(scope).tier(tier).cost(amount(cost));
                return world.ask(token(hop), &if dry_run { action.dry_run() } else { action });
            }
            Step::Charge { hop, cost } => return world.charge(token(hop), amount(cost)),
            Step::RevokeAs { holder, hop } => return world.revoke_as(token(holder), token(hop)),
            Step::Answer { hop, accept } => {
                let request = Pending::of(token(hop), "", &Action::new("pay").cost(Amount::ZERO));
                let approval = world.keyring.approver_key("alice").unwrap().approve(&request);
                let answer =
                    if accept { Answer::Accept(approval.unwrap()) } else { Answer::Reject };
                return store.answer(&request, &answer).unwrap().to_string();
            }
            Step::Revoke { hop } => store.revoke(&token(hop).id()),
            Step::RevokeSubject { hop } => store.revoke_subject("alice", issued(hop)),
            Step::Suspend { name, suspended } => store.set_suspended(&agent(name), suspended),
            Step::Register { name, tier, scope } => {
                store.register(&agent(name).tier(tier).scopes([scope]).unwrap())
            }
        };
        done.map(|()| ALLOWED.into()).unwrap()
    }
}

/// Runs one sequence on every store, and counts the reasons that came up.
fn run(
    seed: u64,
    prepare: impl Fn(World) -> World,
    expect: impl Fn(&mut Model, Step, &str) -> String,
    seen: &mut HashMap<String, u32>,
) -> (Model, [World; 4]) {
    let (mut rng, mut model) = (Rng::with_seed(seed), Model::default());
    let keyring = Keyring::generate().unwrap();
    let worlds = KINDS.map(|kind| prepare(World::new(kind)).with_keyring(&keyring));
    for number in 0..600 {
        if number % 8 == 0 {
            model.grow(&mut rng, &keyring);
        }
        let step = model.choose(&mut rng);
        let outcomes = worlds.each_ref().map(|world| model.apply(step, world));
        let expected = expect(&mut model, step, &outcomes[0]);
        assert_eq!(outcomes, [expected.as_str(); 4], "seed {seed}, step {number}: {step:?}");
        *seen.entry(expected.split(' ').next().unwrap().into()).or_default() += 1;
    }
    (model, worlds)
}

#[test]
fn every_store_does_what_the_model_does() {
    let mut seen = HashMap::new();
    for seed in 0..5 {
        let (model, worlds) =
            run(seed, |world| world, |model, step, _| model.expect(step), &mut seen);
        for world in &worlds {
            for hop in &model.hops {
                let used: Vec<_> = hop.chain.iter().map(|&above| model.used(above)).collect();
                assert_eq!(world.used(&hop.token), used, "seed {seed}");
            }
            let waiting = model.requests.values().filter(|answer| answer.is_none()).count();
            assert_eq!(world.store.pending().unwrap().len(), waiting, "seed {seed}");
        }
    }
    let reasons =
        "allowed revoked suspended scope tier steps budget rate approval rejected holder true";
    assert!(reasons.split(' ').all(|reason| seen.contains_key(reason)), "{seen:?}");
}

#[test]
fn every_store_agrees_under_a_tight_quota() {
    let mut seen = HashMap::new();
    for seed in 5..8 {
        let prepare = |world: World| world.with_quota(seed * 3 - 12, seed * 2 - 8);
        run(seed, prepare, |_, _, in_memory| in_memory.into(), &mut seen);
    }
    assert!(seen["store_quota"] > 20, "{seen:?}");
}
