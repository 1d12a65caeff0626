//! Each official client, on each revision and by each way in, before a server on the official SDK.

use serde_json::{Value, json};
use subgrant::ToolOutcome;

use crate::harness::Sdk::{self, Python, TypeScript};
use crate::harness::*;
use crate::support::Machine;

#[derive(PartialEq)]
enum Way {
    Stdio,
    Http,
    Front,
}

const TOOLS: [&str; 5] = ["test_elicitation", "test_tool_with_progress", "hang", "greet", "locate"];

fn works_through_the_proxy(sdk: Sdk, revision: &str, way: Way) {
    let machine = Machine::new();
    let lead = machine.mint("--agent lead --scope '*' --ttl 1h");
    let scopes = TOOLS.map(|tool| format!("--scope {tool}")).join(" ");
    let rule = "--scope resources/read --arg 'resources/read:uri =test://static-text'";
    let flags = format!("--agent worker {scopes} {rule} --scope prompts/test_simple_prompt");
    let worker = machine.delegate(&lead, &flags);
    let server = (way != Way::Stdio).then(|| Listener::node(&machine, "server.mjs", "http"));
    let gateway = server.as_ref().map(|server| server.behind_gateway(&machine, ""));
    let mut how = match &gateway {
        None => json!({"command": proxy_command(&["--", "node", &peer("server.mjs")])}),
        Some(gateway) if way == Way::Http => json!({"url": gateway.url, "token": "SUBGRANT_TOKEN"}),
        Some(gateway) => json!({"command": proxy_command(&["--upstream", &gateway.url])}),
    };
    how["revision"] = if revision == MODERN { "auto" } else { revision }.into();
    let (mut client, agreed) = sdk.connect(&machine, how, &[("SUBGRANT_TOKEN", &worker)]);
    assert_eq!(agreed, revision);
    let mut ask = |request: Value| client.ask(request);

    assert_eq!(ask(json!(["tools"])), json!(TOOLS));
    assert_eq!(outcome(&ask(json!(["call", "test_simple_text", {}]))), "scope");

    let arguments = json!({"region": "Zürich Nord"});
    let result = ask(json!(["call", "locate", arguments]));
    assert_eq!(outcome(&result), "in Zürich Nord");
    let receipt = receipt(&lead, &worker, "locate", arguments, &result);
    assert!(receipt.gave(&json!({"content": result["content"]})));
    assert!(!receipt.gave(&json!({"content": [{"type": "text", "text": "in Bern"}]})));
    assert_eq!(receipt.outcome, ToolOutcome::Success);

    let result = ask(json!(["call", "test_tool_with_progress", {}]));
    assert_eq!(result["progress"], json!([0, 50, 100]));
    assert_eq!(ask(json!(["cancel", "hang"])), "cancelled");
    eventually(|| machine.work().join("cancelled").exists());

    let asks_the_user = if revision == MODERN { "greet" } else { "test_elicitation" };
    assert!(outcome(&ask(json!(["call", asks_the_user, {}]))).contains("bo"));

    assert_eq!(ask(json!(["read", "test://static-text"]))["contents"][0]["text"], "static");
    assert!(ask(json!(["read", "test://static-binary"]))["error"].to_string().contains("denied"));
    assert_eq!(ask(json!(["prompt", "test_simple_prompt"]))["messages"][0]["role"], "user");
    assert!(
        ask(json!(["prompt", "test_prompt_with_image"]))["error"].to_string().contains("scope")
    );

    revoke(&machine, &lead);
    assert_eq!(outcome(&ask(json!(["call", "locate", {"region": "x"}]))), "revoked");
    assert_eq!(client.finish(), Some(0));
}

macro_rules! cases {
    ($($name:ident: $sdk:expr, $revision:expr, $way:ident;)*) => {$(
        #[test]
        fn $name() {
            works_through_the_proxy($sdk, $revision, Way::$way);
        }
    )*};
}

cases! {
    typescript_2025_06_over_stdio: TypeScript, "2025-06-18", Stdio;
    typescript_2025_06_over_http: TypeScript, "2025-06-18", Http;
    typescript_2025_11_over_stdio: TypeScript, "2025-11-25", Stdio;
    typescript_2025_11_over_http: TypeScript, "2025-11-25", Http;
    typescript_2025_11_by_the_front: TypeScript, "2025-11-25", Front;
    typescript_2026_07_over_stdio: TypeScript, MODERN, Stdio;
    typescript_2026_07_over_http: TypeScript, MODERN, Http;
    typescript_2026_07_by_the_front: TypeScript, MODERN, Front;
    python_2025_11_over_stdio: Python, "2025-11-25", Stdio;
    python_2025_11_over_http: Python, "2025-11-25", Http;
    python_2026_07_over_stdio: Python, MODERN, Stdio;
    python_2026_07_over_http: Python, MODERN, Http;
    python_2026_07_by_the_front: Python, MODERN, Front;
}
