//! `POST /v1/decide`.

use std::fs;

use serde_json::json;

use crate::servers::{Service, hop_of};
use crate::support::{Machine, Outcome};

#[test]
fn an_allow_and_a_denial_differ_in_status_body_and_audit_row() {
    let machine = Machine::new();
    let lead = machine.mint("--agent lead --scope pay --scope fs.read --ttl 1h");
    let worker = machine.delegate(&lead, "--agent worker --tier 1");
    let service = Service::start(&machine, "");

    let allowed = service.decide(&lead, "pay", json!({ "n": 5, "card": "4111-secret" }));
    let expected = json!({ "decision": "allow", "reason": null, "depth": 0, "hop": hop_of(&lead), "agent": "lead", "message": "allowed at depth 0 (lead)" });
    assert_eq!((allowed.status, allowed.json), (200, expected));
    service.pay(&worker).refuses(403, "tier");
    service.decide(&lead, "unlisted", json!({})).refuses(403, "unknown_tool");

    let rows = machine.audit();
    assert_eq!(
        rows.iter().map(|row| row["reason"].as_str()).collect::<Vec<_>>(),
        [None, Some("tier"), Some("unknown_tool")]
    );
    assert_eq!(rows[0]["action"]["arguments"], json!({ "n": 5 }));
}

#[test]
fn each_bad_token_has_its_own_reason_and_no_secret_is_shown_or_logged() {
    let machine = Machine::new();
    let good = machine.mint("--agent lead --scope fs.read --ttl 1h");
    let revoked = machine.delegate(&good, "--agent gone");
    let expired = machine.delegate(&good, "--agent late --ttl 1s");
    let foreign = Machine::new().mint("--agent lead --scope pay --ttl 1h");
    let service = Service::start(&machine, "");
    service.pay(&revoked).refuses(403, "scope");
    machine.run(&format!("revoke {}", hop_of(&revoked)), "").ok();
    crate::servers::eventually(|| service.pay(&expired).json["reason"] == "expired");

    let mut shown = String::new();
    let read = json!({ "path": machine.work().join("a") });
    for (token, reason) in [
        (&good[..good.len() / 2], "malformed"),
        ("", "malformed"),
        (&foreign, "unknown_key"),
        (&expired, "expired"),
        (&revoked, "revoked"),
    ] {
        let answer = service.decide(token, "read", read.clone());
        answer.refuses(401, reason);
        shown += &answer.text;
    }
    shown += &service.decide(&good, &good, json!({})).text;
    shown += &service.decide(&good, "read", json!({ "path": good })).text;
    shown += &service.post("/v1/decide", &good, &[], &json!({ &good: 1 }).to_string()).text;
    let metrics = service.get("/metrics", "", &[]).text;
    assert!(
        metrics.contains("subgrant_decisions_total{decision=\"deny\",reason=\"malformed\"} 2\n"),
        "{metrics}"
    );
    assert!(metrics.contains(&format!(
        "subgrant_decision_seconds_count {}\n",
        machine.audit().iter().filter(|row| row["event"] == "call").count()
    )));
    shown += &(metrics
        + &service.process.log()
        + &fs::read_to_string(machine.home().join("audit.jsonl")).unwrap());
    for token in [good, revoked, expired, foreign] {
        assert!(!shown.contains(&token[token.len() - 20..]));
    }
}

