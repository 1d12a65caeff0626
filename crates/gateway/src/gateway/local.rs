//! Joins a call, a catalog's facts and real paths into one action for the verifier.

use arc_swap::ArcSwap;
use subgrant::text::quote;
use subgrant::{Action, Arguments, Caveats, Denial, Reason, Verifier, scope};
use subgrant_host::Paths;

use super::placement::{Placement, Question, as_the_tool};
use crate::catalog::{Facts, Request};
use crate::{Call, Catalog, Kind, Permit, Refusal, Verdict};

pub(crate) struct Local {
    pub verifier: Verifier,
    pub catalog: ArcSwap<Catalog>,
    paths: Paths,
}

/// The real paths that a call touches, or why it may not.
type Touched = Result<Vec<String>, Denial>;

impl Local {
    pub fn new(verifier: Verifier, catalog: Catalog, paths: Paths) -> Self {
        Self { verifier, catalog: ArcSwap::from_pointee(catalog), paths }
    }

    /// Decides a call whose paths are on this machine.
    pub fn decide(&self, call: &Call) -> Verdict {
        let catalog = self.catalog.load();
        let facts = match self.facts(&catalog, call) {
            Ok(facts) => facts,
            Err(verdict) => return verdict,
        };
        let paths = as_the_tool(&self.paths, call, facts.base);
        let touched = facts
            .paths
            .iter()
            .flatten()
            .map(|path| paths.for_action(path, facts.entry.is_recursive()));
        self.authorize(call, &facts, touched.collect(), &paths.resolver())
    }

    /// Decides a call unless that would wait for a store or look at a file system.
    pub fn decide_if_quick(&self, call: &Call) -> Option<Verdict> {
        if self.verifier.may_block() {
            return None;
        }
        let catalog = self.catalog.load();
        let facts = match self.facts(&catalog, call) {
            Ok(facts) => facts,
            Err(verdict) => return Some(verdict),
        };
        // With no path touched only an `under` rule resolves any, which is rare and bounded.
        let resolve = |path: &str| as_the_tool(&self.paths, call, facts.base).resolve(path).ok();
        facts
            .paths
            .iter()
            .all(Vec::is_empty)
            .then(|| self.authorize(call, &facts, Ok(Vec::new()), &resolve))
    }

    /// Decides a call whose paths are on the caller's machine, or asks the caller to resolve them.
    pub fn decide_elsewhere(
        &self,
        call: &Call,
        placement: Option<&Placement>,
    ) -> Result<Verdict, Question> {
        let catalog = self.catalog.load();
        let facts = match self.facts(&catalog, call) {
            Ok(facts) => facts,
            Err(verdict) => return Ok(verdict),
        };
        let question = match self.caveats(call) {
            Ok(caveats) => Question::new(&facts, arguments(call, &facts), &caveats),
            Err(denial) => return Ok(Err(self.refuse(call, &call.action(), denial))),
        };
        let nothing = Placement::default();
        let placement = placement.unwrap_or(&nothing);
        let touched = placement.touched_for(question)?;
        Ok(self.authorize(call, &facts, touched, &|path| placement.real(path)))
    }

    pub fn offered(&self, token: &str, kind: Kind, names: &[String]) -> Result<Vec<bool>, Refusal> {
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

    /// The catalog's facts about a call, or the verdict on one that needs or has none.
    fn facts<'a>(&self, catalog: &'a Catalog, call: &'a Call) -> Result<Facts<'a>, Verdict> {
        let refuse = |denial| Err(self.refuse(call, &call.action(), denial));
        match (&call.refused, call.kind) {
            (Some((reason, why)), _) => Err(refuse(Denial::new(*reason, why))),
            (None, Kind::Request) => Err(self.admit(call)),
            (None, _) => catalog.facts(call).map_err(refuse),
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
        let action = facts.entry.describe(call.in_scope(facts.scope));
        let action = action.arguments(arguments(call, facts)).resolver(resolve);
        let touched = self.check_unseen_body(call, facts).and(touched).map_err(|denial| {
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

fn arguments<'a>(call: &'a Call, facts: &'a Facts<'_>) -> &'a Arguments {
    facts.request.as_ref().map_or(&call.arguments, |request| &request.arguments)
}
