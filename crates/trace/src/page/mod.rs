//! A trace as one HTML file that loads nothing. Its script puts all text in as text, and its
//! content security policy lets no other script run.

mod view;

use std::collections::VecDeque;
use std::fmt::Display;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;
use sha2::{Digest, Sha256};
use subgrant::Timestamp;
use subgrant::audit::Record;

use self::view::{EventView, HopView};
use crate::row::{Flaw, Row};
use crate::trace::Tally;
use crate::{Error, Filter, Log, Trace, Verdict};

/// A page lists the last events of a longer log. Its counts cover all of them.
const MOST_EVENTS: usize = 5_000;
const STYLE: &str = include_str!("page.css");
const BODY: &str = include_str!("page.html");
const SCRIPT: &str = include_str!("page.js");

/// The tree of agents, each hop's grant beside its use, and the events, with a player.
#[derive(Debug, Serialize)]
pub struct Page {
    verdict: Option<Banner>,
    remarks: Vec<String>,
    hops: Vec<HopView>,
    events: Vec<EventView>,
}

#[derive(Debug, Serialize)]
struct Banner {
    title: String,
    passed: bool,
    message: String,
    counts: String,
}

impl Page {
    /// [`Trace::read`], and the page that shows it.
    ///
    /// # Errors
    /// As [`Trace::read`].
    pub fn read(log: &mut Log, filter: &Filter, now: Timestamp) -> Result<(Trace, Self), Error> {
        let mut recorder = Recorder::new(filter);
        log.each_row(|row| recorder.add(row, None))?;
        Ok(recorder.finish(now))
    }

    /// The whole file.
    #[expect(clippy::missing_panics_doc, reason = "a page holds no map")]
    pub fn to_html(&self) -> String {
        // With no `<` in it, the data cannot end its element or open a comment.
        let data = serde_json::to_string(self).expect("all keys are text").replace('<', "\\u003c");
        let [style, script] = [STYLE, SCRIPT].map(|text| STANDARD.encode(Sha256::digest(text)));
        format!(
            r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Subgrant</title>
<style>{STYLE}</style>
{BODY}<script type="application/json" id="data">{data}</script>
<script type="module">{SCRIPT}</script>
</html>
"#
        )
    }

    pub(crate) fn with_verdict(
        self,
        verdict: Verdict,
        message: &str,
        counts: impl Display,
    ) -> Self {
        let banner = Banner {
            title: verdict.to_string(),
            passed: verdict.passes(),
            message: message.to_owned(),
            counts: counts.to_string(),
        };
        Self { verdict: Some(banner), ..self }
    }
}

/// Tallies rows, and keeps the last of them to show.
pub(crate) struct Recorder {
    tally: Tally,
    events: VecDeque<EventView>,
    left_out: u64,
}

impl Recorder {
    pub fn new(filter: &Filter) -> Self {
        Self { tally: Tally::new(filter), events: VecDeque::new(), left_out: 0 }
    }

    /// Takes a record as the line that a log would hold.
    pub fn add_record(&mut self, record: &Record, note: Option<&'static str>) -> Result<(), Error> {
        let line =
            serde_json::to_vec(record).map_err(|error| Error::Unusable(error.to_string()))?;
        match Row::parse(&line) {
            Ok(row) => self.add(&row, note).map_err(Error::Unusable),
            Err(Flaw::Invalid(why)) => Err(Error::Unusable(why)),
            Err(Flaw::Torn) => unreachable!("the record was written whole"),
        }
    }

    pub fn finish(self, now: Timestamp) -> (Trace, Page) {
        let trace = self.tally.finish(now);
        let mut events = Vec::from(self.events);
        events.sort_by_key(|event| event.time);
        let cut = (self.left_out > 0)
            .then(|| format!("The {} earlier events are counted and not listed.", self.left_out));
        let page = Page {
            verdict: None,
            remarks: trace.remarks().chain(cut).collect(),
            hops: trace.runs.iter().flat_map(HopView::all).collect(),
            events,
        };
        (trace, page)
    }

    fn add(&mut self, row: &Row<'_>, note: Option<&'static str>) -> Result<(), String> {
        if self.tally.add(row)? {
            if self.events.len() == MOST_EVENTS {
                self.events.pop_front();
                self.left_out += 1;
            }
            self.events.push_back(EventView::new(row, note));
        }
        Ok(())
    }
}
