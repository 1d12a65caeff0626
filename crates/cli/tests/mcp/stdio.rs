//! `subgrant mcp` around a child process: its token, its limits and its end.

use serde_json::json;

use crate::harness::*;
use crate::support::{Machine, Outcome};

fn connect() -> (Machine, Peer) {
    let machine = Machine::new();
    let proxy = wrap_naive(&machine, &machine.mint("--agent lead --scope '*' --ttl 1h"), "");
    (machine, proxy)
}

#[test]
fn a_token_file_renews_an_open_connection() {
    let machine = Machine::new();
    let mint = |flags| machine.mint(&format!("--agent lead --ttl 1h {flags}"));
    machine.write("token", mint("--scope task --steps 1"));
    let mut proxy = wrap_naive(&machine, &mint("--scope '*'"), "--token-file token");
    let task = proxy.ask(call(1, "task", json!({})))["result"]["task"]["taskId"].take();
    let mut echo = || outcome(&proxy.ask(call(1, "echo", json!({})))["result"]).to_owned();
    assert_eq!(echo(), "scope");
    machine.write("token", "");
    assert_eq!(echo(), "malformed");
    machine.write("token", format!("\u{feff}{}\r\n", mint("--scope echo")));
    assert_eq!(echo(), "echo");
    let result = proxy.ask(request(1, "tasks/result", json!({"taskId": task})));
    assert_eq!(outcome(&result["result"]), "done");
}

#[test]
fn a_server_that_dies_fails_what_it_owed_and_ends_the_proxy() {
    let (_machine, mut proxy) = connect();
    proxy.send(call(1, "hang", json!({})));
    proxy.send(call(2, "crash", json!({})));
    for answer in [proxy.json(), proxy.json()] {
        assert_eq!(answer["error"]["message"], "subgrant: the server has ended (exit status: 7)");
    }
    assert_eq!(proxy.finish(), Some(2));
}

#[test]
fn answers_still_come_after_the_input_closes() {
    let (_machine, mut proxy) = connect();
    proxy.send(format!("\u{feff}{}\r\n\r\n", call(1, "echo", json!({}))));
    assert_eq!(proxy.finish(), Some(0));
    assert_eq!(outcome(&proxy.json()["result"]), "echo");
}

#[test]
fn a_message_past_its_limit_is_refused_and_the_next_one_passes() {
    let (_machine, mut proxy) = connect();
    let answer = proxy.ask("x".repeat(17 << 20));
    assert!(answer["error"]["message"].to_string().contains("16 MiB"), "{answer}");
    let answer = proxy.ask(call(1, "large", json!({"bytes": 65 << 20})));
    assert!(answer["error"]["message"].to_string().contains("64 MiB"), "{answer}");
    let result = &proxy.ask(call(2, "large", json!({"bytes": 10 << 20})))["result"];
    assert_eq!(outcome(result).len(), 10 << 20);
    assert!(result["_meta"]["subgrant/receipt"].is_string());
}

#[test]
fn a_wrong_start_names_its_cause() {
    let machine = Machine::new();
    let bearer = machine.mint("--agent lead --scope echo --ttl 1h");
    let bound = machine.mint("--agent lead --scope echo --ttl 1h --bound");
    let start = |token: &str, arguments| {
        Outcome::of(machine.command(arguments).env("SUBGRANT_TOKEN", token), "")
    };
    machine.run("mcp -- cat", "").ends(2, "set SUBGRANT_TOKEN");
    start(&bearer[..40], "mcp -- cat").ends(1, "token");
    start(&bound, "mcp -- cat").ends(1, "SUBGRANT_AGENT_KEY");
    start(&bearer, "mcp -- ./absent").ends(2, "cannot start \"./absent\"");
    start(&bearer, "mcp").ends(2, "COMMAND");
    start(&bearer, "mcp --upstream ftp://127.0.0.1/mcp").ends(2, "https://");
}
