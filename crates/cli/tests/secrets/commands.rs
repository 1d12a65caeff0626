//! Every subcommand, used well and with a secret in each place that takes text.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::harness::peer;
use crate::hunt::{Hunt, PASSWORD};
use crate::servers::{Process, free_port, hop_of};
use crate::support::Outcome;

/// A call of each subcommand that ends with 0, given the token on standard input.
const CALLS: &[(&str, &str)] = &[
    ("mint", "--subject alice --agent a --scope s --ttl 1h"),
    ("delegate", "--agent a"),
    ("inspect", ""),
    ("check", "--scope Read"),
    ("key list", ""),
    ("key agent", "other"),
    ("key approver", "bob"),
    ("agent add", "other"),
    ("agent suspend", "other"),
    ("agent resume", "other"),
    ("agent list", ""),
    ("usage", ""),
    ("charge", "--cost 1"),
    ("prove", "--scope Read"),
    ("approve", "--scope Write --args {} --yes"),
    ("receipt", "--scope Read --result 1"),
    ("report sign", "--task t --payload 1"),
    ("report verify", "--report-file report --hop CHILD --task t --schema schema.json"),
    ("mcp", "-- node NAIVE"),
    ("catalog draft", "-- node NAIVE"),
    ("trace", "--html trace.html"),
    ("effective", "planted/token"),
    ("replay", "steps.toml --html replay.html"),
    ("suggest", ""),
    ("completions", "bash"),
    ("revoke", "CHILD"),
];

/// These are used well further on, or in `endpoints`. Here each fails, or would not end.
const OTHERS: &[(&str, &str)] = &[
    ("serve", "--listen 127.0.0.1:0 --max-body 99999999999"),
    ("hook", ""),
    ("key retire", "00000000"),
    ("key rotate", "--help"),
];

/// A secret inside a longer value, where `@` stands for it.
const MISTAKES: &[&str] = &[
    "@",
    "check --token=@",
    "check --scope Read --path /@ --path ~@ --class @=1 --json",
    r#"check --scope Read --args '{"@": 1, "@": 2}'"#,
    r#"check --scope Write --args '{"@": "@"}'"#,
    "check --scope Write --path @",
    r#"approve --scope Write --args '{"@": "@"}' --yes"#,
    r#"receipt --scope Read --args '{"@": 1}' --result '"@"'"#,
    "delegate --agent a --arg 'Read:a =@'",
    r#"delegate --agent a --custom 'a="@"'"#,
    r#"report sign --task t --payload '"@"'"#,
    "mcp -- node NAIVE @",
    "revoke --subject @",
    "approve",
    "approve --json",
];

/// Each way to name a file, with `@` for its name.
const READERS: &[&str] = &[
    "inspect --token-file @",
    "check --scope Read --args-file @",
    "receipt --scope Read --result-file @",
    "report verify --report-file @ --hop CHILD --task t --schema schema.json",
    "report verify --report-file report --hop CHILD --task t --schema @",
    "hook --catalog @",
    "mcp --catalog @ -- node NAIVE",
    "serve --listen 127.0.0.1:0 --tls-cert @ --tls-key @",
    "effective @",
    "trace @ --html trace.html",
    "trace @ --json",
    "suggest @ --without-rules",
    "replay @ --html replay.html",
    "replay @ --json",
];

/// A hunt on a machine with the files that the calls name.
struct Scene {
    hunt: Hunt,
    child: String,
}

impl Scene {
    fn new() -> Self {
        let hunt = Hunt::new();
        let m = &hunt.machine;
        let child = m.delegate(&hunt.token, "--agent child --purpose why");
        m.run("check --scope Read --path /file --class pii=1", &child).ok();
        m.write("report", m.run("report sign --task t --payload 1", &child).ok());
        m.write("schema.json", "{}");
        m.write("steps.toml", "[[step]]\nminute = 1\naction = 'Read'\nneeded = true");
        m.write("planted/token", &hunt.token);
        Self { child: hop_of(&child), hunt }
    }

    fn command(&self, line: &str) -> Command {
        self.hunt.command(&line.replace("CHILD", &self.child).replace("NAIVE", &peer("naive.mjs")))
    }

    #[track_caller]
    fn run(&self, line: &str) -> Outcome {
        self.hunt.run(&mut self.command(line), &self.hunt.token)
    }

