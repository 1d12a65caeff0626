//! The hops that a log has named so far, each read once, and which of them were asked for.

use std::collections::HashMap;
use std::time::Duration;

use subgrant::audit::HopRecord;
use subgrant::{Caveats, HopId, Timestamp, name};

use crate::row::Row;

/// Which rows to look at. The default is all of them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Filter {
    /// Only the runs whose id starts with this.
    pub run: Option<String>,
    /// Only this agent, the names below it, and those to whom they delegated.
    pub agent: Option<String>,
    /// Only rows from this instant on.
    pub since: Option<Timestamp>,
    /// Only rows up to and including this instant.
    pub until: Option<Timestamp>,
}

impl Filter {
    pub(crate) fn spans(&self, time: Timestamp) -> bool {
        self.since.is_none_or(|since| since <= time) && self.until.is_none_or(|until| time <= until)
    }

    fn admits_run(&self, root: &HopId) -> bool {
        self.run.as_ref().is_none_or(|run| root.to_string().starts_with(&run.to_lowercase()))
    }

    fn admits_agent(&self, agent: &str) -> bool {
        self.agent.as_ref().is_none_or(|asked| name::lineage(agent).any(|name| name == asked))
    }
}

/// One hop, with a reader's own notes on it. Its parent comes before it in [`Hops::all`].
pub(crate) struct Hop<T> {
    pub id: HopId,
    pub parent: Option<usize>,
    pub subject: String,
    pub terms: HopRecord,
    /// Whether the filter asks for its rows.
    pub selected: bool,
    pub notes: T,
}

pub(crate) struct Hops<T> {
    pub all: Vec<Hop<T>>,
    pub filter: Filter,
    /// Keyed by the id's text, so that a row of a known hop need not decode it.
    places: HashMap<Box<str>, usize>,
}

impl<T: Default> Hops<T> {
    pub fn new(filter: &Filter) -> Self {
        Self { all: Vec::new(), filter: filter.clone(), places: HashMap::new() }
    }

    /// The place of the row's hop; none if its token was not authentic.
    pub fn of(&mut self, row: &Row<'_>) -> Result<Option<usize>, String> {
        let Some(id) = row.hop.as_deref() else {
            return Ok(None);
        };
        if let Some(known) = self.find(id) {
            return Ok(Some(known));
        }
        let record = row.record()?;
        let id = (record.hop.filter(|id| id.depth() + 1 == record.chain.len()))
            .ok_or("its chain does not have one entry for each hop of its id")?;
        let subject = record.subject.unwrap_or_default();
        let mut parent = None;
        for (id, terms) in id.lineage().zip(record.chain) {
            let text = id.to_string();
            parent = self.find(&text).or_else(|| {
                let selected = parent.is_some_and(|parent: usize| self.all[parent].selected)
                    || self.filter.admits_agent(&terms.agent) && self.filter.admits_run(&id.root());
                let (subject, notes) = (subject.clone(), T::default());
                self.places.insert(text.into(), self.all.len());
                self.all.push(Hop { id, parent, subject, terms, selected, notes });
                Some(self.all.len() - 1)
            });
        }
        Ok(parent)
    }

    /// The place of the row's hop if the filter asks for the row, and it was no dry run.
    pub fn selected(&mut self, row: &Row<'_>) -> Result<Option<usize>, String> {
        if row.dry_run || !self.filter.spans(row.time) {
            return Ok(None);
        }
        Ok(self.of(row)?.filter(|&hop| self.all[hop].selected))
    }
}

impl<T> Hops<T> {
    pub fn find(&self, id: &str) -> Option<usize> {
        self.places.get(id).copied()
    }

    /// A hop, then each above it.
    pub fn upwards(&self, hop: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(hop), |&hop| self.all[hop].parent)
    }

    /// Lets `edit` change a hop, then each above it.
    pub fn each_upwards(&mut self, hop: usize, mut edit: impl FnMut(&mut Hop<T>)) {
        let mut next = Some(hop);
        while let Some(hop) = next.map(|place| &mut self.all[place]) {
            edit(hop);
            next = hop.parent;
        }
    }

    /// What a hop's chain comes to, but for the rules that a log leaves out.
    pub fn grant(&self, hop: usize) -> Caveats {
        let hop = &self.all[hop];
        hop.grant_below(hop.parent.map(|parent| self.grant(parent)).as_ref())
    }
}

impl<T> Hop<T> {
    /// [`Hops::grant`], given that of its parent.
    pub fn grant_below(&self, parent: Option<&Caveats>) -> Caveats {
        let mut inherited = parent.cloned().unwrap_or_default();
        inherited.max_depth = inherited.max_depth.map(|depth| depth.saturating_sub(1));
        self.terms.caveats.intersect(&inherited)
    }

    /// The lifetime that the hop itself states.
    pub fn ttl(&self) -> Option<Duration> {
        Some(self.terms.caveats.expires?.since(self.terms.issued))
    }
}
