//! What becomes of a server's message on its way back: lists are filtered, tasks get an owner and
//! outcomes a receipt. All else passes as the server wrote it.

use std::io::{self, Write};
use std::thread;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use subgrant::ToolOutcome;
use subgrant_gateway::{Kind, Refusal};

use crate::RECEIPT_KEY;
use crate::policy::{Allowed, Awaited, Caller, Expected, Policy};
use crate::raw::Object;
use crate::rpc::{self, Id};
use crate::stop::withheld;

/// The members of a result that a receipt covers. Clients add and drop the others.
const RECEIPTED: [&str; 4] = ["content", "structuredContent", "contents", "messages"];
/// From this size on, a receipt takes longer to make than a thread to start.
const LARGE_RESULT_BYTES: usize = 128 << 10;

/// A server's message, read in one pass down to the members of its result.
pub(crate) struct FromServer<'a> {
    text: &'a str,
    /// The request that it answers.
    pub(crate) answers: Option<Id>,
    pub(crate) result: Option<Object<'a>>,
    /// False if it has a result that is not an object.
    is_readable: bool,
}

#[derive(Deserialize)]
struct Envelope<R> {
    id: Option<Value>,
    method: Option<IgnoredAny>,
    result: Option<R>,
}

impl<'a> FromServer<'a> {
    /// None if it is not a JSON object, or holds a result that answers no request.
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        // Serde would take an array for an envelope too.
        text.trim_start().starts_with('{').then_some(())?;
        let read = serde_json::from_str(text).ok();
        let is_readable = read.is_some();
        // The request of an unreadable result must not be left waiting.
        let Envelope { id, method, result } = read.or_else(|| {
            let Envelope::<IgnoredAny> { id, method, .. } = serde_json::from_str(text).ok()?;
            Some(Envelope { id, method, result: None })
        })?;
        let answers = id.as_ref().and_then(Id::new).filter(|_| method.is_none());
        let has_result = result.is_some() || !is_readable;
        (answers.is_some() || !has_result).then_some(Self { text, answers, result, is_readable })
    }
}

/// What a result needs before the client gets it.
enum Edit<'a> {
    Nothing,
    Rewrite,
    Receipt(&'a Allowed),
}

