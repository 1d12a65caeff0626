//! What an agent attempts, as the verifier's side states it.

use std::borrow::Cow;
use std::fmt;

use serde_json::Map;

use crate::caveat::path;
use crate::crypto::{self, Digest, Label};
use crate::few::Few;
use crate::{Amount, Arguments, Timestamp, json};

/// Gives the real path that a tool would reach by a path, or none if that cannot be told.
pub type Resolver<'a> = &'a (dyn Fn(&str) -> Option<String> + Sync);

/// The facts of one call. The verifier's side states them; never take them from the agent.
/// A caveat that needs a fact which is not stated denies.
#[derive(Clone)]
#[must_use]
pub struct Action<'a> {
    pub(crate) scope: &'a str,
    pub(crate) tool: Option<&'a str>,
    pub(crate) tier: Option<u8>,
    pub(crate) paths: Option<Few<Cow<'a, str>>>,
    /// Whether some path is relative or holds NUL, and so cannot be placed.
    pub(crate) unplaced_path: bool,
    pub(crate) recursive: bool,
    pub(crate) classes: Few<(&'a str, u8)>,
    pub(crate) arguments: Option<&'a Arguments>,
    pub(crate) loggable: &'a [String],
    pub(crate) cost: Option<Amount>,
    pub(crate) caller: Option<&'a str>,
    pub(crate) proof: Option<&'a str>,
    pub(crate) approval: Option<&'a str>,
    pub(crate) at: Option<Timestamp>,
    pub(crate) dry_run: bool,
    pub(crate) resolver: Option<Resolver<'a>>,
}

impl<'a> Action<'a> {
    /// An action in this scope, of which nothing else is known yet.
    #[inline]
    pub fn new(scope: &'a str) -> Self {
        Self {
            scope,
            tool: None,
            tier: None,
            paths: None,
            unplaced_path: false,
            recursive: true,
            classes: Few::default(),
            arguments: None,
            loggable: &[],
            cost: None,
            caller: None,
            proof: None,
            approval: None,
            at: None,
            dry_run: false,
            resolver: None,
        }
    }

    /// Says that this is a call to the tool `name`, and that its scope, paths and cost follow from
    /// that name and its arguments. Proofs and receipts then cover just those two, so
    /// a caller makes them for `Action::new(name).arguments(…)` with no catalog at hand.
    pub fn tool(self, name: &'a str) -> Self {
        Self { tool: Some(name), ..self }
    }

    /// States how risky it is.
    #[inline]
    pub fn tier(mut self, tier: u8) -> Self {
        self.tier = Some(tier);
        self
    }

    /// Adds an absolute path that it touches. Resolve symlinks first: the library does no I/O.
    #[inline(always)]
    pub fn path(mut self, path: &'a str) -> Self {
        let clean = path::clean(path);
        self.unplaced_path |= clean.is_none();
        self.paths.get_or_insert_default().push(clean.unwrap_or(path.into()));
        self
    }

    /// Adds every path that it touches; with none, states that it touches none.
    pub fn paths<P: AsRef<str> + ?Sized + 'a>(
        self,
        paths: impl IntoIterator<Item = &'a P>,
    ) -> Self {
        paths.into_iter().fold(self.no_paths(), |action, path| action.path(path.as_ref()))
    }

    /// States that it touches no path but those added.
    pub fn no_paths(mut self) -> Self {
        self.paths.get_or_insert_default();
        self
    }

    /// States that it does not reach into the directories that it names.
    pub fn non_recursive(self) -> Self {
        Self { recursive: false, ..self }
    }

    /// States its level in a class of data.
    pub fn class(mut self, name: &'a str, level: u8) -> Self {
        self.classes.push((name, level));
        self
    }

    /// States its arguments.
    pub fn arguments(self, arguments: &'a Arguments) -> Self {
        Self { arguments: Some(arguments), ..self }
    }

    /// Names the arguments whose values are safe to put in an audit record.
    pub fn log_arguments(self, names: &'a [String]) -> Self {
        Self { loggable: names, ..self }
    }

    /// States what it costs. Under a budget even a free call must say so.
    pub fn cost(self, cost: Amount) -> Self {
        Self { cost: Some(cost), ..self }
    }

    /// States which agent the transport authenticated. It must be the last hop's.
    pub fn caller(self, agent: &'a str) -> Self {
        Self { caller: Some(agent), ..self }
    }

    /// Attaches the proof that came with a bound token.
    pub fn proof(self, proof: &'a str) -> Self {
        Self { proof: Some(proof), ..self }
    }

    /// Attaches a signed approval that came with the call.
    pub fn approval(self, approval: &'a str) -> Self {
        Self { approval: Some(approval), ..self }
    }

    /// Asks what the decision would be, and changes nothing in the store.
    pub fn dry_run(self) -> Self {
        Self { dry_run: true, ..self }
    }

    /// Asks about another time than now. This makes it a dry run.
    pub fn at(self, time: impl Into<Timestamp>) -> Self {
        Self { at: Some(time.into()), ..self.dry_run() }
    }

    /// Has `under` rules and exclusions see through symlinks, as the tool will.
    pub fn resolver(self, resolver: Resolver<'a>) -> Self {
        Self { resolver: Some(resolver), ..self }
    }

    /// Its scope.
    pub fn scope(&self) -> &'a str {
        self.scope
    }

    /// The value of one of its arguments.
    pub fn argument(&self, name: &str) -> Option<&'a serde_json::Value> {
        self.arguments?.get(name)
    }

    /// All its arguments, if it states any.
    pub fn all_arguments(&self) -> Option<&'a Arguments> {
        self.arguments
    }

    /// The tool's name, or else the scope.
    pub(crate) fn name(&self) -> &'a str {
        self.tool.unwrap_or(self.scope)
    }

    /// What a proof is for: all that the caller knows of its call.
    pub(crate) fn digest(&self) -> Digest {
        if self.tool.is_some() { self.digest_with(&[], None) } else { self.full_digest() }
    }

    /// What a person is shown and approves: a tool's real paths and its cost as well.
    pub(crate) fn full_digest(&self) -> Digest {
        self.digest_with(self.paths.as_deref().unwrap_or_default(), self.cost)
    }

    /// What a receipt is for. A lead need not know the price to recognise the call.
    pub(crate) fn digest_without_cost(&self) -> Digest {
        self.digest_with(
            self.paths.as_deref().filter(|_| self.tool.is_none()).unwrap_or_default(),
            None,
        )
    }

    fn digest_with(&self, paths: &[Cow<'_, str>], cost: Option<Amount>) -> Digest {
        crypto::digest(Label::ACTION, |writer| {
            json::write_object(
                writer.array(4).text(self.name()),
                self.arguments.map_or(&Map::new(), Arguments::as_map),
            );
            paths.iter().fold(writer.array(paths.len()), |writer, path| writer.text(path));
            match cost {
                Some(cost) => writer.uint(cost.as_micros()),
                None => writer.null(),
            };
        })
    }
}

impl fmt::Debug for Action<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut action = f.debug_struct("Action");
        action
            .field("scope", &self.scope)
            .field("tier", &self.tier)
            .field("paths", &self.paths.as_deref())
            .finish_non_exhaustive()
    }
}
