//! Joins a call, a catalog's facts and real paths into one action for the verifier.

use std::convert::Infallible;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use arc_swap::ArcSwap;
use subgrant::text::quote;
use subgrant::{Action, Arguments, Denial, Reason, Resolver, Verified, Verifier, scope};
use subgrant_host::{Paths, Unwritten, ruled_paths};

use super::lane::Lane;
use super::metrics::Metrics;
use super::placement::{Placement, Question, Touched, as_the_tool};
use crate::catalog::{Facts, Request};
use crate::{Call, Catalog, Kind, Permit, Refusal, Reload, Verdict};

/// Room for the longest request line that a proxy passes on.
const LONGEST_NAME: usize = 8 << 10;
/// All of its own text that a caller with no authentic token gets into the audit log.
const STRANGERS_NAME: usize = 128;

pub(crate) struct Local {
    pub verifier: Verifier,
    /// The same verifier with no audit log, for questions that are not decisions.
    unaudited: Verifier,
    pub metrics: Metrics,
    pub(super) lane: Lane,
    catalog: ArcSwap<Catalog>,
    paths: Paths,
    reload: Option<Mutex<Reload>>,
}

/// A call with an authentic token and an entry in the catalog.
struct Case<'a> {
    call: &'a Call,
    token: &'a Verified,
    facts: Facts<'a>,
}

impl Local {
    pub fn new(verifier: Verifier, catalog: Catalog, paths: Paths, reload: Option<Reload>) -> Self {
        let (catalog, reload) = (ArcSwap::from_pointee(catalog), reload.map(Mutex::new));
        let unaudited = verifier.clone().audit(|_| Ok(()));
        Self {
            verifier,
            unaudited,
            metrics: Metrics::default(),
            lane: Lane::default(),
            catalog,
            paths,
            reload,
        }
    }

    /// Catches up with the keyring's and the catalog's files.
    pub fn refresh(&self) -> Result<(), Denial> {
        self.reload.iter().try_for_each(|reload| {
            reload.lock().unwrap_or_else(PoisonError::into_inner).refresh(&self.catalog)
        })
    }

    /// Decides a call whose paths are on this machine.
    pub fn decide(&self, call: &Call) -> Verdict {
        let Ok(verdict) = self.with_case(call, |case| Ok::<_, Infallible>(self.decide_here(case)));
        verdict
    }

    /// Decides a call unless that would need a look at the disk.
    pub fn decide_if_quick(&self, call: &Call) -> Option<Verdict> {
        let decide = |case: &Case<'_>| (!case.needs_disk()).then(|| self.decide_here(case));
        self.with_case(call, |case| decide(case).ok_or(())).ok()
    }

    /// Makes a verdict final by writing its audit row, and counts it.
    pub fn settle(
        &self,
        started: Instant,
        call: &Call,
        verdict: Verdict,
        row: Unwritten,
    ) -> Verdict {
        let written = row.write().map_err(|error| Denial::unrecorded(&error).into());
        let verdict = verdict.and_then(|permit| written.and(Ok(permit)));
        self.metrics.count(started, call, &verdict);
        verdict
    }

    /// Decides a call whose paths are on the caller's machine, or asks the caller to resolve them.
    pub fn decide_elsewhere(
        &self,
        call: &Call,
        placement: Option<&Placement>,
    ) -> Result<Verdict, Question> {
        let nothing = Placement::default();
        let placement = placement.unwrap_or(&nothing);
        self.with_case(call, |case| {
            let question = match case.question() {
                Ok(question) => question,
                Err(denial) => return Ok(Err(self.refuse(call, &case.as_written(), denial))),
            };
            match placement.touched_for(question) {
                Ok(touched) => Ok(self.authorize(case, touched, &|path| placement.real(path))),
                Err(question) => match self.verifier.screen(case.token, &case.as_written()) {
                    Ok(()) => Err(question),
                    Err(denial) => Ok(Err(denial.into())),
                },
            }
        })
    }

    pub fn check_standing(&self, token: &str, audit_as: Option<&str>) -> Result<(), Refusal> {
        let Some(name) = audit_as else {
            self.refresh()?;
            let question = Action::new("subgrant.standing").dry_run();
            return Ok(self.unaudited.check_standing(&self.verifier.verify(token)?, &question)?);
        };
        let call = Call::request(token, name);
        self.metrics.counted(&call, || {
            Ok(self.verifier.check_standing(&self.authenticate(&call)?, &call.action())?)
        })
    }

    /// The call's token, unless the call is refused whatever it asks for. A refusal is audited.
    pub fn authenticate(&self, call: &Call) -> Result<Verified, Refusal> {
        let token = self.refresh().and_then(|()| self.verifier.verify(&call.token));
        let longest = if token.is_ok() { LONGEST_NAME } else { STRANGERS_NAME };
        let fits = call.name.len() <= longest;
        let denial = match (token, &call.refused) {
            (Err(denial), _) => denial,
            _ if !fits => {
                Denial::new(Reason::TooComplex, format!("its name is longer than {longest} bytes"))
            }
            (Ok(_), Some((reason, why))) => Denial::new(*reason, why),
            (Ok(token), None) => return Ok(token),
        };
        Err(self.refuse(
            call,
            &if fits { call.action() } else { Action::new("(too long)") },
            denial,
        ))
    }

