//! TLS, Origin and Host, limits, reloading and shutdown.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;
use subgrant_gateway::Gateway;
use subgrant_host::Paths;

use crate::servers::{CATALOG, Service, eventually, expired_token, hop_of, until_closed};
use crate::support::{Machine, Outcome};

const PAY: &str = r#"{"tool":"pay"}"#;

fn start(flags: &str) -> (Machine, String, Service) {
    let machine = Machine::new();
    let token = machine.mint("--agent lead --scope pay --scope other --ttl 1h");
    let service = Service::start(&machine, flags);
    (machine, token, service)
}

fn head(token: &str, framing: &str) -> String {
    format!(
        "POST /v1/decide HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {token}\r\n{framing}\r\n\r\n"
    )
}

#[test]
fn curl_and_a_remote_hook_reach_it_over_tls_only_if_they_trust_it() {
    let machine = Machine::new();
    let token = machine.mint("--agent lead --scope pay --ttl 1h");
    let new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    machine
        .shell(&format!(
            "{new} -keyout key.pem -out cert.pem; {new} -keyout other.key -out other.pem"
        ))
        .ok();
    machine
        .run("serve --listen 127.0.0.1:0 --tls-cert cert.pem --tls-key other.key", "")
        .ends(2, "cannot use the certificate");
    machine
        .run("serve --listen 127.0.0.1:0 --tls-cert key.pem --tls-key key.pem", "")
        .ends(2, "holds no certificate");
    let service = Service::start(&machine, "--tls-cert cert.pem --tls-key key.pem");

    assert_eq!(
        machine
            .shell(&format!("curl -sS --noproxy '*' --cacert cert.pem {}/healthz", service.url))
            .ok(),
        "ok"
    );
    let hook = |roots| {
        let mut command = machine.command(&format!("hook --verifier {}", service.url));
        command
            .env("SUBGRANT_TOKEN", &token)
            .env("SSL_CERT_FILE", roots)
            .env_remove("SSL_CERT_DIR");
        Outcome::of(&mut command, r#"{"tool_name":"pay","tool_input":{}}"#)
    };
    hook("cert.pem").ok();
    hook("other.pem").ends(2, "certificate");
}

#[test]
fn it_will_not_listen_beyond_loopback_in_the_clear() {
    // With no keyring it could not start even if this check were gone.
    Machine::new().run("serve --listen 0.0.0.0:0", "").ends(2, "--tls-cert");
}

#[test]
fn a_foreign_origin_or_host_is_refused() {
    let (_machine, token, service) =
        start("--allow-origin https://app.test --allow-host gate.test");
    let cases = [
        ("origin", "https://evil.test", 403),
        ("origin", "http://localhost.evil.test", 403),
        ("origin", "null", 403),
        ("host", "evil.test:80", 403),
        ("origin", "https://app.test", 200),
        ("origin", "http://localhost:3000", 200),
        ("host", "GATE.test:8470", 200),
        ("host", "[::1]:8470", 200),
    ];
    for (name, value, status) in cases {
        assert_eq!(
            service.post("/v1/decide", &token, &[(name, value)], PAY).status,
            status,
            "{name}: {value}"
        );
    }
}

#[test]
fn a_long_body_is_refused_whether_or_not_it_states_its_length() {
    let (_machine, token, service) = start("--max-body 100");
    assert!(
        until_closed(service.raw(&head(&token, "content-length: 101"))).starts_with("HTTP/1.1 413")
    );
    let chunked = head(&token, "connection: close\r\ntransfer-encoding: chunked")
        + &format!("65\r\n{PAY:101}\r\n0\r\n\r\n");
    assert!(until_closed(service.raw(&chunked)).starts_with("HTTP/1.1 413"));
    assert_eq!(service.post("/v1/decide", &token, &[], &" ".repeat(8 << 20)).status, 413);
    service.post("/v1/decide", &token, &[], &format!("{PAY:100}")).allows();
}

#[test]
fn only_a_token_that_stands_has_a_long_body_read() {
    let (machine, token, service) = start("");
    let mint = |agent| machine.mint(&format!("--agent {agent} --scope pay --ttl 1h --bound"));
    let (revoked, suspended) = (mint("gone"), mint("paused"));
    machine.run(&format!("revoke {}", hop_of(&revoked)), "").ok();
    machine.run("agent suspend paused", "").ok();
    let dead = [
        ("x".into(), "malformed"),
        (expired_token(&machine), "expired"),
        (revoked, "revoked"),
        (suspended, "suspended"),
    ];
    let remote = Gateway::remote(&service.url, Paths::absolute_only()).unwrap();
    // Neither body ever ends, so an answer shows that it was not waited for.
    let chunk = format!("20000\r\n{}", " ".repeat(0x10001));
    for (token, reason) in &dead {
        let stated = head(token, "content-length: 1000000");
        for request in [stated, head(token, "transfer-encoding: chunked") + &chunk] {
            let answer = until_closed(service.raw(&request));
            assert!(answer.contains(&format!(r#""reason":"{reason}""#)), "{answer}");
        }
        for audit_as in [None, Some("message")] {
            let refusal = remote.check_standing(token, audit_as).unwrap_err();
            assert_eq!(refusal.reason.unwrap().as_str(), *reason);
        }
    }
    remote.check_standing(&mint("unproven"), Some("message")).unwrap();
    assert_eq!(machine.audit().iter().filter(|row| row["decision"] == "deny").count(), 12);
    service.decide(&token, "pay", json!({ "text": "x".repeat(1_000_000) })).allows();
}

#[test]
fn a_silent_peer_is_dropped() {
    let (_machine, token, service) = start("--idle-timeout 1s");
    let [silent, half_a_head, no_body] =
        ["", "GET /hea", &head(&token, "content-length: 5")].map(|sent| service.raw(sent));
    assert!(!until_closed(silent).contains("200") && !until_closed(half_a_head).contains("200"));
    assert!(until_closed(no_body).contains("did not arrive"));
}

#[test]
fn a_connection_past_the_limit_is_refused_until_one_ends() {
    let (_machine, _, service) = start("--max-connections 2");
    let held = [service.raw(""), service.raw("")];
    assert!(until_closed(service.raw("")).starts_with("HTTP/1.1 503"));
    drop(held);
    eventually(|| {
        let mut text = String::new();
        let mut stream =
            service.raw("GET /healthz HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n");
        stream.read_to_string(&mut text).is_ok() && text.starts_with("HTTP/1.1 200")
    });
}

#[test]
fn a_changed_catalog_applies_and_a_broken_one_does_not() {
    let (machine, token, service) = start("");
    let other = || service.decide(&token, "other", json!({}));
    other().refuses(403, "unknown_tool");
    machine.write("catalog.toml", format!("{CATALOG}[tools.other]\n"));
    eventually(|| other().status == 200);

    machine.write("catalog.toml", "[tools.third]\nteir = 1\n");
    eventually(|| other().status == 200 && service.process.log().contains("line 2"));
    service.decide(&token, "third", json!({})).refuses(403, "unknown_tool");
}

#[test]
fn the_keyring_is_followed_through_rotation_retirement_and_loss() {
    let (machine, old, service) = start("");
    service.pay(&old).allows();
    machine.run("key rotate", "").ok();
    let new = machine.mint("--agent lead --scope pay --ttl 1h");
    service.pay(&new).allows();
    machine.run(&format!("key retire {}", subgrant::Token::parse(&old).unwrap().key_id()), "").ok();
    eventually(|| service.pay(&old).json["reason"] == "unknown_key");

    let (file, away) = (machine.home().join("keyring.json"), machine.home().join("away"));
    fs::rename(&file, &away).unwrap();
    eventually(|| service.pay(&new).status == 503);
    fs::write(&file, "{").unwrap();
    eventually(|| service.pay(&new).status == 200);
    service.pay(&old).refuses(401, "unknown_key");
    assert!(service.process.log().contains("last good version"));
}

#[test]
fn a_call_that_cannot_be_audited_is_denied_and_counted_so() {
    for store in ["", "memory:"] {
        let machine = Machine::new();
        let token = machine.mint("--agent lead --scope pay --ttl 1h");
        let service = Service::on_store(&machine, "", store);
        fs::create_dir(machine.home().join("audit.jsonl")).unwrap();
        service.pay(&token).refuses(503, "audit_unavailable");
        let metrics = service.get("/metrics", "", &[]).text;
        for count in [r#"reason=""} 0"#, r#"reason="audit_unavailable"} 1"#] {
            assert!(metrics.contains(count), "{metrics}");
        }
        fs::remove_dir(machine.home().join("audit.jsonl")).unwrap();
        service.pay(&token).allows();
    }
}

#[test]
fn shutdown_finishes_the_request_in_flight_and_takes_no_more() {
    let (machine, token, mut service) = start("");
    let _idle = service.raw("");
    let mut in_flight = service
        .raw(&head(&token, &format!("expect: 100-continue\r\ncontent-length: {}", PAY.len())));
    in_flight.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();

    service.process.terminate();
    eventually(|| TcpStream::connect(service.address()).is_err());
    in_flight.write_all(PAY.as_bytes()).unwrap();
    assert!(until_closed(in_flight).contains(r#""decision":"allow""#));
    assert!(service.process.wait().success());
    assert_eq!(machine.audit().len(), 1);
}
