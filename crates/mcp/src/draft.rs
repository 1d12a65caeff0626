//! Drafts a catalog from what a server says about its tools.

use std::collections::BTreeMap;

use serde_json::Value;
use subgrant::text::{printable, quote};
use toml_writer::{ToTomlKey, ToTomlValue};

use crate::{Error, Source, listing};

const PREAMBLE: &str = "\
# A draft from the server's own word. Check each guess against what the tool really does, then take
# away its `#`. Until then the fact is unknown, and a token that limits it is denied the tool.
# Delete a table to deny its tool to every token.
";
const PATH_WORDS: [&str; 7] = ["path", "file", "dir", "folder", "source", "destination", "cwd"];

/// Asks a server for its tools, and writes a catalog for a person to review.
///
/// # Errors
/// If the server cannot be started or reached, or gives no list within 60 seconds.
pub async fn draft_catalog(source: Source) -> Result<String, Error> {
    let mut tables = BTreeMap::new();
    for tool in listing::tools(source).await? {
        let name = tool["name"].as_str().unwrap_or_default();
        // A name that cannot be shown as it is cannot be reviewed.
        if printable(name) != name || tables.insert(name.to_owned(), table(name, &tool)).is_some() {
            return Err(listing::failure(&format!("lists {} twice or unreadably", quote(name))));
        }
    }
    Ok([PREAMBLE.to_owned()].into_iter().chain(tables.into_values()).collect::<Vec<_>>().join("\n"))
}

/// A server's hints are not trusted, so every fact that comes from them is a comment.
fn table(name: &str, tool: &Value) -> String {
    let hints = &tool["annotations"];
    let (tier, claim) = if hints["readOnlyHint"] == true {
        (1, "says that it only reads")
    } else if hints["destructiveHint"] == false {
        (2, "says that it writes but destroys nothing")
    } else {
        (3, "does not say that it is harmless")
    };
    let arguments = tool["inputSchema"]["properties"].as_object().into_iter().flatten();
    let (paths, others): (Vec<&str>, Vec<&str>) =
        arguments.map(|(name, _)| name.as_str()).partition(|name| looks_like_path(name));
    let others = if others.is_empty() { "none".into() } else { others.join(", ") };
    let comments = [
        quote(tool["description"].as_str().unwrap_or("no description")),
        format!("scope = {}", name.to_toml_value()),
        format!("tier = {tier}  # the server {claim}"),
        format!("paths = {}  # other arguments: {others}", paths.to_toml_value()),
        "cost = \"0\"".into(),
    ];
    let comments = comments.map(|comment| format!("# {}\n", printable(&comment))).concat();
    format!("[tools.{}]\n{comments}", name.to_toml_key())
}

fn looks_like_path(argument: &str) -> bool {
    let argument = argument.to_lowercase();
    PATH_WORDS.iter().any(|word| argument.contains(word))
}
