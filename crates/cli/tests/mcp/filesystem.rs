//! The reference filesystem server behind the proxy, with the catalog that ships for it.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::harness::*;
use crate::support::Machine;

/// The server may reach all of `work`, which is also its `~`. The worker gets only `work/app`.
struct Files {
    machine: Machine,
    work: String,
    lead: String,
}

impl Files {
    fn new() -> Self {
        let machine = Machine::new();
        for name in ["app/inside.txt", "app2/x.txt", "other/old.txt", "secret.txt"] {
            machine.write(name, format!("text of {name}"));
        }
        symlink(machine.work().join("other"), machine.work().join("app/door")).unwrap();
        let lead = machine.mint("--agent lead --scope 'fs.*' --ttl 1h");
        Self { work: machine.work().display().to_string(), machine, lead }
    }

    fn worker(&self, scope: &str) -> String {
        let flags = format!("--agent worker --scope {scope} --workspace {}/app", self.work);
        self.machine.delegate(&self.lead, &flags)
    }

    fn connect(&self, sdk: Sdk, token: &str, flags: [&str; 2], home: &str) -> Peer {
        let server = package("server-filesystem");
        let command = proxy_command(&[flags[0], flags[1], "--", "node", &server, &self.work]);
        let how = json!({"revision": "auto", "command": command, "root": "/"});
        let home = self.machine.home().with_file_name(home);
        let secrets = [("SUBGRANT_TOKEN", token), ("SUBGRANT_HOME", home.to_str().unwrap())];
        sdk.connect(&self.machine, how, &secrets).0
    }
}

fn catalog() -> String {
    repository("examples/catalogs/filesystem.toml")
}

fn confines_a_reader(files: &Files, sdk: Sdk, flags: [&str; 2], home: &str) {
    let work = &files.work;
    let mut client = files.connect(sdk, &files.worker("fs.read"), flags, home);
    let tools = client.ask(json!(["tools"])).to_string();
    assert!(tools.contains("read_text_file") && !tools.contains("write_file"), "{tools}");
    let mut call =
        |tool, arguments| outcome(&client.ask(json!(["call", tool, arguments]))).to_owned();

    let inside = format!("{work}/app/inside.txt");
    assert_eq!(call("read_text_file", json!({"path": inside})), "text of app/inside.txt");
    assert_eq!(call("write_file", json!({"path": inside, "content": "x"})), "scope");
    assert_eq!(fs::read_to_string(&inside).unwrap(), "text of app/inside.txt");
    let ways_out = [
        &format!("{work}/secret.txt"),
        &format!("{work}/app2/x.txt"),
        &format!("{work}/app/../secret.txt"),
        &format!("{work}/app/door/old.txt"),
        &format!("{work}/app/door/../secret.txt"),
        "~/secret.txt",
        "secret.txt",
        "app/inside.txt",
        "../work/secret.txt",
    ];
    for path in ways_out {
        assert_eq!(call("read_text_file", json!({"path": path})), "workspace", "{path}");
        assert_eq!(call("read_multiple_files", json!({"paths": [inside, path]})), "workspace");
    }
    // The client offers `/` as its root.
    assert_eq!(
        call("list_allowed_directories", json!({})),
        format!("Allowed directories:\n{work}")
    );

    revoke(&files.machine, &files.lead);
    assert_eq!(call("read_text_file", json!({"path": inside})), "revoked");
}

#[test]
fn a_typescript_worker_stays_in_its_workspace() {
    confines_a_reader(&Files::new(), Sdk::TypeScript, ["--catalog", &catalog()], "subgrant");
}

#[test]
fn a_python_worker_stays_in_its_workspace() {
    confines_a_reader(&Files::new(), Sdk::Python, ["--catalog", &catalog()], "subgrant");
}

#[test]
fn a_verifier_elsewhere_confines_it_with_no_keyring_here() {
    let files = Files::new();
    let service = Listener::serve(&files.machine, &format!("--catalog {}", catalog()));
    confines_a_reader(&files, Sdk::TypeScript, ["--verifier", &service.url], "empty");
}

#[test]
fn a_writer_moves_nothing_out_and_gets_receipts() {
    let files = Files::new();
    let (work, worker) = (&files.work, files.worker("'fs.*'"));
    let mut client = files.connect(Sdk::TypeScript, &worker, ["--catalog", &catalog()], "subgrant");
    let new = format!("{work}/app/new.txt");
    let arguments = json!({"path": new, "content": "x"});
    let result = client.ask(json!(["call", "write_file", arguments]));
    let covered =
        json!({"content": result["content"], "structuredContent": result["structuredContent"]});
    assert!(receipt(&files.lead, &worker, "write_file", arguments, &result).gave(&covered));

    for destination in [format!("{work}/out.txt"), format!("{work}/app/door/out.txt")] {
        let arguments = json!({"source": new, "destination": destination});
        assert_eq!(outcome(&client.ask(json!(["call", "move_file", arguments]))), "workspace");
    }
    assert_eq!(fs::read_to_string(new).unwrap(), "x");
}
