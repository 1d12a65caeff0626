//! Absolute POSIX paths, compared by whole components with no look at a file system.

use std::borrow::Cow;

/// The path with `.`, `..` and extra slashes resolved; none if it is relative or holds NUL.
#[inline]
pub fn clean(path: &str) -> Option<Cow<'_, str>> {
    if is_clean(path) {
        return Some(path.into());
    }
    if !path.starts_with('/') || path.contains('\0') {
        return None;
    }
    let mut components = Vec::new();
    for component in path.split('/') {
        match component {
            "" | "." => {}
            ".." => drop(components.pop()),
            name => components.push(name),
        }
    }
    Some(format!("/{}", components.join("/")).into())
}

/// Whether `path` is `directory` or lies below it. Both must be [`clean`].
#[inline]
pub fn contains(directory: &str, path: &str) -> bool {
    path.strip_prefix(directory)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || directory == "/")
}

#[inline]
pub(crate) fn is_clean(path: &str) -> bool {
    let bytes = path.as_bytes();
    let Some(below_root) = bytes.strip_prefix(b"/") else {
        return false;
    };
    // Most paths have no slash before a dot or another slash, which one pass without branches shows.
    let is_plain = |plain, (&before, &byte): (&u8, &u8)| {
        plain & (byte != 0) & ((before != b'/') | (byte > b'/'))
    };
    bytes.iter().zip(below_root).fold(!below_root.ends_with(b"/"), is_plain)
        || below_root
            .split(|&byte| byte == b'/')
            .all(|name| !matches!(name, b"" | b"." | b"..") && !name.contains(&0))
}
