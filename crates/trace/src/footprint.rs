//! What a set of allowed calls touched, summed up in bounded memory.

use std::collections::BTreeMap;

use subgrant::{Caveats, path, scope};

use crate::row::Row;

/// Past these counts, neighbours are merged into a pattern or a directory that covers them.
const MOST_SCOPES: usize = 64;
const MOST_PATHS: usize = 16;
/// What a log holds in place of a credential.
const REDACTED: &str = "[redacted]";

/// A fact can be limited only if every call stated it, since a call that does not is denied.
#[derive(Default)]
pub(crate) struct Footprint {
    calls: u64,
    scopes: Vec<String>,
    tier: Stated<u8>,
    paths: Stated<Vec<String>>,
    classes: BTreeMap<String, Stated<u8>>,
    priced_calls: u64,
}

#[derive(Default)]
struct Stated<T> {
    calls: u64,
    value: T,
}

impl Footprint {
    pub fn add(&mut self, call: &Row<'_>) {
        let action = &call.action;
        self.calls += 1;
        self.priced_calls += u64::from(call.cost.is_some());
        SCOPES.cover(&mut self.scopes, &action.scope);
        if let Some(tier) = action.tier {
            self.tier.raise(tier);
        }
        for (name, &level) in &action.classes {
            // A class that the first call lacks can never be capped.
            if self.calls == 1 {
                self.classes.insert(name.clone(), Stated::default());
            }
            self.classes.get_mut(name).into_iter().for_each(|class| class.raise(level));
        }
        if let Some(paths) = &action.paths {
            let placed = paths.iter().filter_map(|path| path::clean(path));
            let placed = placed.map(|path| PATHS.cover(&mut self.paths.value, &path)).count();
            self.paths.calls += u64::from(placed == paths.len());
        }
    }

    /// The tightest scopes, tier, workspace and classes that allow every call.
    pub fn caveats(&self) -> Caveats {
        let by_all = |calls: u64| calls == self.calls && calls > 0;
        let classes = self.classes.iter().filter(|(_, class)| by_all(class.calls));
        Caveats {
            scopes: Some(self.scopes.clone()),
            tier: by_all(self.tier.calls).then_some(self.tier.value),
            workspace: by_all(self.paths.calls).then(|| self.paths.value.clone()),
            classes: classes.map(|(name, class)| (name.clone(), class.value)).collect(),
            ..Caveats::default()
        }
    }

    /// Whether every call stated its cost, as it must under a budget.
    pub fn is_priced(&self) -> bool {
        self.priced_calls == self.calls
    }
}

impl Stated<u8> {
    fn raise(&mut self, level: u8) {
        (self.calls, self.value) = (self.calls + 1, self.value.max(level));
    }
}

/// A kind of name in which a shorter one can stand for all that start with it.
struct Hierarchy {
    separator: u8,
    most: usize,
    covers: fn(&str, &str) -> bool,
    /// Whether a grant can hold the name as it is.
    can_grant: fn(&str) -> bool,
    /// The name for all that start with a prefix, which is empty or ends in the separator.
    all_below: fn(&str) -> String,
}

const SCOPES: Hierarchy = Hierarchy {
    separator: b'.',
    most: MOST_SCOPES,
    covers: scope::covers,
    can_grant: |name| scope::check(name).is_ok(),
    all_below: |prefix| format!("{prefix}*"),
};

const PATHS: Hierarchy = Hierarchy {
    separator: b'/',
    most: MOST_PATHS,
    covers: path::contains,
    can_grant: |name| name.trim() == name,
    all_below: |prefix| format!("/{}", prefix.trim_matches('/')),
};

impl Hierarchy {
    /// Widens the sorted set `names` as little as it can to cover `name`.
    fn cover(&self, names: &mut Vec<String>, name: &str) {
        if names.iter().any(|known| (self.covers)(known, name)) {
            return;
        }
        let name = self.grantable(name);
        names.retain(|known| !(self.covers)(&name, known));
        names.insert(names.partition_point(|known| *known < name), name);
        if names.len() > self.most {
            let shared = names.windows(2).map(|pair| self.shared_prefix(&pair[0], &pair[1]));
            let segments = |prefix: &&str| prefix.matches(char::from(self.separator)).count();
            let merged = (self.all_below)(shared.max_by_key(segments).unwrap_or_default());
            self.cover(names, &merged);
        }
    }

    /// The name, or else the closest above it that a grant can hold.
    fn grantable(&self, name: &str) -> String {
        let above = name.rmatch_indices(char::from(self.separator));
        let mut closest = std::iter::once(name.to_owned())
            .chain(above.map(|(end, _)| (self.all_below)(&name[..=end])));
        let fits = |wider: &String| {
            (self.can_grant)(wider) && (self.covers)(wider, name) && !wider.contains(REDACTED)
        };
        closest.find(fits).unwrap_or_else(|| (self.all_below)(""))
    }

    /// The whole segments that both start with, and which both go on from.
    fn shared_prefix<'a>(&self, a: &'a str, b: &str) -> &'a str {
        let same = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
        let same = &a.as_bytes()[..same.min(a.len().saturating_sub(1))];
        &a[..same.iter().rposition(|&byte| byte == self.separator).map_or(0, |end| end + 1)]
    }
}
