//! Nothing from the server reaches the holder of a token that no longer stands.

use serde_json::{Value, json};

use crate::harness::*;
use crate::scene::Scene;
use crate::support::Machine;

/// Each way to fall, by the reason that it gives. Spending stops only what comes next.
const FALLS: [&str; 4] = ["revoked", "suspended", "expired", "steps"];

fn mint(machine: &Machine, fall: &str) -> String {
    let ttl = if fall == "expired" { "8s" } else { "1h" };
    machine.mint(&format!("--agent lead --scope '*' --steps 2 --ttl {ttl}"))
}

/// Once the server holds this many messages, fells the token and lets the server speak.
fn fell(machine: &Machine, token: &str, fall: &str, held: usize) {
    let seen = || std::fs::read_to_string(machine.work().join("seen")).unwrap_or_default();
    eventually(|| seen().lines().filter(|line| line.contains("later")).count() == held);
    match fall {
        "revoked" => revoke(machine, token),
        "suspended" => drop(machine.run("agent suspend lead", "").ok()),
        "expired" => await_expiry(token),
        _ => assert!((0..3).any(|_| machine.run("check --scope a", token).status == 1)),
    }
    machine.write("go", "");
}

#[track_caller]
fn assert_withheld(answer: &Value, fall: &str) {
    assert_eq!(answer["error"]["data"]["reason"], fall, "{answer}");
    assert!(answer["id"].is_u64() && answer.to_string().contains("withheld"), "{answer}");
}

#[test]
fn over_stdio_whoever_decides() {
    for (fall, is_remote) in FALLS.map(|fall| (fall, false)).into_iter().chain([("revoked", true)])
    {
        let machine = Machine::new();
        let token = mint(&machine, fall);
        let service = is_remote.then(|| Listener::serve(&machine, ""));
        let flags = service.as_ref().map_or(String::new(), |it| format!("--verifier {}", it.url));
        let mut proxy = wrap_naive(&machine, &token, &flags);
        proxy.send(call(1, "later", json!({})));
        fell(&machine, &token, fall, 1);
        if fall == "steps" {
            assert!((0..3).all(|_| proxy.line().contains("secret")));
        } else {
            assert_withheld(&proxy.json(), fall);
        }
        assert_eq!(proxy.rest(), [""; 0]);
        let audit = machine.audit();
        let withheld = audit.iter().filter(|row| row["action"]["tool"] == "answer").count();
        assert_eq!(withheld, usize::from(fall != "steps"), "{audit:?}");
    }
}

#[test]
fn over_http_on_every_kind_of_reply() {
    for fall in FALLS {
        let scene = Scene::new("");
        let token = mint(&scene.machine, fall);
        let session = scene.open_session(&token);
        let headers = [("mcp-session-id", session.as_str()), ("tracestate", "later")];
        let post =
            |headers, message: Value| scene.begin("POST", &token, headers, message.to_string());
        let listen = request(1, "subscriptions/listen", json!({"notifications": {}}));
        let replies = [
            post(&[], call(1, "later", json!({}))),
            post(&[], call(1, "later", json!({"whole": true}))),
            post(&headers[1..], listen),
            scene.begin("GET", &token, &headers, String::new()),
        ];
        fell(&scene.machine, &token, fall, replies.len());
        let [streamed, whole, listened, own] = replies.map(|reply| reply.join().unwrap());
        for (call, messages) in [(streamed, 3), (whole, 1)] {
            let heard = call.text.matches("secret").count();
            if fall == "steps" {
                assert_eq!(heard, messages);
            } else {
                assert_withheld(&call.json, fall);
                assert_eq!(heard, 0);
            }
        }
        assert_withheld(&listened.json, fall);
        assert!(!listened.text.contains("secret"), "{listened:?}");
        assert_eq!((own.status, own.text.as_str()), (200, ""));
    }
}

#[test]
fn a_renewal_makes_up_for_an_expiry_but_not_for_a_revocation() {
    for fall in ["expired", "revoked"] {
        let machine = Machine::new();
        let token = mint(&machine, fall);
        machine.write("token", &token);
        let mut proxy = wrap_naive(&machine, "", "--token-file token");
        proxy.send(call(1, "later", json!({})));
        proxy.ask(request(2, "ping", json!({})));
        machine.write("token", mint(&machine, "never"));
        fell(&machine, &token, fall, 1);
        let [_, _, answer] = [(); 3].map(|()| proxy.json());
        if fall == "expired" {
            assert_eq!(outcome(&answer["result"]), "secret");
        } else {
            assert_withheld(&answer, fall);
        }
    }
}
