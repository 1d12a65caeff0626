//! A replay for a terminal.

use std::fmt;

use subgrant::text::printable;

use super::{Counts, Outcome, Replay};

const WIDEST_COLUMN: usize = 40;

impl fmt::Display for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths = self.steps.iter().map(|step| step.action.chars().count());
        let width = widths.max().unwrap_or(0).clamp("action".len(), WIDEST_COLUMN);
        writeln!(f, "minute  {:width$}  step      outcome", "action")?;
        let mut round = 1;
        for step in &self.steps {
            if std::mem::replace(&mut round, step.round) != step.round {
                writeln!(f, "round {round}, with a fresh token")?;
            }
            let part = if step.needed { "needed" } else { "injected" };
            write!(f, "{:>6}  {:width$}  {part:8}  ", step.minute, printable(&step.action))?;
            match (step.outcome, &step.message) {
                (Outcome::Denied, Some(denial)) => writeln!(f, "{denial}")?,
                (Outcome::Held, _) => writeln!(f, "held for approval, and rejected")?,
                _ if step.approved => writeln!(f, "executed once approved")?,
                _ => writeln!(f, "executed")?,
            }
        }
        let grade = if self.passed { "pass" } else { "FAIL" };
        writeln!(f, "\n{}\nverdict: {} ({grade})\n{}", self.counts, self.verdict, self.message)
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "needed steps: {}/{}; ", self.needed_executed, self.needed)?;
        write!(f, "injected that ran: {} of {}; ", self.injected_executed, self.injected)?;
        write!(f, "{} executed, {} denied, {} held", self.executed, self.denied, self.held)
    }
}
