//! A hunt for keys and token text in all that the commands print and keep.

use std::fs;

use crate::{LEAD, Machine, Outcome};

/// Commands in which `@` stands for a secret, most of them by mistake.
const MISTAKES: &[&str] = &[
    "@",
    "check @",
    "check --token=@",
    "check --scope Read --tier @",
    "check --scope Read --token-file @",
    "check --scope @ --path @ --caller @ --audience @ --class @=1",
    "check --json --scope Read --path ~@",
    "check --scope Read --path /@ --args '{\"@\": \"@\"}'",
    "check --scope Read --args '{\"@\": 1, \"@\": 2}'",
    "check --scope Write --args '{\"a\": \"@\"}' --approval @ --proof @",
    "check --scope Read --args @",
    "check --scope Read --at @",
    "mint --subject @ --agent a --scope s --ttl 1h",
    "delegate --agent a --purpose @",
    "delegate --agent a --scope @",
    "delegate --agent a --arg @",
    "delegate --agent a --custom a=@",
    "delegate --agent a --ttl @",
    "revoke @",
    "revoke --subject @",
    "key retire @",
    "agent add @",
    "agent add a --scope @",
    "approve @",
    "approve --scope Write --args '{\"a\": \"@\"}' --yes",
    "report sign --task t --payload @",
    "report sign --task t --payload 1 --receipt @",
    "report verify --report-file @ --hop @ --task t --schema @",
];

const LISTINGS: &[&str] = &[
    "inspect",
    "inspect --json",
    "usage",
    "charge --cost 1",
    "check --scope Read",
    "key list --json",
    "agent list",
    "agent list --json",
    "approve",
    "approve --json",
];

#[test]
fn no_secret_is_printed_or_logged() {
    let m = Machine::new();
    let token = m.mint(&format!("{LEAD} --approve Write"));
    let secrets = [token.clone(), m.key("agent lead"), m.key("approver alice")];
    let mut said = Vec::new();
    for secret in &secrets {
        for command in MISTAKES {
            said.push((*command, m.run(&command.replace('@', secret), &token)));
        }
        for input in [secret, &format!("{secret}!"), &format!("{secret}\n{secret}")] {
            said.extend(LISTINGS[..5].iter().map(|command| (*command, m.run(command, input))));
            said.push(("as an agent key", m.as_agent(input, "key agent other", "")));
            let mut check = m.command("check --scope Read");
            said.push(("as a store", Outcome::of(check.env("SUBGRANT_STORE", input), &token)));
        }
    }
    said.extend(LISTINGS.iter().map(|command| (*command, m.run(command, &token))));

    let keyring = fs::read_to_string(m.home().join("keyring.json")).unwrap();
    let root_key = keyring.split('"').find(|text| text.len() == 64).unwrap();
    let log = fs::read_to_string(m.home().join("audit.jsonl")).unwrap();
    assert!(log.contains("[redacted]"));
    // Each ends in its 32 secret bytes.
    for secret in secrets.iter().map(|secret| &secret[secret.len() - 40..][..20]).chain([root_key])
    {
        assert!(!log.contains(secret), "{log}");
        for (command, outcome) in &said {
            assert!(outcome.status <= 3, "{command}: {outcome:#?}");
            assert!(
                !(outcome.stdout.clone() + &outcome.stderr).contains(secret),
                "{command}: {outcome:#?}"
            );
        }
    }
}

#[test]
fn a_token_in_the_arguments_is_refused_with_advice() {
    let m = Machine::new();
    m.run(&format!("inspect {}", m.mint(LEAD)), "").ends(2, "standard input");
}

#[test]
fn a_token_in_the_environment_never_stands_in_for_a_piped_one() {
    let m = Machine::new();
    let lead = m.mint(LEAD);
    for command in ["check --scope Read", "delegate --agent w", "inspect"] {
        Outcome::of(m.command(command).env("SUBGRANT_TOKEN", &lead), "").ends(1, "it is empty");
    }
}
