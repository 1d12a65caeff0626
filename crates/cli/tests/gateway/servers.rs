//! Servers on loopback, which end with their test or, at the latest, after two minutes.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{BINARY, Machine};

pub const CATALOG: &str = r#"
[tools.read]
scope = "fs.read"
tier = 1
paths = ["path"]
cost = "0"

[tools.pay]
tier = 3
paths = []
cost = "1"
log = ["n"]
"#;

pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Starts a program, and waits until it has printed `ready`.
    pub fn start(
        machine: &Machine,
        program: &str,
        arguments: &str,
        store: &str,
        ready: &str,
    ) -> Self {
        let (_, log) = tempfile::NamedTempFile::new_in(machine.work()).unwrap().keep().unwrap();
        let file = File::options().append(true).open(&log).unwrap();
        let mut command = machine.program("timeout");
        command.args(["--foreground", "120", program]).args(shlex::split(arguments).unwrap());
        command
            .env("SUBGRANT_STORE", store)
            .stdin(Stdio::null())
            .stdout(file.try_clone().unwrap())
            .stderr(file);
        let mut process = Self { child: command.spawn().unwrap(), log };
        eventually(|| {
            assert!(
                process.child.try_wait().unwrap().is_none(),
                "{program} ended: {}",
                process.log()
            );
            process.log().lines().any(|line| line.contains(ready)) && process.log().ends_with('\n')
        });
        process
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn terminate(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            Command::new("sh").args(["-c", &format!("kill {}", self.child.id())]).status().unwrap();
        }
    }

    pub fn wait(&mut self) -> ExitStatus {
        self.child.wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.terminate();
        self.wait();
    }
}

/// A running `subgrant serve`. Mint a token first, so that there is a keyring.
pub struct Service {
    pub process: Process,
    pub url: String,
    client: ureq::Agent,
}

impl Service {
    /// With [`CATALOG`], on the home's SQLite store.
    pub fn start(machine: &Machine, flags: &str) -> Self {
        Self::on_store(machine, flags, "")
    }

    pub fn on_store(machine: &Machine, flags: &str, store: &str) -> Self {
        if !machine.work().join("catalog.toml").exists() {
            machine.write("catalog.toml", CATALOG);
        }
        Self::bare(machine, &format!("--catalog catalog.toml {flags}"), store)
    }

    pub fn bare(machine: &Machine, flags: &str, store: &str) -> Self {
        let arguments = format!("serve --listen 127.0.0.1:0 {flags}");
        let process = Process::start(machine, BINARY, &arguments, store, "listening on ");
        let url = process.log().split_whitespace().last().unwrap().to_owned();
        let client =
            ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
        Self { process, url, client }
    }

    pub fn address(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    pub fn decide(&self, token: &str, tool: &str, arguments: Value) -> Answer {
        self.post(
            "/v1/decide",
            token,
            &[],
            &json!({ "tool": tool, "arguments": arguments }).to_string(),
        )
    }

    pub fn pay(&self, token: &str) -> Answer {
        self.decide(token, "pay", json!({}))
    }

    pub fn post(&self, path: &str, token: &str, headers: &[(&str, &str)], body: &str) -> Answer {
        self.send("POST", path, token, headers, body)
    }

    pub fn get(&self, path: &str, token: &str, headers: &[(&str, &str)]) -> Answer {
        self.send("GET", path, token, headers, ())
    }

    fn send(
        &self,
        method: &str,
        path: &str,
        token: &str,
        headers: &[(&str, &str)],
        body: impl ureq::AsSendBody,
    ) -> Answer {
        let request =
            ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request =
            headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let request =
            request.header("authorization", format!("Bearer {token}")).body(body).unwrap();
        let mut response = self.client.run(request).unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        Answer {
            status: response.status().as_u16(),
            json: serde_json::from_str(&text).unwrap_or_default(),
            text,
        }
    }

    /// A connection on which `bytes` have been sent.
    pub fn raw(&self, bytes: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address()).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
        stream.write_all(bytes.as_bytes()).unwrap();
        stream
    }
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub json: Value,
    pub text: String,
}

impl Answer {
    #[track_caller]
    pub fn allows(&self) {
        assert_eq!((self.status, self.json["decision"].as_str()), (200, Some("allow")), "{self:?}");
    }

    #[track_caller]
    pub fn refuses(&self, status: u16, reason: &str) {
        assert_eq!((self.status, self.json["reason"].as_str()), (status, Some(reason)), "{self:?}");
    }
}

/// All that the server sends until it closes the connection.
pub fn until_closed(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "it never came true");
        thread::sleep(Duration::from_millis(10));
    }
}

pub fn hop_of(token: &str) -> String {
    subgrant::Token::parse(token).unwrap().id().to_string()
}

pub fn expired_token(machine: &Machine) -> String {
    let token = machine.mint("--agent lead --scope * --ttl 1s");
    let expires = subgrant::Token::parse(&token).unwrap().expires();
    eventually(|| subgrant::Timestamp::now() >= expires);
    token
}
