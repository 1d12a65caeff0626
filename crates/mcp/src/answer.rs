//! What becomes of a server's message on its way back: lists are filtered, tasks get an owner and
//! outcomes a receipt. All else passes as the server wrote it.

use serde_json::{Map, Value};
use subgrant::ToolOutcome;
use subgrant_gateway::{Kind, Refusal};

use crate::RECEIPT_KEY;
use crate::policy::{self, Allowed, Awaited, Caller, Expected, Policy};
use crate::raw::Object;
use crate::rpc::Id;

/// The members of a result that a receipt covers. Clients add and drop the others.
const RECEIPTED: [&str; 4] = ["content", "structuredContent", "contents", "messages"];

/// The request that a server's message answers.
pub(crate) fn answered(message: &Object<'_>) -> Option<Id> {
    Id::new(&message.get("id")?).filter(|_| message.raw("method").is_none())
}

impl Policy {
    /// What the client gets of a server's message: nothing, if it is not a JSON object or answers
    /// a request that `take` does not give.
    pub(crate) fn answer(
        &self,
        text: String,
        take: impl FnOnce(&Id) -> Option<Awaited>,
    ) -> Option<String> {
        let mut message = Object::parse(&text)?;
        let Some(id) = answered(&message) else {
            return message.raw("result").is_none().then_some(text);
        };
        let awaited = take(&id)?;
        let Some(mut result) = message.object("result") else { return Some(text) };
        match self.edit(&awaited, &mut result) {
            Ok(false) => Some(text),
            Ok(true) => {
                // What one token may see must not be served to another from a shared cache.
                if result.raw("cacheScope").is_some() {
                    result.set("cacheScope", "private");
                }
                message.set_raw("result", result.to_json());
                Some(message.to_json())
            }
            Err(refusal) => Some(policy::token_failure(Some(&id), &refusal).answer),
        }
    }

    /// Says whether it changed the result.
    fn edit(&self, awaited: &Awaited, result: &mut Object<'_>) -> Result<bool, Refusal> {
        let caller = &awaited.caller;
        match &awaited.result {
            Expected::Anything => return Ok(false),
            Expected::List(kind) => self.filter_offers(caller, *kind, result)?,
            Expected::TaskList => {
                let tasks = result.elements("tasks");
                let is_own = |task: &&str| {
                    let id = string_member(task, "taskId");
                    id.is_some_and(|id| self.tasks.get(&id, &caller.owner).is_some())
                };
                result.set_raw("tasks", array(tasks.into_iter().filter(is_own)));
            }
            Expected::Outcome(allowed) if self.claim_sequel(caller, allowed, result) => {
                return Ok(false);
            }
            Expected::Outcome(allowed) => self.add_receipt(allowed, result),
            Expected::TaskState(allowed) => {
                let Some(mut outcome) = result.object("result") else { return Ok(false) };
                self.add_receipt(allowed, &mut outcome);
                result.set_raw("result", outcome.to_json());
            }
        }
        Ok(true)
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

    /// The tool has run, so a result that can get no receipt is still delivered, without one.
    fn add_receipt(&self, allowed: &Allowed, result: &mut Object<'_>) {
        let failed = result.get("isError") == Some(true);
        let outcome = if failed { ToolOutcome::Error } else { ToolOutcome::Success };
        let receipt = receipted(result)
            .and_then(|value| self.gateway.receipt(&allowed.call, &value, outcome).ok()?);
        if let Some(receipt) = receipt {
            let mut meta = result.object("_meta").unwrap_or_default();
            meta.set(RECEIPT_KEY, receipt);
            result.set_raw("_meta", meta.to_json());
        }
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
