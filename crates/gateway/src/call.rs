//! What an agent sends. It has no place for a tier, a cost or any other fact that a catalog states.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;
use subgrant::{Action, Arguments, Reason};
use zeroize::Zeroizing;

/// The name, and the default scope, of reading any resource.
pub(crate) const READ_RESOURCE: &str = "resources/read";
/// What comes before a prompt's name, so that no prompt passes for a tool.
pub(crate) const PROMPT_PREFIX: &str = "prompts/";
/// The argument that holds the whole of an HTTP request's query.
pub(crate) const QUERY: &str = "?";

/// Which part of a catalog describes a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A tool, by name.
    Tool,
    /// A tool of a coding agent. With no catalog, [`Catalog::coding_agent`](crate::Catalog::coding_agent) applies.
    Hook,
    /// An MCP resource, by URI.
    Resource,
    /// An MCP prompt, by name.
    Prompt,
    /// An HTTP request, by method and target.
    Route,
    /// None: it runs no tool, so the token need only stand.
    Request,
}

/// One call, with the token that came with it. Cloning it does not copy the arguments.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Call {
    #[serde(skip)]
    pub(crate) token: Zeroizing<String>,
    pub(crate) kind: Kind,
    pub(crate) name: String,
    pub(crate) arguments: Arc<Arguments>,
    pub(crate) proof: Option<String>,
    pub(crate) approval: Option<String>,
    pub(crate) refused: Option<(Reason, String)>,
    #[serde(skip)]
    pub(crate) base: Option<PathBuf>,
}

impl Call {
    /// A call to a tool.
    pub fn tool(token: &str, name: &str, arguments: Arguments) -> Self {
        Self::new(token, Kind::Tool, name.into(), arguments)
    }

    /// Reading, or subscribing to, a resource. It is named `resources/read`, with the argument `uri`.
    pub fn resource(token: &str, uri: &str) -> Self {
        let arguments = json!({ "uri": uri }).try_into().unwrap_or_default();
        Self::new(token, Kind::Resource, READ_RESOURCE.into(), arguments)
    }

    /// Getting a prompt. It is named `prompts/NAME`.
    pub fn prompt(token: &str, name: &str, arguments: Arguments) -> Self {
        Self::new(token, Kind::Prompt, format!("{PROMPT_PREFIX}{name}"), arguments)
    }

    /// An HTTP request. It is named by its method, a space and its path. Its query can hold
    /// secrets, so it is an argument, and stays out of the audit log.
    pub fn route(token: &str, method: &str, target: &str) -> Self {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let arguments = if query.is_empty() { json!({}) } else { json!({ QUERY: query }) };
        Self::new(
            token,
            Kind::Route,
            format!("{method} {path}"),
            arguments.try_into().unwrap_or_default(),
        )
    }

    /// A request that runs no tool, such as `tools/list`. It needs no scope and is not charged.
    pub fn request(token: &str, method: &str) -> Self {
        Self::new(token, Kind::Request, method.into(), Arguments::default())
    }

    /// Replaces its arguments with these, which are not copied.
    pub fn sharing(self, arguments: Arc<Arguments>) -> Self {
        Self { arguments, ..self }
    }

    /// Attaches the proof that came with a bound token.
    pub fn proof(self, proof: Option<String>) -> Self {
        Self { proof, ..self }
    }

    /// Attaches a signed approval.
    pub fn approval(self, approval: Option<String>) -> Self {
        Self { approval, ..self }
    }

    /// Says that the tool starts relative paths at `directory`, and `~` at this user's home.
    /// Without it both are refused.
    pub fn base(self, directory: impl Into<PathBuf>) -> Self {
        Self { base: Some(directory.into()), ..self }
    }

    /// Has the gateway deny and audit the call for a reason that only the caller can see.
    /// Put untrusted text in `why` through [`quote`](subgrant::text::quote).
    pub fn refused(self, reason: Reason, why: impl Into<String>) -> Self {
        Self { refused: Some((reason, why.into())), ..self }
    }

    /// What a proof, an approval or a receipt for this call covers. For a route, put its
    /// parameters in place of the arguments.
    pub fn action(&self) -> Action<'_> {
        self.in_scope(&self.name)
    }

    /// Its arguments.
    pub fn arguments(&self) -> &Arguments {
        &self.arguments
    }

    pub(crate) fn new(token: &str, kind: Kind, name: String, arguments: Arguments) -> Self {
        let (token, arguments) = (Zeroizing::new(token.into()), Arc::new(arguments));
        Self {
            token,
            kind,
            name,
            arguments,
            proof: None,
            approval: None,
            refused: None,
            base: None,
        }
    }

    /// A call that a remote gateway sent. It may explain a refusal, but not pass it off as one of
    /// the verifier's own, such as a revocation.
    pub(crate) fn received_with(self, token: &str) -> Self {
        let refused = self.refused.map(|(reason, why)| match reason {
            Reason::UnknownTool | Reason::Holder | Reason::TooComplex => (reason, why),
            _ => (Reason::Argument, why),
        });
        Self { token: Zeroizing::new(token.into()), refused, ..self }
    }

    /// Whether its arguments are so few that no rule can take long over them.
    pub(crate) fn is_small(&self) -> bool {
        serde_json::to_writer(&mut [0; 1024][..], &self.arguments).is_ok()
    }

    /// The action with all that the agent sent, and none of the catalog's facts but the scope.
    pub(crate) fn in_scope<'a>(&'a self, scope: &'a str) -> Action<'a> {
        let action = Action::new(scope).tool(&self.name).arguments(&self.arguments);
        let action = self.proof.iter().fold(action, |action, proof| action.proof(proof));
        self.approval.iter().fold(action, |action, approval| action.approval(approval))
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = subgrant::text::redact(&self.name);
        f.debug_struct("Call")
            .field("kind", &self.kind)
            .field("name", &name)
            .finish_non_exhaustive()
    }
}
