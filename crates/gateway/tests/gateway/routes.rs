//! Routes, and the tower layer.

use axum::body::{Body, to_bytes};
use axum::http::{HeaderMap, Request};
use axum::routing::any;
use axum::{Extension, Router};
use subgrant::Reason;
use subgrant_gateway::http::SubgrantLayer;
use subgrant_gateway::{Call, Permit};
use tower::ServiceExt;

use crate::{reason, setup};

const ROUTES: &str = r#"
[routes]
"GET /api/{page}" = { scope = "read" }
"PUT /api/{page}" = { scope = "write" }
"GET /api/admin" = { scope = "admin" }
"GET /files/{*file}" = { scope = "read", paths = ["file"], base = "/w" }
"#;

#[test]
fn a_target_that_servers_read_differently_is_refused() {
    let (gateway, token) = setup(ROUTES, |grant| grant.scopes(["read"]));
    let get = |target| reason(gateway.decide(&Call::route(&token, "GET", target)));
    assert_eq!(
        [get("/api/Caf%C3%A9?q=a+b"), get("/api/admin"), get("/other")],
        [None, Some(Reason::Scope), Some(Reason::UnknownTool)]
    );
    let ambiguous = [
        "/api/ADMIN",
        "/api/%61dmin",
        "/api/admin;x",
        "/api/admin#x",
        "/api/..",
        "/files/../api/admin",
        "/files/%2e%2e/x",
        "/files/a%2Fb",
        "/files/%252e",
        "/files//etc",
        "/files/a\\b",
        "/files/a%00",
        "/files/%",
        "/files/%FF",
        "/api/a?page=b",
        "/api/a?_method=PUT",
    ];
    for target in ambiguous {
        assert_eq!(get(target), Some(Reason::Argument), "{target}");
    }
}

#[test]
fn rules_see_parameters_and_deny_what_could_hide_in_a_body() {
    let decide = |rule: &str, method, target| {
        let (gateway, token) =
            setup(ROUTES, |grant| grant.scopes(["*"]).arg(rule.parse().unwrap()));
        reason(gateway.decide(&Call::route(&token, method, target)))
    };
    assert_eq!(decide("write:page =home", "PUT", "/api/home"), None);
    assert_eq!(decide("read:lang =en", "GET", "/api/a?lang=en"), None);
    let denied = [
        ("write:page =home", "PUT", "/api/other"),
        ("read:lang =en", "GET", "/api/a?lang=en&lang=de"),
        ("write:lang =en", "PUT", "/api/a?lang=en"),
        ("write:force absent", "PUT", "/api/a"),
    ];
    for (rule, method, target) in denied {
        assert_eq!(decide(rule, method, target), Some(Reason::Argument), "{rule} {target}");
    }
}

#[test]
fn a_captured_path_is_held_to_the_workspace() {
    let (gateway, token) = setup(ROUTES, |grant| grant.scopes(["*"]).workspace("/w/app"));
    let get = |target| reason(gateway.decide(&Call::route(&token, "GET", target)));
    assert_eq!([get("/files/app/a"), get("/files/app2/a")], [None, Some(Reason::Workspace)]);
}

#[tokio::test]
async fn the_layer_guards_a_nested_router_and_hides_the_token_from_it() {
    let (gateway, token) = setup(ROUTES, |grant| grant.scopes(["read"]));
    let handler = async |Extension(permit): Extension<Permit>, headers: HeaderMap| {
        format!("{} for {}, {} headers", permit.agent, permit.subject, headers.len())
    };
    let app = Router::new().nest(
        "/api",
        Router::new().route("/{page}", any(handler)).layer(SubgrantLayer::new(gateway)),
    );
    let send = async |method, token: &str| {
        let request = Request::builder()
            .method(method)
            .uri("/api/home")
            .header("authorization", format!("bearer {token}"));
        let response = app.clone().oneshot(request.body(Body::empty()).unwrap()).await.unwrap();
        (response.status().as_u16(), to_bytes(response.into_body(), 1_000).await.unwrap())
    };
    assert_eq!(send("GET", &token).await, (200, "worker for alice, 0 headers".into()));
    assert_eq!([send("PUT", &token).await.0, send("GET", "forged").await.0], [403, 401]);
}

#[test]
fn an_approval_is_for_one_query() {
    let (gateway, token) = setup(ROUTES, |grant| grant.scopes(["*"]).approve("*"));
    for method in ["GET", "PUT"] {
        let pending = |target| {
            gateway.decide(&Call::route(&token, method, target)).unwrap_err().pending.unwrap()
        };
        assert_eq!(pending("/api/pay?n=5"), pending("/api/pay?n=5"));
        assert_ne!(pending("/api/pay?n=5"), pending("/api/pay?n=6"));
    }
}

#[test]
fn a_listed_route_cannot_pass_for_a_wider_one_in_another_spelling() {
    let routes = r#"
        [routes]
        "GET /" = { scope = "read" }
        "GET /users/{id}" = { scope = "read" }
        "GET /users/exportAll" = { scope = "admin" }
        "GET /users/staff/" = { scope = "admin" }
    "#;
    let (gateway, token) = setup(routes, |grant| grant.scopes(["read"]));
    let get = |target| reason(gateway.decide(&Call::route(&token, "GET", target)));
    assert_eq!(["/", "/users/Bob"].map(get), [None; 2]);
    assert_eq!(["/users/exportAll", "/users/staff/"].map(get), [Some(Reason::Scope); 2]);
    assert_eq!(
        ["/users/exportall", "/users/EXPORTALL", "/users/staff", "/users/%C5%BFtaff"].map(get),
        [Some(Reason::Argument); 4]
    );
}

#[test]
fn a_path_is_a_capture_or_else_in_the_query_of_a_get() {
    let routes = r#"
        [routes]
        "GET /files" = { scope = "fs", paths = ["dir"], default_path = "/w/app" }
        "DELETE /files/{*dir}" = { scope = "fs", paths = ["dir"], base = "/w" }
    "#;
    let (gateway, token) = setup(routes, |grant| grant.scopes(["fs"]).workspace("/w/app"));
    let ask = |(method, target)| reason(gateway.decide(&Call::route(&token, method, target)));
    assert_eq!([("GET", "/files"), ("DELETE", "/files/app/a")].map(ask), [None; 2]);
    assert_eq!(
        [("GET", "/files?dir=/w/b"), ("DELETE", "/files/b")].map(ask),
        [Some(Reason::Workspace); 2]
    );
}