    pub fn offered(&self, token: &str, kind: Kind, names: &[String]) -> Result<Vec<bool>, Refusal> {
        self.refresh()?;
        let (token, catalog) = (self.verifier.verify(token)?, self.catalog.load());
        let offers = |name: &String| {
            let call = match kind {
                Kind::Resource => Call::resource("", name),
                Kind::Prompt => Call::prompt("", name, Arguments::default()),
                _ => Call::tool("", name, Arguments::default()),
            };
            catalog.entry(kind, name).is_ok_and(|entry| {
                let action = entry.describe(Action::new(entry.scope().unwrap_or(&call.name)));
                // A resource's path is part of its name, so whether it has one is known already.
                let has_path = kind == Kind::Resource
                    && catalog.facts(&call).is_ok_and(|facts| facts.paths.is_some());
                token.offers(&if has_path { action.no_paths() } else { action })
            })
        };
        Ok(names.iter().map(offers).collect())
    }

    /// Has `decide` decide a call by the catalog's facts, unless it needs none or has none.
    /// `decide` may put the call off instead.
    fn with_case<Later>(
        &self,
        call: &Call,
        decide: impl FnOnce(&Case<'_>) -> Result<Verdict, Later>,
    ) -> Result<Verdict, Later> {
        let token = match self.authenticate(call) {
            Ok(token) if call.kind == Kind::Request => return Ok(self.admit(call, &token)),
            Ok(token) => token,
            Err(refusal) => return Ok(Err(refusal)),
        };
        match self.catalog.load().facts(call) {
            Ok(facts) => decide(&Case { call, token: &token, facts }),
            Err(denial) => Ok(Err(self.refuse(call, &call.action(), denial))),
        }
    }

    fn admit(&self, call: &Call, token: &Verified) -> Verdict {
        self.verifier.admit(token, &call.action())?;
        let token = token.token();
        Ok(Permit { hop: token.id(), agent: token.agent().into(), subject: token.subject().into() })
    }

    fn decide_here(&self, case: &Case<'_>) -> Verdict {
        if !case.needs_disk() {
            return self.authorize(case, Ok(Vec::new()), &|_| None);
        }
        self.verifier.screen(case.token, &case.as_written())?;
        let paths = as_the_tool(&self.paths, case.call, case.facts.entry.base.as_deref());
        let touched = case.question().and_then(|question| question.touched(&paths));
        self.authorize(case, touched, &paths.resolver())
    }

    fn authorize(&self, case: &Case<'_>, touched: Touched, resolve: Resolver<'_>) -> Verdict {
        let touched = touched
            .and_then(|touched| case.check_unseen_body().map(|()| touched))
            .map_err(|denial| self.refuse(case.call, &case.as_written(), denial))?;
        let action = case.described().resolver(resolve);
        let action = if case.facts.paths.is_some() { action.paths(&touched) } else { action };
        Ok(self.verifier.check(case.token, &action)?.into())
    }

    fn refuse(&self, call: &Call, action: &Action<'_>, denial: Denial) -> Refusal {
        self.verifier.refuse(&call.token, action, denial).into()
    }
}

impl Case<'_> {
    /// Whether the decision depends on where a path really leads.
    fn needs_disk(&self) -> bool {
        self.facts.touches_paths() || self.token.confines_arguments(self.facts.scope)
    }

    /// The action with every fact but its paths.
    fn described(&self) -> Action<'_> {
        self.facts.entry.describe(self.call.in_scope(self.facts.scope)).arguments(self.arguments())
    }

    /// The action with its paths as the agent wrote them, for the audit row of a refusal.
    fn as_written(&self) -> Action<'_> {
        self.facts.paths.iter().fold(self.described(), Action::paths)
    }

    fn arguments(&self) -> &Arguments {
        self.facts.request.as_ref().map_or(&self.call.arguments, |request| &request.arguments)
    }

    fn question(&self) -> Result<Question, Denial> {
        let token = self.token.token();
        Ok(Question::new(
            &self.facts,
            token,
            ruled_paths(token, self.facts.scope, self.arguments())?,
        ))
    }

    /// A request's body is never read, so a rule about an argument that it could hold must deny.
    fn check_unseen_body(&self) -> Result<(), Denial> {
        let Some(Request { arguments, has_body: true }) = &self.facts.request else {
            return Ok(());
        };
        let unseen =
            self.token.token().hops().into_iter().flat_map(|hop| hop.caveats.args).find(|rule| {
                scope::covers(rule.scope(), self.facts.scope)
                    && arguments.get(rule.argument()).is_none()
            });
        unseen.map_or(Ok(()), |rule| {
            let why = format!(
                "a rule limits argument {}, which could be in the request's body, where it is not seen",
                quote(rule.argument())
            );
            Err(Denial::new(Reason::Argument, why))
        })
    }
}
