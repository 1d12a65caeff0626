//! Any bytes as an audit log or a list of steps. What is shown of them cannot steer a terminal.

#![no_main]

use std::fmt::Display;
use std::sync::LazyLock;

use subgrant_fuzz::{now, token};
use subgrant_trace::{Error, Filter, Log, Page, Replay, Script, Suggestion};
use tempfile::NamedTempFile;

static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    std::fs::write(FILE.path(), bytes).unwrap();
    for reader in [trace, suggest, replay] {
        let outcome = Log::open(&[FILE.path().into()]).and_then(|mut log| reader(&mut log));
        outcome.unwrap_or_else(show);
    }
});

fn trace(log: &mut Log) -> Result<(), Error> {
    let (trace, page) = Page::read(log, &Filter::default(), now())?;
    assert!(!page.to_html().contains("<fuzz"), "a log's text became markup");
    show(trace);
    Ok(())
}

fn suggest(log: &mut Log) -> Result<(), Error> {
    Suggestion::read(log, &Filter::default()).map(|all| all.into_iter().for_each(show))
}

fn replay(log: &mut Log) -> Result<(), Error> {
    let script = Script::read(log, &Filter::default())?;
    Replay::run(&script, &token("counted").parse().unwrap(), None).map(show)
}

fn show(output: impl Display) {
    let text = output.to_string();
    assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
}
