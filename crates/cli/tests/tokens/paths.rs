//! Paths are resolved as a tool would resolve them.

use std::os::unix::fs::symlink;

use crate::{LEAD, Machine};

/// `app/door` leads to `other`, `link` to `app`, and `app/loop` to itself.
pub fn furnished() -> Machine {
    let m = Machine::new();
    m.write("app/x", "");
    m.write("other/old.txt", "");
    for (link, target) in [("app/door", "other"), ("link", "app"), ("app/loop", "app/loop")] {
        symlink(m.work().join(target), m.work().join(link)).unwrap();
    }
    m
}

#[test]
fn every_path_must_really_lie_in_the_workspace() {
    let m = furnished();
    for workspace in ["app", "link", "~/app/"] {
        m.expect(
            &m.mint(&format!("{LEAD} --workspace {workspace}")),
            &[
                ("--scope Read --path app/x --path link/x --path ~/app/new/file", "allow"),
                ("--scope Read --no-paths", "allow"),
                ("--scope Read", "workspace"),
                ("--scope Read --path app2/x", "workspace"),
                ("--scope Read --path app/../x", "workspace"),
                ("--scope Read --path app/door/old.txt", "workspace"),
                ("--scope Read --path app/x --path other/x", "workspace"),
            ],
        );
    }
}

#[test]
fn an_exclusion_stops_a_recursive_action_above_it() {
    let m = furnished();
    m.expect(
        &m.mint(&format!("{LEAD} --workspace app --exclude link/private")),
        &[
            ("--scope Read --path app/private/key", "workspace"),
            ("--scope Read --path app", "workspace"),
            ("--scope Read --path app --non-recursive", "allow"),
        ],
    );
}

#[test]
fn an_under_rule_sees_through_links_and_may_be_relative() {
    let m = furnished();
    for directory in [&format!("{}/link", m.work().display()), "app", " ./link/ ", "~/app"] {
        m.expect(
            &m.mint(&format!("{LEAD} --arg 'Read:file under {directory}'")),
            &[
                (r#"--scope Read --args '{"file": "app/x"}'"#, "allow"),
                (r#"--scope Read --args '{"file": "app/door/old.txt"}'"#, "argument"),
            ],
        );
    }
    let text = m.mint(&format!("{LEAD} --arg 'Read:place=down under app'"));
    assert_eq!(m.decide(&text, r#"--scope Read --args '{"place": "down under app"}'"#), "allow");
    m.run("delegate --agent a --arg 'Read:file under'", &text).ends(2, "empty");
}

#[test]
fn the_home_and_unresolvable_paths_are_denied_to_any_token_and_audited() {
    let m = furnished();
    let token = m.mint(LEAD);
    let paths = ["../subgrant/keyring.json", "..", "app/loop", "~bob/x", ""];
    for path in paths {
        assert_eq!(m.decide(&token, &format!("--scope Read --path '{path}'")), "workspace");
    }
    let logged: Vec<_> = m.audit().iter().map(|row| row["action"]["paths"][0].clone()).collect();
    assert_eq!(logged, paths);
    assert_eq!(m.decide(&token, "--scope Read --path .. --non-recursive"), "allow");
}

#[test]
fn an_argument_that_a_rule_takes_for_a_path_is_kept_out_of_the_home() {
    let m = furnished();
    m.expect(
        &m.mint(&format!("{LEAD} --arg 'Read:file under ..'")),
        &[
            (
                r#"--scope Read --args '{"file": ["app/x", "../subgrant/keyring.json"]}'"#,
                "workspace",
            ),
            (r#"--scope Read --args '{"file": ".."}'"#, "workspace"),
            (r#"--scope Read --args '{"file": ".."}' --non-recursive"#, "allow"),
            (r#"--scope Read --args '{"file": "app/x", "text": "../subgrant"}'"#, "allow"),
        ],
    );
    assert_eq!(m.audit().len(), 4);
}
