//! Forward-auth, behind a real nginx that is set up as the manual says.

use crate::docs::{GATEWAY, blocks};
use crate::servers::{Process, Service, until_closed};
use crate::support::Machine;

fn start(proxy: &str) -> (Machine, String, Service) {
    let machine = Machine::new();
    let token = machine.mint("--agent 'the reader' --scope notes.read --ttl 1h");
    machine.write("catalog.toml", blocks(GATEWAY, "toml").next().unwrap());
    let service = Service::start(&machine, &format!("--forward-auth {proxy}"));
    (machine, token, service)
}

#[test]
fn nginx_lets_through_only_what_is_allowed_and_passes_on_no_token() {
    let (machine, token, service) = start("nginx");
    let work = machine.work().display().to_string();
    let locations = blocks(GATEWAY, "nginx")
        .next()
        .unwrap()
        .replace("127.0.0.1:8470", service.address())
        .replace("127.0.0.1:3000", &format!("unix:{work}/app"));
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {work};"))
        .concat();
    let config = format!(
        r#"daemon off; master_process off; pid {work}/pid; error_log stderr info; events {{}}
        http {{ access_log off; {temporary}
            server {{ listen unix:{work}/front; {locations} }}
            server {{ listen unix:{work}/app; return 200 "app saw [$http_subgrant_agent] [$http_authorization]"; }}
        }}"#
    );
    machine.write("nginx.conf", config);
    let _nginx = Process::start(
        &machine,
        "nginx",
        &format!("-e stderr -p {work} -c nginx.conf"),
        "",
        "getrlimit",
    );
    let curl = |token: &str, flags: &str, target: &str| {
        let fixed = "-sS --noproxy '*' --retry 5 --retry-connrefused --path-as-is --unix-socket front -w ' %{http_code}'";
        machine
            .shell(&format!(
                "curl {fixed} -H 'Authorization: Bearer {token}' {flags} 'http://localhost{target}'"
            ))
            .ok()
    };

    assert_eq!(
        curl(&token, "-H 'Subgrant-Agent: admin' -H 'Origin: https://site.test'", "/notes/7"),
        "app saw [the%20reader] [] 200"
    );
    let disguise = "-X DELETE -H 'X-Forwarded-Method: GET' -H 'X-Original-Method: GET'";
    let denied = [
        (token.as_str(), "-X DELETE", "/notes/7", "403"),
        (&token, disguise, "/notes/7", "403"),
        (&token, "-H 'X-Original-URI: /notes/7' -H 'X-Forwarded-Uri: /notes/7'", "/admin", "403"),
        (&token, "-H 'X-HTTP-Method-Override: DELETE'", "/notes/7", "403"),
        (&token, "-X GET -d hidden=1", "/notes/7", "403"),
        (&token, "", "/notes/..", "403"),
        (&token, "", "/notes/%2e%2e%2fadmin", "403"),
        ("forged", "", "/notes/7", "401"),
    ];
    for (token, flags, target, status) in denied {
        let page = curl(token, flags, target);
        assert!(page.ends_with(status) && !page.contains("app saw"), "{flags} {target}: {page}");
    }
    assert!(curl(&token, "", "/notes/7?password=hunter2").ends_with("200"));
    assert!(!format!("{:?}", machine.audit()).contains("hunter2"));
    drop(service);
    assert!(!curl(&token, "--retry 0", "/notes/7").contains("app saw"));
}

#[test]
fn each_proxy_is_read_by_its_own_headers_only() {
    let nginx = [("x-original-method", "GET"), ("x-original-uri", "/notes/7")];
    let traefik = [("x-forwarded-method", "GET"), ("x-forwarded-uri", "/notes/7")];
    for (proxy, own, other) in [("nginx", nginx, traefik), ("traefik", traefik, nginx)] {
        let (_machine, token, service) = start(proxy);
        assert_eq!(service.get("/v1/forward-auth", &token, &own).status, 200);
        service.get("/v1/forward-auth", &token, &other).refuses(403, "argument");
        service.get("/v1/forward-auth", &token, &[own[0], own[1], own[1]]).refuses(403, "argument");
    }

    let (_machine, token, service) = start("envoy");
    service.get("/v1/forward-auth/admin", &token, &nginx).refuses(403, "unknown_tool");
    let ask = |method| {
        until_closed(service.raw(&format!("{method} /v1/forward-auth/notes/7 HTTP/1.1\r\nhost: site.test\r\nconnection: close\r\nauthorization: Bearer {token}\r\n\r\n")))
    };
    assert!(ask("GET").starts_with("HTTP/1.1 200"));
    assert!(ask("DELETE").contains("subgrant-reason: scope"));
}