    fn help(&self, subcommand: &str) -> String {
        self.hunt.machine.run(&format!("{subcommand} -h"), "").ok()
    }

    /// The subcommands at and below `parent`, as the help lists them.
    fn subcommands(&self, parent: &str) -> Vec<String> {
        let help = self.help(parent);
        let Some((_, list)) = help.split_once("Commands:\n") else {
            return vec![parent.trim().to_owned()];
        };
        let names = list.lines().map_while(|line| line.split_whitespace().next());
        let below = |name| self.subcommands(&format!("{parent} {name}"));
        names.filter(|&name| name != "help").flat_map(below).collect()
    }

    /// The flags of a subcommand that take a value.
    fn flags(&self, subcommand: &str) -> Vec<String> {
        let flag = |line: &str| {
            let (flag, rest) = line.trim().split_once(' ')?;
            (flag.starts_with("--") && rest.starts_with('<')).then(|| flag.to_owned())
        };
        self.help(subcommand).lines().filter_map(flag).collect()
    }
}

#[test]
fn every_subcommand_is_hunted() {
    let mut listed = Scene::new().subcommands("");
    let mut hunted: Vec<_> = CALLS.iter().chain(OTHERS).map(|(name, _)| *name).collect();
    listed.sort();
    hunted.sort();
    assert_eq!(listed, hunted);
}

#[test]
fn good_calls_show_no_secret() {
    let scene = Scene::new();
    for (name, rest) in CALLS {
        scene.run(&format!("{name} {rest}")).ok();
        if scene.help(name).contains("--json") {
            scene.run(&format!("{name} --json {rest}"));
        }
    }
    let old = scene.run("key list --json").json()[0]["id"].take();
    scene.run("key rotate").ok();
    scene.run(&format!("key retire {old}")).ok();
    scene.hunt.search_files();
}

#[test]
fn a_secret_as_any_argument_is_neither_shown_nor_kept() {
    let scene = Scene::new();
    let mut lines: Vec<String> = MISTAKES.iter().map(|&line| line.to_owned()).collect();
    for (name, rest) in CALLS.iter().chain(OTHERS) {
        lines.extend([format!("{name} @"), format!("{name} {rest} @")]);
        for flag in scene.flags(name) {
            // A flag may not be repeated, so this takes the place of the call's own.
            let mut words: Vec<&str> = rest.split(' ').collect();
            match words.iter().position(|word| *word == flag) {
                Some(place) => words[place + 1] = "@",
                None => drop(words.splice(..0, [&flag, "@"])),
            }
            lines.push(format!("{name} {}", words.join(" ")));
        }
    }
    assert!(lines.contains(&"delegate --purpose @ --agent a".to_owned()));
    // The agent's key is short enough for any name; the other kinds take turns.
    let [token, agent_key, others @ ..] = &scene.hunt.credentials;
    for (line, other) in lines.iter().zip(others.iter().chain([token]).cycle()) {
        scene.run(&line.replace('@', agent_key));
        scene.run(&line.replace('@', other));
    }
    scene.run("trace --html trace.html").ok();
    scene.hunt.search_files();
}

#[test]
fn a_secret_on_standard_input_or_in_the_environment_is_not_shown() {
    let scene = Scene::new();
    let (hunt, keyring) = (&scene.hunt, scene.hunt.keyring());
    let spoilt = hunt.credentials.iter().map(|text| format!("{text}!{text}\n{text}"));
    for text in hunt.credentials[1..].iter().cloned().chain(spoilt).chain([keyring]) {
        for line in ["inspect", "check --scope Read", "usage", "hook", "trace -", "suggest -"] {
            hunt.run(&mut scene.command(line), &text);
        }
        for (variable, line) in [
            ("SUBGRANT_TOKEN", "hook"),
            ("SUBGRANT_TOKEN", "mcp -- node NAIVE"),
            ("SUBGRANT_AGENT_KEY", "prove --scope Read"),
            ("SUBGRANT_APPROVER_KEY", "approve --scope Write --yes"),
            ("SUBGRANT_STORE", "check --scope Read"),
        ] {
            hunt.run(scene.command(line).env(variable, &text), &hunt.bound);
        }
    }
    hunt.search_files();
}

