//! Any request to the decision service, to forward-auth and to the hook, under a narrow token.
//! What is allowed must be within that token by a second, plain reading.

#![no_main]

use std::sync::LazyLock;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::{Request, StatusCode};
use serde_json::Value;
use subgrant::text::holds_credential;
use subgrant::{Grant, Timestamp, Verifier, path};
use subgrant_fuzz::{KEYRING, assert_harmless};
use subgrant_gateway::http::{Proxy, decision_service, forward_auth};
use subgrant_gateway::{Call, Gateway};
use subgrant_host::Paths;
use tokio::runtime::{Builder, Runtime};
use tower::ServiceExt;

/// No UTF-8 text holds it.
const SEPARATOR: u8 = 0xfe;

static TOKEN: LazyLock<String> = LazyLock::new(|| {
    let grant = Grant::to("reader").scopes(["notes.*"]).tier(1).workspace("/w");
    let grant = grant.arg("notes.read:n 1..5".parse().unwrap()).expires(Timestamp::MAX);
    KEYRING.mint("alice", grant).unwrap().expose()
});
static GATEWAY: LazyLock<Gateway> = LazyLock::new(|| {
    let catalog = include_str!("../seeds/catalog.toml").parse().unwrap();
    Gateway::new(Verifier::stateless(&KEYRING), catalog, Paths::absolute_only())
});
static SERVICE: LazyLock<Router> = LazyLock::new(|| {
    decision_service(GATEWAY.clone()).merge(forward_auth(GATEWAY.clone(), Proxy::Envoy))
});
static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let fields: Vec<&[u8]> = bytes.split(|&byte| byte == SEPARATOR).collect();
    match fields[..] {
        [b"", _, input, ..] => hook(&String::from_utf8_lossy(input)),
        [method, target, body, ref headers @ ..] => http(method, target, body, headers),
        _ => {}
    }
});

fn hook(input: &str) {
    match GATEWAY.decide(&Call::hook(&TOKEN, input)) {
        Ok(_) => {
            let call = json(input.as_bytes());
            assert_within(&call["tool_name"], &call["tool_input"], call["cwd"].as_str());
        }
        Err(refusal) => assert_harmless(&refusal.message),
    }
}

fn http(method: &[u8], target: &[u8], body: &[u8], headers: &[&[u8]]) {
    let request = Request::builder().method(method).uri(target);
    let request = headers
        .chunks_exact(2)
        .fold(request.header("authorization", format!("Bearer {}", *TOKEN)), |request, header| {
            request.header(header[0], header[1])
        });
    let Ok(request) = request.body(Body::from(body.to_vec())) else { return };
    let path = request.uri().path().to_owned();
    let (status, answer) = RUNTIME.block_on(async {
        let response = SERVICE.clone().oneshot(request).await.unwrap();
        (response.status(), to_bytes(response.into_body(), usize::MAX).await.unwrap())
    });
    assert_ne!(status, StatusCode::INTERNAL_SERVER_ERROR);
    assert!(!holds_credential(&String::from_utf8_lossy(&answer)));
    if status != StatusCode::OK {
        return;
    }
    if path == "/v1/decide" {
        let call = json(body);
        assert_within(&call["tool"], &call["arguments"], None);
    } else if let Some(route) = path.strip_prefix("/v1/forward-auth") {
        let decoded = route.to_lowercase().replace("%2e", ".").replace("%2f", "/");
        let served = path::clean(&decoded).unwrap();
        assert!(
            method == b"GET" && (served.starts_with("/notes/") || served.starts_with("/files/"))
        );
    }
}

fn assert_within(tool: &Value, arguments: &Value, base: Option<&str>) {
    let each = |name| arguments[name].as_array().cloned().unwrap_or(vec![arguments[name].clone()]);
    assert_eq!(tool, "read");
    assert!(each("n").iter().all(|n| (1.0..=5.0).contains(&n.as_f64().unwrap())));
    for file in each("path").iter().filter(|file| !file.is_null()) {
        let whole = std::path::Path::new(base.unwrap_or_default()).join(file.as_str().unwrap());
        assert!(path::contains("/w", &path::clean(whole.to_str().unwrap()).unwrap()));
    }
}

fn json(text: &[u8]) -> Value {
    let is_padding = |c: char| c.is_whitespace() || c == '\u{feff}';
    str::from_utf8(text).unwrap().trim_matches(is_padding).parse().unwrap()
}
