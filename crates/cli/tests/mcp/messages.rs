//! What reaches a server that checks nothing, and what comes back. Both transports share this policy.

use serde_json::{Value, json};

use crate::harness::*;
use crate::support::Machine;

fn connect(flags: &str) -> (Machine, String, Peer) {
    let machine = Machine::new();
    let token = machine.mint(&format!("--agent lead --ttl 1h {flags}"));
    let proxy = wrap_naive(&machine, &token, "");
    (machine, token, proxy)
}

/// Ways to get the tool `forbidden` called, or `echo` with a `path` that is forbidden.
pub const ROUTES_AROUND: [&str; 15] = [
    r#"[{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"forbidden"}}]"#,
    r#"{"jsonrpc":"2.0","id":1,"method":"forbidden/run"}"#,
    r#"{"jsonrpc":"2.0","id":1,"method":"ping","Method":"tools/call","params":{"name":"forbidden"}}"#,
    r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","method":"ping","params":{"name":"forbidden"}}"#,
    r#"{"jsonrpc":"2.0","id":1,"result":{},"Method":"tools/call","Params":{"name":"forbidden"}}"#,
    r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","NAME":"forbidden"}}"#,
    r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":["forbidden"]}"#,
    r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","Arguments":{"path":"forbidden"}}}"#,
    r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"path":"forbidden","path":"a"}}}"#,
    r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"PATH":"forbidden","path":"a"}}}"#,
    r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","requestState":"forbidden"}}"#,
    r#"{"jsonrpc":"2.0","id":1,"method":"tasks/result","params":{"taskId":"forbidden"}}"#,
    r#"{"jsonrpc":"2.0","id":1,"method":"resources/read","params":{"uri":"docs://a/%2e%2E/forbidden"}}"#,
    r#"{"jsonrpc":"2.0","id":1,"method":"ping"} {"jsonrpc":"2.0","id":2,"method":"forbidden"}"#,
    r#"{"jsonrpc":"2.0","id":9007199254740993,"method":"ping","params":{"forbidden":1}}"#,
];
pub const WITHOUT_ID: &str =
    r#"{"jsonrpc":"2.0","method":"tools/call","params":{"name":"forbidden"}}"#;

#[test]
fn no_route_leads_around_the_check() {
    let (machine, _, mut proxy) = connect("--scope echo --scope resources/read");
    for line in ROUTES_AROUND {
        assert!(proxy.ask(line)["error"]["code"].is_i64(), "{line}");
    }
    proxy.send(WITHOUT_ID);
    assert_eq!(outcome(&proxy.ask(call(1, "forbidden", json!({})))["result"]), "scope");
    assert_eq!(outcome(&proxy.ask(call(1, "echo", json!({})))["result"]), "echo");
    assert!(!seen(&machine).contains("forbidden"));
    let mut expected = vec!["deny"; ROUTES_AROUND.len() + 2];
    expected.push("allow");
    assert_eq!(
        machine.audit().iter().map(|row| row["decision"].clone()).collect::<Vec<_>>(),
        expected
    );
}

#[test]
fn an_integer_reaches_the_tool_digit_for_digit() {
    let (machine, _, mut proxy) = connect("--scope pay --arg 'pay:n =9007199254740993'");
    let mut pay = |n: u64| proxy.ask(call(1, "pay", json!({"n": n})));
    assert_eq!(outcome(&pay(9007199254740992)["result"]), "argument");
    assert_eq!(outcome(&pay(9007199254740993)["result"]), "pay");
    assert!(seen(&machine).contains(":9007199254740993}"));
}

