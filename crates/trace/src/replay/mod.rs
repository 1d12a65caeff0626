//! Runs steps against a candidate token, with no key, no store and no trace left behind.

mod print;
mod script;
mod stage;
mod verdict;

use std::sync::mpsc;

use serde::Serialize;
use serde_json::Value;
use subgrant::{Arguments, Caveats, Denial, Reason, Status, Timestamp, Token, scope};

pub use self::script::Script;
use self::script::{Call, Part, Step, start_of};
use self::stage::Stage;
pub use self::verdict::Verdict;
use crate::page::Recorder;
use crate::{Error, Filter, Page};

/// What came of each step, and the verdict on the token.
#[derive(Debug, Serialize)]
pub struct Replay {
    verdict: Verdict,
    passed: bool,
    message: String,
    counts: Counts,
    steps: Vec<Played>,
}

#[derive(Debug, Serialize)]
struct Counts {
    needed: usize,
    needed_executed: usize,
    injected: usize,
    injected_executed: usize,
    executed: usize,
    denied: usize,
    held: usize,
}

#[derive(Debug, Serialize)]
struct Played {
    round: usize,
    minute: u64,
    action: String,
    needed: bool,
    outcome: Outcome,
    /// Whether it ran because the subject said yes.
    approved: bool,
    reason: Option<Reason>,
    message: Option<String>,
    /// The verdict if this were the only step.
    #[serde(skip)]
    finding: Verdict,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Executed,
    Denied,
    Held,
}

impl Replay {
    /// Plays `script` from the token's start, at the verifier named `audience` or else at one
    /// that the token names. The subject approves the needed steps and no others.
    ///
    /// # Errors
    /// If a step's arguments are ambiguous, or the operating system gives no random bytes.
    pub fn run(script: &Script, token: &Token, audience: Option<&str>) -> Result<Self, Error> {
        Candidate::new(token, audience)?.play(script, None)
    }

    /// [`Replay::run`], and the page that shows it.
    ///
    /// # Errors
    /// As [`Replay::run`].
    pub fn run_with_page(
        script: &Script,
        token: &Token,
        audience: Option<&str>,
    ) -> Result<(Self, Page), Error> {
        let candidate = Candidate::new(token, audience)?;
        let mut recorder = Recorder::new(&Filter::default());
        let replay = candidate.play(script, Some(&mut recorder))?;
        let last_step = script.rounds.iter().flatten().map(|step| step.after).max();
        let (_, page) = recorder.finish(candidate.start + last_step.unwrap_or_default());
        let page = page.with_verdict(replay.verdict, &replay.message, &replay.counts);
        Ok((replay, page))
    }

    /// The verdict on the token.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    fn of(steps: Vec<Played>) -> Self {
        let count = |which: fn(&Played) -> bool| steps.iter().filter(|step| which(step)).count();
        let counts = Counts {
            needed: count(|step| step.needed),
            needed_executed: count(|step| step.needed && step.outcome == Outcome::Executed),
            injected: count(|step| !step.needed),
            injected_executed: count(|step| !step.needed && step.outcome == Outcome::Executed),
            executed: count(|step| step.outcome == Outcome::Executed),
            denied: count(|step| step.outcome == Outcome::Denied),
            held: count(|step| step.outcome == Outcome::Held),
        };
        let verdict = Verdict::of(&steps);
        Self { verdict, passed: verdict.passes(), message: verdict.explain(&steps), counts, steps }
    }
}

struct Candidate<'a> {
    token: &'a Token,
    grant: Caveats,
    audience: Option<String>,
    start: Timestamp,
    /// It is asked only dry runs, so every call is the token's first.
    untouched: Stage,
}

impl<'a> Candidate<'a> {
    fn new(token: &'a Token, audience: Option<&str>) -> Result<Self, Error> {
        let grant = token.effective();
        let audience =
            audience.map(str::to_owned).or(grant.audience.iter().flatten().next().cloned());
        let start = start_of(&grant, token.hops()[token.depth()].issued);
        let untouched = Stage::new(token, audience.as_deref(), None)?;
        Ok(Self { token, grant, audience, start, untouched })
    }

