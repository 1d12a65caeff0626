//! Runs the `subgrant` binary in a temporary home. A test binary takes it in with
//! `#[path = "../support/mod.rs"] mod support;`.
#![allow(dead_code, reason = "each test binary uses a part")]
#![allow(clippy::unwrap_used)]

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs, thread};

use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_subgrant");

/// A machine on which Subgrant has never run: `SUBGRANT_HOME` and, beside it, a working directory.
pub struct Machine {
    root: PathBuf,
    _directory: TempDir,
}

impl Machine {
    pub fn new() -> Self {
        let directory = TempDir::new().unwrap();
        let root = directory.path().canonicalize().unwrap();
        fs::create_dir(root.join("work")).unwrap();
        Self { root, _directory: directory }
    }

    /// `SUBGRANT_HOME`, which the first command makes.
    pub fn home(&self) -> PathBuf {
        self.root.join("subgrant")
    }

    /// The working directory of every command, and its `HOME`.
    pub fn work(&self) -> PathBuf {
        self.root.join("work")
    }

    /// Writes a file below the working directory, and gives its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.work().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Any program, in this machine's environment and with `subgrant` on its `PATH`.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os() {
            if name.to_string_lossy().starts_with("SUBGRANT_") {
                command.env_remove(name);
            }
        }
        let path = env::var_os("PATH").unwrap_or_default();
        let own = Path::new(BINARY).parent().unwrap().to_owned();
        command
            .env("PATH", env::join_paths([own].into_iter().chain(env::split_paths(&path))).unwrap())
            .env("SUBGRANT_HOME", self.home())
            .env("HOME", self.work())
            .current_dir(self.work());
        command
    }

    /// The binary with these arguments, split as a shell would: `"mint --purpose 'two words'"`.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(shlex::split(arguments).expect("the quotes are balanced"));
        command
    }

    /// Runs the binary to its end, with `input` on standard input.
    pub fn run(&self, arguments: &str, input: impl AsRef<[u8]>) -> Outcome {
        Outcome::of(&mut self.command(arguments), input)
    }

    /// Runs a script in bash, which stops at the first command that fails.
    pub fn shell(&self, script: &str) -> Outcome {
        Outcome::of(self.program("bash").args(["-euo", "pipefail", "-c", script]), "")
    }

    /// A root token for the subject `alice`: `mint("--agent lead --scope Read --ttl 1h")`.
    pub fn mint(&self, flags: &str) -> String {
        self.run(&format!("mint --subject alice {flags}"), "").ok()
    }

    /// A child of a bearer token: `delegate(&lead, "--agent worker --tier 1")`.
    pub fn delegate(&self, parent: &str, flags: &str) -> String {
        self.run(&format!("delegate {flags}"), parent).ok()
    }

    /// The records in the audit log.
    pub fn audit(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.home().join("audit.jsonl")).unwrap();
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// How a command ended.
#[derive(Debug)]
pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// Runs `command` to its end, with `input` on standard input.
    pub fn of(command: &mut Command, input: impl AsRef<[u8]>) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
        thread::scope(|scope| {
            // A command may end without reading all of its input.
            scope.spawn(move || stdin.write_all(input).ok());
            child.wait_with_output().unwrap().into()
        })
    }

    /// What it printed, trimmed. It must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{self:#?}");
        self.stdout.trim().to_owned()
    }

    /// What it printed, as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    /// Asserts its status, and that it said `words` on either stream.
    #[track_caller]
    pub fn ends(&self, status: i32, words: &str) {
        let said = self.stdout.contains(words) || self.stderr.contains(words);
        assert!(self.status == status && said, "expected {status} and {words:?}: {self:#?}");
    }
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        Self {
            status: output.status.code().expect("no signal ended it"),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}
