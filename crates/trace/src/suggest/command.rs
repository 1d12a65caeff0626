//! A suggestion as a command that is safe both to paste into a shell and to show in a terminal.

use std::fmt::{self, Write};

use subgrant::format_duration;
use subgrant::text::{printable, redact};

use super::Suggestion;

impl fmt::Display for Suggestion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let caveats = &self.caveats;
        f.write_str("subgrant delegate")?;
        flag(f, "agent", [&self.agent])?;
        flag(f, "purpose", self.purpose.iter().filter(|purpose| !purpose.contains('\0')))?;
        flag(f, "scope", caveats.scopes.iter().flatten())?;
        flag(f, "tier", caveats.tier)?;
        flag(f, "audience", caveats.audience.iter().flatten())?;
        flag(f, "workspace", caveats.workspace.iter().flatten())?;
        flag(f, "exclude", &caveats.exclude)?;
        flag(f, "class", caveats.classes.iter().map(|(name, cap)| format!("{name}={cap}")))?;
        flag(f, "arg", &caveats.args)?;
        flag(f, "ttl", [format_duration(self.ttl).replace(' ', "")])?;
        flag(f, "max-depth", caveats.max_depth)?;
        flag(f, "steps", caveats.steps)?;
        flag(f, "budget", caveats.budget)?;
        flag(f, "rate", caveats.rate)?;
        flag(f, "escalate-at", caveats.escalate_at)?;
        flag(f, "approve", &caveats.approve)?;
        // A range or a rounded lifetime may reach past the parent's, which still holds.
        f.write_str(if caveats.bound { " --bound --clamp" } else { " --clamp" })
    }
}

fn flag(
    f: &mut fmt::Formatter<'_>,
    name: &str,
    values: impl IntoIterator<Item: ToString>,
) -> fmt::Result {
    values.into_iter().try_for_each(|value| {
        let value = redact(&value.to_string()).into_owned();
        let separator = if value.starts_with('-') { '=' } else { ' ' };
        write!(f, " --{name}{separator}{}", word(&value))
    })
}

/// One shell word. Text that could steer a terminal is left for `printf` to spell out.
fn word(text: &str) -> String {
    if let Some(quoted) = shlex::try_quote(text).ok().filter(|_| printable(text) == text) {
        return quoted.into_owned();
    }
    // A command substitution drops the newlines at its end.
    let body = text.trim_end_matches('\n');
    let mut word = String::from("\"$(printf '");
    for byte in body.bytes() {
        if byte.is_ascii_alphanumeric() || b" ./_:,".contains(&byte) {
            word.push(byte.into());
        } else {
            let _ = write!(word, "\\{byte:03o}");
        }
    }
    format!("{word}'){}\"", &text[body.len()..])
}
