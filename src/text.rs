//! Shows untrusted text to people without letting it steer a terminal or leak a credential.

pub use crate::credential::{holds_credential, redact};

const QUOTED_CHARS: usize = 200;
const LISTED_ITEMS: usize = 12;

/// Escapes control, bidirectional and other invisible characters, and hides credentials.
pub fn printable(text: &str) -> String {
    const HARMLESS: [char; 3] = ['"', '\'', '\\'];
    let text = redact(text);
    if text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        return text.into_owned();
    }
    let mut shown = String::with_capacity(text.len());
    for part in text.split_inclusive(HARMLESS) {
        let body = part.strip_suffix(HARMLESS).unwrap_or(part);
        shown.extend(body.escape_debug());
        shown.push_str(&part[body.len()..]);
    }
    shown
}

/// Puts `text` in double quotes for a message: escaped, without credentials, cut if long.
pub fn quote(text: &str) -> String {
    let text = redact(text);
    match text.char_indices().nth(QUOTED_CHARS) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Joins names for a message, leaving out the tail of a long list.
pub(crate) fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(LISTED_ITEMS).map(printable).collect();
    match (shown.is_empty(), names.count()) {
        (true, _) => "(none)".into(),
        (false, 0) => shown.join(", "),
        (false, more) => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Drops what files and terminals put around a value: white space and a byte-order mark.
pub(crate) fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

/// Makes serde use a type's `Display` and `FromStr`.
macro_rules! serde_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    };
}
pub(crate) use serde_as_text;
