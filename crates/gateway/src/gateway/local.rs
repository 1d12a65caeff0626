//! Joins a call, a catalog's facts and real paths into one action for the verifier.

use std::convert::Infallible;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Instant;

use arc_swap::ArcSwap;
use subgrant::text::quote;
use subgrant::{Action, Arguments, Caveats, Denial, Reason, Verifier, scope};
use subgrant_host::Paths;

use super::metrics::Metrics;
use super::placement::{Placement, Question, as_the_tool};
use crate::catalog::{Facts, Request};
use crate::{Call, Catalog, Kind, Permit, Refusal, Reload, Verdict};

/// Room for the longest request line that a proxy passes on.
const LONGEST_NAME: usize = 8 << 10;

pub(crate) struct Local {
    pub verifier: Verifier,
    /// The same verifier with no audit log, for dry runs that are not decisions.
    unaudited: Verifier,
    pub metrics: Metrics,
    catalog: ArcSwap<Catalog>,
    paths: Paths,
    reload: Option<Mutex<Reload>>,
}

/// The real paths that a call touches, or why it may not.
type Touched = Result<Vec<String>, Denial>;

impl Local {
    pub fn new(verifier: Verifier, catalog: Catalog, paths: Paths, reload: Option<Reload>) -> Self {
        let (catalog, reload) = (ArcSwap::from_pointee(catalog), reload.map(Mutex::new));
        let unaudited = verifier.clone().audit(|_| Ok(()));
        Self { verifier, unaudited, metrics: Metrics::default(), catalog, paths, reload }
    }

    /// Catches up with the keyring's and the catalog's files.
    pub fn refresh(&self) -> Result<(), Denial> {
        self.reload.iter().try_for_each(|reload| {
            reload.lock().unwrap_or_else(PoisonError::into_inner).refresh(&self.catalog)
        })
    }

    /// Decides a call whose paths are on this machine.
    pub fn decide(&self, call: &Call) -> Verdict {
        let Ok(verdict) =
            self.with_facts(call, |facts| Ok::<_, Infallible>(self.decide_here(call, facts)));
        verdict
    }

    /// Decides a call unless that would wait for a store or resolve the paths that it touches.
    pub fn decide_if_quick(&self, call: &Call) -> Option<Verdict> {
        if self.verifier.may_block() {
            return None;
        }
        self.with_facts(call, |facts| {
            if facts.touches_paths() { Err(()) } else { Ok(self.decide_here(call, facts)) }
        })
        .ok()
    }

