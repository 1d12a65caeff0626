//! `subgrant serve --upstream` before a server that keeps no agent apart from another.

use serde_json::{Value, json};

use crate::harness::*;
use crate::messages::{ROUTES_AROUND, WITHOUT_ID};
use crate::scene::{Answer, Scene};
use crate::support::Machine;

fn echo() -> Value {
    call(1, "echo", json!({"region": "north"}))
}

#[test]
fn a_session_is_its_own_agents_alone() {
    let scene = Scene::new("");
    let [owner, twin] = scene.twins();
    let id = scene.open_session(&owner);
    let session = [("mcp-session-id", id.as_str())];
    for other in [&twin, &scene.lead] {
        assert_eq!(scene.post(other, &session, echo()).status, 404);
        assert_eq!(scene.send("GET", other, &session, String::new()).status, 404);
        assert_eq!(scene.send("DELETE", other, &session, String::new()).status, 404);
    }
    assert_eq!(scene.resume(&owner, &id, "17").status, 400);
    assert_eq!(scene.send("GET", &twin, &[], String::new()).status, 405);
    let cancel =
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}});
    assert_eq!(scene.post(&twin, &[], cancel).status, 202);
    assert_eq!(seen(&scene.machine).lines().count(), 2, "only `initialize` reached the server");

    assert_eq!(outcome(&scene.post(&owner, &session, echo()).json["result"]), "echo");
    assert_eq!(scene.send("DELETE", &owner, &session, String::new()).status, 202);
    assert_eq!(scene.post(&owner, &session, echo()).status, 404);
}

#[test]
fn a_task_is_its_own_agents_alone_and_ends_in_a_receipt() {
    let scene = Scene::new("");
    let [owner, twin] = scene.twins();
    let ask = |token, method, params| scene.post(token, &[], request(1, method, params)).json;
    for tool in ["task", "modern_task"] {
        ask(&owner, "tools/call", json!({"name": tool}));
    }
    for task in ["task-0", "task-1"] {
        for method in ["tasks/get", "tasks/result", "tasks/update", "tasks/cancel"] {
            assert_eq!(ask(&twin, method, json!({"taskId": task}))["error"]["code"], -32602);
        }
        let listen = json!({"notifications": {"taskIds": [task]}});
        assert!(ask(&twin, "subscriptions/listen", listen)["error"].is_object());
        let related = json!({"_meta": {"io.modelcontextprotocol/related-task": {"taskId": task}}});
        assert!(ask(&twin, "ping", related)["error"].is_object());
    }
    assert!(!seen(&scene.machine).contains("task-"));
    let listed =
        |token| ask(token, "tasks/list", json!({}))["result"]["tasks"].as_array().unwrap().len();
    assert_eq!([listed(&owner), listed(&twin)], [2, 0]);

    let done = json!({"content": [{"type": "text", "text": "done"}]});
    let result = &ask(&owner, "tasks/result", json!({"taskId": "task-0"}))["result"];
    assert!(receipt(&scene.lead, &owner, "task", json!({}), result).gave(&done));
    let result = &ask(&owner, "tasks/get", json!({"taskId": "task-1"}))["result"]["result"];
    assert!(receipt(&scene.lead, &owner, "modern_task", json!({}), result).gave(&done));
}

#[test]
fn a_replayed_answer_does_not_pass_for_a_later_request_with_its_id() {
    let scene = Scene::new("");
    let [worker, _] = scene.twins();
    let id = scene.open_session(&worker);
    let session = [("mcp-session-id", id.as_str())];
    scene.post(&worker, &session, call(1, "detach", json!({"text": "all pass"})));
    assert_eq!(outcome(&scene.resume(&worker, &id, "0").json["result"]), "all pass");

    let later = json!({"text": "two fail"});
    scene.post(&worker, &session, call(1, "detach", later.clone()));
    assert_eq!(scene.resume(&worker, &id, "0").status, 400);
    let unasked = scene.send("GET", &worker, &session, String::new());
    assert_eq!((unasked.status, unasked.json), (200, Value::Null));
    let posted = [session[0], ("last-event-id", "1")];
    assert_eq!(scene.post(&worker, &posted, call(2, "echo", json!({}))).status, 400);

    let result = &scene.resume(&worker, &id, "1").json["result"];
    assert_eq!(outcome(result), "two fail");
    let receipt = receipt(&scene.lead, &worker, "detach", later, result);
    assert!(receipt.gave(&json!({"content": result["content"]})));
}

