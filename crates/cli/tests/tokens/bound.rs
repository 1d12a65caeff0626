//! Bound tokens, agent keys and proofs.

use crate::{LEAD, Machine};

const READ: &str = "--scope Read";

impl Machine {
    /// The action's flags, with a new proof.
    fn proven(&self, key: &str, token: &str, action: &str) -> String {
        format!("{action} --proof {}", self.as_agent(key, &format!("prove {action}"), token).ok())
    }
}

#[test]
fn the_text_of_a_bound_token_is_worthless_without_its_key() {
    let m = Machine::new();
    let lead = m.mint(&format!("{LEAD} --bound"));
    assert_eq!(m.decide(&lead, READ), "holder");
    for command in
        ["prove --scope Read", "delegate --agent thief", "report sign --task t --payload 1"]
    {
        m.run(command, &lead).ends(1, "SUBGRANT_AGENT_KEY");
        m.as_agent(&m.key("agent thief"), command, &lead).ends(1, r#"not that of "thief""#);
    }
}

#[test]
fn a_lead_derives_its_workers_keys_offline_and_they_reach_no_other() {
    let (m, away) = (Machine::new(), Machine::new());
    let (lead, lead_key) = (m.mint(&format!("{LEAD} --bound")), m.key("agent lead"));
    let [a, b, outside] = ["lead/a", "lead/b", "outside"]
        .map(|name| away.as_agent(&lead_key, &format!("delegate --agent {name}"), &lead).ok());
    let a_key = away.as_agent(&lead_key, "key agent lead/a", "").ok();
    assert_eq!(a_key, m.key("agent lead/a"));
    assert_eq!(m.decide(&a, &away.proven(&a_key, &a, READ)), "allow");
    assert_eq!(m.decide(&outside, &away.proven(&m.key("agent outside"), &outside, READ)), "allow");
    for (name, token) in [("lead", &lead), ("lead/b", &b)] {
        away.as_agent(&a_key, &format!("key agent {name}"), "").ends(1, "is not below");
        away.as_agent(&a_key, "prove --scope Read", token).ends(1, "SUBGRANT_AGENT_KEY");
        assert_eq!(m.decide(token, &away.proven(&a_key, &a, READ)), "holder");
    }
    assert!(!away.home().exists());
}

#[test]
fn a_proof_serves_one_action_at_one_audience_once() {
    let m = Machine::new();
    let (lead, key) = (m.mint(&format!("{LEAD} --bound")), m.key("agent lead"));
    let action = r#"--scope Read --audience gw --path a --cost 1 --args '{"n": 5, "m": 1}'"#;
    let [first, second] = [(); 2].map(|()| m.proven(&key, &lead, action));
    for (from, to) in [
        ("Read", "Bash"),
        ("gw", "other"),
        ("path a", "path b"),
        ("cost 1", "cost 2"),
        (": 5", ": 6"),
    ] {
        assert_eq!(m.decide(&lead, &first.replacen(from, to, 1)), "holder", "{to}");
    }
    let reordered = second.replace(r#""n": 5, "m": 1"#, r#""m":1,"n":5"#);
    m.expect(
        &lead,
        &[
            (&format!("{first} --dry-run"), "allow"),
            (&first, "allow"),
            (&reordered, "allow"),
            (&first, "replay"),
            (&second, "replay"),
        ],
    );
}

#[test]
fn prove_resolves_paths_as_check_does() {
    let m = crate::paths::furnished();
    let (lead, key) = (m.mint(&format!("{LEAD} --bound --workspace app")), m.key("agent lead"));
    let call = m.proven(&key, &lead, "--scope Read --path link/./x");
    assert_eq!(m.decide(&lead, &call.replace("link/./x", "~/app/x")), "allow");
}

#[test]
fn an_agent_keeps_several_keys_across_a_rotation() {
    let m = Machine::new();
    let (old, old_key) = (m.mint(&format!("{LEAD} --bound")), m.key("agent lead"));
    m.key("rotate");
    let (new, new_key) =
        (m.mint(&format!("{LEAD} --bound")), m.as_agent(&old_key, "key agent lead", "").ok());
    let old_root = subgrant::Token::parse(&old).unwrap().key_id();
    assert_eq!(m.key(&format!("agent lead --root-key {old_root}")), old_key);
    m.as_agent(&old_key, "prove --scope Read", &new).ends(1, "under root key");
    for keys in [format!("{old_key},{new_key}"), format!(" {new_key}\r\n{old_key}\n")] {
        for token in [&old, &new] {
            assert_eq!(m.decide(token, &m.proven(&keys, token, READ)), "allow");
        }
        assert_eq!(m.as_agent(&keys, "key agent lead/a", "").ok().split(',').count(), 2);
    }
    m.as_agent(&format!("{old_key},junk"), "prove --scope Read", &old).ends(2, "entry 2");
}

#[test]
fn a_verifier_can_require_bound_tokens() {
    let m = Machine::new();
    assert_eq!(m.decide(&m.mint(LEAD), "--scope Read --require-bound"), "holder");
    let lead = m.mint(&format!("{LEAD} --bound"));
    let call = m.proven(&m.key("agent lead"), &lead, READ);
    assert_eq!(m.decide(&lead, &format!("{call} --require-bound")), "allow");
}
