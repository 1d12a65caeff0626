//! Starts the programs on each side of the proxy, and talks to them a line at a time.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::{Value, json};
use subgrant::{Action, Holder, Receipt, Token};

use crate::support::{BINARY, Machine};

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(120);
pub const MODERN: &str = "2026-07-28";

/// A path in the repository, which must exist.
pub fn repository(path: &str) -> String {
    let found = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path);
    assert!(found.exists(), "{path} is missing: run scripts/install-mcp");
    found.display().to_string()
}

pub fn peer(name: &str) -> String {
    repository(&format!("crates/cli/tests/mcp/peers/{name}"))
}

pub fn package(name: &str) -> String {
    repository(&format!(".tools/mcp/node_modules/@modelcontextprotocol/{name}/dist/index.js"))
}

/// A program that lives as long as this value.
pub struct Peer {
    child: Child,
    lines: Receiver<String>,
}

impl Peer {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { lines: lines_of(child.stdout.take().unwrap()), child }
    }

    pub fn send(&mut self, line: impl ToString) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{}", line.to_string()).unwrap();
    }

    #[track_caller]
    pub fn line(&mut self) -> String {
        self.lines.recv_timeout(PATIENCE).expect("the peer prints a line")
    }

    #[track_caller]
    pub fn json(&mut self) -> Value {
        serde_json::from_str(&self.line()).unwrap()
    }

    #[track_caller]
    pub fn ask(&mut self, line: impl ToString) -> Value {
        self.send(line);
        self.json()
    }

    /// Closes its input, and gives all that it has yet to print.
    pub fn rest(mut self) -> Vec<String> {
        self.finish();
        self.lines.iter().collect()
    }

    /// Closes its input, and gives its exit status.
    pub fn finish(&mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

fn lines_of(source: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, lines) = mpsc::channel();
    thread::spawn(move || {
        BufReader::new(source).lines().map_while(Result::ok).try_for_each(|it| sender.send(it))
    });
    lines
}

/// A program that listens on loopback.
pub struct Listener {
    pub url: String,
    pub peer: Peer,
}

impl Listener {
    /// `server.mjs http` or `naive.mjs PORT`.
    pub fn node(machine: &Machine, script: &str, argument: &str) -> Self {
        let mut peer = Peer::start(machine.program("node").arg(peer(script)).arg(argument));
        Self { url: peer.json().as_str().unwrap().into(), peer }
    }

    /// `subgrant serve` with these flags. Its URL has no path.
    pub fn serve(machine: &Machine, flags: &str) -> Self {
        Self::serving(&mut machine.command(&format!("serve --listen 127.0.0.1:0 {flags}")))
    }

    pub fn serving(command: &mut Command) -> Self {
        let mut peer = Peer::start(command.stderr(Stdio::piped()));
        peer.lines = lines_of(peer.child.stderr.take().unwrap());
        let greeting = peer.line();
        let url = greeting.split(' ').find(|word| word.starts_with("http")).expect(&greeting);
        Self { url: url.into(), peer }
    }

    /// `subgrant serve` before this server. Its URL is the MCP endpoint.
    pub fn behind_gateway(&self, machine: &Machine, flags: &str) -> Self {
        let gateway = Self::serve(machine, &format!("--upstream {} {flags}", self.url));
        Self { url: format!("{}/mcp", gateway.url), ..gateway }
    }
}

/// `subgrant mcp` with these flags, around the server that checks nothing.
pub fn wrap_naive(machine: &Machine, token: &str, flags: &str) -> Peer {
    let mut command = machine.command(&format!("mcp {flags} -- node"));
    Peer::start(command.arg(peer("naive.mjs")).env("SUBGRANT_TOKEN", token))
}

/// All that has reached that server, beginning with its environment.
pub fn seen(machine: &Machine) -> String {
    fs::read_to_string(machine.work().join("seen")).unwrap()
}

#[derive(Clone, Copy, Debug)]
pub enum Sdk {
    TypeScript,
    Python,
}

impl Sdk {
    /// The official client, connected as `how` says. Gives the revision that it agreed on too.
    pub fn connect(self, machine: &Machine, how: Value, secrets: &[(&str, &str)]) -> (Peer, Value) {
        let (program, script) = match self {
            Self::TypeScript => ("node".into(), "client.mjs"),
            Self::Python => (repository(".tools/mcp/python/bin/python"), "client.py"),
        };
        let mut command = machine.program(program);
        command.arg(peer(script)).arg(how.to_string()).envs(secrets.iter().copied());
        let mut client = Peer::start(&mut command);
        let revision = client.json();
        (client, revision)
    }
}

/// The words that start `subgrant mcp`.
pub fn proxy_command(arguments: &[&str]) -> Value {
    [BINARY, "mcp"].iter().chain(arguments).copied().collect()
}

pub fn request(id: u32, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

pub fn call(id: u32, tool: &str, arguments: Value) -> Value {
    request(id, "tools/call", json!({"name": tool, "arguments": arguments}))
}

/// Why a tool call was denied, or else its text.
#[track_caller]
pub fn outcome(result: &Value) -> &str {
    let denied = result["_meta"]["subgrant/decision"]["reason"].as_str();
    assert!(denied.is_none() || result["isError"] == true, "{result}");
    denied.or(result["content"][0]["text"].as_str()).unwrap_or_else(|| panic!("{result}"))
}

pub fn revoke(machine: &Machine, token: &str) {
    machine.run(&format!("revoke {}", token.parse::<Token>().unwrap().id()), "").ok();
}

pub fn await_expiry(token: &str) {
    let expiry = token.parse::<Token>().unwrap().expires();
    eventually(|| subgrant::Timestamp::now() > expiry);
}

/// Has `worker` report the receipt in `result`, and `lead` check that it is for this call.
#[track_caller]
pub fn receipt(lead: &str, worker: &str, tool: &str, arguments: Value, result: &Value) -> Receipt {
    let [lead, worker] = [lead, worker].map(|it| Holder::new(it.parse().unwrap()).unwrap());
    let text = result["_meta"]["subgrant/receipt"].as_str().unwrap_or_else(|| panic!("{result}"));
    let report = worker.report("task", &(), &[text]).unwrap();
    let report = lead.verify_report::<()>(&report, &worker.token().id(), "task").unwrap();
    let receipt = report.receipts[0].clone();
    assert!(receipt.is_for(&Action::new(tool).arguments(&arguments.try_into().unwrap())));
    receipt
}

#[track_caller]
pub fn eventually(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "it never happened");
        thread::sleep(Duration::from_millis(20));
    }
}
