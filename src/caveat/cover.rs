//! Finds the patterns of a set that cover a name, without trying each of them.

use hashbrown::HashMap;

/// A set of scopes, directories or plain names, indexed for look-up.
///
/// A pattern covers only itself and names that start with it, less any final `*`, where that
/// stem is empty or ends at a dot or a slash.
pub(crate) struct Cover<'a> {
    /// The pattern that is the stem, and the one that adds a `*` to it.
    by_stem: HashMap<&'a str, [Option<&'a str>; 2]>,
    covers: fn(&str, &str) -> bool,
}

impl<'a> Cover<'a> {
    pub fn new(
        patterns: impl IntoIterator<Item = &'a str>,
        covers: fn(&str, &str) -> bool,
    ) -> Self {
        let patterns = patterns.into_iter();
        let mut by_stem = HashMap::<_, [_; 2]>::with_capacity(patterns.size_hint().0);
        for pattern in patterns {
            let starred = usize::from(pattern.ends_with('*'));
            by_stem.entry(stem(pattern)).or_default()[starred] = Some(pattern);
        }
        Self { by_stem, covers }
    }

    /// Whether a pattern covers `name`.
    pub fn has(&self, name: &str) -> bool {
        self.covering(name).next().is_some()
    }

    /// The patterns that cover `name`. One may come up twice.
    pub fn covering(&self, name: &str) -> impl Iterator<Item = &'a str> {
        let marks = name.match_indices(['.', '/']).flat_map(|(at, _)| [at, at + 1]);
        let prefixes = [stem(name), ""]
            .into_iter()
            .chain(marks.flat_map(|end| [&name[..end], stem(&name[..end])]));
        let candidates =
            prefixes.filter_map(|prefix| self.by_stem.get(prefix)).flatten().flatten().copied();
        candidates.filter(move |pattern| (self.covers)(pattern, name))
    }
}

fn stem(pattern: &str) -> &str {
    pattern.strip_suffix('*').unwrap_or(pattern)
}
