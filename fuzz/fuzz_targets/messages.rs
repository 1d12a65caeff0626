//! Any bytes as the body of each kind of key and message, under a valid MAC.

#![no_main]

use std::sync::LazyLock;

use subgrant::{AgentKey, ApproverKey, Arguments, Decision, Holder};
use subgrant_fuzz::by_hand::{self, last_part, message, to_text};
use subgrant_fuzz::{KEYRING, VERIFIER, action, assert_harmless, token};

const TASK: &str = "run the tests";

static LEAD: LazyLock<Holder> = LazyLock::new(|| holder("lead"));
static WORKER: LazyLock<Holder> = LazyLock::new(|| holder("worker"));

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    keys(body);
    proof(body);
    approval(body);
    report(&message("report", &last_part(token("worker")), body));
    report(&to_text("sgreport1_", body));
    receipt(&by_hand::frame(&[
        body.to_vec(),
        by_hand::mac(&last_part(token("lead")), "receipt", body),
    ]));
    receipt(body);
});

fn holder(name: &str) -> Holder {
    Holder::new(token(name).parse().unwrap()).unwrap()
}

fn keys(body: &[u8]) {
    let frame = by_hand::frame(&[body.to_vec(), vec![7; 32]]);
    let [agent, approver] = ["sgagent1_", "sgapprover1_"].map(|prefix| to_text(prefix, &frame));
    if let Ok(key) = agent.parse::<AgentKey>() {
        assert_eq!(key.expose(), agent);
        assert!(
            key.derive("lead/reader").is_err() || ["lead", "lead/reader"].contains(&key.name())
        );
    }
    if let Ok(key) = approver.parse::<ApproverKey>() {
        assert_eq!(key.expose(), approver);
    }
}

fn proof(body: &[u8]) {
    let (token, key) = (token("bound reader"), KEYRING.agent_key("lead/reader").unwrap());
    let proof = message("proof", &by_hand::bound_secret(token, &key.expose()), body);
    judge(body, VERIFIER.authorize(token, &action("Read").proof(&proof)));
}

fn approval(body: &[u8]) {
    let key = last_part(&KEYRING.approver_key("alice").unwrap().expose());
    let approval = message("approval", &key, body);
    let arguments: Arguments = r#"{"n": 5}"#.parse().unwrap();
    let call = action("Write").tier(1).arguments(&arguments).approval(&approval);
    judge(body, VERIFIER.authorize(token("gated"), &call));
}

/// A body that passes must be in the one spelling that another encoder gives it too.
fn judge(body: &[u8], decision: Decision) {
    match decision {
        Ok(_) => assert_eq!(by_hand::encode(&ciborium::from_reader(body).unwrap()), body),
        Err(denial) => assert_harmless(&denial.to_string()),
    }
}

fn receipt(frame: &[u8]) {
    if let Ok(text) = WORKER.report(TASK, &true, &[&to_text("sgreceipt1_", frame)]) {
        report(&text);
    }
}

fn report(text: &str) {
    let worker = WORKER.token().id();
    match LEAD.verify_report::<serde_json::Value>(text, &worker, TASK) {
        Ok(report) => {
            assert_eq!(report.agent, "worker");
            assert!(report.receipts.iter().all(|receipt| receipt.hop.is_within(&worker)));
        }
        Err(error) => assert_harmless(&error.to_string()),
    }
}
