//! Just enough of an MCP client to get a server's tools.

use std::process::{ChildStdin, Command};
use std::thread;
use std::time::Duration;

use axum::http::header::ACCEPT;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method};
use serde_json::{Value, json};
use sse_core::SseEvent;
use subgrant::text::quote;
use tokio::sync::mpsc;

use crate::lines::Lines;
use crate::message::{INITIALIZED, PROTOCOL_VERSION};
use crate::stdio::Server;
use crate::upstream::Content;
use crate::{Error, Upstream, headers, limits, lines, rpc};

const DEADLINE: Duration = Duration::from_secs(60);
const MOST_PAGES: usize = 1_000;
const LAST_REVISION_WITH_SESSIONS: &str = "2025-11-25";

/// Where a server is.
#[derive(Debug)]
pub enum Source {
    /// It is started by this command, and speaks on standard input and output.
    Stdio(Box<Command>),
    /// It speaks Streamable HTTP.
    Http(Upstream),
}

/// Each tool's description, under whichever revision the server speaks.
pub(crate) async fn tools(source: Source) -> Result<Vec<Value>, Error> {
    let mut client = Client::open(source)?;
    in_time(async {
        let params = client.start().await?;
        client.list(params).await
    })
    .await
}

/// The same from a server that is known to need no session.
pub(crate) async fn stateless_tools(upstream: Upstream) -> Result<Vec<Value>, Error> {
    let mut client = Client::open(Source::Http(upstream))?;
    let params = client.go_stateless();
    in_time(client.list(params)).await
}

async fn in_time<T>(listing: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let listed = tokio::time::timeout(DEADLINE, listing).await;
    listed.unwrap_or_else(|_| Err(failure("gave no list of tools within 60 seconds")))
}

struct Client {
    link: Link,
    last_id: u32,
}

enum Link {
    Stdio { _server: Server, input: ChildStdin, output: mpsc::Receiver<Vec<u8>> },
    Http { upstream: Upstream, headers: HeaderMap },
}

impl Client {
    fn open(source: Source) -> Result<Self, Error> {
        Ok(Self { link: Link::open(source)?, last_id: 0 })
    }

    async fn list(&mut self, mut params: Value) -> Result<Vec<Value>, Error> {
        let mut tools = Vec::new();
        for _ in 0..MOST_PAGES {
            let mut answer = self.ask("tools/list", &params).await?;
            let Some(Value::Array(page)) = answer.pointer_mut("/result/tools") else {
                let why = answer["error"]["message"].as_str().unwrap_or_default();
                return Err(failure(&format!("did not list its tools: {}", quote(why))));
            };
            tools.append(page);
            match &answer["result"]["nextCursor"] {
                Value::Null => return Ok(tools),
                cursor => params["cursor"] = cursor.clone(),
            }
        }
        Err(failure("lists its tools on more than 1,000 pages"))
    }

    /// Agrees on a revision, and gives the params that each request needs under it.
    async fn start(&mut self) -> Result<Value, Error> {
        let hello = json!({
            "protocolVersion": LAST_REVISION_WITH_SESSIONS,
            "capabilities": {},
            "clientInfo": {"name": "subgrant", "version": env!("CARGO_PKG_VERSION")},
        });
        let answer = self.ask("initialize", &hello).await?;
        let Some(agreed) = answer["result"]["protocolVersion"].as_str() else {
            return Ok(self.go_stateless());
        };
        self.link.set_header(headers::REVISION, agreed);
        self.link.send(rpc::notification(INITIALIZED), None).await?;
        Ok(json!({}))
    }

    fn go_stateless(&mut self) -> Value {
        self.link.set_header(headers::REVISION, headers::FIRST_STATELESS_REVISION);
        self.link.set_header(headers::METHOD, "tools/list");
        json!({"_meta": {
            PROTOCOL_VERSION: headers::FIRST_STATELESS_REVISION,
            "io.modelcontextprotocol/clientCapabilities": {},
        }})
    }

    async fn ask(&mut self, method: &str, params: &Value) -> Result<Value, Error> {
        self.last_id += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        let answer = self.link.send(request.to_string(), Some(self.last_id)).await?;
        answer.ok_or_else(|| failure(&format!("gave no answer to {method}")))
    }
}

impl Link {
    fn open(source: Source) -> Result<Self, Error> {
        Ok(match source {
            Source::Stdio(command) => {
                let (server, input, stdout) = Server::start(*command)?;
                let (sender, output) = mpsc::channel(1);
                thread::spawn(move || {
                    let mut lines = Lines::new(stdout, limits::RESPONSE_BYTES);
                    while let Some(Ok(line)) = lines.next()
                        && sender.blocking_send(line.to_vec()).is_ok()
                    {}
                });
                Self::Stdio { _server: server, input, output }
            }
            Source::Http(upstream) => {
                let accept = (ACCEPT, HeaderValue::from_static(headers::JSON_OR_EVENTS));
                Self::Http { upstream, headers: HeaderMap::from_iter([accept]) }
            }
        })
    }

    fn set_header(&mut self, name: HeaderName, text: &str) {
        if let Self::Http { headers, .. } = self {
            headers.insert(name, headers::encode(text));
        }
    }

    /// Sends a message and, if it has an id, waits for its answer.
    async fn send(&mut self, message: String, id: Option<u32>) -> Result<Option<Value>, Error> {
        let answer = |bytes: &[u8]| {
            let message = serde_json::from_slice::<Value>(bytes).ok()?;
            (message["id"] == id? && message.get("method").is_none()).then_some(message)
        };
        let mut found = None;
        match self {
            Self::Stdio { input, output, .. } => {
                lines::write(&mut *input, &message).map_err(|_| failure("has ended"))?;
                while id.is_some() && found.is_none() {
                    found = answer(&output.recv().await.ok_or_else(|| {
                        failure("has ended, or sent a message longer than 64 MiB")
                    })?);
                }
            }
            Self::Http { upstream, headers } => {
                let reply = upstream.send(Method::POST, headers.clone(), message.into()).await?;
                let session = reply.headers.get(headers::SESSION).cloned();
                headers.extend(session.map(|id| (headers::SESSION, id)));
                match reply.content {
                    Content::Whole(bytes) => found = answer(&bytes),
                    Content::Events(mut events) => {
                        while found.is_none()
                            && let Some(event) = events.next().await?
                        {
                            if let SseEvent::Message(event) = event {
                                found = answer(event.data.as_bytes());
                            }
                        }
                    }
                }
            }
        }
        Ok(found)
    }
}

pub(crate) fn failure(what: &str) -> Error {
    Error::Server(format!("the server {what}"))
}
