//! The examples in the manual work.

use subgrant_gateway::Catalog;

use crate::servers::Service;
use crate::support::{BINARY, Machine};

pub const GATEWAY: &str = include_str!("../../../../docs/gateway.md");
const CATALOG: &str = include_str!("../../../../docs/catalog.md");
const HOOK: &str = include_str!("../../../../docs/hook.md");

pub fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[test]
fn the_catalogs_parse() {
    let catalogs: Vec<Catalog> =
        blocks(CATALOG, "toml").map(|text| text.parse().unwrap()).collect();
    assert_eq!(catalogs.len(), 3);
}

#[test]
fn the_gateway_page_runs() {
    let machine = Machine::new();
    let [prepare, serve, call] = blocks(GATEWAY, "sh").collect::<Vec<_>>()[..] else {
        panic!("the page has changed")
    };
    machine.shell(prepare).ok();
    let service = Service::bare(&machine, serve.strip_prefix("subgrant serve").unwrap(), "");
    let script =
        format!("export no_proxy='*'\n{}", call.replace("127.0.0.1:8470", service.address()));
    assert_eq!(machine.shell(&script).json()["decision"], "allow");
}

#[test]
fn the_hook_page_runs() {
    let outcome = Machine::new().shell(blocks(HOOK, "sh").next().unwrap());
    outcome.ends(2, blocks(HOOK, "text").next().unwrap().trim());
    assert_eq!(outcome.stdout, "allowed\n");
}

#[test]
fn the_agents_settings_name_a_command_that_decides() {
    let settings: serde_json::Value = blocks(HOOK, "json").next().unwrap().parse().unwrap();
    let command = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    let command = command.replace("/usr/local/bin/subgrant", BINARY);
    let script = blocks(HOOK, "sh").next().unwrap().replace("subgrant hook", &command);
    let outcome = Machine::new().shell(&script);
    assert_eq!((outcome.status, outcome.stdout.as_str()), (2, "allowed\n"));
}
