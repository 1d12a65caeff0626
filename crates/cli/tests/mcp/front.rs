//! `subgrant mcp --upstream`: a stock client's way to a gateway elsewhere.

use serde_json::json;

use crate::harness::*;
use crate::scene::Scene;
use crate::support::Machine;

#[test]
fn a_stock_client_uses_a_bound_token_and_outlasts_its_renewal() {
    let machine = Machine::new();
    let renew = |scope| {
        let flags = format!("--agent lead --scope {scope} --ttl 1h --bound --audience tools");
        machine.write("token", machine.mint(&flags));
    };
    renew("test_simple_text");
    let key = machine.run("key agent lead", "").ok();
    let server = Listener::node(&machine, "server.mjs", "http");
    let gateway = server.behind_gateway(&machine, "--audience tools --require-bound");
    let command = proxy_command(&["--upstream", &gateway.url, "--token-file", "token"]);
    let how = json!({"revision": "2025-11-25", "command": command});
    let secrets = [("SUBGRANT_AGENT_KEY", key.as_str()), ("SUBGRANT_HOME", "empty")];
    let (mut client, _) = Sdk::TypeScript.connect(&machine, how, &secrets);
    let mut call = |tool| outcome(&client.ask(json!(["call", tool, {}]))).to_owned();

    assert_eq!([call("test_simple_text"), call("test_simple_text")], ["simple", "simple"]);
    assert_eq!(call("test_reconnection"), "scope");
    renew("test_reconnection");
    assert_eq!(call("test_reconnection"), "resumed");
    assert_eq!(call("test_simple_text"), "scope");
}

#[test]
fn each_resource_listened_to_gets_its_own_proof_and_a_dead_gateway_an_error() {
    let scene = Scene::new("");
    let token = scene.machine.mint("--agent lead --scope '*' --ttl 1h --bound");
    let key = scene.machine.run("key agent lead", "").ok();
    let mut command = scene.machine.command(&format!("mcp --upstream {}", scene.gateway.url));
    let mut front =
        Peer::start(command.env("SUBGRANT_TOKEN", token).env("SUBGRANT_AGENT_KEY", key));
    let params = json!({"notifications": {"resourceSubscriptions": ["docs://a", "docs://b"]}});
    assert_eq!(front.ask(request(1, "subscriptions/listen", params))["result"], json!({}));
    assert!(!subgrant::text::holds_credential(&seen(&scene.machine)));

    drop(scene.gateway);
    let answer = front.ask(call(2, "echo", json!({})));
    assert!(answer["error"]["message"].to_string().contains("cannot be reached"), "{answer}");
    assert_eq!(front.finish(), Some(0));
}

#[test]
fn the_servers_own_stream_is_opened_again_after_a_suspension() {
    let scene = Scene::new("");
    let mut command = scene.machine.command(&format!("mcp --upstream {}", scene.gateway.url));
    let mut front = Peer::start(command.env("SUBGRANT_TOKEN", &scene.lead));
    front.ask(request(1, "initialize", json!({})));
    front.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    let streams = || seen(&scene.machine).matches(r#""line":"{}""#).count();
    eventually(|| streams() > 0);

    scene.machine.run("agent suspend lead", "").ok();
    let log = scene.machine.home().join("audit.jsonl");
    eventually(|| std::fs::read_to_string(&log).is_ok_and(|log| log.contains(r#""stream""#)));
    scene.machine.run("agent resume lead", "").ok();
    let before = streams();
    front.ask(request(2, "ping", json!({})));
    eventually(|| streams() > before);
}

#[test]
fn a_token_that_the_gateway_does_not_know_is_named_as_the_cause() {
    let scene = Scene::new("");
    let foreign = Machine::new().mint("--agent lead --scope '*' --ttl 1h");
    let mut command = scene.machine.command(&format!("mcp --upstream {}", scene.gateway.url));
    let answer =
        Peer::start(command.env("SUBGRANT_TOKEN", foreign)).ask(call(9, "echo", json!({})));
    assert_eq!(answer["id"], 9);
    assert_eq!(answer["error"]["data"]["reason"], "unknown_key");
}
