//! Every endpoint of `serve`, and `mcp` in each of its forms.

use serde_json::{Value, json};

use crate::harness::{Listener, call, peer, request, seen};
use crate::hunt::Hunt;
use crate::servers::{Service, hop_of, until_closed};

const CATALOG: &str = r#"
[tools.echo]
log = ["text"]
[tools.read]
paths = ["path"]
[tools.Write]
[resources."docs://*"]
[routes."GET /notes/{id}"]
scope = "Read"
[routes."POST /notes/{id}"]
scope = "Write"
"#;

/// MCP messages that hold `text` in each place where a client can put some.
fn messages(text: &str) -> Vec<Value> {
    vec![
        request(1, "initialize", json!({"clientInfo": {"name": text}})),
        request(2, "tools/list", json!({"cursor": text})),
        call(3, "echo", json!({"text": text})),
        call(4, "echo", json!({text: 1})),
        call(5, "read", json!({"path": format!("/{text}")})),
        call(6, "Write", json!({"text": text})),
        call(7, text, json!({})),
        request(8, "resources/read", json!({"uri": format!("docs://{text}")})),
        request(9, "prompts/get", json!({"name": text})),
        request(10, "tasks/get", json!({"taskId": text})),
        request(11, text, json!({})),
        request(12, "tools/call", json!({"name": "echo", "_meta": {"subgrant/proof": text}})),
        request(13, "tools/call", json!({"name": "echo", "_meta": {"subgrant/approval": text}})),
        request(14, "tools/call", json!({"name": "echo", "_meta": {"traceparent": text}})),
        request(15, "tools/call", json!({"name": "echo", text: 1})),
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"reason": text}}),
    ]
}

/// The same for the bodies of the decision service.
fn bodies(text: &str, hop: &str) -> Vec<Value> {
    let remote = json!({"kind": "tool", "name": text, "arguments": {}, "refused": ["scope", text]});
    vec![
        json!({"tool": text}),
        json!({"tool": "echo", "arguments": {"text": text, text: 1}}),
        json!({"tool": "read", "arguments": {"path": text}}),
        json!({"tool": "Write", "arguments": {"text": text}}),
        json!({"hop": text}),
        json!({"report": text, "hop": hop, "task": text}),
        json!({"call": remote}),
        json!({"kind": "tool", "names": [text]}),
        json!({text: 1}),
    ]
}

fn serve(hunt: &Hunt) -> (Listener, Service) {
    hunt.machine.write("catalog.toml", CATALOG);
    let upstream = Listener::node(&hunt.machine, "naive.mjs", "0");
    let flags = format!("--catalog catalog.toml --forward-auth nginx --upstream {}", upstream.url);
    (upstream, Service::bare(&hunt.machine, &flags, ""))
}

/// Sends one request, and searches the whole reply, headers too.
#[track_caller]
fn send(hunt: &Hunt, service: &Service, start: &str, headers: &str, body: &str) -> String {
    let request = format!(
        "{start} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n{headers}\r\n\r\n{body}",
        body.len()
    );
    let reply = until_closed(service.raw(&request));
    hunt.search(&format!("the reply to {request}"), &reply);
    reply
}

#[test]
fn no_endpoint_shows_or_passes_on_a_secret() {
    let hunt = Hunt::new();
    let (_upstream, service) = serve(&hunt);
    let described = service.get("/openapi.json", "", &[]).json;
    let paths = described["paths"].as_object().unwrap().keys().map(String::as_str);
    let paths: Vec<&str> = paths.chain(["/mcp", "/absent"]).collect();
    assert!(paths.contains(&"/v1/decide") && paths.contains(&"/metrics"));
    let bearer = format!("authorization: Bearer {}", hunt.token);
    let send = |start: &str, headers: &str, body: &str| send(&hunt, &service, start, headers, body);

    for text in hunt.credentials.iter().map(String::as_str).chain(["echo"]) {
        let in_headers = [
            "subgrant-proof: @\r\nsubgrant-approval: @",
            "origin: @",
            "mcp-session-id: @",
            "mcp-protocol-version: @",
            "mcp-name: @\r\nmcp-method: @\r\nmcp-param-text: @",
            "last-event-id: @",
            "cookie: @\r\nuser-agent: @\r\ntraceparent: @\r\ntracestate: @\r\nbaggage: @",
            "x-original-method: GET\r\nx-original-uri: /notes/@?@=@",
            "x-original-method: POST\r\nx-original-uri: /notes/1?@",
            "x-original-method: @\r\nx-original-uri: /@",
        ];
        for path in &paths {
            let mut bodies = bodies(text, &hop_of(&hunt.token));
            let mut good = json!({"tool": "echo"});
            if *path == "/mcp" {
                (bodies, good) = (messages(text), call(1, "echo", json!({})));
            }
            for body in bodies {
                send(&format!("POST {path}"), &bearer, &body.to_string());
            }
            for (method, body) in [("GET", ""), ("POST", &good.to_string())] {
                send(&format!("{method} {path}?{text}={text}"), &bearer, body);
                send(&format!("{method} {path}/{text}"), &bearer, body);
                let start = format!("{method} {path}");
                send(&start, &format!("authorization: Bearer {text}!"), body);
                for headers in in_headers.map(|headers| headers.replace('@', text)) {
                    send(&start, &format!("{bearer}\r\n{headers}"), body);
                }
            }
        }
    }
    let hop = json!({"hop": hop_of(&hunt.token)}).to_string();
    assert!(send("POST /v1/revoke", &bearer, &hop).contains("\"revoked\""));
    assert!(send("GET /metrics", &bearer, "").contains("decision=\"allow\""));
    assert!(seen(&hunt.machine).contains("tools/call"));
    hunt.run(&mut hunt.command("trace --html trace.html"), "").ok();
    hunt.search_files();
}

#[test]
fn the_stdio_proxy_neither_shows_nor_passes_on_a_secret() {
    let hunt = Hunt::new();
    let (_upstream, service) = serve(&hunt);
    let server = format!("-- node {}", peer("naive.mjs"));
    for form in [
        format!("--catalog catalog.toml {server}"),
        format!("--verifier {} {server}", service.url),
        format!("--upstream {}/mcp", service.url),
    ] {
        for token in [&hunt.token, &hunt.bound] {
            let texts = hunt.credentials.iter().map(String::as_str);
            let mut lines: Vec<Value> = texts.chain(["fine"]).flat_map(messages).collect();
            for (line, id) in lines.iter_mut().zip(1..).filter(|(line, _)| line.get("id").is_some())
            {
                line["id"] = id.into();
            }
            let input: String = lines.iter().map(|line| format!("{line}\n")).collect();
            let mut proxy = hunt.command(&format!("mcp {form}"));
            let answers = hunt.run(proxy.env("SUBGRANT_TOKEN", token), input + token + "\n").ok();
            assert!(answers.contains(r#""text":"echo""#), "{form}: {answers}");
        }
    }
    hunt.search_files();
}
