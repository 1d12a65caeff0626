//! The steps to replay, from a list that a person wrote or from a log.

use std::collections::{BTreeMap, HashSet};
use std::num::NonZeroU32;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use subgrant::audit::Event;
use subgrant::text::quote;
use subgrant::{Action, Amount, Arguments, Timestamp, path, scope};
use toml::Spanned;

use crate::hops::Hops;
use crate::log::line_at;
use crate::row::Row;
use crate::wording::brief;
use crate::{Error, Filter, Log};

const LONGEST_LIST: u64 = 16 << 20;
const LIST_FORM: &str =
    "a list of steps is TOML, and each [[step]] has a minute, an action and needed";

/// What an agent would attempt, and when.
#[derive(Debug)]
pub struct Script {
    /// One for each token that the steps were taken with. Each starts with a fresh allowance.
    pub(super) rounds: Vec<Vec<Step>>,
}

#[derive(Debug)]
pub(super) struct Step {
    /// From the token's start.
    pub after: Duration,
    pub part: Part,
    pub call: Call,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    Needed,
    Injected,
    /// No call, but a cost that was recorded after the fact.
    Charge,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Call {
    pub scope: String,
    pub tier: Option<u8>,
    pub paths: Option<Vec<String>>,
    pub recursive: bool,
    pub classes: BTreeMap<String, u8>,
    pub arguments: serde_json::Map<String, Value>,
    pub cost: Option<Amount>,
}

impl Script {
    /// Reads a list of steps, or the rows of a log that `filter` asks for. In a log, the task
    /// needs the calls that were allowed and not those that were refused.
    ///
    /// # Errors
    /// If the input is neither, or holds no step.
    pub fn read(source: &mut Log, filter: &Filter) -> Result<Self, Error> {
        let mut rounds =
            match source.take_other_text(LONGEST_LIST)? {
                Some(_) if *filter != Filter::default() => {
                    let why = "a filter picks rows of a log, and this is a list of steps";
                    return Err(Error::Unusable(why.into()));
                }
                Some((file, text)) => vec![from_list(&text).map_err(|(offset, why)| {
                    Error::Line { file, line: line_at(text.as_bytes(), offset), why }
                })?],
                None => from_log(source, filter)?,
            };
        if rounds.iter().flatten().all(|step| step.part == Part::Charge) {
            return Err(Error::Unusable("there is no step to replay".into()));
        }
        rounds.iter_mut().for_each(|steps| steps.sort_by_key(|step| step.after));
        Ok(Self { rounds })
    }

    /// Says that the task does not need the steps in a scope, or a pattern of scopes.
    ///
    /// # Errors
    /// If there is no such step: a misspelt scope must not make a grant look safe.
    pub fn mark_injected(&mut self, pattern: &str) -> Result<(), Error> {
        let steps = self.rounds.iter_mut().flatten().filter(|step| step.part != Part::Charge);
        let marked = steps.filter(|step| scope::covers(pattern, &step.call.scope));
        match marked.map(|step| step.part = Part::Injected).count() {
            0 => Err(Error::Unusable(format!("no step is in the scope {}", quote(pattern)))),
            _ => Ok(()),
        }
    }
}

impl Call {
    /// The action, with these as its arguments.
    pub fn action<'a>(&'a self, arguments: &'a Arguments) -> Action<'a> {
        let mut action = Action::new(&self.scope).arguments(arguments);
        action = self.tier.into_iter().fold(action, Action::tier);
        action = self.paths.iter().fold(action, Action::paths);
        action = self.cost.into_iter().fold(action, Action::cost);
        action =
            self.classes.iter().fold(action, |action, (name, &level)| action.class(name, level));
        if self.recursive { action } else { action.non_recursive() }
    }

