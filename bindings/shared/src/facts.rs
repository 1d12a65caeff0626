//! An action whose facts come in any order.

use std::borrow::Cow;

use smallvec::SmallVec;
use subgrant::{Action, Amount, Arguments, Timestamp};

/// A list that is most often short.
pub type Texts<'a> = SmallVec<[Cow<'a, str>; 2]>;

/// Holds what an [`Action`] borrows. Each field is for the method of the same name there.
#[derive(Default)]
#[expect(missing_docs)]
pub struct Facts<'a> {
    pub tool: Option<Cow<'a, str>>,
    pub tier: Option<u8>,
    pub paths: Option<Texts<'a>>,
    /// For a guard: the arguments that hold the paths.
    pub path_arguments: Option<Vec<String>>,
    pub non_recursive: bool,
    pub classes: Vec<(Cow<'a, str>, u8)>,
    pub arguments: Option<Arguments>,
    pub log_arguments: Vec<String>,
    pub cost: Option<Amount>,
    pub caller: Option<Cow<'a, str>>,
    pub proof: Option<Cow<'a, str>>,
    pub approval: Option<Cow<'a, str>>,
    pub at: Option<Timestamp>,
    pub dry_run: bool,
}

impl Facts<'_> {
    /// The action in `scope` that has these facts.
    #[inline(always)]
    pub fn action<'a>(&'a self, scope: &'a str) -> Action<'a> {
        let mut action = Action::new(scope);
        macro_rules! state {
            ($($method:ident: $fact:expr),*) => {$(
                if let Some(fact) = $fact {
                    action = action.$method(fact);
                }
            )*};
        }
        state!(
            tool: &self.tool,
            tier: self.tier,
            arguments: &self.arguments,
            cost: self.cost,
            caller: &self.caller,
            proof: &self.proof,
            approval: &self.approval,
            at: self.at
        );
        // An action is costly to move, so only the facts that are stated touch it.
        match self.paths.as_deref() {
            Some([]) => action = action.no_paths(),
            paths => {
                for path in paths.unwrap_or_default() {
                    action = action.path(path);
                }
            }
        }
        if !self.log_arguments.is_empty() {
            action = action.log_arguments(&self.log_arguments);
        }
        for (name, level) in &self.classes {
            action = action.class(name, *level);
        }
        if self.non_recursive {
            action = action.non_recursive();
        }
        if self.dry_run {
            action = action.dry_run();
        }
        action
    }

    /// Whether it names any path.
    pub fn names_paths(&self) -> bool {
        self.paths.as_ref().is_some_and(|paths| !paths.is_empty())
            || self.path_arguments.as_ref().is_some_and(|names| !names.is_empty())
    }
}