#[test]
fn a_secret_in_a_file_is_not_shown() {
    let scene = Scene::new();
    let (hunt, key) = (&scene.hunt, &scene.hunt.credentials[1]);
    let row = hunt.machine.audit()[0].to_string();
    let mut files = vec![hunt.keyring(), hunt.keyring().replace('\n', ""), hunt.token.clone()];
    files.extend(
        [
            "@ = @",
            "[tools.@]\ntier = '@'",
            "[tools.a]\n@ = 1",
            "[routes.'GET /@/{@']\nscope = '@'",
            "[[step]]\nminute = '@'",
            "[[step]]\nminute = 1\nneeded = false\naction = '@'\npaths = ['/@']\nargs = { @ = '@' }",
            r#"{"type": "@"}"#,
            r##"{"$ref": "#/@"}"##,
            r#"{"version": "@"}"#,
        ]
        .map(|text| text.replace('@', key)),
    );
    // The page cuts a long detail short.
    let cut = format!("/{}{key}", "a".repeat(300 - key.len()));
    for word in ["Read", "why", "pii", "child", "alice", "Write"] {
        files.push(row.replace(word, key).replace("/file", &cut));
    }
    for text in files {
        hunt.machine.write("planted/file", text);
        for line in READERS {
            scene.run(&line.replace('@', "planted/file"));
        }
        hunt.search_files();
    }
}

#[test]
fn the_hook_shows_no_secret() {
    let hunt = Hunt::new();
    let good = json!({"tool_name": "Read", "tool_input": {"file_path": "a"}, "cwd": "/"});
    for token in [&hunt.token, &hunt.bound] {
        hunt.run(hunt.command("hook").env("SUBGRANT_TOKEN", token), good.to_string()).ok();
    }
    for text in &hunt.credentials {
        for input in [
            json!({"tool_name": text, "tool_input": {}, "cwd": "/"}),
            json!({"tool_name": "Read", "tool_input": {"file_path": text}, "cwd": text}),
            json!({"tool_name": "Read", "tool_input": {"file_path": text, text: 1}, "cwd": "/"}),
            json!({"tool_name": "Write", "tool_input": {"file_path": "a", "content": text}, "cwd": "/"}),
            json!({"tool_name": "Read", "tool_input": text}),
        ] {
            hunt.run(&mut hunt.command("hook"), input.to_string());
        }
    }
    hunt.search_files();
}

#[test]
fn a_password_in_a_url_is_not_shown() {
    let scene = Scene::new();
    let (hunt, port) = (&scene.hunt, free_port());
    let password = format!("requirepass {PASSWORD}");
    hunt.machine.write("planted/redis.conf", password);
    let settings = format!("planted/redis.conf --bind 127.0.0.1 --port {port} --appendonly yes");
    let _redis = Process::start(&hunt.machine, "redis-server", &settings, "", "Ready to accept");
    let run =
        |url: &str, line| hunt.run(scene.command(line).env("SUBGRANT_STORE", url), &hunt.token);

    let url = format!("redis://:{PASSWORD}@127.0.0.1:{port}");
    let with_key = format!(r#"check --scope Write --args '{{"a": "{}"}}'"#, hunt.credentials[1]);
    run(&url, "check --scope Read").ok();
    run(&url, "check --scope Write").ends(3, "approval");
    run(&url, &with_key);
    for wrong in [
        url.replace("//:", "//nobody:"),
        url.replace("@", "x@"),
        url.replace("redis:", "redis+cluster:"),
        url.replace("redis:", "postgres:"),
        format!("{url}/first"),
        format!("{url}?{PASSWORD}"),
    ] {
        run(&wrong, "check --scope Read").ends(1, "store");
        run(&wrong, "agent list").ends(2, "store");
    }
    let url = format!("http://alice:{PASSWORD}@127.0.0.1:{port}/mcp");
    for line in [
        "hook --verifier @",
        "mcp --verifier @ -- node NAIVE",
        "mcp --upstream @",
        "catalog draft --upstream @",
    ] {
        assert_eq!(scene.run(&line.replace('@', &url)).status, 2);
    }
    assert!(fs::exists(hunt.machine.work().join("appendonlydir")).unwrap());
    hunt.search_files();
}