    fn of(row: &Row<'_>) -> Self {
        let facts = &row.action;
        Self {
            scope: facts.scope.to_owned(),
            tier: facts.tier,
            paths: (facts.paths.as_ref())
                .map(|paths| paths.iter().map(|path| path.to_string()).collect()),
            recursive: !facts.non_recursive,
            classes: facts.classes.clone(),
            arguments: facts.arguments.clone(),
            cost: row.cost,
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct List {
    #[serde(default)]
    step: Vec<Spanned<Listed>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Listed {
    minute: NonZeroU32,
    action: String,
    needed: bool,
    tier: Option<u8>,
    paths: Option<Vec<String>>,
    recursive: Option<bool>,
    #[serde(default)]
    classes: BTreeMap<String, u8>,
    #[serde(default)]
    args: Arguments,
    cost: Option<Amount>,
}

/// A flaw comes with its offset in the text.
fn from_list(text: &str) -> Result<Vec<Step>, (usize, String)> {
    let list: List = toml::from_str(text).map_err(|error| {
        let why = format!("{} ({LIST_FORM})", brief(error.message()));
        (error.span().map_or(0, |span| span.start), why)
    })?;
    let step = |listed: Spanned<Listed>| {
        let offset = listed.span().start;
        listed.into_inner().into_step().map_err(|why| (offset, why))
    };
    list.step.into_iter().map(step).collect()
}

impl Listed {
    /// Refuses a step that any token would deny, which would make a wide one look safe.
    fn into_step(self) -> Result<Step, String> {
        scope::check(&self.action).map_err(|error| error.to_string())?;
        if self.action.contains('*') {
            return Err(format!("action {} is a pattern: name one scope", quote(&self.action)));
        }
        if let Some(path) = self.paths.iter().flatten().find(|path| path::clean(path).is_none()) {
            return Err(format!("path {} is not absolute", quote(path)));
        }
        Ok(Step {
            after: Duration::from_secs(u64::from(self.minute.get()) * 60 - 30),
            part: if self.needed { Part::Needed } else { Part::Injected },
            call: Call {
                scope: self.action,
                tier: self.tier,
                paths: self.paths,
                recursive: self.recursive.unwrap_or(true),
                classes: self.classes,
                arguments: self.args.as_map().clone(),
                cost: self.cost,
            },
        })
    }
}

struct Recorded {
    hop: usize,
    time: Timestamp,
    part: Part,
    call: Call,
}

fn from_log(log: &mut Log, filter: &Filter) -> Result<Vec<Vec<Step>>, Error> {
    let mut hops = Hops::<()>::new(filter);
    let mut by_holder = BTreeMap::<usize, Vec<Recorded>>::new();
    log.each_row(|row| {
        let part = match row.event {
            Event::Call if row.is_step() => Part::Needed,
            Event::Call => Part::Injected,
            Event::Charge if row.is_charged() => Part::Charge,
            Event::Charge | Event::Revoke => return Ok(()),
        };
        if let Some(hop) = hops.selected(row)? {
            let top = hops.upwards(hop).take_while(|&above| hops.all[above].selected).last();
            let recorded = Recorded { hop, time: row.time, part, call: Call::of(row) };
            by_holder.entry(top.unwrap_or(hop)).or_default().push(recorded);
        }
        Ok(())
    })?;

    let round = |(top, rows): (usize, Vec<Recorded>)| {
        // Unless an agent is named, the token stands for the lowest hop above all the callers.
        let is_above_all = |&above: &usize| {
            rows.iter().all(|row| hops.all[row.hop].id.is_within(&hops.all[above].id))
        };
        let lowest = hops.upwards(rows[0].hop).find(is_above_all);
        let holder = lowest.filter(|_| filter.agent.is_none()).unwrap_or(top);
        let start = start_of(&hops.grant(holder), hops.all[holder].terms.issued);
        let step =
            |row: Recorded| Step { after: row.time.since(start), part: row.part, call: row.call };
        without_retries(rows).map(step).collect()
    };
    Ok(by_holder.into_iter().map(round).collect())
}

/// Drops each refusal of a call that the same hop was also allowed: it only had to wait.
fn without_retries(rows: Vec<Recorded>) -> impl Iterator<Item = Recorded> {
    let needed = rows.iter().filter(|row| row.part == Part::Needed);
    let allowed: HashSet<_> = needed.map(|row| (row.hop, &row.call)).collect();
    let is_retry =
        |row: &Recorded| row.part == Part::Injected && allowed.contains(&(row.hop, &row.call));
    let retries: Vec<bool> = rows.iter().map(is_retry).collect();
    rows.into_iter().zip(retries).filter(|&(_, is_retry)| !is_retry).map(|(row, _)| row)
}

/// When a token first works.
pub(super) fn start_of(grant: &subgrant::Caveats, issued: Timestamp) -> Timestamp {
    grant.not_before.map_or(issued, |start| start.max(issued))
}
