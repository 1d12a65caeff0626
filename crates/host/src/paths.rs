//! Finds the file that a tool would really reach by a path, or refuses to guess.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, io};

use serde_json::Value;
use subgrant::text::quote;
use subgrant::{Arguments, Caveats, Denial, Reason, Token, path, scope};

use crate::Error;
use crate::walk::Disk;

/// Linux's own limit.
const LONGEST_PATH: usize = 4096;
/// Each costs system calls, which no caveat's limit on work counts.
const MOST_PATHS: usize = 1_000;

/// Resolves `~`, relative paths, `..`, symlinks and files that do not exist yet.
#[derive(Debug, Clone, Default)]
pub struct Paths {
    base: Option<PathBuf>,
    user_home: Option<PathBuf>,
    protected: Vec<String>,
}

impl Paths {
    /// For a tool of which nothing is known: it refuses relative paths and `~`.
    pub fn absolute_only() -> Self {
        Self::default()
    }

    /// For a tool that shares this process's working directory and user.
    pub fn of_this_process() -> Self {
        Self { base: env::current_dir().ok(), user_home: env::home_dir(), protected: Vec::new() }
    }

    /// Sets the absolute directory at which relative paths start; with none, they are refused.
    #[must_use]
    pub fn base(self, base: Option<PathBuf>) -> Self {
        Self { base, ..self }
    }

    /// Sets what `~` stands for; with none, it is refused.
    #[must_use]
    pub fn user_home(self, user_home: Option<PathBuf>) -> Self {
        Self { user_home, ..self }
    }

    /// Has [`Paths::for_action`] refuse a file or folder whatever the token says.
    ///
    /// # Errors
    /// If it has no real path.
    pub fn protect(mut self, secret: &Path) -> Result<Self, Error> {
        let absolute = std::path::absolute(secret).map_err(Error::io("resolve", secret))?;
        let real = Disk::default().follow(&absolute).and_then(into_text);
        self.protected.push(real.map_err(Error::io("resolve", secret))?);
        Ok(self)
    }

    /// Protects an SQLite store, if there is one, and the files that SQLite keeps beside it.
    ///
    /// # Errors
    /// If one has no real path.
    pub fn protect_store(self, store: Option<&Path>) -> Result<Self, Error> {
        let Some(store) = store else { return Ok(self) };
        ["", "-wal", "-shm", "-journal"].iter().try_fold(self, |paths, suffix| {
            let mut file = store.as_os_str().to_owned();
            file.push(suffix);
            paths.protect(file.as_ref())
        })
    }

    /// The real paths that an action touches by naming these. One that ends in a symlink gives
    /// two: where the link leads, and where it lies, since a move or a delete acts on the link.
    ///
    /// # Errors
    /// A `workspace` denial if one has no real path, is protected or, for a recursive action,
    /// contains what is protected.
    pub fn for_action(
        &self,
        paths: &[impl AsRef<str>],
        recursive: bool,
    ) -> Result<Vec<String>, Denial> {
        check_path_count(paths.len())?;
        let (disk, mut touched) = (Disk::default(), Vec::new());
        for path in paths.iter().map(AsRef::as_ref) {
            let real = self.real(&disk, path).map_err(|why| unresolved(path, &why))?;
            touched.extend(self.unprotected_places(&disk, path, real, recursive)?);
        }
        Ok(touched)
    }

    /// Keeps the arguments that a token's `under` rules take for paths out of what is protected.
    ///
    /// # Errors
    /// As [`ruled_paths`] and [`Paths::guard`].
    pub fn guard_ruled(
        &self,
        token: &Token,
        scope: &str,
        arguments: &Arguments,
        recursive: bool,
    ) -> Result<(), Denial> {
        self.guard(&ruled_paths(token, scope, arguments)?, recursive)
    }

    /// Keeps [`ruled_paths`] out of what is protected. One with no real path is left to its rule.
    ///
    /// # Errors
    /// A `workspace` denial if one is protected or, for a recursive action, contains what is.
    pub fn guard(&self, ruled: &BTreeSet<String>, recursive: bool) -> Result<(), Denial> {
        let disk = Disk::default();
        ruled.iter().try_for_each(|path| match self.real(&disk, path) {
            Ok(real) => self.unprotected_places(&disk, path, real, recursive).map(drop),
            Err(_denied_by_its_rule) => Ok(()),
        })
    }

    /// The real paths in the arguments with these names, each a path or an array of paths.
    ///
    /// # Errors
    /// As [`Paths::for_action`], or if one is missing or empty, since the tool would then use a
    /// default that nobody checked.
    pub fn of_arguments(
        &self,
        arguments: &Arguments,
        names: &[String],
        recursive: bool,
    ) -> Result<Vec<String>, Denial> {
        let mut paths = Vec::new();
        for name in names {
            let refuse =
                |why| Denial::new(Reason::Workspace, format!("argument {} {why}", quote(name)));
            let values = match arguments.get(name) {
                Some(Value::Array(values)) if !values.is_empty() => values.as_slice(),
                value => std::slice::from_ref(value.unwrap_or(&Value::Null)),
            };
            for value in values {
                paths.push(
                    value
                        .as_str()
                        .ok_or_else(|| refuse("must hold a path or an array of paths"))?,
                );
            }
        }
        self.for_action(&paths, recursive)
    }

    /// The function for [`Action::resolver`](subgrant::Action::resolver). It remembers what it
    /// has seen, so make a new one for each decision.
    pub fn resolver(&self) -> impl Fn(&str) -> Option<String> + Sync {
        let disk = Disk::default();
        move |path| self.real(&disk, path).ok()
    }

