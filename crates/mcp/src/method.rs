//! The methods that a client may send. Any other is refused.

use subgrant_gateway::Kind;

/// What a method does, and so what it takes to send it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Method {
    /// A request that runs nothing and shows nothing that a scope guards.
    Harmless,
    Notification,
    List(Kind),
    ListTasks,
    CallTool,
    GetPrompt,
    ReadResource,
    Subscribe,
    Listen,
    Complete,
    UseTask,
    TaskResult,
}

impl Method {
    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "initialize"
            | "server/discover"
            | "ping"
            | "logging/setLevel"
            | "resources/unsubscribe" => Self::Harmless,
            "notifications/initialized"
            | "notifications/cancelled"
            | "notifications/progress"
            | "notifications/tasks/status" => Self::Notification,
            "tools/list" => Self::List(Kind::Tool),
            "prompts/list" => Self::List(Kind::Prompt),
            "resources/list" | "resources/templates/list" => Self::List(Kind::Resource),
            "tasks/list" => Self::ListTasks,
            "tools/call" => Self::CallTool,
            "prompts/get" => Self::GetPrompt,
            "resources/read" => Self::ReadResource,
            "resources/subscribe" => Self::Subscribe,
            "subscriptions/listen" => Self::Listen,
            "completion/complete" => Self::Complete,
            "tasks/get" | "tasks/update" | "tasks/cancel" => Self::UseTask,
            "tasks/result" => Self::TaskResult,
            _ => return None,
        })
    }

    /// All the parameters that it may have, if a decision rests on any. Some servers would take
    /// `Arguments` for `arguments`, so a parameter that was not checked must not reach them.
    pub(crate) fn parameters(self) -> Option<&'static [&'static str]> {
        Some(match self {
            Self::Harmless | Self::Notification | Self::List(_) | Self::ListTasks => return None,
            Self::CallTool | Self::GetPrompt => {
                &["_meta", "name", "arguments", "task", "inputResponses", "requestState"]
            }
            Self::ReadResource => &["_meta", "uri", "inputResponses", "requestState"],
            Self::Subscribe => &["_meta", "uri"],
            Self::Listen => &["_meta", "notifications"],
            Self::Complete => &["_meta", "ref", "argument", "context"],
            Self::UseTask | Self::TaskResult => &["_meta", "taskId", "inputResponses"],
        })
    }

    /// The parameter that the `Mcp-Name` header repeats.
    pub(crate) fn naming_parameter(self) -> Option<&'static str> {
        match self {
            Self::CallTool | Self::GetPrompt => Some("name"),
            Self::ReadResource => Some("uri"),
            Self::UseTask | Self::TaskResult => Some("taskId"),
            _ => None,
        }
    }
}