    /// Decides a call whose paths are on the caller's machine, or asks the caller to resolve them.
    pub fn decide_elsewhere(
        &self,
        call: &Call,
        placement: Option<&Placement>,
    ) -> Result<Verdict, Question> {
        let nothing = Placement::default();
        let placement = placement.unwrap_or(&nothing);
        self.with_facts(call, |facts| {
            let touched = match self.caveats(call) {
                Ok(caveats) => {
                    let question = Question::new(facts, arguments(call, facts), &caveats);
                    match placement.touched_for(question) {
                        Ok(touched) => touched,
                        Err(question) => match self.screen(call, facts) {
                            Ok(()) => return Err(question),
                            Err(denial) => Err(denial),
                        },
                    }
                }
                Err(denial) => Err(denial),
            };
            Ok(self.authorize(call, facts, touched, &|path| placement.real(path)))
        })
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

    /// Has `decide` decide a call by the catalog's facts, unless it needs none or has none, and
    /// counts the verdict. `decide` may put the call off instead.
    fn with_facts<Later>(
        &self,
        call: &Call,
        decide: impl FnOnce(&Facts<'_>) -> Result<Verdict, Later>,
    ) -> Result<Verdict, Later> {
        let started = Instant::now();
        let verdict = if call.name.len() > LONGEST_NAME {
            let denial = Denial::new(
                Reason::TooComplex,
                format!("its name is longer than {LONGEST_NAME} bytes"),
            );
            Err(self.refuse(call, &Action::new("(too long)"), denial))
        } else if let Err(denial) = self.refresh() {
            Err(self.refuse(call, &call.action(), denial))
        } else if let Some((reason, why)) = &call.refused {
            Err(self.refuse(call, &call.action(), Denial::new(*reason, why)))
        } else if call.kind == Kind::Request {
            match self.admit(call) {
                Ok(permit) => return Ok(Ok(permit)),
                refused => refused,
            }
        } else {
            match self.catalog.load().facts(call) {
                Ok(facts) => decide(&facts)?,
                Err(denial) => Err(self.refuse(call, &call.action(), denial)),
            }
        };
        Ok(self.metrics.count(started, verdict))
    }

    fn decide_here(&self, call: &Call, facts: &Facts<'_>) -> Verdict {
        let paths = LazyLock::new(|| as_the_tool(&self.paths, call, facts.entry.base.as_deref()));
        let named = facts.paths.as_deref().unwrap_or_default();
        let touched = if facts.touches_paths() {
            self.screen(call, facts)
                .and_then(|()| paths.for_action(named, facts.entry.is_recursive()))
        } else {
            Ok(Vec::new())
        };
        self.authorize(call, facts, touched, &|path| paths.resolve(path).ok())
    }

    /// The denial that a call that names paths would get wherever they lead. Resolving them is
    /// costly and tells what exists, so this comes first. It spends, charges and audits nothing.
    fn screen(&self, call: &Call, facts: &Facts<'_>) -> Result<(), Denial> {
        if !facts.touches_paths() {
            return Ok(());
        }
        let token = self.verifier.verify(&call.token)?;
        let action = described(call, facts).no_paths().dry_run();
        if token.offers(&action) {
            self.unaudited.admit(&token, &action)
        } else {
            self.unaudited.check(&token, &action).map(drop)
        }
    }

    fn admit(&self, call: &Call) -> Verdict {
        let action = call.action();
        let verified = self
            .verifier
            .verify(&call.token)
            .map_err(|denial| self.refuse(call, &action, denial))?;
        self.verifier.admit(&verified, &action)?;
        let token = verified.token();
        Ok(Permit { hop: token.id(), agent: token.agent().into(), subject: token.subject().into() })
    }

    fn authorize(
        &self,
        call: &Call,
        facts: &Facts<'_>,
        touched: Touched,
        resolve: subgrant::Resolver<'_>,
    ) -> Verdict {
        let action = described(call, facts).resolver(resolve);
        let touched =
            touched.and_then(|touched| self.check_unseen_body(call, facts).map(|()| touched));
        let touched = touched.map_err(|denial| {
            let as_written = facts.paths.iter().fold(action.clone(), Action::paths);
            self.refuse(call, &as_written, denial)
        })?;
        let action = if facts.paths.is_some() { action.paths(&touched) } else { action };
        Ok(self.verifier.authorize(&call.token, &action)?.into())
    }

    /// A request's body is never read, so a rule about an argument that it could hold must deny.
    fn check_unseen_body(&self, call: &Call, facts: &Facts<'_>) -> Result<(), Denial> {
        let Some(Request { arguments, has_body: true }) = &facts.request else {
            return Ok(());
        };
        let caveats = self.caveats(call)?;
        let mut rules = caveats.iter().flat_map(|caveats| &caveats.args);
        let unseen = rules.find(|rule| {
            scope::covers(rule.scope(), facts.scope) && arguments.get(rule.argument()).is_none()
        });
        unseen.map_or(Ok(()), |rule| {
            let why = format!("a rule limits argument {}, which could be in the request's body, where it is not seen", quote(rule.argument()));
            Err(Denial::new(Reason::Argument, why))
        })
    }

    fn caveats(&self, call: &Call) -> Result<Vec<Caveats>, Denial> {
        Ok(self
            .verifier
            .verify(&call.token)?
            .token()
            .hops()
            .into_iter()
            .map(|hop| hop.caveats)
            .collect())
    }

    fn refuse(&self, call: &Call, action: &Action<'_>, denial: Denial) -> Refusal {
        self.verifier.refuse(&call.token, action, denial).into()
    }
}

/// The action with every fact but where its paths lead.
fn described<'a>(call: &'a Call, facts: &'a Facts<'_>) -> Action<'a> {
    facts.entry.describe(call.in_scope(facts.scope)).arguments(arguments(call, facts))
}

fn arguments<'a>(call: &'a Call, facts: &'a Facts<'_>) -> &'a Arguments {
    facts.request.as_ref().map_or(&call.arguments, |request| &request.arguments)
}