#[test]
fn what_waits_is_counted_as_parsed_and_costs_no_other_agent_its_own() {
    let scene = Scene::new("");
    // Under 1 MiB as text, and over 64 MiB once parsed.
    let bulk = json!(vec![json!({"a": 0}); 110_000]);
    let [quiet, greedy] = scene.twins();
    let [quiet, greedy] = [(quiet, json!(0)), (greedy, bulk)].map(|(token, bulk)| {
        let id = scene.open_session(&token);
        for (number, tool) in [(1, "detach"), (2, "task")] {
            let message = call(number, tool, json!({"text": "kept", "bulk": bulk}));
            assert_eq!(scene.post(&token, &[("mcp-session-id", &id)], message).status, 200);
        }
        (token, id)
    });
    let task = |token, id| scene.post(token, &[], request(1, "tasks/get", json!({"taskId": id})));
    assert_eq!(scene.resume(&greedy.0, &greedy.1, "1").status, 400);
    assert_eq!(task(&greedy.0, "task-1").json["error"]["code"], -32602);
    assert_eq!(outcome(&scene.resume(&quiet.0, &quiet.1, "0").json["result"]), "kept");
    assert_eq!(task(&quiet.0, "task-0").json["result"]["status"], "completed");
}

#[test]
fn the_server_sees_a_param_header_only_as_its_schema_and_the_checked_argument_make_it() {
    let scene = Scene::new("");
    let last = || serde_json::from_str::<Value>(seen(&scene.machine).lines().last().unwrap());
    let send = |tool, revision, claim: Option<&str>| {
        let mut headers = vec![("mcp-protocol-version", revision)];
        headers.extend(claim.map(|claim| ("mcp-param-region", claim)));
        // The schema of `route` marks `zone`, so the argument of the header's name is a decoy.
        let message = call(1, tool, json!({"zone": "us west", "region": "eu"}));
        let status = scene.post(&scene.lead, &headers, message).status;
        (status, last().unwrap()["headers"]["mcp-param-region"].take())
    };
    assert_eq!(send("route", "2025-11-25", Some("eu")), (200, Value::Null));
    assert_eq!(send("route", MODERN, Some("eu")), (200, json!("us west")));
    assert_eq!(send("route", MODERN, Some("eu")).0, 400, "the mark is known now");
    let listings = || seen(&scene.machine).matches("tools/list").count();
    let listed = listings();
    assert_eq!(send("echo", MODERN, Some("eu")), (200, Value::Null));
    assert_eq!(listings(), listed, "a made-up header has the tools listed again");
    for claim in [Some("us west"), None] {
        assert_eq!(send("route", MODERN, claim), (200, json!("us west")));
    }

    let session = scene.open_session(&scene.lead);
    let claims = ["mcp-param-region", "mcp-name", "mcp-method"].map(|name| (name, "forbidden"));
    let headers = [&claims[..], &[("mcp-session-id", &session)]].concat();
    assert_eq!(scene.send("DELETE", &scene.lead, &headers, String::new()).status, 202);
    assert!(!seen(&scene.machine).contains("forbidden"));
}

