//! Finds the file that a tool would really reach by a path, or refuses to guess.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::{env, fs};

use serde_json::Value;
use subgrant::text::quote;
use subgrant::{Arguments, Caveats, Denial, Reason, path};
use unicode_normalization::UnicodeNormalization;

use crate::Error;

/// Linux's own limits.
const LONGEST_PATH: usize = 4096;
const MOST_LINKS: usize = 40;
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
        self.protected
            .push(follow(&absolute).and_then(into_text).map_err(Error::io("resolve", secret))?);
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
        if paths.len() > MOST_PATHS {
            return Err(Denial::new(Reason::TooComplex, "the call names more than 1,000 paths"));
        }
        let refuse = |path: &str, why: &str| {
            Denial::new(Reason::Workspace, format!("path {} {why}", quote(path)))
        };
        let mut touched = Vec::new();
        for path in paths.iter().map(AsRef::as_ref) {
            let found = self.real(path).and_then(|real| Ok([Some(real), self.final_link(path)?]));
            let found = found.map_err(|why| refuse(path, &format!("cannot be resolved: {why}")))?;
            for real in found.into_iter().flatten() {
                let reaches = |secret: &String| {
                    path::contains(secret, &real) || recursive && path::contains(&real, secret)
                };
                if self.protected.iter().any(reaches) {
                    return Err(refuse(path, "reaches Subgrant's own files"));
                }
                touched.push(real);
            }
        }
        Ok(touched)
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

    /// The function for [`Action::resolver`](subgrant::Action::resolver).
    pub fn resolver(&self) -> impl Fn(&str) -> Option<String> + Sync {
        |path| self.resolve(path).ok()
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
        self.real(path).map_err(|why| {
            Error::Unresolved(format!("path {} cannot be resolved: {why}", quote(path)))
        })
    }

    fn real(&self, path: &str) -> io::Result<String> {
        let absolute = into_text(self.absolute(path)?)?;
        // Some tools drop `a/..` as text, and the kernel follows `a` first.
        let as_text =
            path::clean(&absolute).ok_or_else(|| refusal("it is not absolute, or holds NUL"))?;
        let real = follow(Path::new(&*as_text))?;
        if absolute.contains("/..") && follow(Path::new(&absolute))? != real {
            return Err(refusal("it has .. after a symlink, which tools read in two ways"));
        }
        into_text(real)
    }

    /// Where the link lies, if the last name in `path` is one.
    fn final_link(&self, path: &str) -> io::Result<Option<String>> {
        let absolute = into_text(self.absolute(path)?)?;
        let named = PathBuf::from(&*path::clean(&absolute).unwrap_or_default());
        match named.parent().zip(named.file_name()).filter(|_| named.is_symlink()) {
            Some((folder, name)) => into_text(follow(folder)?.join(name)).map(Some),
            None => Ok(None),
        }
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

/// Like `realpath`, but it goes on past names that do not exist, and follows a dangling link,
/// since writing to one creates its target.
fn follow(absolute: &Path) -> io::Result<PathBuf> {
    let mut walk = Walk::default();
    walk.along(absolute)?;
    Ok(walk.real)
}

#[derive(Default)]
struct Walk {
    real: PathBuf,
    /// How many of the last names in `real` do not exist. Nothing below one needs a look.
    missing: usize,
    links: usize,
}

impl Walk {
    fn along(&mut self, path: &Path) -> io::Result<()> {
        for component in path.components() {
            match component {
                Component::ParentDir => {
                    self.real.pop();
                    self.missing = self.missing.saturating_sub(1);
                }
                Component::CurDir => {}
                Component::RootDir | Component::Prefix(_) => self.real.push(component),
                Component::Normal(name) => self.enter(name)?,
            }
        }
        Ok(())
    }

    fn enter(&mut self, name: &OsStr) -> io::Result<()> {
        if self.missing > 0 {
            self.missing += 1;
        } else {
            match fs::read_link(self.real.join(name)) {
                Ok(target) => return self.through_link(&target),
                // It is there, and is no link.
                Err(error) if error.kind() == ErrorKind::InvalidInput => {}
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                Err(_) if has_twin(&self.real, name) => {
                    return Err(refusal("an existing name differs from it only in Unicode form"));
                }
                Err(_) => self.missing = 1,
            }
        }
        self.real.push(name);
        Ok(())
    }

    fn through_link(&mut self, target: &Path) -> io::Result<()> {
        self.links += 1;
        if self.real.starts_with("/proc") {
            Err(refusal("a link in /proc differs between processes"))
        } else if self.links > MOST_LINKS {
            Err(refusal("it has too many symlinks"))
        } else {
            self.along(target)
        }
    }
}

/// Whether a tool that falls back on Unicode equivalence would take another entry for `missing`.
fn has_twin(directory: &Path, missing: &OsStr) -> bool {
    let missing = missing.to_string_lossy();
    let mut entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.any(|entry| {
        let name = entry.file_name();
        let name = name.to_string_lossy();
        !(name.is_ascii() && missing.is_ascii()) && name.nfc().eq(missing.nfc())
    })
}

fn into_text(path: PathBuf) -> io::Result<String> {
    path.into_os_string().into_string().map_err(|_| refusal("its real path is not UTF-8"))
}

fn refusal(why: &'static str) -> io::Error {
    io::Error::other(why)
}
