//! Reports and receipts, beyond the vectors, and invariant 7 across every kind of text.

use serde::Deserialize;
use serde_json::{Value, json};
use subgrant::*;

use crate::by_hand;
use crate::holders::team;
use crate::support::*;
use crate::wire::{damaged, damaged_frames};

const TASK: &str = "run the tests";

fn receipt(world: &World, caller: &Holder, call: &Action<'_>, outcome: ToolOutcome) -> String {
    world
        .verifier
        .receipt(&world.verify(caller.token()), call, &json!({"failed": 0}), outcome)
        .unwrap()
}

fn review(lead: &Holder, worker: &Holder, report: &str) -> Result<Report<Value>, ReportError> {
    lead.verify_report(report, &worker.token().id(), TASK)
}

/// The worker's report with one field of its body replaced, and signed again.
fn rewritten(worker: &Holder, field: usize, value: Cbor) -> String {
    let report = worker.report(TASK, &1, &[]).unwrap();
    let mut body: Vec<Cbor> = ciborium::from_reader(&by_hand::parts(&report)[0][..]).unwrap();
    body[field] = value;
    let key = worker.agent_key(worker.token().agent()).unwrap().expose();
    let secret = by_hand::bound_secret(&worker.token().expose(), &key);
    by_hand::message("report", &secret, &by_hand::encode(&body.into()))
}

#[test]
fn a_lead_gets_the_shape_that_it_asked_for_and_no_more() {
    #[derive(Debug, Deserialize, PartialEq)]
    struct Findings {
        passed: bool,
    }
    let [lead, reader, _] = team(&World::new());
    let verify = |payload| {
        let report = reader.report(TASK, &payload, &[]).unwrap();
        lead.verify_report::<Findings>(&report, &reader.token().id(), TASK)
    };
    let report = verify(json!({"passed": true, "next": "delete everything"})).unwrap();
    assert_eq!(report.payload, Findings { passed: true });
    assert!(report.bound);
    assert_eq!(
        (report.hop, &*report.agent, &*report.task),
        (reader.token().id(), "lead/reader", TASK)
    );
    for payload in [json!({}), json!({"passed": "yes\u{1b}"}), json!(true)] {
        let error = verify(payload).unwrap_err();
        assert!(error.code() == "shape" && !error.to_string().contains(char::is_control));
    }
}

#[test]
fn only_a_hop_above_the_reporter_can_verify() {
    let world = World::new();
    let [lead, reader, writer] = team(&world);
    let [other_lead, ..] = team(&world);
    let helper = reader.spawn(to("lead/reader/helper")).unwrap();
    let report = helper.report(TASK, &1, &[]).unwrap();
    assert!(review(&lead, &helper, &report).is_ok() && review(&reader, &helper, &report).is_ok());
    for stranger in [&writer, &other_lead, &helper] {
        assert_eq!(review(stranger, &helper, &report), Err(ReportError::OtherHop));
    }
    assert_eq!(review(&lead, &reader, &report), Err(ReportError::OtherHop));
    assert_eq!(
        review(&helper, &lead, &lead.report(TASK, &1, &[]).unwrap()),
        Err(ReportError::OtherHop)
    );
}

#[test]
fn a_verifier_checks_a_report_for_a_lead_that_lacks_the_key() {
    let world = World::new();
    let [lead, ..] = team(&world);
    let outsider = world.hold(lead.delegate(to("outsider")).unwrap());
    let receipt = receipt(&world, &outsider, &read(), ToolOutcome::Success);
    let report = outsider.report(TASK, &1, &[&receipt]).unwrap();
    assert_eq!(review(&lead, &outsider, &report).unwrap_err().code(), "needs_verifier");

    let token = world.verify(lead.token());
    let verify =
        || world.verifier.verify_report::<u8>(&token, &report, &outsider.token().id(), TASK);
    assert!(verify().unwrap().confirm(&read(), None).is_ok());
    world.keyring.rotate().unwrap();
    world.keyring.retire(lead.token().key_id()).unwrap();
    assert_eq!(verify().unwrap_err().code(), "unknown_key");
}