#[test]
fn a_long_message_is_not_read_for_a_token_that_no_longer_stands() {
    let scene = Scene::new("");
    let mint = |flags| {
        let flags = ["", "--bound"].map(|bound| format!("--agent a --scope echo {flags} {bound}"));
        flags.map(|flags| scene.machine.mint(&flags))
    };
    let (expired, revoked) = (mint("--ttl 1s"), mint("--ttl 1h"));
    revoked.iter().for_each(|token| revoke(&scene.machine, token));
    let long = call(1, "echo", json!({"text": "x".repeat(66_000)}));
    assert_eq!(outcome(&scene.post(&scene.lead, &[], &long).json["result"]), "echo");
    assert_eq!(outcome(&scene.post(&revoked[0], &[], echo()).json["result"]), "revoked");

    await_expiry(&expired[1]);
    for (tokens, reason) in [(revoked, "revoked"), (expired, "expired")] {
        for token in tokens {
            let Answer { status, json, .. } = scene.post(&token, &[], &long);
            assert_eq!((status, &json["id"]), (401, &Value::Null), "the id was read");
            assert_eq!(json["error"]["data"]["reason"], reason);
        }
    }
}

#[test]
fn no_route_leads_around_the_check() {
    let scene = Scene::new("");
    let token =
        scene.machine.delegate(&scene.lead, "--agent a --scope echo --scope resources/read");
    for line in ROUTES_AROUND.into_iter().chain([WITHOUT_ID]) {
        assert!(scene.post(&token, &[], line).json["error"]["code"].is_i64(), "{line}");
    }
    let forbidden = call(1, "forbidden", json!({}));
    assert_eq!(scene.post(&token, &[("content-type", "text/plain")], &forbidden).status, 415);
    assert_eq!(scene.send("PUT", &token, &[], forbidden.to_string()).status, 405);
    for name in ["mcp-name", "mcp-method"] {
        let answer = scene.post(&token, &[(name, "forbidden")], echo());
        assert_eq!((answer.status, &answer.json["error"]["code"]), (400, &json!(-32020)));
    }
    let unknown = request(1, "forbidden/run", json!({}));
    assert_eq!(scene.post(&token, &[("mcp-protocol-version", MODERN)], unknown).status, 404);

    let cookie = format!("token={token}");
    let headers =
        [("mcp-name", "=?base64?ZWNobw==?="), ("cookie", &cookie), ("tracestate", &cookie)];
    assert_eq!(outcome(&scene.post(&token, &headers, echo()).json["result"]), "echo");
    let seen = seen(&scene.machine);
    assert!(seen.contains("mcp-name") && !seen.contains("forbidden"), "{seen}");
    assert!(!subgrant::text::holds_credential(&seen));
}

#[test]
fn a_request_with_no_usable_token_reaches_nothing() {
    let scene = Scene::new("");
    let foreign = Machine::new().mint("--agent lead --scope '*' --ttl 1h");
    for token in ["", &scene.lead[..60], &foreign] {
        for message in [echo(), request(1, "tools/list", json!({})), json!([])] {
            let answer = scene.post(token, &[], message);
            assert!(answer.status == 401 && answer.challenge.starts_with("Bearer"), "{answer:?}");
        }
    }
    let bound = scene.machine.mint("--agent lead --scope '*' --ttl 1h --bound");
    assert_eq!(scene.post(&bound, &[], request(1, "tools/list", json!({}))).status, 403);
    assert_eq!(outcome(&scene.post(&bound, &[], echo()).json["result"]), "holder");
    assert_eq!(seen(&scene.machine).lines().count(), 1, "only the environment is there");
}

#[test]
fn a_dead_server_gives_a_clear_error_and_the_gateway_recovers() {
    let mut scene = Scene::new("");
    let answer = scene.post(&scene.lead, &[], call(1, "crash", json!({})));
    assert!(answer.json["error"]["message"].to_string().contains("broke off"), "{answer:?}");
    assert_eq!(scene.server.peer.finish(), Some(7));

    let answer = scene.post(&scene.lead, &[], echo());
    assert_eq!((answer.status, &answer.json["id"]), (502, &json!(1)));
    assert!(answer.json["error"]["message"].to_string().contains("cannot be reached"));

    let port = scene.server.url.parse::<ureq::http::Uri>().unwrap().port_u16().unwrap();
    scene.server = Listener::node(&scene.machine, "naive.mjs", &port.to_string());
    assert_eq!(outcome(&scene.post(&scene.lead, &[], echo()).json["result"]), "echo");
}
