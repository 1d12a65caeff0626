//! Tools, resources and prompts.

use serde_json::{Value, json};
use subgrant::{Arguments, Reason, ToolOutcome};
use subgrant_gateway::{Call, Gateway, Kind};
use subgrant_host::Paths;

use crate::{reason, setup};

const FILESYSTEM: &str = include_str!("../../../../examples/catalogs/filesystem.toml");

#[test]
fn every_path_of_a_call_is_checked() {
    let (gateway, token) = setup(FILESYSTEM, |grant| grant.scopes(["*"]).workspace("/w/app"));
    let call = |tool, arguments: Value| {
        reason(gateway.decide(&Call::tool(&token, tool, arguments.try_into().unwrap())))
    };
    assert_eq!(call("move_file", json!({ "source": "/w/app/a", "destination": "/w/app/b" })), None);
    assert_eq!(call("read_multiple_files", json!({ "paths": ["/w/app/a", "/w/app/b"] })), None);
    assert_eq!(call("list_allowed_directories", json!({})), None);
    let outside = [
        ("move_file", json!({ "source": "/w/app/a", "destination": "/w/b" })),
        ("move_file", json!({ "source": "/w/app/a" })),
        ("read_multiple_files", json!({ "paths": ["/w/app/a", "/w/app2/x"] })),
        ("read_multiple_files", json!({ "paths": [] })),
        ("read_multiple_files", json!({ "paths": [["/w/app/a"]] })),
        ("read_file", json!({ "path": "/w/app/../x" })),
        ("read_file", json!({ "Path": "/w/app/a" })),
        ("read_file", json!({ "path": 7 })),
    ];
    for (tool, arguments) in outside {
        assert_eq!(call(tool, arguments.clone()), Some(Reason::Workspace), "{arguments}");
    }
    assert_eq!(
        call("read_multiple_files", json!({ "paths": vec!["/w/app/a"; 1_001] })),
        Some(Reason::TooComplex)
    );
}

#[test]
fn a_relative_path_is_refused_unless_the_caller_knows_where_it_starts() {
    let (gateway, token) = setup(FILESYSTEM, |grant| grant.scopes(["*"]));
    for path in ["a", "~/a"] {
        let call = Call::tool(&token, "read_file", json!({ "path": path }).try_into().unwrap());
        assert_eq!(reason(gateway.decide(&call)), Some(Reason::Workspace));
        assert_eq!(reason(gateway.decide(&call.base("/w"))), None);
    }
}

#[test]
fn a_token_is_offered_only_the_tools_that_it_could_call() {
    let (gateway, token) = setup(FILESYSTEM, |grant| grant.scopes(["*"]).tier(1).workspace("/w"));
    let names = ["read_file", "write_file", "unlisted"].map(String::from);
    assert_eq!(gateway.offered(&token, Kind::Tool, &names).unwrap(), [true, false, false]);
    assert!(gateway.offered("forged", Kind::Tool, &names).is_err());
}

#[test]
fn a_resource_cannot_climb_out_of_its_prefix_or_workspace() {
    let catalog = "[resources.\"wiki://public/*\"]\npaths = []\n[resources.\"wiki://public/hr/*\"]\nscope = \"hr\"\n[resources.\"file:///*\"]";
    let (gateway, token) =
        setup(catalog, |grant| grant.scopes(["resources/read"]).workspace("/w/app"));
    let cases = [
        ("wiki://public/a%20b", None),
        ("wiki://public/it", None),
        ("file:///w/app/a", None),
        ("wiki://public/hr/pay", Some(Reason::Scope)),
        ("file:///w/other", Some(Reason::Workspace)),
        ("wiki://secret/a", Some(Reason::UnknownTool)),
        ("wiki://public/../secret", Some(Reason::UnknownTool)),
        ("wiki://public/%2E%2E/secret", Some(Reason::UnknownTool)),
        ("wiki://public/%68r/pay", Some(Reason::UnknownTool)),
        ("file:///w/other#/../app/a", Some(Reason::UnknownTool)),
    ];
    for (uri, expected) in cases {
        assert_eq!(reason(gateway.decide(&Call::resource(&token, uri))), expected, "{uri}");
    }
}

#[test]
fn a_prompt_and_a_tool_of_one_name_have_different_scopes() {
    let (gateway, token) =
        setup("[tools.find]\n[prompts.find]", |grant| grant.scopes(["prompts/find"]));
    let tool = |name| reason(gateway.decide(&Call::tool(&token, name, Arguments::default())));
    assert_eq!(reason(gateway.decide(&Call::prompt(&token, "find", Arguments::default()))), None);
    assert_eq!(
        (tool("find"), tool("prompts/find")),
        (Some(Reason::Scope), Some(Reason::UnknownTool))
    );
}

#[test]
fn a_request_that_runs_no_tool_is_not_charged() {
    let (gateway, token) = setup("[tools.find]", |grant| grant.scopes(["*"]).steps(1));
    let permit = gateway.decide(&Call::request(&token, "tools/list")).unwrap();
    assert_eq!(gateway.decide(&Call::tool(&token, "find", Arguments::default())), Ok(permit));
}

#[test]
fn only_a_gateway_with_the_keyring_gives_receipts() {
    let (gateway, token) = setup("[tools.find]", |grant| grant.scopes(["*"]));
    let receipt = |gateway: Gateway| {
        gateway
            .receipt(
                &Call::tool(&token, "find", Arguments::default()),
                &json!(1),
                ToolOutcome::Success,
            )
            .unwrap()
    };
    assert!(receipt(gateway).is_some());
    assert!(
        receipt(Gateway::remote("http://127.0.0.1:1", Paths::absolute_only()).unwrap()).is_none()
    );
}

#[test]
fn a_verifier_is_reached_over_tls_or_loopback_only() {
    for url in [
        "http://gate.test",
        "http://localhost.gate.test",
        "gate.test:80",
        "https://me:word@gate.test",
        "",
    ] {
        let error = Gateway::remote(url, Paths::absolute_only()).unwrap_err().to_string();
        assert!(!error.contains("gate.test"), "{error}");
    }
}

#[test]
fn a_listed_resource_cannot_pass_for_a_wider_one_in_another_spelling() {
    let catalog = r#"
        [resources]
        "wiki://docs/*" = { scope = "read" }
        "wiki://docs/payroll" = { scope = "hr" }
        "wiki://docs/staff/" = { scope = "hr" }
        "wiki://docs/café" = { scope = "hr" }
        "https://*" = { scope = "read" }
        "https://hr.test/*" = { scope = "hr" }
    "#;
    let (gateway, token) = setup(catalog, |grant| grant.scopes(["read"]));
    let read = |uri| reason(gateway.decide(&Call::resource(&token, uri)));
    let plain = ["wiki://docs/", "wiki://docs/a/?b#c", "wiki://docs/é", "https://a.test"];
    assert_eq!(plain.map(read), [None; 4]);
    assert_eq!(read("wiki://docs/payroll"), Some(Reason::Scope));
    let ambiguous = [
        "wiki://docs/payroll ",
        "wiki://docs/pay\troll",
        "wiki://docs/payroll\u{a0}",
        "wiki://docs/payroll?a",
        "wiki://docs/payroll#a",
        "wiki://docs/payroll/",
        "wiki://docs/staff",
        "wiki://docs/caf%C3%A9",
        "https://HR.test:443/pay",
    ];
    for uri in ambiguous {
        assert_eq!(read(uri), Some(Reason::Argument), "{uri}");
    }
}
