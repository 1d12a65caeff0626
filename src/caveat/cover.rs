//! Finds the patterns of a set that cover a name, without trying each of them.

/// A set of scopes, directories or plain names, sorted for look-up.
///
/// A pattern covers only itself and names that start with it, less any final `*`, where that
/// stem is empty or ends at a dot or a slash.
pub(crate) struct Cover<'a> {
    by_stem: Vec<&'a str>,
    covers: fn(&str, &str) -> bool,
}

impl<'a> Cover<'a> {
    pub fn new(
        patterns: impl IntoIterator<Item = &'a str>,
        covers: fn(&str, &str) -> bool,
    ) -> Self {
        let mut by_stem: Vec<&str> = patterns.into_iter().collect();
        by_stem.sort_unstable_by_key(|pattern| (stem(pattern), pattern.len()));
        by_stem.dedup();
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
        let candidates = prefixes.flat_map(|prefix| {
            let first = self.by_stem.partition_point(|pattern| stem(pattern) < prefix);
            self.by_stem[first..].iter().copied().take_while(move |pattern| stem(pattern) == prefix)
        });
        candidates.filter(move |pattern| (self.covers)(pattern, name))
    }
}

fn stem(pattern: &str) -> &str {
    pattern.strip_suffix('*').unwrap_or(pattern)
}