impl Policy {
    /// Writes what the client gets of the answer to `awaited`.
    pub(crate) fn answer(
        &self,
        message: FromServer<'_>,
        awaited: &Awaited,
        client: &mut dyn Write,
    ) -> io::Result<()> {
        if !message.is_readable {
            let why = "the server's result is not a JSON object";
            return client.write_all(rpc::failure(message.answers.as_ref(), why).as_bytes());
        }
        let FromServer { text, answers: Some(id), result: Some(mut result), .. } = message else {
            return client.write_all(message.text.as_bytes());
        };
        let receipted = match self.edit(awaited, &mut result) {
            Ok(Edit::Nothing) => return client.write_all(text.as_bytes()),
            Ok(Edit::Rewrite) => None,
            Ok(Edit::Receipt(allowed)) => Some(allowed),
            Err(refusal) => {
                return client.write_all(withheld(Some(&id), &refusal).as_bytes());
            }
        };
        // What one token may see must not be served to another from a shared cache.
        if result.raw("cacheScope").is_some() {
            result.set("cacheScope", "private");
        }
        write!(client, r#"{{"jsonrpc":"2.0","id":{},"result":"#, Value::from(id))?;
        match receipted {
            Some(allowed) => self.write_with_receipt(allowed, result, client)?,
            None => write!(client, "{result}")?,
        }
        client.write_all(b"}")
    }

    fn edit<'a>(&self, awaited: &'a Awaited, result: &mut Object<'_>) -> Result<Edit<'a>, Refusal> {
        let caller = &awaited.caller;
        match &awaited.result {
            Expected::Anything => return Ok(Edit::Nothing),
            Expected::Outcome(allowed) if self.claim_sequel(caller, allowed, result) => {
                return Ok(Edit::Nothing);
            }
            Expected::Outcome(allowed) => return Ok(Edit::Receipt(allowed)),
            Expected::List(kind) => self.filter_offers(caller, *kind, result)?,
            Expected::TaskList => {
                let tasks = result.elements("tasks");
                let is_own = |task: &&str| {
                    let id = string_member(task, "taskId");
                    id.is_some_and(|id| self.tasks.get(&id, &caller.owner).is_some())
                };
                result.set_raw("tasks", array(tasks.into_iter().filter(is_own)));
            }
            Expected::TaskState(allowed) => {
                let Some(mut outcome) = result.object("result") else { return Ok(Edit::Nothing) };
                if let Some(meta) = self.meta_with_receipt(allowed, &outcome, outcome.raw("_meta"))
                {
                    outcome.set_raw("_meta", meta);
                }
                result.set_raw("result", outcome.to_string());
            }
        }
        Ok(Edit::Rewrite)
    }

    fn filter_offers(
        &self,
        caller: &Caller,
        kind: Kind,
        result: &mut Object<'_>,
    ) -> Result<(), Refusal> {
        let lists: &[(&str, &str)] = match kind {
            Kind::Tool => &[("tools", "name")],
            Kind::Prompt => &[("prompts", "name")],
            _ => &[("resources", "uri"), ("resourceTemplates", "uriTemplate")],
        };
        for &(list, key) in lists {
            if result.raw(list).is_none() {
                continue;
            }
            let named = |entry| Some((entry, string_member(entry, key)?));
            let (entries, names): (Vec<_>, Vec<_>) =
                result.elements(list).into_iter().filter_map(named).unzip();
            let offered = self.gateway.offered(&caller.token, kind, &names)?;
            let kept = entries.into_iter().zip(offered).filter(|&(_, is_offered)| is_offered);
            result.set_raw(list, array(kept.map(|(entry, _)| entry)));
        }
        Ok(())
    }

    /// If the outcome is still to come, by a task or another round, reserves that for the caller.
    fn claim_sequel(&self, caller: &Caller, allowed: &Allowed, result: &Object<'_>) -> bool {
        let owner = || caller.owner.clone();
        let task: Option<String> = match result.get::<String>("resultType").as_deref() {
            Some("input_required") => {
                if let Some(state) = result.get::<String>("requestState") {
                    self.rounds.claim(allowed.round(&caller.owner, &state), owner(), (), 0);
                }
                return true;
            }
            Some("task") => result.get("taskId"),
            _ => result.object("task").and_then(|task| task.get("taskId")),
        };
        task.map(|id| self.tasks.claim(id, owner(), allowed.clone(), allowed.bytes)).is_some()
    }

    /// Puts `_meta` last, so that the client can read a large result while its receipt is made.
    fn write_with_receipt(
        &self,
        allowed: &Allowed,
        mut result: Object<'_>,
        client: &mut dyn Write,
    ) -> io::Result<()> {
        let (sent_meta, bytes) = (result.remove("_meta"), result.bytes());
        let make_meta = || self.meta_with_receipt(allowed, &result, sent_meta.as_deref());
        let meta = thread::scope(|scope| {
            let maker = (bytes >= LARGE_RESULT_BYTES).then(|| scope.spawn(make_meta));
            write!(client, "{{{}", result.members())?;
            io::Result::Ok(maker.map_or_else(make_meta, |maker| maker.join().ok().flatten()))
        })?;
        if let Some(meta) = meta {
            write!(client, r#"{}"_meta":{meta}"#, if bytes == 0 { "" } else { "," })?;
        }
        client.write_all(b"}")
    }

    /// The tool has run, so a result that can get no receipt keeps the `_meta` that it came with.
    fn meta_with_receipt(
        &self,
        allowed: &Allowed,
        result: &Object<'_>,
        sent_meta: Option<&str>,
    ) -> Option<String> {
        let failed = result.get("isError") == Some(true);
        let outcome = if failed { ToolOutcome::Error } else { ToolOutcome::Success };
        let receipt = receipted(result)
            .and_then(|value| self.gateway.receipt(&allowed.call, &value, outcome).ok()?);
        let Some(receipt) = receipt else { return sent_meta.map(str::to_owned) };
        let mut meta = sent_meta.and_then(Object::parse).unwrap_or_default();
        meta.set(RECEIPT_KEY, receipt);
        Some(meta.to_string())
    }
}

/// The value that a receipt covers, unless clients would disagree on what it is.
fn receipted(result: &Object<'_>) -> Option<Value> {
    let members = RECEIPTED.into_iter().filter_map(|name| Some((name, result.raw(name)?)));
    let parse = |(name, json): (&str, &str)| Some((name.into(), subgrant::json::parse(json).ok()?));
    members.map(parse).collect::<Option<Map<_, _>>>().map(Value::Object)
}

fn string_member(object: &str, name: &str) -> Option<String> {
    Object::parse(object)?.get(name)
}

fn array<'a>(elements: impl Iterator<Item = &'a str>) -> String {
    format!("[{}]", elements.collect::<Vec<_>>().join(","))
}
