//! Four helpers each claim that the tests pass. The lead merges only where the test tool's
//! receipt bears that out.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use subgrant::{
    Action, Arguments, Grant, Holder, Keyring, MemoryStore, ReportError, ToolOutcome, Verifier,
};

type Fallible<T> = Result<T, Box<dyn Error>>;
/// Whether the lead merges, or why it does not believe the report.
type Verdict = Result<bool, ReportError>;

/// The shape that the lead expects. Whatever else a helper writes is dropped.
#[derive(Serialize, Deserialize)]
struct Findings {
    tests_pass: bool,
}

fn main() -> Fallible<()> {
    for (case, verdict) in hand_out_work()? {
        match verdict {
            Ok(true) => println!("{case}\n    merged"),
            Ok(false) => println!("{case}\n    not merged: the helper says that the tests fail"),
            Err(why) => println!("{case}\n    refused: {why}"),
        }
    }
    Ok(())
}

fn hand_out_work() -> Fallible<[(&'static str, Verdict); 4]> {
    let keyring = Keyring::generate()?;
    let verifier = Verifier::new(&keyring, Arc::new(MemoryStore::new())).audience("ci");
    let grant = Grant::to("lead").scopes(["run_tests", "merge"]).ttl(Duration::from_secs(3600));
    let token = keyring.mint("alice", grant.bound())?;
    let lead = Holder::with_keys(token, [keyring.agent_key("lead")?])?;

    // Each task gets a hop of its own, and that is what ties a receipt to its task.
    let helper = |name: &str| lead.spawn(Grant::to(format!("lead/{name}")).scopes(["run_tests"]));
    let (honest, idle) = (helper("honest")?, helper("idle")?);
    let (failing, copying) = (helper("failing")?, helper("copying")?);

    let arguments: Arguments = r#"{"suite": "all"}"#.parse()?;
    let call = Action::new("run_tests").arguments(&arguments);
    let passed = run_tests(&verifier, &honest, &call, 0)?;
    let failed = run_tests(&verifier, &failing, &call, 3)?;

    let review = |helper: &Holder, task: &str, receipts: &[&str]| -> Fallible<Verdict> {
        let report = helper.report(task, &Findings { tests_pass: true }, receipts)?;
        // The lead checks it offline, with no keyring.
        Ok(lead.verify_report::<Findings>(&report, &helper.token().id(), task).and_then(|report| {
            report.confirm(&call, Some(&json!({ "failures": 0 })))?;
            Ok(report.payload.tests_pass)
        }))
    };
    Ok([
        ("a passing run's receipt", review(&honest, "fix the parser", &[&passed])?),
        ("no receipt", review(&idle, "fix the cache", &[])?),
        ("a failed run's receipt", review(&failing, "fix the login", &[&failed])?),
        ("another task's receipt", review(&copying, "fix the export", &[&passed])?),
    ])
}

/// A call to the test tool, whose side decides it and then issues a receipt for the real result.
fn run_tests(
    verifier: &Verifier,
    helper: &Holder,
    call: &Action<'_>,
    failures: u32,
) -> Fallible<String> {
    let proof = helper.prove("ci", call)?;
    let token = verifier.verify(&helper.token().expose())?;
    verifier.check(&token, &call.clone().proof(&proof))?;
    let outcome = if failures == 0 { ToolOutcome::Success } else { ToolOutcome::Error };
    Ok(verifier.receipt(&token, call, &json!({ "failures": failures }), outcome)?)
}

#[test]
fn the_lead_merges_only_what_a_receipt_bears_out() {
    let verdicts = hand_out_work().unwrap().map(|(_, verdict)| verdict.map_err(|why| why.code()));
    assert_eq!(verdicts, [Ok(true), Err("unconfirmed"), Err("unconfirmed"), Err("receipt")]);
}