#[test]
fn a_body_that_states_facts_or_reads_two_ways_is_refused_and_audited() {
    let machine = Machine::new();
    let token = machine.mint("--agent lead --scope * --ttl 1h");
    let service = Service::start(&machine, "");
    let deep =
        format!(r#"{{"tool":"pay","arguments":{{"a":{}{}}}}}"#, "[".repeat(70), "]".repeat(70));
    let bodies = [
        r#"{"tool":"pay","tier":0}"#,
        r#"{"tool":"pay","cost":"0"}"#,
        r#"{"tool":"read","arguments":{"path":"/a"},"placement":{}}"#,
        r#"{"tool":"read","tool":"pay"}"#,
        r#"{"tool":"read","arguments":{"path":"/a","path":"/b"}}"#,
        r#"{"tool":"pay","arguments":{"name":1,"NAME":2}}"#,
        r#"{"tool":"pay","arguments":{"n":18446744073709551617}}"#,
        r#"{"tool":"pay","arguments":[]}"#,
        r#"["pay",{}]"#,
        "",
        &deep,
    ];
    for body in bodies {
        service.post("/v1/decide", &token, &[], body).refuses(400, "argument");
    }
    assert_eq!(machine.audit().len(), bodies.len());
    service.post("/v1/decide", &token, &[], "\u{feff}{\"tool\":\"pay\"}\r\n").allows();
    service.decide(&token, &"x".repeat(9_000), json!({})).refuses(403, "too_complex");
}

#[test]
fn an_integer_is_checked_digit_for_digit() {
    let machine = Machine::new();
    let token = machine.mint("--agent lead --scope pay --ttl 1h --arg 'pay:n =9007199254740993'");
    let service = Service::start(&machine, "");
    service.decide(&token, "pay", json!({ "n": 9_007_199_254_740_993_u64 })).allows();
    service
        .decide(&token, "pay", json!({ "n": 9_007_199_254_740_992_u64 }))
        .refuses(403, "argument");
}

#[test]
fn with_no_catalog_a_name_is_a_scope_and_nothing_else_is_known() {
    let machine = Machine::new();
    let token = machine.mint("--agent lead --scope pay --ttl 1h");
    let service = Service::bare(&machine, "", "");
    service.pay(&token).allows();
    let answer = service.pay(&machine.delegate(&token, "--agent worker --tier 3"));
    answer.refuses(403, "tier");
    assert!(answer.text.contains("declare"));
}

#[test]
fn no_token_reaches_the_keyring_or_the_catalog() {
    let machine = Machine::new();
    let token = machine.mint("--agent lead --scope * --ttl 1h");
    let service = Service::start(&machine, "");
    let read = |path| service.decide(&token, "read", json!({ "path": path }));
    read(machine.work().join("notes.txt")).allows();
    for path in [
        machine.home().join("keyring.json"),
        machine.home().join(".."),
        machine.work().join("catalog.toml"),
    ] {
        read(path).refuses(403, "workspace");
    }
}

#[test]
fn an_approval_is_for_one_call_once() {
    let machine = Machine::new();
    let token = machine.mint("--agent lead --scope pay --ttl 1h --escalate-at 3");
    let service = Service::start(&machine, "");
    let pay = |n| service.decide(&token, "pay", json!({ "n": n }));
    let held = pay(5);
    assert_eq!((held.status, &held.json["decision"]), (403, &json!("needs_approval")));

    let key = machine.run("key approver alice", "").ok();
    let approve = |flags: &str| {
        Outcome::of(
            machine.command(&format!("approve --yes {flags}")).env("SUBGRANT_APPROVER_KEY", &key),
            &token,
        )
        .ok()
    };
    approve(held.json["pending"].as_str().unwrap());
    pay(6).refuses(403, "approval");
    pay(5).allows();
    pay(5).refuses(403, "approval");

    let signed = approve("--scope pay");
    let send = || {
        service.post("/v1/decide", &token, &[("subgrant-approval", &signed)], r#"{"tool":"pay"}"#)
    };
    send().allows();
    send().refuses(403, "approval");
}

#[test]
fn a_bound_token_needs_a_fresh_proof_for_each_call() {
    let machine = Machine::new();
    let token = machine.mint("--agent lead --scope pay --ttl 1h --bound");
    let key = machine.run("key agent lead", "").ok();
    let prove = || {
        Outcome::of(
            machine.command("prove --scope pay --audience tools").env("SUBGRANT_AGENT_KEY", &key),
            &token,
        )
        .ok()
    };
    let service = Service::start(&machine, "--audience tools");
    let send = |proof: &str| {
        service.post("/v1/decide", &token, &[("subgrant-proof", proof)], r#"{"tool":"pay"}"#)
    };

    service.pay(&token).refuses(403, "holder");
    service.get("/v1/usage", &token, &[]).refuses(403, "holder");
    let (first, second) = (prove(), prove());
    send(&first).allows();
    send(&second).allows();
    send(&first).refuses(403, "replay");
}

#[test]
fn every_described_path_is_served_and_none_mints_approves_or_signs() {
    let machine = Machine::new();
    let token = machine.mint("--agent lead --scope pay --ttl 1h");
    let service = Service::start(&machine, "--forward-auth nginx");
    let description = service.get("/openapi.json", "", &[]).json;
    for (path, methods) in description["paths"].as_object().unwrap() {
        let answer = if methods["get"].is_object() {
            service.get(path, &token, &[])
        } else {
            service.post(path, &token, &[], "{}")
        };
        let method = methods.as_object().unwrap().values().next().unwrap();
        assert!(method["responses"][answer.status.to_string()].is_object(), "{path}: {answer:?}");
    }
    for path in ["/v1/mint", "/v1/approve", "/v1/receipt", "/v1/remote/receipt", "/v1/charge"] {
        assert_eq!(service.post(path, &token, &[], "{}").status, 404);
    }
}

#[test]
fn a_stranger_gets_next_to_none_of_its_text_into_the_audit_log() {
    let machine = Machine::new();
    machine.mint("--agent lead --scope pay --ttl 1h");
    let (service, long) = (Service::start(&machine, ""), "x".repeat(4_000));
    let arguments = json!({ "n": long, "path": format!("/{long}") });
    for tool in ["pay", "read", &long] {
        service.decide("forged", tool, arguments.clone()).refuses(401, "malformed");
    }
    let rows = machine.audit();
    assert_eq!(rows.iter().filter(|row| row.to_string().len() < 400).count(), 3, "{rows:?}");
}
