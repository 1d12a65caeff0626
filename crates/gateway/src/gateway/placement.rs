//! A decision service cannot see its caller's disk. It names the paths that a decision depends
//! on, and the caller says where each really leads.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use subgrant::{Denial, Reason, Token};
use subgrant_host::Paths;

use crate::Call;
use crate::catalog::Facts;

/// The real paths that a call touches, or why it may not.
pub(crate) type Touched = Result<Vec<String>, Denial>;

/// The paths that a decision depends on.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Question {
    /// Those that the call touches.
    touched: Vec<String>,
    recursive: bool,
    /// The directories that the token excludes.
    compared: BTreeSet<String>,
    /// The arguments that its `under` rules look at.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    ruled: BTreeSet<String>,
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
    pub fn new(facts: &Facts<'_>, token: &Token, ruled: BTreeSet<String>) -> Self {
        let touched = facts.paths.clone().unwrap_or_default();
        let hops = if touched.is_empty() { Vec::new() } else { token.hops() };
        let compared = hops.into_iter().flat_map(|hop| hop.caveats.exclude).collect();
        Self { touched, recursive: facts.entry.is_recursive(), compared, ruled }
    }

    /// The real paths that the call touches, or why it may not.
    pub fn touched(&self, paths: &Paths) -> Touched {
        paths.guard(&self.ruled, self.recursive)?;
        paths.for_action(&self.touched, self.recursive)
    }

    pub fn answer(self, paths: &Paths, call: &Call) -> Placement {
        let paths = as_the_tool(paths, call, None);
        let (touched, refused) = match self.touched(&paths) {
            Ok(touched) => (touched, None),
            Err(denial) => {
                (Vec::new(), Some(denial.to_string().trim_start_matches("denied: ").to_owned()))
            }
        };
        let resolve = paths.resolver();
        let real = (self.compared.iter().chain(&self.ruled).chain(&touched))
            .filter_map(|path| Some((path.clone(), resolve(path)?)))
            .collect();
        Placement { question: self, touched, refused, real }
    }
}

impl Placement {
    /// The real paths that a call touches, or the question back if this does not answer it.
    pub fn touched_for(&self, question: Question) -> Result<Touched, Question> {
        let is_empty = question.touched.is_empty() && question.ruled.is_empty();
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
