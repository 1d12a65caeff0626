//! `subgrant serve --upstream` before the server that checks nothing, and a bare HTTP client.

use std::thread::{self, JoinHandle};

use serde_json::{Value, json};
use ureq::http::Request;

use crate::harness::*;
use crate::support::Machine;

pub struct Scene {
    pub machine: Machine,
    pub server: Listener,
    pub gateway: Listener,
    pub lead: String,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub session: String,
    pub challenge: String,
    pub text: String,
    /// The body, or its last event.
    pub json: Value,
}

impl Answer {
    fn to(request: Request<String>) -> Self {
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let mut response = config.build().new_agent().run(request).unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        let header =
            |name| response.headers().get(name).map_or("", |it| it.to_str().unwrap()).into();
        Self {
            status: response.status().as_u16(),
            session: header("mcp-session-id"),
            challenge: header("www-authenticate"),
            json: serde_json::from_str(text.rsplit("data: ").next().unwrap()).unwrap_or_default(),
            text,
        }
    }
}

impl Scene {
    pub fn new(flags: &str) -> Self {
        let machine = Machine::new();
        let lead = machine.mint("--agent lead --scope '*' --ttl 1h");
        let server = Listener::node(&machine, "naive.mjs", "0");
        Self { gateway: server.behind_gateway(&machine, flags), server, machine, lead }
    }

    pub fn twins(&self) -> [String; 2] {
        [(); 2].map(|()| self.machine.delegate(&self.lead, "--agent worker"))
    }

    pub fn send(
        &self,
        method: &str,
        token: &str,
        headers: &[(&str, &str)],
        body: String,
    ) -> Answer {
        self.begin(method, token, headers, body).join().unwrap()
    }

    pub fn begin(
        &self,
        method: &str,
        token: &str,
        headers: &[(&str, &str)],
        body: String,
    ) -> JoinHandle<Answer> {
        let mut request = Request::builder().method(method).uri(&self.gateway.url);
        let bearer = format!("Bearer {token}");
        let defaults = [("authorization", &*bearer), ("content-type", "application/json")];
        for (name, value) in defaults.iter().chain(headers) {
            let name: ureq::http::HeaderName = name.parse().unwrap();
            request.headers_mut().unwrap().insert(name, value.parse().unwrap());
        }
        thread::spawn(|| Answer::to(request.body(body).unwrap()))
    }

    pub fn open_session(&self, token: &str) -> String {
        self.post(token, &[], request(0, "initialize", json!({}))).session
    }

    pub fn resume(&self, token: &str, session: &str, event: &str) -> Answer {
        let headers = [("mcp-session-id", session), ("last-event-id", event)];
        self.send("GET", token, &headers, String::new())
    }

    pub fn post(&self, token: &str, headers: &[(&str, &str)], message: impl ToString) -> Answer {
        self.send("POST", token, headers, message.to_string())
    }
}
