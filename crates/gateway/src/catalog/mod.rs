//! The operator's statement of what each tool, resource, prompt and route is.

mod entry;
mod file;
mod resource;
mod route;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use subgrant::text::quote;
use subgrant::{Denial, Reason};
use subgrant_host::Stamp;

pub(crate) use self::entry::Entry;
pub use self::file::CatalogError;
use self::resource::Resources;
pub(crate) use self::route::Request;
use self::route::Routes;
use crate::call::{PROMPT_PREFIX, READ_RESOURCE};
use crate::{Call, Kind};

/// Turns calls into actions. What it does not list is denied.
#[derive(Debug, Clone, Default)]
pub struct Catalog {
    /// Whether it stands in for a missing catalog.
    names_only: bool,
    tools: BTreeMap<String, Entry>,
    resources: Resources,
    prompts: BTreeMap<String, Entry>,
    routes: Routes,
    /// The state of the file that it was read from.
    pub(crate) stamp: Option<Stamp>,
}

/// What a catalog says about one call.
pub(crate) struct Facts<'a> {
    pub scope: &'a str,
    pub entry: &'a Entry,
    /// The paths that it touches, as the agent wrote them; none if that is not known.
    pub paths: Option<Vec<String>>,
    /// For a route, what its target holds.
    pub request: Option<Request>,
}

impl Facts<'_> {
    pub fn touches_paths(&self) -> bool {
        self.paths.as_ref().is_some_and(|paths| !paths.is_empty())
    }
}

impl Catalog {
    /// Stands in for a missing catalog: a tool's name is its scope and nothing else is known, so a
    /// token that limits tier, paths, classes or money denies. It has no routes.
    pub fn none() -> Self {
        Self { names_only: true, ..Self::default() }
    }

    /// The usual tools of a coding agent: `Read`, `Write`, `Edit`, `Bash` and their kin.
    pub fn coding_agent() -> &'static Self {
        static SHIPPED: LazyLock<Catalog> = LazyLock::new(|| {
            let text = include_str!("../../catalogs/coding-agent.toml");
            text.parse().expect("a test parses the shipped catalog")
        });
        &SHIPPED
    }

    /// The facts of a call, or why there are none.
    pub(crate) fn facts<'a>(&'a self, call: &'a Call) -> Result<Facts<'a>, Denial> {
        if call.kind == Kind::Route {
            let (entry, request) = self.routes.find(call)?;
            let paths = entry.paths_in(&request.arguments)?;
            let scope = entry.scope().unwrap_or(&call.name);
            return Ok(Facts { scope, entry, paths, request: Some(request) });
        }
        let key = match call.kind {
            Kind::Resource if call.name == READ_RESOURCE => {
                call.arguments.get("uri").and_then(|uri| uri.as_str())
            }
            Kind::Prompt => call.name.strip_prefix(PROMPT_PREFIX),
            Kind::Tool | Kind::Hook => Some(call.name.as_str()),
            Kind::Resource | Kind::Route | Kind::Request => None,
        };
        let key = key.ok_or_else(|| unlisted("call", &call.name))?;
        let entry = self.entry(call.kind, key)?;
        let file = if call.kind == Kind::Resource { resource::file_path(key)? } else { None };
        let paths = match file {
            Some(path) => Some(vec![path]),
            None => entry.paths_in(&call.arguments)?,
        };
        Ok(Facts { scope: entry.scope().unwrap_or(&call.name), entry, paths, request: None })
    }

    /// The entry for a tool's name, a resource's URI or a prompt's name.
    pub(crate) fn entry(&self, kind: Kind, key: &str) -> Result<&Entry, Denial> {
        let (what, entry) = match kind {
            Kind::Hook if self.names_only => return Self::coding_agent().entry(kind, key),
            Kind::Tool | Kind::Hook if !is_reserved(key) => ("tool", self.tools.get(key)),
            Kind::Resource => ("resource", self.resources.find(key)?),
            Kind::Prompt => ("prompt", self.prompts.get(key)),
            _ => {
                return Err(Denial::new(
                    Reason::UnknownTool,
                    format!("no tool may be named {}", quote(key)),
                ));
            }
        };
        entry.or(self.names_only.then(Entry::unknown)).ok_or_else(|| unlisted(what, key))
    }
}

/// Whether a tool of this name would share scopes, proofs or approvals with another kind of call.
fn is_reserved(tool: &str) -> bool {
    tool.is_empty()
        || tool == READ_RESOURCE
        || tool.contains(" /")
        || [PROMPT_PREFIX, "subgrant."].iter().any(|prefix| tool.starts_with(prefix))
}

fn unlisted(what: &str, name: &str) -> Denial {
    Denial::new(
        Reason::UnknownTool,
        format!("the catalog does not list the {what} {}", quote(name)),
    )
}
