//! One machine's secrets, and the search for them in any spelling.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use serde_json::Value;

use crate::support::{Machine, Outcome};

/// The password in each URL that a test gives.
pub const PASSWORD: &str = "correct-horse-battery";
/// So many bytes in a row of any spelling of a secret are a leak.
const TELLING: usize = 12;

pub struct Hunt {
    pub machine: Machine,
    /// The token that commands and requests carry. `Write` needs approval.
    pub token: String,
    pub bound: String,
    /// A token, both kinds of key, a proof and an approval: what gets put in the wrong place.
    pub credentials: [String; 5],
    pieces: HashMap<Vec<u8>, &'static str>,
}

impl Hunt {
    pub fn new() -> Self {
        let machine = Machine::new();
        let token = machine.mint("--agent lead --scope '*' --approve Write --ttl 1h");
        let bound = machine.mint("--agent lead --scope '*' --bound --ttl 1h");
        let keys = ["key agent lead", "key approver alice"].map(|key| machine.run(key, "").ok());
        let [agent, approver] = keys;
        let credentials = [token.clone(), agent, approver, String::new(), String::new()];
        let mut hunt = Self { machine, token, bound, credentials, pieces: HashMap::new() };
        let signed =
            [("prove --scope Read", &hunt.bound), ("approve --scope Write --yes", &hunt.token)];
        let signed =
            signed.map(|(command, token)| Outcome::of(&mut hunt.command(command), token).ok());
        hunt.credentials[3..].clone_from_slice(&signed);

        let names = ["token", "agent key", "approver key", "proof", "approval", "bound token"];
        let texts: Vec<String> = hunt.credentials.iter().chain([&hunt.bound]).cloned().collect();
        for (name, text) in names.into_iter().zip(texts) {
            // Each ends in its 32 secret bytes.
            let bytes = URL_SAFE_NO_PAD.decode(text.split_once('_').unwrap().1).unwrap();
            hunt.watch(name, &bytes[bytes.len() - 32..]);
            hunt.watch(name, &text.as_bytes()[text.len() - 42..]);
        }
        let keyring: Value = serde_json::from_str(&hunt.keyring()).unwrap();
        let root_key = keyring["keys"][0]["secret"].as_str().unwrap();
        hunt.watch("root key", root_key.as_bytes());
        hunt.watch("root key", &hex::decode(root_key).unwrap());
        hunt.watch("password", PASSWORD.as_bytes());
        hunt
    }

    pub fn keyring(&self) -> String {
        fs::read_to_string(self.machine.home().join("keyring.json")).unwrap()
    }

    /// The binary, with every secret in its environment and all the logging that Rust knows of.
    /// A server that should not have started ends by itself.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.machine.program("timeout");
        command.args(["120", "subgrant"]).args(shlex::split(arguments).unwrap()).envs([
            ("RUST_LOG", "trace"),
            ("RUST_BACKTRACE", "full"),
            ("SUBGRANT_TOKEN", &self.token),
            ("SUBGRANT_AGENT_KEY", &self.credentials[1]),
            ("SUBGRANT_APPROVER_KEY", &self.credentials[2]),
        ]);
        command
    }

    /// Runs a command, and searches what it printed.
    #[track_caller]
    pub fn run(&self, command: &mut Command, input: impl AsRef<[u8]>) -> Outcome {
        let outcome = Outcome::of(command, input);
        assert!(outcome.status <= 3, "{command:?}: {outcome:#?}");
        self.search(&format!("{command:?}"), format!("{}{}", outcome.stdout, outcome.stderr));
        outcome
    }

    #[track_caller]
    pub fn search(&self, place: &str, bytes: impl AsRef<[u8]>) {
        if let Some(secret) = self.find(bytes.as_ref()) {
            let text = String::from_utf8_lossy(bytes.as_ref());
            panic!("the {secret} is in {place}: {text:.2000}");
        }
    }

    /// Searches every file, and its name, but for the keyring and what a test has put in `planted`.
    #[track_caller]
    pub fn search_files(&self) {
        assert!(!self.machine.audit().is_empty());
        self.search_folder(self.machine.home().parent().unwrap());
    }

    fn search_folder(&self, folder: &Path) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let name = path.to_str().unwrap();
            self.search("a file's name", name);
            if path.is_dir() && !path.ends_with("planted") {
                self.search_folder(&path);
            } else if path.is_file() && path != self.machine.home().join("keyring.json") {
                self.search(name, fs::read(&path).unwrap());
            }
        }
    }

    fn find(&self, bytes: &[u8]) -> Option<&'static str> {
        bytes.windows(TELLING).find_map(|piece| self.pieces.get(piece).copied())
    }

    fn watch(&mut self, name: &'static str, secret: &[u8]) {
        let mut spellings = vec![hex::encode(secret), hex::encode_upper(secret)];
        for engine in [URL_SAFE_NO_PAD, STANDARD_NO_PAD] {
            spellings.extend((0..3).map(|skipped| engine.encode(&secret[skipped..])));
        }
        for spelling in spellings.iter().map(String::as_bytes).chain([secret]) {
            self.pieces.extend(spelling.windows(TELLING).map(|piece| (piece.to_vec(), name)));
        }
    }
}

#[test]
fn the_search_finds_each_spelling() {
    let hunt = Hunt::new();
    assert_eq!(hunt.find(hunt.keyring().as_bytes()), Some("root key"));
    for text in &hunt.credentials {
        let bytes = URL_SAFE_NO_PAD.decode(text.split_once('_').unwrap().1).unwrap();
        for padded in (0..3).map(|shift| [&[0; 2][..shift], &bytes].concat()) {
            for spelling in [hex::encode(&padded), STANDARD_NO_PAD.encode(&padded)] {
                assert!(hunt.find(spelling.as_bytes()).is_some());
            }
            assert!(hunt.find(&padded).is_some());
        }
        assert!(hunt.find(URL_SAFE_NO_PAD.encode(format!("a{text}")).as_bytes()).is_some());
    }
}
