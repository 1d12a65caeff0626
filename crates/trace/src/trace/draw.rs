//! A trace for a terminal.

use std::collections::BTreeMap;
use std::fmt;

use subgrant::text::{printable, quote};
use subgrant::{Amount, Reason};

use super::{Counts, Node, Run, Standing, Trace};
use crate::wording::{count, join};

impl Trace {
    /// A sentence on each kind of row that belongs to no tree.
    pub(crate) fn remarks(&self) -> impl Iterator<Item = String> {
        let unverified: u64 = self.unverified.values().sum();
        let remarks = [
            self.runs.is_empty().then(|| "No run matches.".to_owned()),
            (unverified > 0).then(|| {
                let (calls, reasons) = (count(unverified, "call"), reasons(&self.unverified));
                format!("{calls} had no authentic token ({reasons}).")
            }),
            (self.dry_runs > 0).then(|| format!("{} left out.", count(self.dry_runs, "dry run"))),
        ];
        remarks.into_iter().flatten()
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, run) in self.runs.iter().enumerate() {
            write!(f, "{}{run}", if index > 0 { "\n" } else { "" })?;
        }
        for (index, remark) in self.remarks().enumerate() {
            writeln!(f, "{}{remark}", if index == 0 && !self.runs.is_empty() { "\n" } else { "" })?;
        }
        Ok(())
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let root = &self.hops[0];
        writeln!(f, "run {} for {} at {}", self.run, printable(&self.subject), root.issued)?;
        // The rails to the left of the latest hop at each depth, below its first line.
        let mut rails = vec![String::new()];
        for (index, (node, is_last)) in self.hops.iter().zip(self.last_children()).enumerate() {
            let (branch, rail) = match (node.depth, is_last) {
                (0, _) => ("", ""),
                (_, true) => ("└─ ", "   "),
                (_, false) => ("├─ ", "│  "),
            };
            rails.truncate(node.depth + 1);
            let above = &rails[node.depth];
            let purpose = node.purpose.as_deref().map(|text| format!(" {}", quote(text)));
            let agent = printable(&node.agent);
            writeln!(f, "{above}{branch}{agent} [{}]{}", node.status, purpose.unwrap_or_default())?;
            let below = format!("{above}{rail}");
            let has_children = self.hops.get(index + 1).is_some_and(|next| next.depth > node.depth);
            for detail in node.details(has_children) {
                writeln!(f, "{below}{}{detail}", if has_children { "│ " } else { "  " })?;
            }
            rails.push(below);
        }
        Ok(())
    }
}

impl Run {
    /// For each hop, whether no sibling follows it.
    fn last_children(&self) -> Vec<bool> {
        let mut has_later_sibling = Vec::new();
        let backwards = self.hops.iter().rev().map(|node| {
            has_later_sibling.resize(node.depth + 1, false);
            !std::mem::replace(&mut has_later_sibling[node.depth], true)
        });
        let mut is_last: Vec<bool> = backwards.collect();
        is_last.reverse();
        is_last
    }
}

impl Node {
    fn details(&self, has_children: bool) -> impl Iterator<Item = String> {
        let unused = self.unused_scopes.iter().map(|scope| printable(scope));
        let details = [
            Some(self.own.to_string()),
            has_children.then(|| format!("with those below: {}", self.total)),
            (!self.unused_scopes.is_empty()).then(|| format!("never used: {}", join(unused))),
        ];
        details.into_iter().flatten()
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            Some(count(self.steps, "step")),
            (self.spent > Amount::ZERO).then(|| format!("spent {}", self.spent)),
            (self.denied > 0)
                .then(|| format!("{} denied ({})", self.denied, reasons(&self.denials))),
            (self.held > 0).then(|| format!("{} held for approval", self.held)),
        ];
        f.write_str(&join(parts.into_iter().flatten()))
    }
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Active => f.write_str("active"),
            Self::Waiting => f.write_str("needs approval"),
            Self::Stopped(reason @ (Reason::Steps | Reason::Budget)) => {
                write!(f, "out of {reason}")
            }
            Self::Stopped(reason) => reason.fmt(f),
        }
    }
}

fn reasons(denials: &BTreeMap<Reason, u64>) -> String {
    join(denials.iter().map(|(reason, count)| format!("{reason} {count}")))
}
