//! The HTML page, in a real browser.

use serde_json::json;

use crate::browser::Browser;
use crate::support::Machine;
use crate::{HOSTILE, assert_inert, calls, example, quoted, shipped, support_agent};

fn open(machine: &Machine, command: &str, input: &str) -> Browser {
    let outcome = machine.run(&format!("{command} --html page.html"), input);
    assert!(outcome.status < 2, "{outcome:?}");
    Browser::open(&machine.work().join("page.html"))
}

fn played(page: &mut Browser) -> usize {
    page.texts("#events tbody tr:not(.future)").len()
}

/// The page raised no error, broke no rule of its policy and asked for nothing but itself.
#[track_caller]
fn assert_self_contained(page: &Browser) {
    assert_eq!(page.events.len(), 1, "{:#?}", page.events);
    assert!(page.events[0]["params"]["request"]["url"].as_str().unwrap().ends_with("/page.html"));
}

#[test]
fn it_shows_the_tree_and_its_controls_play_the_run() {
    let machine = example();
    let mut page = open(&machine, "trace audit.jsonl", "");
    let events = shipped("examples/summarizer/audit.jsonl").lines().count();
    assert_eq!(
        page.texts("li li .agent"),
        ["summarizer", "researcher", "researcher/crawler", "mailer"]
    );
    assert_eq!(page.texts("li li li .agent"), ["researcher/crawler"]);
    assert!(page.texts(".grant .unused").contains(&"crm.write".into()));
    assert!(page.texts(".grant tr").contains(&"steps\t10\t3".into()));
    assert_eq!(played(&mut page), events);
    let final_counts = page.texts(".counts");
    assert_eq!(final_counts[1], "3 steps · spent 0.03 · 2 denied");

    page.click("#restart");
    assert_eq!((played(&mut page), page.texts(".counts")), (0, vec!["0 steps".to_owned(); 5]));
    page.click("#next");
    page.click("#next");
    assert_eq!((played(&mut page), &*page.texts(".counts")[1]), (2, "1 step · spent 0.01"));
    assert_eq!(page.texts(".hop.current .agent"), ["summarizer"]);

    page.click("#time");
    let halfway = played(&mut page);
    assert!(2 < halfway && halfway < events, "{halfway}");

    page.eval("speed.value = 1");
    let position = page.eval("time.valueAsNumber");
    page.click("#play");
    page.wait_for(&format!("time.valueAsNumber > {position}"));
    page.click("#pause");
    let paused = page.eval("time.value");
    page.eval("setTimeout(() => globalThis.waited = true, 200)");
    page.wait_for("globalThis.waited");
    assert_eq!(page.eval("time.value"), paused);
    assert!(played(&mut page) < events);

    // At the speed before, the rest of the run would outlast the browser.
    page.eval("speed.value = 3600");
    page.click("#restart");
    page.click("#play");
    page.wait_for("next.disabled && pause.disabled");
    assert_eq!((played(&mut page), page.texts(".counts")), (events, final_counts));
    assert_self_contained(&page);
}

#[test]
fn hostile_text_stays_text() {
    let machine = Machine::new();
    let (text, path) = (quoted(HOSTILE), quoted(&format!("/{HOSTILE}.")));
    let mint = format!(
        "mint --subject {text} --agent {text} --purpose {text} --scope '*' --workspace {path} --ttl 1h"
    );
    let token = machine.run(&mint, "").ok();
    calls(&machine, &token, &[(&format!("--scope {text} --path {path}"), 0)]);
    let mut page = open(&machine, "replay ../subgrant/audit.jsonl --injected '*'", &token);
    for selector in
        ["#verdict", "h3", ".agent", ".purpose", ".grant", "#events code", "#events .muted"]
    {
        let shown = page.texts(selector).concat();
        assert!(shown.contains("<img src=x onerror=hit=1>"), "{selector}: {shown}");
        assert_inert(&shown);
    }
    assert!(page.texts("#verdict")[0].starts_with("Fail: over-privileged child"));
    assert_eq!(page.eval("[document.images.length, 'hit' in window]"), json!([0, false]));
    assert_self_contained(&page);
    assert!(!std::fs::read_to_string(machine.work().join("page.html")).unwrap().contains("subg1_"));
}

#[test]
fn a_long_log_is_counted_in_full_and_listed_in_part() {
    let machine = Machine::new();
    calls(&machine, &support_agent(&machine), &[("--scope crm.read", 0)]);
    let mut page = open(&machine, "trace -", &format!("{}\n", machine.audit()[0]).repeat(5_002));
    assert_eq!(page.texts(".counts"), ["5002 steps"]);
    assert_eq!(page.texts("#remarks"), ["The 2 earlier events are counted and not listed."]);
    page.click("#restart");
    assert_eq!(page.texts(".counts"), ["2 steps"]);
}