#[test]
fn a_report_carries_no_authority() {
    let world = World::new();
    let [lead, reader, _] = team(&world);
    let report =
        reader.report(TASK, &1, &[&receipt(&world, &reader, &read(), ToolOutcome::Success)]);
    let bytes = by_hand::from_text(&report.unwrap()).1;
    for holder in [&lead, &reader] {
        let tag = by_hand::last_part(&holder.token().expose());
        assert!(!bytes.windows(32).any(|window| window == tag));
    }
    let token = reader.token().expose();
    assert_refused(reader.report(TASK, &[&token], &[]), "no authority");
    assert_refused(reader.report(&token, &1, &[]), "no authority");
    let escaped = format!(r#""\u0073{}""#, &token[1..]);
    for payload in [escaped, world.keyring.expose_json().to_string()] {
        let report = rewritten(&reader, 2, payload.into());
        assert_refused(review(&lead, &reader, &report), "no authority");
    }
}

#[test]
fn a_receipt_bears_out_one_call_and_one_result() {
    let world = World::new();
    let [lead, reader, _] = team(&world);
    let helper = reader.spawn(to("lead/reader/helper")).unwrap();
    let (all, one) = (parsed(r#"{"suite": "all"}"#), parsed(r#"{"suite": "one"}"#));
    let call = read().arguments(&all).path("/w");
    let passed = receipt(&world, &helper, &call.clone().cost(parsed("1")), ToolOutcome::Success);
    let report = review(&lead, &reader, &reader.report(TASK, &1, &[&passed]).unwrap()).unwrap();

    let shown = json!(report.confirm(&call, Some(&json!({"failed": 0}))).unwrap());
    let fields = ["hop", "audience", "name", "outcome", "time"].map(|field| &shown[field]);
    assert_eq!(json!(fields), json!([helper.token().id(), AUDIENCE, "Read", "success", start()]));
    assert_eq!(shown["result_digest"].as_str().unwrap().len(), 64);
    assert_refused(report.confirm(&call, Some(&json!({"failed": 0.0}))), "another result");
    for other in [call.clone().arguments(&one), call.clone().path("/x"), call.clone().tool("cat")] {
        assert_refused(report.confirm(&other, None), "no receipt");
    }

    world.set_clock(SECOND);
    let failed = receipt(&world, &reader, &call, ToolOutcome::Error);
    for receipts in [[&*passed, &*failed], [&*failed, &*passed]] {
        let report = review(&lead, &reader, &reader.report(TASK, &1, &receipts).unwrap()).unwrap();
        assert_refused(report.confirm(&call, None), "failed, by its receipt");
    }
}

#[test]
fn a_worker_cannot_pass_off_the_receipt_of_its_lead_or_another_run() {
    let world = World::new();
    let ([lead, reader, _], [_, stranger, _]) = (team(&world), team(&world));
    for caller in [&lead, &stranger] {
        let receipt = receipt(&world, caller, &read(), ToolOutcome::Success);
        let report = reader.report(TASK, &1, &[&receipt]).unwrap();
        assert_eq!(review(&lead, &reader, &report).unwrap_err().code(), "receipt");
    }
}

#[test]
fn a_damaged_report_or_receipt_is_refused() {
    let world = World::new();
    let lead = Holder::new(mint(lead())).unwrap();
    let worker = lead.spawn(to("w")).unwrap();
    for report in damaged_frames(&worker.report(TASK, &1, &[]).unwrap()) {
        assert!(review(&lead, &worker, &report).is_err());
    }
    let (prefix, frame) = (&"sgreceipt1_", receipt(&world, &worker, &read(), ToolOutcome::Error));
    for frame in damaged(&by_hand::from_text(&frame).1) {
        let signed = worker.report(TASK, &1, &[&by_hand::to_text(prefix, &frame)]);
        assert!(!signed.is_ok_and(|report| review(&lead, &worker, &report).is_ok()));
    }
}

#[test]
fn no_kind_of_text_verifies_as_another() {
    let world = World::new();
    let lead = world.hold(mint(lead().approve("Read").bound()));
    let worker = lead.spawn(to("lead/worker")).unwrap();
    let token = worker.token();
    let (proof, approval) = (world.prove(&worker, &read()), world.approve(token, &read()));
    let passes = |proof, approval| {
        world.call(token, &read().proof(proof).approval(approval).dry_run()).is_ok()
    };
    let key = worker.agent_key("lead/worker").unwrap().expose();
    let texts = [
        token.expose(),
        proof.clone(),
        approval.clone(),
        worker.report(TASK, &1, &[]).unwrap(),
        receipt(&world, &worker, &read(), ToolOutcome::Success),
        key.clone(),
        world.keyring.approver_key("alice").unwrap().expose(),
    ];
    let relabelled: Vec<Vec<String>> = (texts.iter())
        .map(|kind| by_hand::from_text(kind).0)
        .map(|prefix| {
            texts.iter().map(|text| by_hand::to_text(prefix, &by_hand::from_text(text).1)).collect()
        })
        .collect();
    for (kind, relabelled) in relabelled.iter().enumerate() {
        for (origin, text) in texts.iter().enumerate().chain(relabelled.iter().enumerate()) {
            let accepted = match kind {
                0 => world.verifier.verify(text).is_ok(),
                1 => passes(text, &approval),
                2 => passes(&proof, text),
                3 => review(&lead, &worker, text).is_ok(),
                4 => (worker.report(TASK, &1, &[text]))
                    .is_ok_and(|report| review(&lead, &worker, &report).is_ok()),
                5 => (text.parse().and_then(|key| Holder::with_keys(token.clone(), [key])))
                    .is_ok_and(|holder| world.call_as(&holder, &Action::new("Bash")).is_ok()),
                _ => (text.parse::<ApproverKey>())
                    .and_then(|key| key.approve_at(&Pending::of(token, AUDIENCE, &read()), start()))
                    .is_ok_and(|approval| {
                        world.call_as(&worker, &read().approval(&approval)).is_ok()
                    }),
            };
            assert_eq!(accepted, kind == origin, "text {origin} as kind {kind}");
        }
    }

    // Under the right key, the label alone must tell a hop from each other use.
    let secret = by_hand::bound_secret(&token.expose(), &key);
    for label in
        ["hop", "root", "bind", "agent", "approver", "proof", "approval", "report", "receipt"]
    {
        let mut parts = by_hand::parts(&token.expose());
        parts.splice(2.., [hop(&[]), by_hand::mac(&secret, label, &hop(&[]))]);
        let longer = by_hand::to_text(by_hand::TOKEN, &by_hand::frame(&parts));
        assert_eq!(world.verifier.verify(&longer).is_ok(), label == "hop");
    }
}