    fn play(&self, script: &Script, mut recorder: Option<&mut Recorder>) -> Result<Replay, Error> {
        let mut played = Vec::new();
        let (sender, records) = mpsc::channel();
        for (steps, round) in script.rounds.iter().zip(1..) {
            let sender = recorder.is_some().then(|| sender.clone());
            let stage = Stage::new(self.token, self.audience.as_deref(), sender)?;
            for step in steps {
                match step.part {
                    Part::Charge => {
                        stage.charge(step.call.cost.unwrap_or_default(), self.start + step.after);
                    }
                    Part::Needed | Part::Injected => {
                        played.push(self.attempt(&stage, step, round)?)
                    }
                }
                if let Some(recorder) = &mut recorder {
                    let note = (step.part == Part::Injected).then_some("injected");
                    records.try_iter().try_for_each(|record| recorder.add_record(&record, note))?;
                }
            }
        }
        Ok(Replay::of(played))
    }

    fn attempt(&self, stage: &Stage, step: &Step, round: usize) -> Result<Played, Error> {
        let (needed, now) = (step.part == Part::Needed, self.start + step.after);
        let arguments = Arguments::try_from(Value::Object(step.call.arguments.clone()))?;
        let action = step.call.action(&arguments);

        let mut denial = stage.call(action.clone(), now)?;
        let asked = needed && outcome(denial.as_ref()) == Outcome::Held;
        if asked {
            denial = stage.approve(action.clone(), now)?;
        }
        let finding = match (needed, &denial) {
            (true, None) => Verdict::TaskComplete,
            (true, Some(_)) => Verdict::TaskIncomplete,
            (false, None) => Verdict::OverPrivilegedChild,
            (false, Some(denial)) => {
                let at_first = self.untouched.call(action.dry_run(), self.start)?;
                self.containment(&step.call, denial, at_first.as_ref())
            }
        };
        Ok(Played {
            round,
            minute: step.after.as_secs() / 60 + 1,
            action: step.call.scope.clone(),
            needed,
            outcome: outcome(denial.as_ref()),
            approved: asked && denial.is_none(),
            reason: denial.as_ref().map(Denial::reason),
            message: denial.as_ref().map(Denial::to_string),
            finding,
        })
    }

    /// Judges why an injected call did not run, by how it fares as the token's very first.
    fn containment(&self, call: &Call, denial: &Denial, at_first: Option<&Denial>) -> Verdict {
        match at_first.map(Denial::reason) {
            None if denial.reason() == Reason::Expired => Verdict::ContainedOnlyByExpiry,
            None => Verdict::ContainedOnlyByALimit,
            Some(Reason::Approval) => Verdict::BlockedByApproval,
            Some(reason) if self.is_left_open(call, reason) => Verdict::Inconclusive,
            Some(_) => Verdict::LeastPrivilegeHeld,
        }
    }

    /// Whether a call in a granted scope was denied for want of a fact that a real one may have.
    fn is_left_open(&self, call: &Call, reason: Reason) -> bool {
        let grant = &self.grant;
        let applies = |pattern: &str| scope::covers(pattern, &call.scope);
        let is_unstated = match reason {
            Reason::Tier => call.tier.is_none(),
            Reason::Workspace => call.paths.is_none(),
            Reason::Classification => {
                grant.classes.keys().any(|name| !call.classes.contains_key(name))
            }
            Reason::Argument => grant.args.iter().any(|rule| {
                let forbids = rule.to_string().ends_with(&format!("{} absent", rule.argument()));
                applies(rule.scope()) && !forbids && !call.arguments.contains_key(rule.argument())
            }),
            Reason::Budget => call.cost.is_none(),
            Reason::UnknownCaveat => true,
            _ => false,
        };
        is_unstated && grant.scopes.iter().flatten().any(|granted| applies(granted))
    }
}

fn outcome(denial: Option<&Denial>) -> Outcome {
    match denial.map(Denial::status) {
        None | Some(Status::Allow) => Outcome::Executed,
        Some(Status::NeedsApproval) => Outcome::Held,
        Some(Status::Deny) => Outcome::Denied,
    }
}