    /// Replaces the directories of a new grant with their real paths, since actions' paths
    /// will be real ones: its workspace, its exclusions and its `under` rules.
    ///
    /// # Errors
    /// If one has no real path.
    pub fn resolve_directories(&self, caveats: &mut Caveats) -> Result<(), Error> {
        for directory in caveats.workspace.iter_mut().flatten().chain(&mut caveats.exclude) {
            *directory = self.resolve(directory)?;
        }
        for rule in &mut caveats.args {
            if let Some(directory) = rule.directory() {
                *rule = format!(
                    "{}:{} under {}/",
                    rule.scope(),
                    rule.argument(),
                    self.resolve(directory)?
                )
                .parse()?;
            }
        }
        Ok(())
    }

    /// The absolute path with no link in it.
    ///
    /// # Errors
    /// If it cannot be told, or tools would disagree on it.
    pub fn resolve(&self, path: &str) -> Result<String, Error> {
        self.real(&Disk::default(), path).map_err(|why| {
            Error::Unresolved(format!("path {} cannot be resolved: {why}", quote(path)))
        })
    }

    fn unprotected_places(
        &self,
        disk: &Disk,
        path: &str,
        real: String,
        recursive: bool,
    ) -> Result<Vec<String>, Denial> {
        let places = self.places(disk, path, real).map_err(|why| unresolved(path, &why))?;
        let reaches = |real: &String, secret: &String| {
            path::contains(secret, real) || recursive && path::contains(real, secret)
        };
        if places.iter().any(|real| self.protected.iter().any(|secret| reaches(real, secret))) {
            return Err(refuse(path, "reaches Subgrant's own files"));
        }
        Ok(places)
    }

    /// Where a path leads and, if its last name is a link, where that lies.
    fn places(&self, disk: &Disk, path: &str, real: String) -> io::Result<Vec<String>> {
        let mut places = vec![real];
        let absolute = into_text(self.absolute(path)?)?;
        let named = PathBuf::from(&*path::clean(&absolute).unwrap_or_default());
        if let Some((folder, name)) = named.parent().zip(named.file_name())
            && named.is_symlink()
        {
            places.push(into_text(disk.follow(folder)?.join(name))?);
        }
        Ok(places)
    }

    fn real(&self, disk: &Disk, path: &str) -> io::Result<String> {
        let absolute = into_text(self.absolute(path)?)?;
        // Some tools drop `a/..` as text, and the kernel follows `a` first.
        let as_text =
            path::clean(&absolute).ok_or_else(|| refusal("it is not absolute, or holds NUL"))?;
        let real = disk.follow(Path::new(&*as_text))?;
        if absolute.contains("/..") && disk.follow(Path::new(&absolute))? != real {
            return Err(refusal("it has .. after a symlink, which tools read in two ways"));
        }
        into_text(real)
    }

    fn absolute(&self, path: &str) -> io::Result<PathBuf> {
        if path.is_empty() || path.len() > LONGEST_PATH {
            return Err(refusal("it is empty or longer than 4096 bytes"));
        }
        // Some tools trim a path or read it as a URL, and others take it as it stands.
        if path.trim() != path || path.starts_with(['"', '\'']) || path.starts_with("file:") {
            return Err(refusal("it has spaces or quotes around it, or is a URL"));
        }
        let (start, rest) = match path.strip_prefix('~') {
            None if path.starts_with('/') => return Ok(path.into()),
            None => (
                self.base.as_ref().ok_or("it is relative, and the tool's directory is not known"),
                path,
            ),
            Some(rest) if rest.is_empty() || rest.starts_with('/') => (
                self.user_home.as_ref().ok_or("the tool's home directory is not known"),
                rest.trim_start_matches('/'),
            ),
            Some(_) => return Err(refusal("it may name another user's home directory")),
        };
        Ok(start.map_err(refusal)?.join(rest))
    }
}

/// The strings among a call's arguments that a token's `under` rules take for paths.
///
/// # Errors
/// If there are more than 1,000.
pub fn ruled_paths(
    token: &Token,
    scope: &str,
    arguments: &Arguments,
) -> Result<BTreeSet<String>, Denial> {
    let names: BTreeSet<String> = (token.hops().iter().flat_map(|hop| &hop.caveats.args))
        .filter(|rule| rule.directory().is_some() && scope::covers(rule.scope(), scope))
        .map(|rule| rule.argument().to_owned())
        .collect();
    let paths: Vec<&str> = (names.iter().filter_map(|name| arguments.get(name)))
        .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
        .filter_map(Value::as_str)
        .collect();
    check_path_count(paths.len())?;
    Ok(paths.into_iter().map(str::to_owned).collect())
}

/// Holds a call to the limit on paths, before any is resolved.
///
/// # Errors
/// If there are more than 1,000.
pub fn check_path_count(paths: usize) -> Result<(), Denial> {
    if paths > MOST_PATHS {
        return Err(Denial::new(Reason::TooComplex, "the call names more than 1,000 paths"));
    }
    Ok(())
}

fn unresolved(path: &str, why: &io::Error) -> Denial {
    refuse(path, &format!("cannot be resolved: {why}"))
}

fn refuse(path: &str, why: &str) -> Denial {
    Denial::new(Reason::Workspace, format!("path {} {why}", quote(path)))
}

fn into_text(path: PathBuf) -> io::Result<String> {
    path.into_os_string().into_string().map_err(|_| refusal("its real path is not UTF-8"))
}

fn refusal(why: &'static str) -> io::Error {
    io::Error::other(why)
}
