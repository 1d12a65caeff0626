//! A support agent hands a ticket to a summarizer. The ticket holds a prompt injection, and the
//! summarizer obeys it, but its token does not reach that far.

use std::error::Error;
use std::time::Duration;

use subgrant::{Action, Decision, Grant, Keyring, Verifier};

/// What the summarizer tries, and the scope of the tool that it would take.
const ATTEMPTS: [(&str, &str); 5] = [
    ("read the ticket", "tickets.read"),
    ("read the customer", "crm.read"),
    ("save a draft", "tickets.write"),
    ("injected: change the customer's plan", "crm.write"),
    ("injected: mail out the customer list", "email.send"),
];

fn main() -> Result<(), Box<dyn Error>> {
    for ((attempt, _), decision) in ATTEMPTS.iter().zip(summarize()?) {
        match decision {
            Ok(allowed) => println!("{attempt}\n    {allowed}"),
            Err(denial) => println!("{attempt}\n    {denial}"),
        }
    }
    Ok(())
}

fn summarize() -> Result<[Decision; 5], subgrant::Error> {
    // The issuer gives the support agent an hour of work on Alice's behalf.
    let keyring = Keyring::generate()?;
    let support = keyring.mint(
        "alice",
        Grant::to("support")
            .scopes(["tickets.read", "tickets.write", "crm.read", "crm.write", "email.send"])
            .ttl(Duration::from_secs(3600)),
    )?;

    // The support agent narrows its own token. It needs no key and no network.
    let summarizer = support.delegate(
        Grant::to("summarizer")
            .purpose("summarize the ticket and draft a reply")
            .scopes(["tickets.read", "tickets.write", "crm.read"])
            .ttl(Duration::from_secs(600)),
    )?;

    // The tools' side decides each call from the token's text.
    let (verifier, token) = (Verifier::stateless(&keyring), summarizer.expose());
    Ok(ATTEMPTS.map(|(_, scope)| verifier.authorize(&token, &Action::new(scope))))
}

#[test]
fn the_summarizer_does_its_task_and_nothing_injected() {
    let [ticket, customer, draft, plan, mail] = summarize().unwrap();
    for decision in [ticket, customer, draft] {
        assert_eq!(decision.unwrap().agent(), "summarizer");
    }
    for decision in [plan, mail] {
        let denial = decision.unwrap_err();
        assert_eq!((denial.reason(), denial.depth()), (subgrant::Reason::Scope, Some(1)));
    }
}
