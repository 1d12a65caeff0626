//! Revoking, usage and reports over HTTP.

use serde_json::json;

use crate::servers::{Service, hop_of};
use crate::support::Machine;

#[test]
fn a_holder_revokes_below_itself_and_nowhere_else() {
    let machine = Machine::new();
    let lead = machine.mint("--agent lead --scope pay --ttl 1h");
    let [x, y] = [(); 2].map(|()| machine.delegate(&lead, "--agent twin"));
    let z = machine.delegate(&x, "--agent below");
    let service = Service::start(&machine, "");
    let revoke = |by: &str, whom: &str| {
        service.post("/v1/revoke", by, &[], &json!({ "hop": hop_of(whom) }).to_string())
    };

    revoke(&x, &lead).refuses(403, "holder");
    revoke(&x, &y).refuses(403, "holder");
    revoke("nonsense", &y).refuses(401, "malformed");
    assert_eq!(revoke(&lead, &x).json, json!({ "revoked": hop_of(&x) }));
    service.pay(&x).refuses(401, "revoked");
    service.pay(&z).refuses(401, "revoked");
    service.get("/v1/usage", &z, &[]).refuses(401, "revoked");
    service.pay(&y).allows();
    service.pay(&lead).allows();
}

#[test]
fn usage_shows_what_is_left_even_to_a_hop_that_ran_out() {
    let machine = Machine::new();
    let lead = machine.mint("--agent lead --scope pay --ttl 1h --steps 5");
    let worker = machine.delegate(&lead, "--agent worker --steps 1");
    let service = Service::start(&machine, "");
    service.pay(&worker).allows();
    service.pay(&worker).refuses(403, "steps");
    let hops = &service.get("/v1/usage", &worker, &[]).json["hops"];
    assert_eq!(
        [&hops[0]["steps_left"], &hops[1]["steps_left"], &hops[1]["stopped"]],
        [&json!(4), &json!(0), &json!("steps")]
    );
}

#[test]
fn a_report_verifies_only_for_its_hop_and_task() {
    let machine = Machine::new();
    let lead = machine.mint("--agent lead --scope pay --ttl 1h");
    let [worker, other] = [(); 2].map(|()| machine.delegate(&lead, "--agent worker"));
    let report = machine.run(r#"report sign --task count --payload '{"n":3}'"#, &worker).ok();
    let service = Service::start(&machine, "");
    let verify = |hop: &str, task| {
        service.post(
            "/v1/reports/verify",
            &lead,
            &[],
            &json!({ "report": report, "hop": hop_of(hop), "task": task }).to_string(),
        )
    };

    assert_eq!(verify(&worker, "count").json["payload"], json!({ "n": 3 }));
    for (answer, error) in
        [(verify(&other, "count"), "other_hop"), (verify(&worker, "sum"), "other_task")]
    {
        assert_eq!((answer.status, &answer.json["error"]), (422, &json!(error)));
    }
}
