//! Other processes: this binary again, running one ignored test.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use subgrant::{Keyring, Token};

use super::World;

const MARK: &str = "report: ";

pub struct Worker {
    process: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Worker {
    /// The command that runs `test`. A write past a size limit is then an error, not a signal.
    pub fn command(test: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", r#"trap '' XFSZ; exec "$@""#, "sh"]);
        command.arg(std::env::current_exe().unwrap());
        command.args([test, "--exact", "--ignored", "--nocapture"]);
        command
    }

    pub fn start(mut command: Command, url: &str, keyring: &Keyring, token: &Token) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut worker = Self { process, output };
        let orders = (url, keyring.expose_json().to_string(), token.expose());
        worker.send(&serde_json::to_string(&orders).unwrap());
        worker
    }

    pub fn send(&mut self, line: &str) {
        writeln!(self.process.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    pub fn kill(&mut self) {
        self.process.kill().unwrap();
    }

    /// The rest of its reports, once it has passed.
    pub fn finish(mut self) -> Vec<String> {
        let reports = self.by_ref().collect();
        assert!(self.process.wait().unwrap().success());
        reports
    }
}

impl Iterator for Worker {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        self.output.find_map(|line| Some(line.unwrap().split_once(MARK)?.1.to_owned()))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.kill();
        self.process.wait().unwrap();
    }
}

/// In a worker: the store and the token that it was given.
pub fn orders() -> (World, Token) {
    let (url, keyring, token): (String, String, String) = serde_json::from_str(&receive()).unwrap();
    let keyring = Keyring::from_json(&keyring).unwrap();
    (World::at(&url).with_keyring(&keyring), Token::parse(&token).unwrap())
}

pub fn receive() -> String {
    std::io::stdin().lines().next().expect("another test starts this one").unwrap()
}

/// One write, so that a kill never leaves half a report.
pub fn report(text: &str) {
    std::io::stdout().write_all(format!("{MARK}{text}\n").as_bytes()).unwrap();
}
