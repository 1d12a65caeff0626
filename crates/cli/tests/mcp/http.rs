//! `subgrant serve --upstream` before a server that keeps no agent apart from another.

use serde_json::{Value, json};
use ureq::http::Request;

use crate::harness::*;
use crate::messages::{ROUTES_AROUND, WITHOUT_ID};
use crate::support::Machine;

pub struct Scene {
    pub machine: Machine,
    pub server: Listener,
    pub gateway: Listener,
    lead: String,
}

#[derive(Debug)]
struct Answer {
    status: u16,
    session: String,
    challenge: String,
    json: Value,
}

impl Scene {
    pub fn new(flags: &str) -> Self {
        let machine = Machine::new();
        let lead = machine.mint("--agent lead --scope '*' --ttl 1h");
        let server = Listener::node(&machine, "naive.mjs", "0");
        Self { gateway: server.behind_gateway(&machine, flags), server, machine, lead }
    }

    fn twins(&self) -> [String; 2] {
        [(); 2].map(|()| self.machine.delegate(&self.lead, "--agent worker"))
    }

    fn send(&self, method: &str, token: &str, headers: &[(&str, &str)], body: String) -> Answer {
        let mut request = Request::builder().method(method).uri(&self.gateway.url);
        let bearer = format!("Bearer {token}");
        let defaults = [("authorization", &*bearer), ("content-type", "application/json")];
        for (name, value) in defaults.iter().chain(headers) {
            let name: ureq::http::HeaderName = name.parse().unwrap();
            request.headers_mut().unwrap().insert(name, value.parse().unwrap());
        }
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let mut response = config.build().new_agent().run(request.body(body).unwrap()).unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        let header =
            |name| response.headers().get(name).map_or("", |it| it.to_str().unwrap()).into();
        Answer {
            status: response.status().as_u16(),
            session: header("mcp-session-id"),
            challenge: header("www-authenticate"),
            json: serde_json::from_str(text.rsplit("data: ").next().unwrap()).unwrap_or_default(),
        }
    }

    fn open_session(&self, token: &str) -> String {
        self.post(token, &[], request(0, "initialize", json!({}))).session
    }

    fn resume(&self, token: &str, session: &str, event: &str) -> Answer {
        let headers = [("mcp-session-id", session), ("last-event-id", event)];
        self.send("GET", token, &headers, String::new())
    }

    fn post(&self, token: &str, headers: &[(&str, &str)], message: impl ToString) -> Answer {
        self.send("POST", token, headers, message.to_string())
    }
}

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
fn a_param_header_must_repeat_its_own_argument() {
    let scene = Scene::new("");
    let statuses = |tool, arguments: Value| {
        ["us", "eu"].map(|region| {
            let message = call(1, tool, arguments.clone());
            scene.post(&scene.lead, &[("mcp-param-region", region)], message).status
        })
    };
    assert_eq!(statuses("echo", json!({"region": "us", "note": "eu"})), [200, 400]);
    assert_eq!(statuses("echo", json!({"note": {"region": "eu"}})), [400, 400]);
    scene.post(&scene.lead, &[], request(1, "tools/list", json!({"cursor": "marked"})));
    assert_eq!(statuses("route", json!({"zone": "us", "region": "eu"})), [200, 400]);
}

#[test]
fn a_long_message_is_not_read_for_a_token_that_no_longer_stands() {
    let scene = Scene::new("");
    let expired = ["", "--bound"]
        .map(|bound| scene.machine.mint(&format!("--agent a --scope echo --ttl 1s {bound}")));
    let [revoked, standing] = scene.twins();
    revoke(&scene.machine, &revoked);
    let long = call(1, "echo", json!({"text": "x".repeat(66_000)}));
    assert_eq!(outcome(&scene.post(&standing, &[], &long).json["result"]), "echo");
    assert_eq!(outcome(&scene.post(&revoked, &[], echo()).json["result"]), "revoked");

    let last = expired[1].parse::<subgrant::Token>().unwrap().expires();
    eventually(|| subgrant::Timestamp::now() > last);
    for (token, reason) in
        [(&revoked, "revoked"), (&expired[0], "expired"), (&expired[1], "expired")]
    {
        let Answer { status, json, .. } = scene.post(token, &[], &long);
        assert_eq!((status, &json["id"]), (401, &Value::Null), "the id was read");
        assert_eq!(json["error"]["data"]["reason"], reason);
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
    for name in ["mcp-name", "mcp-method", "mcp-param-region"] {
        let answer = scene.post(&token, &[(name, "forbidden")], echo());
        assert_eq!((answer.status, &answer.json["error"]["code"]), (400, &json!(-32020)));
    }
    let unknown = request(1, "forbidden/run", json!({}));
    assert_eq!(scene.post(&token, &[("mcp-protocol-version", MODERN)], unknown).status, 404);

    let cookie = format!("token={token}");
    let headers = [
        ("mcp-name", "=?base64?ZWNobw==?="),
        ("mcp-param-region", "north"),
        ("cookie", &cookie),
        ("tracestate", &cookie),
    ];
    assert_eq!(outcome(&scene.post(&token, &headers, echo()).json["result"]), "echo");
    let seen = seen(&scene.machine);
    assert!(seen.contains("mcp-param-region") && !seen.contains("forbidden"), "{seen}");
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

#[test]
fn a_stream_that_only_listens_ends_with_its_token() {
    let scene = Scene::new("");
    let token = scene.machine.delegate(&scene.lead, "--agent worker --ttl 4s");
    let params = json!({"notifications": {"toolsListChanged": true}});
    let last = scene.post(&token, &[], request(1, "subscriptions/listen", params)).json;
    assert_eq!(last["error"]["message"], "subgrant: the token has expired");
}
