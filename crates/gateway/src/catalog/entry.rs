//! One table of a catalog.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;
use subgrant::text::quote;
use subgrant::{Action, Amount, Arguments, Denial, Reason};
use subgrant_host::check_path_count;

/// The facts of one tool, resource, prompt or route. What is left out is unknown, never assumed.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Entry {
    scope: Option<Scope>,
    tier: Option<u8>,
    pub(super) paths: Option<Vec<String>>,
    pub base: Option<String>,
    pub(super) default_path: Option<String>,
    #[serde(default)]
    globs: Vec<String>,
    recursive: Option<bool>,
    #[serde(default)]
    classes: BTreeMap<String, u8>,
    cost: Option<Amount>,
    #[serde(default)]
    log: Vec<String>,
}

/// One exact scope: neither a pattern nor a list.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
struct Scope(String);

impl Entry {
    /// The entry of a tool that no catalog describes.
    pub fn unknown<'a>() -> &'a Self {
        static UNKNOWN: LazyLock<Entry> = LazyLock::new(Entry::default);
        &UNKNOWN
    }

    pub fn scope(&self) -> Option<&str> {
        self.scope.as_ref().map(|Scope(scope)| scope.as_str())
    }

    pub fn is_recursive(&self) -> bool {
        self.recursive.unwrap_or(true)
    }

    /// The names of the arguments that hold a path or a glob.
    pub(super) fn file_arguments(&self) -> impl Iterator<Item = &String> {
        self.paths.iter().flatten().chain(&self.globs)
    }

    /// Adds all that is the same for every call.
    pub fn describe<'a>(&'a self, action: Action<'a>) -> Action<'a> {
        let action = self.tier.into_iter().fold(action, Action::tier);
        let action = self.cost.into_iter().fold(action, Action::cost);
        let action =
            self.classes.iter().fold(action, |action, (name, &level)| action.class(name, level));
        let action = if self.paths.is_some() { action.no_paths() } else { action };
        let action = if self.is_recursive() { action } else { action.non_recursive() };
        action.log_arguments(&self.log)
    }

    /// The paths in a call's arguments. One that is missing denies, so a misspelt name in the
    /// catalog closes the tool instead of leaving its paths unchecked.
    pub(super) fn paths_in(&self, arguments: &Arguments) -> Result<Option<Vec<String>>, Denial> {
        for name in &self.globs {
            if !texts(arguments, name)?.into_iter().all(stays_below) {
                return Err(refuse(
                    name,
                    "could match outside the directory that is searched: start it there, and keep `..`, braces and brackets out of its directories",
                ));
            }
        }
        let Some(names) = &self.paths else {
            return Ok(None);
        };
        let mut paths = Vec::new();
        for name in names {
            let given = texts(arguments, name)?;
            if given.is_empty() {
                paths.push(
                    self.default_path.clone().ok_or_else(|| refuse(name, "must hold a path"))?,
                );
            }
            paths.extend(given.into_iter().map(str::to_owned));
        }
        check_path_count(paths.len())?;
        Ok(Some(paths))
    }
}

/// The string, or each string of the array, that an argument holds.
fn texts<'a>(arguments: &'a Arguments, name: &str) -> Result<Vec<&'a str>, Denial> {
    let values = match arguments.get(name) {
        None if arguments.find_any_case(name).is_some() => {
            return Err(refuse(name, "is spelt in another case"));
        }
        None | Some(Value::Null) => &[],
        Some(Value::Array(values)) => values.as_slice(),
        Some(value) => std::slice::from_ref(value),
    };
    values
        .iter()
        .map(|value| {
            value.as_str().ok_or_else(|| refuse(name, "must be a string or an array of strings"))
        })
        .collect()
}

/// Whether no expansion of a glob can be absolute or climb out of where it starts.
fn stays_below(glob: &str) -> bool {
    let directories = glob.rfind('/').map_or("", |slash| &glob[..=slash]);
    !glob.starts_with(['/', '~'])
        && !directories.contains("..")
        && !directories.contains(['{', '[', '(', '\\'])
}

fn refuse(argument: &str, why: &str) -> Denial {
    Denial::new(Reason::Workspace, format!("argument {} {why}", quote(argument)))
}

impl TryFrom<String> for Scope {
    type Error = &'static str;

    fn try_from(scope: String) -> Result<Self, Self::Error> {
        if scope.is_empty()
            || scope.contains(|c: char| "*,".contains(c) || c.is_whitespace() || c.is_control())
        {
            return Err("a scope here is one name, with no `*`, comma or space");
        }
        Ok(Self(scope))
    }
}
