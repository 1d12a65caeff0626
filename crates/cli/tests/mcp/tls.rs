//! An `https` upstream is reached only if its certificate is trusted and names it.

use serde_json::json;

use crate::harness::*;
use crate::support::{Machine, Outcome};

/// Makes `NAME.pem` and `NAME.key`, for an address.
fn certify(machine: &Machine, name: &str, address: &str) {
    let key = format!("-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key");
    let usage = format!("-addext subjectAltName=IP:{address} -addext basicConstraints=CA:FALSE");
    machine
        .shell(&format!("openssl req -x509 -subj /CN={name} {key} {usage} -out {name}.pem"))
        .ok();
}

#[test]
fn the_gateway_and_the_draft_check_the_servers_certificate() {
    let cases = [
        ("127.0.0.1", "server", None),
        ("127.0.0.1", "gateway", Some("UnknownIssuer")),
        ("127.0.0.2", "server", Some("not valid for")),
    ];
    for (certified, trusted, fault) in cases {
        let machine = Machine::new();
        let token = machine.mint("--agent lead --scope echo --ttl 1h");
        certify(&machine, "server", certified);
        certify(&machine, "gateway", "127.0.0.1");
        let trusting = |name: &str, arguments: String| {
            let mut command = machine.command(&arguments);
            command.env("SSL_CERT_FILE", format!("{name}.pem")).env_remove("SSL_CERT_DIR");
            command
        };
        let server = Listener::node(&machine, "naive.mjs", "tls");
        let upstream = format!("--upstream {}", server.url);
        let listen = "--listen 127.0.0.1:0 --tls-cert gateway.pem --tls-key gateway.key";
        let gateway =
            Listener::serving(&mut trusting(trusted, format!("serve {listen} {upstream}")));
        let ask = |trusted| {
            let mut front = trusting(trusted, format!("mcp --upstream {}/mcp", gateway.url));
            Peer::start(front.env("SUBGRANT_TOKEN", &token)).ask(call(1, "echo", json!({})))
        };
        assert!(ask("server")["error"]["message"].to_string().contains("UnknownIssuer"));

        let answer = ask("gateway");
        let draft = Outcome::of(&mut trusting(trusted, format!("catalog draft {upstream}")), "");
        let Some(fault) = fault else {
            assert_eq!(outcome(&answer["result"]), "echo");
            draft.ends(0, "[tools.echo]");
            continue;
        };
        draft.ends(2, "certificate");
        let message = answer["error"]["message"].to_string();
        assert!(message.contains(fault) && !message.contains("127.0.0"), "{message}");
        assert_eq!(seen(&machine).lines().count(), 1, "only the environment is there");
    }
}
