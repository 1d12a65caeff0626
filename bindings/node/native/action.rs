//! The option object of an action.

use std::collections::BTreeMap;

use serde::Deserialize;
use subgrant::{Action, Amount, Arguments, Denial, Reason, Timestamp, Verifier};
use subgrant_host::Paths;

use crate::convert::options;
use crate::failure::Fallible;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
pub struct Facts {
    scope: String,
    tool: Option<String>,
    tier: Option<u8>,
    paths: Option<Vec<String>>,
    /// For a guard: the arguments that hold the paths.
    path_args: Option<Vec<String>>,
    recursive: Option<bool>,
    #[serde(default)]
    pub resolve_paths: bool,
    #[serde(default)]
    classes: BTreeMap<String, u8>,
    /// JSON text, so that the library's strict reader sees it first.
    args: Option<String>,
    #[serde(default)]
    log_args: Vec<String>,
    cost: Option<Amount>,
    caller: Option<String>,
    proof: Option<String>,
    approval: Option<String>,
    at: Option<Timestamp>,
    #[serde(default)]
    dry_run: bool,
}

impl Facts {
    /// Lends out the action, for anything but a decision.
    pub fn with_action<T>(&self, then: impl FnOnce(&Action<'_>) -> Fallible<T>) -> Fallible<T> {
        let arguments = self.arguments()?;
        then(&self.action(arguments.as_ref(), self.paths.as_deref()))
    }

    /// Decides the action. Arguments that cannot be read and paths that cannot be resolved are
    /// the agent's doing, so they are denied and audited like any other call.
    pub fn decide(
        &self,
        verifier: &Verifier,
        token: &str,
        paths: Option<&Paths>,
    ) -> Result<(), Denial> {
        let refuse =
            |denial| verifier.refuse(token, &self.action(None, self.paths.as_deref()), denial);
        let arguments = self
            .arguments()
            .map_err(|error| refuse(Denial::new(Reason::Argument, error.to_string())))?;
        let Some(paths) = paths else {
            return verifier
                .authorize(token, &self.action(arguments.as_ref(), self.paths.as_deref()))
                .map(drop);
        };
        let (real, resolver) =
            (self.real_paths(paths, arguments.as_ref()).map_err(refuse)?, paths.resolver());
        verifier
            .authorize(token, &self.action(arguments.as_ref(), real.as_deref()).resolver(&resolver))
            .map(drop)
    }

    fn arguments(&self) -> Result<Option<Arguments>, subgrant::Error> {
        self.args.as_deref().map(str::parse).transpose()
    }

    fn real_paths(
        &self,
        paths: &Paths,
        arguments: Option<&Arguments>,
    ) -> Result<Option<Vec<String>>, Denial> {
        let recursive = self.recursive != Some(false);
        if let Some((names, arguments)) = self.path_args.as_deref().zip(arguments) {
            return paths.of_arguments(arguments, names, recursive).map(Some);
        }
        self.paths.as_ref().map(|given| paths.for_action(given, recursive)).transpose()
    }

    fn action<'a>(
        &'a self,
        arguments: Option<&'a Arguments>,
        paths: Option<&'a [String]>,
    ) -> Action<'a> {
        let mut action = Action::new(&self.scope).log_arguments(&self.log_args);
        action = self.tool.as_deref().into_iter().fold(action, Action::tool);
        action = self.tier.into_iter().fold(action, Action::tier);
        action = paths.into_iter().fold(action, Action::paths);
        action =
            self.classes.iter().fold(action, |action, (name, &level)| action.class(name, level));
        action = arguments.into_iter().fold(action, Action::arguments);
        action = self.cost.into_iter().fold(action, Action::cost);
        action = self.caller.as_deref().into_iter().fold(action, Action::caller);
        action = self.proof.as_deref().into_iter().fold(action, Action::proof);
        action = self.approval.as_deref().into_iter().fold(action, Action::approval);
        action = self.at.into_iter().fold(action, Action::at);
        if self.recursive == Some(false) {
            action = action.non_recursive();
        }
        if self.dry_run { action.dry_run() } else { action }
    }
}

/// Lends out the action that `json` states.
pub fn with_action<T>(
    json: &str,
    then: impl FnOnce(&Action<'_>) -> Fallible<T>,
) -> napi::Result<T> {
    Ok(options::<Facts>(json)?.with_action(then)?)
}
