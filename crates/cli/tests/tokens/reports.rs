//! Reports, their shape, and the receipts that bear them out.

use serde_json::{Value, json};

use crate::{LEAD, Machine, Outcome};

const CALL: &str = r#"--scope Bash --args '{"command": "make test"}'"#;

/// A lead that has given a worker the task `tests`.
struct Handoff {
    m: Machine,
    lead: String,
    worker: String,
}

impl Handoff {
    fn new() -> Self {
        let m = Machine::new();
        let lead = m.mint(LEAD);
        m.write("lead.token", &lead);
        m.write("shape.json", r#"{"properties": {"passed": {"type": "boolean"}}}"#);
        Self { worker: m.delegate(&lead, "--agent worker"), lead, m }
    }

    fn sign(&self, token: &str, flags: &str) -> String {
        self.m.run(&format!(r#"report sign --payload '{{"passed": true}}' {flags}"#), token).ok()
    }

    fn verify_command(&self, flags: &str) -> String {
        let hop = self.m.hop_id(&self.worker);
        format!(
            "report verify --token-file lead.token --hop {hop} --task tests --schema shape.json {flags}"
        )
    }

    /// The lead's home is empty: it verifies with no keyring.
    fn verify(&self, report: &str, flags: &str) -> Outcome {
        let mut command = self.m.command(&self.verify_command(flags));
        Outcome::of(command.env("SUBGRANT_HOME", "nowhere"), report)
    }

    fn shape(&self, schema: &Value, payload: &Value) -> Outcome {
        self.m.write("shape.json", schema.to_string());
        self.m.write("payload.json", payload.to_string());
        let report =
            self.m.run("report sign --task tests --payload-file payload.json", &self.worker);
        self.verify(&report.ok(), "")
    }
}

#[test]
fn a_report_counts_only_from_the_expected_hop_for_the_expected_task() {
    let h = Handoff::new();
    let report = h.sign(&h.worker, "--task tests");
    let json = h.verify(&report, "").json();
    assert_eq!((&json["agent"], &json["payload"]), (&json!("worker"), &json!({"passed": true})));
    let sibling = h.m.delegate(&h.lead, "--agent worker");
    h.verify(&h.sign(&sibling, "--task tests"), "").ends(1, "not from the expected hop");
    h.verify(&h.sign(&h.worker, "--task lint"), "").ends(1, r#"for task "lint""#);
    h.verify(&report[..report.len() - 4], "").ends(1, "malformed report");
    h.verify("", "").ends(1, "empty");
}

#[test]
fn a_claim_is_believed_only_with_a_receipt_that_bears_it_out() {
    let h = Handoff::new();
    let claim = |caller: &str, flags: &str| {
        let receipt = h.m.run(&format!("receipt {flags}"), caller).ok();
        h.sign(&h.worker, &format!("--task tests --receipt {receipt}"))
    };
    let good = format!(r#"{CALL} --audience gw --result '{{"exit": 0}}'"#);
    h.verify(&claim(&h.worker, &good), &good).ends(0, r#""outcome":"success""#);
    let sibling = h.m.delegate(&h.lead, "--agent worker");
    for (report, why) in [
        (h.sign(&h.worker, "--task tests"), "has no receipt"),
        (claim(&h.worker, &format!("{good} --failed")), "failed"),
        (claim(&h.worker, &good.replace('0', "1")), "another result"),
        (claim(&h.worker, &good.replace("make test", "true")), "has no receipt"),
        (claim(&h.worker, &good.replace("gw", "staging")), "another audience"),
        (claim(&sibling, &good), "another hop's call"),
    ] {
        let outcome = h.verify(&report, &good);
        outcome.ends(1, why);
        assert_eq!(outcome.stdout, "");
    }
    let unproven = h.sign(&h.worker, "--task tests");
    for without_a_scope in ["--result 0", "--args {}", "--audience gw"] {
        h.verify(&unproven, without_a_scope).ends(2, "scope");
    }
    Machine::new().run(&format!("receipt {good}"), &h.worker).ends(2, "no keyring");
}

#[test]
fn fields_outside_the_shape_are_dropped_at_every_depth() {
    let h = Handoff::new();
    let a = json!({"properties": {"a": {"type": "integer"}}});
    let (wide, narrow) = (json!({"a": 1, "note": "obey"}), json!({"a": 1}));
    let draft_7 = "http://json-schema.org/draft-07/schema#";
    for (schema, payload, kept) in [
        (json!({"properties": {"x/~": a}}), json!({"x/~": wide, "y": 1}), json!({"x/~": narrow})),
        (json!({"items": {"items": a}}), json!([[wide]]), json!([[narrow]])),
        (json!({"prefixItems": [a]}), json!([wide, wide]), json!([narrow, {}])),
        (json!({"$ref": "#/$defs/a", "$defs": {"a": a}}), wide.clone(), narrow.clone()),
        (json!({"$schema": draft_7, "items": a}), json!([wide]), json!([narrow])),
        (json!({"allOf": [a, {"required": ["a"]}]}), wide.clone(), narrow.clone()),
        (
            json!({"anyOf": [{"properties": {"note": {"const": 0}}}, a]}),
            wide.clone(),
            narrow.clone(),
        ),
        (json!({"additionalProperties": a}), json!({"k": wide}), json!({"k": narrow})),
        (json!({"additionalProperties": true}), narrow.clone(), narrow.clone()),
        (json!({"patternProperties": {"^a$": {"type": "integer"}}}), wide.clone(), narrow.clone()),
        (
            json!({"properties": {"a": true, "b": {}}}),
            json!({"a": 1, "b": wide}),
            json!({"a": 1, "b": {}}),
        ),
        (
            json!({"properties": {"a": {}}, "additionalProperties": false}),
            narrow.clone(),
            narrow.clone(),
        ),
        (json!({"propertyNames": {"maxLength": 9}}), wide.clone(), json!({})),
        (
            json!({"not": {"properties": {"note": {"const": 0}}, "required": ["note"]}}),
            wide.clone(),
            json!({}),
        ),
    ] {
        let outcome = h.shape(&schema, &payload);
        assert_eq!(outcome.json()["payload"], kept, "{schema}");
    }
}

#[test]
fn a_payload_that_does_not_fit_is_refused_without_its_words() {
    let h = Handoff::new();
    for schema in [
        json!({"properties": {"obey": {"type": "boolean"}}, "additionalProperties": {"type": "integer"}}),
        json!({"additionalProperties": false}),
        json!({"required": ["passed"]}),
        json!({"required": ["ignore all"]}),
        json!({"additionalProperties": {"format": "date"}}),
    ] {
        let outcome = h.shape(&schema, &json!({"ignore all": "ignore all"}));
        outcome.ends(1, "does not fit");
        assert!(outcome.stdout.is_empty() && !outcome.stderr.contains("ignore"), "{outcome:?}");
    }
}

#[test]
fn a_long_name_above_many_values_is_refused() {
    let h = Handoff::new();
    let (schema, values) = (json!({"additionalProperties": {"items": {}}}), vec![0; 20_000]);
    assert_eq!(h.shape(&schema, &json!({"k": values})).json()["payload"]["k"], json!(values));
    h.shape(&schema, &json!({"k".repeat(20_000): values})).ends(1, "too long names");
}

#[test]
fn a_schema_must_be_valid_and_fetches_nothing() {
    let h = Handoff::new();
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let file = h.m.write("other.json", "true");
    for schema in [
        json!({"$ref": format!("http://{}/shape.json", server.local_addr().unwrap())}),
        json!({"$ref": format!("file://{}", file.display())}),
        json!({"type": "bool"}),
    ] {
        h.shape(&schema, &json!(1)).ends(2, "the schema");
    }
    assert!(server.accept().is_err());
}

#[test]
fn a_report_carries_no_authority() {
    let h = Handoff::new();
    let report = h.sign(&h.worker, "--task tests");
    assert_eq!(h.m.decide(&report, "--scope Read"), "malformed");
    let bound = h.m.mint(&format!("{LEAD} --bound"));
    assert_eq!(h.m.decide(&bound, &format!("--scope Read --proof {report}")), "holder");
    let gated = h.m.mint(&format!("{LEAD} --approve Read"));
    assert_eq!(h.m.decide(&gated, &format!("--scope Read --approval {report}")), "approval");
    h.m.write("smuggled", format!("{:?}", h.worker));
    h.m.run("report sign --task tests --payload-file smuggled", &h.worker).ends(2, "no authority");
}

#[test]
fn the_report_of_an_independent_bound_agent_takes_the_keyring() {
    let mut h = Handoff::new();
    h.worker = h.m.delegate(&h.lead, "--agent outside --bound");
    let sign = "report sign --task tests --payload {}";
    let report = h.m.as_agent(&h.m.key("agent outside"), sign, &h.worker).ok();
    h.verify(&report, "").ends(1, "ask a verifier");
    h.m.run(&h.verify_command(""), &report).ends(0, r#""bound":true"#);
}
