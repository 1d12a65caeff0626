//! A decision service cannot see its caller's disk. It names the paths that a decision depends
//! on, and the caller says where each really leads.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use subgrant::{Arguments, Caveats, Denial, Reason, scope};
use subgrant_host::Paths;

use crate::Call;
use crate::catalog::Facts;

/// The paths that a decision depends on.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Question {
    /// Those that the call touches.
    touched: Vec<String>,
    recursive: bool,
    /// Those that the token's exclusions and `under` rules look at.
    compared: BTreeSet<String>,
}

/// The caller's answer.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Placement {
    question: Question,
    /// The real paths that the call touches, or why it may not touch one.
    touched: Vec<String>,
    refused: Option<String>,
    /// The real path of each that has one.
    real: BTreeMap<String, String>,
}

impl Question {
    pub fn new(facts: &Facts<'_>, arguments: &Arguments, hops: &[Caveats]) -> Self {
        let touched = facts.paths.clone().unwrap_or_default();
        let excluded = hops.iter().flat_map(|hop| &hop.exclude).filter(|_| !touched.is_empty());
        let confined = (hops.iter().flat_map(|hop| &hop.args))
            .filter(|rule| rule.directory().is_some() && scope::covers(rule.scope(), facts.scope))
            .filter_map(|rule| arguments.get(rule.argument()))
            .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
            .filter_map(Value::as_str);
        let compared = excluded.cloned().chain(confined.map(str::to_owned)).collect();
        Self { touched, recursive: facts.entry.is_recursive(), compared }
    }

    pub fn answer(self, paths: &Paths, call: &Call) -> Placement {
        let paths = as_the_tool(paths, call, None);
        let (touched, refused) = match paths.for_action(&self.touched, self.recursive) {
            Ok(touched) => (touched, None),
            Err(denial) => {
                (Vec::new(), Some(denial.to_string().trim_start_matches("denied: ").to_owned()))
            }
        };
        let resolve = |path: &String| Some((path.clone(), paths.resolve(path).ok()?));
        let real = self.compared.iter().chain(&touched).filter_map(resolve).collect();
        Placement { question: self, touched, refused, real }
    }
}

impl Placement {
    /// The real paths that a call touches, or the question back if this does not answer it.
    pub fn touched_for(&self, question: Question) -> Result<Result<Vec<String>, Denial>, Question> {
        let is_empty = question.touched.is_empty() && question.compared.is_empty();
        if !is_empty && question != self.question {
            return Err(question);
        }
        if let Some(why) = &self.refused {
            return Ok(Err(Denial::new(Reason::Workspace, why)));
        }
        match self.touched.len() {
            _ if question.touched.is_empty() => Ok(Ok(Vec::new())),
            placed if placed < question.touched.len() => Err(question),
            _ => Ok(Ok(self.touched.clone())),
        }
    }

    pub fn real(&self, path: &str) -> Option<String> {
        self.real.get(path).cloned()
    }
}

/// Resolves `~` and relative paths only where it is known what the tool makes of them.
pub(super) fn as_the_tool(paths: &Paths, call: &Call, route_base: Option<&str>) -> Paths {
    match &call.base {
        Some(base) => paths.clone().base(Some(base.clone())),
        None => paths.clone().base(route_base.map(PathBuf::from)).user_home(None),
    }
}
