//! The tables of `docs/caveats.md` say what the library does.

use subgrant::*;

use crate::support::*;

/// The rows of the first table below a heading, each cell as its code spans.
fn table(heading: &str) -> Vec<Vec<Vec<&'static str>>> {
    let (_, section) = include_str!("../../docs/caveats.md").split_once(heading).unwrap();
    let lines = section.lines().skip_while(|line| !line.starts_with("|-")).skip(1);
    let spans = |cell: &'static str| cell.split('`').skip(1).step_by(2).collect();
    lines.map_while(|line| Some(line.strip_prefix('|')?.split('|').map(spans).collect())).collect()
}

#[test]
fn every_reason_is_listed() {
    let listed: Vec<_> = table("## Reasons").iter().map(|row| row[0][0]).collect();
    assert_eq!(listed, Reason::ALL.iter().map(|reason| reason.as_str()).collect::<Vec<_>>());
}

#[test]
fn each_example_of_a_rule_holds() {
    let rows = table("### Argument rules");
    assert!(!rows.is_empty());
    for row in rows {
        let token = mint(lead().arg(parsed(&format!("Read:n {}", row[0][0])))).expose();
        for (values, clears) in [(&row[1], true), (&row[2], false)] {
            for value in values {
                let arguments = parsed(&format!(r#"{{"n": {value}}}"#));
                let decision = stateless().authorize(&token, &read().arguments(&arguments));
                assert_eq!(decision.is_ok(), clears, "{value} for {}", row[0][0]);
            }
        }
    }
}
