//! `subgrant catalog draft`.

use serde_json::json;
use subgrant_gateway::Catalog;

use crate::harness::*;
use crate::support::Machine;

#[test]
fn a_draft_trusts_no_hint_until_a_person_accepts_it() {
    let machine = Machine::new();
    let file = machine.write("app/a.txt", "inside");
    let server = format!("-- node {} .", package("server-filesystem"));
    let draft = machine.run(&format!("catalog draft {server}"), "").ok();
    assert_eq!(draft.matches("\n[tools.").count(), 14);
    assert!(draft.contains(r#"# paths = ["destination", "source"]"#), "{draft}");

    let token = machine.mint("--agent a --scope '*' --tier 1 --workspace app --ttl 1h");
    let outcomes = |catalog: &str| {
        machine.write("catalog.toml", catalog);
        let mut command = machine.command(&format!("mcp --catalog catalog.toml {server}"));
        let mut proxy = Peer::start(command.env("SUBGRANT_TOKEN", &token));
        ["read_text_file", "write_file"].map(|tool| {
            outcome(&proxy.ask(call(1, tool, json!({"path": file})))["result"]).to_owned()
        })
    };
    assert_eq!(outcomes(&draft), ["tier", "tier"]);
    let accepted = draft.replace("# tier =", "tier =").replace("# paths =", "paths =");
    assert_eq!(outcomes(&accepted), ["inside", "tier"]);
}

#[test]
fn a_draft_follows_pages_and_quotes_names() {
    let machine = Machine::new();
    let draft = machine.run(&format!("catalog draft -- node {}", peer("naive.mjs")), "").ok();
    assert!(
        draft.contains("[tools.echo]") && draft.contains(r#"[tools.'odd "name".x']"#),
        "{draft}"
    );
    draft.parse::<Catalog>().unwrap();
}

#[test]
fn a_draft_comes_over_http_too_and_a_silent_server_is_an_error() {
    let machine = Machine::new();
    let server = Listener::node(&machine, "server.mjs", "http");
    machine.run(&format!("catalog draft --upstream {}", server.url), "").ends(0, "[tools.locate]");
    machine.run("catalog draft -- true", "").ends(2, "the server has ended");
}

#[test]
fn a_server_without_initialize_is_drafted_too() {
    let command = format!("catalog draft -- node {} reject", peer("server.mjs"));
    Machine::new().run(&command, "").ends(0, "[tools.locate]");
}
