//! Reads a catalog's TOML. Every mistake is an error with a line number.

use std::collections::BTreeMap;
use std::path::Path;
use std::str::FromStr;

use serde::Deserialize;
use subgrant::text::{printable, quote};
use subgrant_host::{Stamp, read_file};
use toml::Spanned;

use super::{Catalog, Entry, Resources, Routes, is_reserved};

const LONGEST: usize = 4 << 20;

/// Why a catalog cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CatalogError {
    /// Its file cannot be read as text.
    #[error(transparent)]
    Unreadable(#[from] subgrant_host::Error),
    /// It has a mistake.
    #[error("catalog{}, line {line}: {why}", .file.as_deref().map(|file| format!(" {}", quote(file))).unwrap_or_default())]
    Invalid {
        /// Its file, if it came from one.
        file: Option<String>,
        /// Where, from 1.
        line: usize,
        /// What is wrong there.
        why: String,
    },
}

type Table = BTreeMap<Spanned<String>, Entry>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    tools: Table,
    resources: Table,
    prompts: Table,
    routes: Table,
}

/// A byte offset, and what is wrong there.
type Mistake = (usize, String);

impl Catalog {
    /// Reads a catalog's file.
    ///
    /// # Errors
    /// If it is unreadable, over 4 MiB or has a mistake.
    pub fn load(path: &Path) -> Result<Self, CatalogError> {
        let stamp = Some(Stamp::of(path)?);
        Ok(Self { stamp, ..parse(&read_file(path, LONGEST)?, Some(path))? })
    }
}

impl FromStr for Catalog {
    type Err = CatalogError;

    fn from_str(text: &str) -> Result<Self, CatalogError> {
        parse(text, None)
    }
}

fn parse(text: &str, path: Option<&Path>) -> Result<Catalog, CatalogError> {
    let file = toml::from_str(text)
        .map_err(|error| (error.span().map_or(0, |span| span.start), error.message().into()));
    file.and_then(build).map_err(|(offset, why)| CatalogError::Invalid {
        file: path.map(|path| path.to_string_lossy().into_owned()),
        line: 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count(),
        why: printable(&why),
    })
}

fn build(file: File) -> Result<Catalog, Mistake> {
    let others = [&file.tools, &file.resources, &file.prompts];
    if let Some((key, _)) = others.into_iter().flatten().find(|(_, entry)| entry.base.is_some()) {
        return Err((key.span().start, "only a route has a base".into()));
    }
    let tools = checked(file.tools, |name, _| {
        require(!is_reserved(name), "that name is kept for another kind of call")
    })?;
    let resources = checked(file.resources, |uri, entry| {
        require(!uri.strip_suffix('*').unwrap_or(uri).contains('*'), "a `*` may only end a URI")?;
        require(!uri.contains(char::is_whitespace), "a URI has no white space: write %20")?;
        require(
            entry.paths.iter().all(Vec::is_empty),
            "paths can only be [] here: a file URI's path is always checked",
        )
    })?;
    let prompts = checked(file.prompts, |_, _| Ok(()))?;
    let mut routes = Routes::default();
    checked(file.routes, |route, entry| routes.insert(route, entry))?;
    Ok(Catalog {
        tools,
        resources: Resources::new(resources),
        prompts,
        routes,
        ..Catalog::default()
    })
}

fn checked(
    table: Table,
    mut check: impl FnMut(&str, &Entry) -> Result<(), String>,
) -> Result<BTreeMap<String, Entry>, Mistake> {
    let check_one = |(key, entry): (Spanned<String>, Entry)| {
        let names_paths = entry.paths.as_ref().is_some_and(|paths| !paths.is_empty());
        require(
            names_paths || entry.default_path.is_none(),
            "default_path needs an argument in paths",
        )
        .and_then(|()| check(key.get_ref(), &entry))
        .map_err(|why| (key.span().start, format!("{}: {why}", quote(key.get_ref()))))?;
        Ok((key.into_inner(), entry))
    };
    table.into_iter().map(check_one).collect()
}

pub(super) fn require(holds: bool, why: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(why.into()) }
}
