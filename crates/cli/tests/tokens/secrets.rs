//! Where a command takes no token from.

use crate::{LEAD, Machine, Outcome};

#[test]
fn a_token_in_the_arguments_is_refused_with_advice() {
    let m = Machine::new();
    let lead = m.mint(LEAD);
    m.run(&format!("inspect {lead}"), "").ends(2, "standard input");
    m.run(&format!("delegate --agent a --purpose {lead}"), &lead).ends(2, "--purpose <TEXT> holds");
}

#[test]
fn a_token_in_the_environment_never_stands_in_for_a_piped_one() {
    let m = Machine::new();
    let lead = m.mint(LEAD);
    for command in ["check --scope Read", "delegate --agent w", "inspect"] {
        Outcome::of(m.command(command).env("SUBGRANT_TOKEN", &lead), "").ends(1, "it is empty");
    }
}