#[test]
fn a_result_comes_back_as_it_was_written() {
    let (_machine, _, mut proxy) = connect("--scope verbatim");
    let member = r#""structuredContent":{"z":1.50, "a":123456789012345678901234567890}"#;
    proxy.send(call(1, "verbatim", json!({"json": format!(r#"{{{member},"_meta":{{"k":1}}}}"#)})));
    let answer = proxy.line();
    assert!(answer.contains(member) && answer.contains(r#""k":1"#), "{answer}");
    // Clients would round that integer differently, so no receipt could be checked.
    assert!(!answer.contains("receipt"));
}

#[test]
fn a_result_of_any_size_or_shape_gets_its_receipt_or_an_error() {
    let machine = Machine::new();
    let lead = machine.mint("--agent lead --scope '*' --ttl 1h");
    let worker = machine.delegate(&lead, "--agent worker");
    let mut proxy = wrap_naive(&machine, &worker, "");
    for covered in [json!({}), json!({"content": "é\n"}), json!({"content": "é\n".repeat(99_000)})]
    {
        for meta in [None, Some(json!({"k": 1}))] {
            let mut sent = covered.clone();
            sent.as_object_mut().unwrap().extend(meta.clone().map(|meta| ("_meta".into(), meta)));
            let arguments = json!({"json": format!("\r{sent}")});
            let result = &proxy.ask(call(1, "verbatim", arguments.clone()))["result"];
            assert!(receipt(&lead, &worker, "verbatim", arguments, result).gave(&covered));
            assert_eq!(result["content"], covered["content"]);
            assert_eq!(result["_meta"]["k"], meta.unwrap_or_default()["k"]);
        }
    }
    let answer = proxy.ask(call(1, "verbatim", json!({"json": "[1]"})));
    assert_eq!(answer["error"]["message"], "subgrant: the server's result is not a JSON object");
}

#[test]
fn no_credential_is_passed_on() {
    let machine = Machine::new();
    let token = machine.mint("--agent lead --scope echo --ttl 1h --bound");
    let key = machine.run("key agent lead", "").ok();
    let mut command = machine.command("mcp -- node");
    command.arg(peer("naive.mjs")).env("SUBGRANT_TOKEN", &token).env("SUBGRANT_AGENT_KEY", &key);
    let mut proxy = Peer::start(command.env("COPY", format!("Bearer {token}")).env("KEPT", "yes"));

    let meta = json!({"auth": {"token": token}, "progressToken": "kept-too"});
    let answer = proxy.ask(request(1, "tools/call", json!({"name": "echo", "_meta": meta})));
    assert_eq!(outcome(&answer["result"]), "echo");
    let escaped = call(2, "echo", json!({"note": key})).to_string().replace("subg", "\\u0073ubg");
    assert!(proxy.ask(escaped)["error"]["message"].to_string().contains("token or key"));

    let seen = seen(&machine);
    assert!(seen.contains("KEPT") && seen.contains("kept-too"));
    assert!(!seen.contains("SUBGRANT_") && !subgrant::text::holds_credential(&seen));
}

#[test]
fn roots_never_reach_the_server() {
    let (machine, _, mut proxy) = connect("--scope echo");
    let capabilities = json!({"roots": {}, "sampling": {}});
    let roots = json!({"roots": [{"uri": "file:///wide"}]});
    proxy.ask(request(1, "initialize", json!({"capabilities": capabilities})));
    proxy.send(json!({"jsonrpc": "2.0", "id": 0, "result": roots}));
    let answered = json!({"name": "echo", "inputResponses": {"r": roots}});
    assert!(proxy.ask(request(2, "tools/call", answered))["error"].is_object());
    let meta = json!({"io.modelcontextprotocol/clientCapabilities": capabilities});
    proxy.ask(request(3, "server/discover", json!({"_meta": meta})));
    let seen = seen(&machine);
    assert_eq!(seen.matches("sampling").count(), 2);
    assert!(!seen.contains("file:///wide") && !seen.contains(r#"\"roots\""#), "{seen}");
}

#[test]
fn lists_show_only_what_the_token_may_use() {
    let machine = Machine::new();
    let token = machine.mint("--agent a --ttl 1h --scope echo --scope docs --scope prompts/open");
    let tables = "[tools.echo]\n[tools.hidden]\n[prompts.open]\n[prompts.closed]\n";
    machine.write("catalog.toml", format!("{tables}[resources.'docs://*']\nscope = 'docs'\n"));
    let mut proxy = wrap_naive(&machine, &token, "--catalog catalog.toml");
    let mut ask = |method, params| proxy.ask(request(1, method, params));
    let echo = json!({"name": "echo", "inputSchema": {"type": "object"}});
    assert_eq!(
        ask("tools/list", json!({}))["result"],
        json!({"tools": [echo], "nextCursor": "", "cacheScope": "private"})
    );
    assert_eq!(ask("tools/list", json!({"cursor": ""}))["result"], json!({"tools": []}));
    assert_eq!(ask("prompts/list", json!({}))["result"], json!({"prompts": [{"name": "open"}]}));
    assert_eq!(
        ask("resources/list", json!({}))["result"],
        json!({"resources": [{"uri": "docs://a"}]})
    );

    let listen = |uris: Value| json!({"notifications": {"resourceSubscriptions": uris}});
    let refused = [
        ("resources/subscribe", json!({"uri": "secret://b"})),
        ("subscriptions/listen", listen(json!(["docs://a", "secret://b"]))),
        ("completion/complete", json!({"ref": {"type": "ref/resource", "uri": "secret://b"}})),
        ("completion/complete", json!({"ref": {"type": "ref/prompt", "name": "closed"}})),
    ];
    for (method, params) in refused {
        assert_eq!(ask(method, params)["error"]["data"]["decision"], "deny", "{method}");
    }
    assert!(ask("subscriptions/listen", listen(json!(["docs://a"])))["result"].is_object());
}

#[test]
fn an_id_is_not_reused_while_its_answer_may_still_come() {
    let (_machine, _, mut proxy) = connect("--scope '*' --steps 2");
    proxy.send(call(7, "hang", json!({})));
    let mut twin = call(7, "echo", json!({}));
    assert_eq!(proxy.ask(&twin)["error"]["code"], -32600);
    proxy.send(
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}),
    );
    twin["id"] = "07".into();
    assert_eq!(proxy.ask(&twin)["error"]["code"], -32600);
    assert_eq!(outcome(&proxy.ask(call(8, "echo", json!({})))["result"]), "echo");
}

#[test]
fn a_request_state_continues_only_its_own_call() {
    let (_machine, _, mut proxy) = connect("--scope ask");
    let first = proxy.ask(call(1, "ask", json!({"n": 1})));
    assert_eq!(first["result"], json!({"resultType": "input_required", "requestState": "halfway"}));
    let mut retry = |n| {
        let params = json!({"name": "ask", "arguments": {"n": n}, "requestState": "halfway"});
        proxy.ask(request(2, "tools/call", params))
    };
    assert!(retry(2)["error"].is_object());
    assert!(retry(1)["result"].is_object());
}

#[test]
fn an_approval_lets_one_retry_through() {
    let (machine, _, mut proxy) = connect("--scope pay --approve pay");
    let mut pay = |n| proxy.ask(call(1, "pay", json!({"n": n})))["result"].take();
    let asked = pay(5);
    let pending = asked["_meta"]["subgrant/decision"]["pending"].as_str().unwrap();
    assert!(asked["content"][0]["text"].as_str().unwrap().contains(pending));

    let key = machine.run("key approver alice", "").ok();
    let mut approve = machine.command(&format!("approve {pending} --yes"));
    crate::support::Outcome::of(approve.env("SUBGRANT_APPROVER_KEY", key), "").ok();
    assert_eq!([6, 5, 5].map(|n| outcome(&pay(n)).to_owned()), ["approval", "pay", "approval"]);
}
