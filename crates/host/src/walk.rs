//! Follows a path through the file system, a name at a time.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use unicode_normalization::UnicodeNormalization;

/// Linux's own limit.
const MOST_LINKS: usize = 40;
/// All of ASCII that another character normalises to: the Kelvin sign, and two Greek marks.
const ASCII_WITH_TWINS: [char; 3] = [';', 'K', '`'];

/// The file system, for one decision. It lists no directory twice, however many paths miss in it.
#[derive(Default)]
pub(crate) struct Disk {
    /// The names in each directory, in normal form C.
    listings: Mutex<HashMap<PathBuf, HashSet<String>>>,
}

impl Disk {
    /// Like `realpath`, but it goes on past names that do not exist, and follows a dangling link,
    /// since writing to one creates its target.
    pub fn follow(&self, absolute: &Path) -> io::Result<PathBuf> {
        let mut walk = Walk { disk: self, real: PathBuf::new(), missing: 0, links: 0 };
        walk.along(absolute)?;
        Ok(walk.real)
    }

    /// Whether a tool that falls back on Unicode equivalence would take another entry for `missing`.
    fn has_twin(&self, directory: &Path, missing: &OsStr) -> bool {
        if missing.to_str().is_some_and(|name| name.is_ascii() && !name.contains(ASCII_WITH_TWINS))
        {
            return false;
        }
        let normal = |name: &OsStr| name.to_string_lossy().nfc().collect::<String>();
        let list = || {
            let entries = fs::read_dir(directory).into_iter().flatten().flatten();
            entries.map(|entry| normal(&entry.file_name())).collect()
        };
        let mut listings = self.listings.lock().unwrap_or_else(PoisonError::into_inner);
        listings.entry(directory.to_owned()).or_insert_with(list).contains(&normal(missing))
    }
}

struct Walk<'a> {
    disk: &'a Disk,
    real: PathBuf,
    /// How many of the last names in `real` do not exist. Nothing below one needs a look.
    missing: usize,
    links: usize,
}

impl Walk<'_> {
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
                Err(_) if self.disk.has_twin(&self.real, name) => {
                    return Err(io::Error::other(
                        "an existing name differs from it only in Unicode form",
                    ));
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
            Err(io::Error::other("a link in /proc differs between processes"))
        } else if self.links > MOST_LINKS {
            Err(io::Error::other("it has too many symlinks"))
        } else {
            self.along(target)
        }
    }
}

#[test]
fn no_other_ascii_character_has_a_twin() {
    let normal = ('\u{80}'..=char::MAX).map(|c| c.nfc().collect::<String>());
    let mut twins: Vec<char> = normal.filter(|c| c.is_ascii()).flat_map(|c| c.parse()).collect();
    twins.sort_unstable();
    assert_eq!(twins, ASCII_WITH_TWINS);
}
