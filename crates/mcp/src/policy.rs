//! Decides which of a client's messages reach the server, whatever the transport.

use serde_json::json;
use sha2::{Digest, Sha256};
use subgrant::Reason;
use subgrant::text::quote;
use subgrant_gateway::{Call, Gateway, Kind, Refusal};
use zeroize::Zeroizing;

use crate::memory::members_bytes;
use crate::message::{Flaw, Message, Rejected};
use crate::method::Method;
use crate::owners::{Owner, Owners};
use crate::stop::{Cause, Stop, denial, is_unauthenticated, token_failure};
use crate::waiting::{Ticket, Waiting};
use crate::{limits, rpc};

/// Who sent a message. Nothing here is fact until the gateway has decided.
#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) token: Zeroizing<String>,
    /// One for each call of the message, with spaces between.
    pub(crate) proofs: Option<String>,
    pub(crate) approval: Option<String>,
    pub(crate) owner: Owner,
}

impl Caller {
    fn bytes(&self) -> usize {
        self.token.len() + self.proofs.iter().chain(&self.approval).map(String::len).sum::<usize>()
    }

    fn sign(&self, calls: Vec<Call>) -> Vec<Call> {
        let mut proofs = self.proofs.iter().flat_map(|proofs| proofs.split(' ')).map(str::to_owned);
        let sign = |call: Call| call.proof(proofs.next()).approval(self.approval.clone());
        calls.into_iter().map(sign).collect()
    }
}

/// A request that was passed on: who asked, and what its result needs on the way back.
pub(crate) struct Awaited {
    pub(crate) caller: Caller,
    pub(crate) result: Expected,
}

impl Awaited {
    /// About how much memory it holds.
    pub(crate) fn bytes(&self) -> usize {
        match &self.result {
            Expected::Outcome(allowed) | Expected::TaskState(allowed) => {
                self.caller.bytes() + allowed.bytes
            }
            _ => self.caller.bytes(),
        }
    }
}

pub(crate) enum Expected {
    Anything,
    List(Kind),
    TaskList,
    /// The outcome of an allowed call, or a task or a question that stands in for it.
    Outcome(Allowed),
    /// The state of a task, which holds the outcome once there is one.
    TaskState(Allowed),
}

/// A call that the gateway allowed.
#[derive(Clone)]
pub(crate) struct Allowed {
    pub(crate) call: Call,
    /// About how much memory it holds.
    pub(crate) bytes: usize,
    /// The tool, prompt or resource.
    name: String,
}

impl Allowed {
    /// Names a `requestState` that the server handed to this owner for this call.
    pub(crate) fn round(&self, owner: &Owner, state: &str) -> String {
        let call = Sha256::digest(json!([self.name, self.call.arguments()]).to_string());
        format!("{owner:?} {call:?} {state}")
    }
}

pub(crate) struct Policy {
    pub(crate) gateway: Gateway,
    pub(crate) tasks: Owners<Allowed>,
    pub(crate) rounds: Owners<()>,
}

impl Policy {
    pub(crate) fn new(gateway: Gateway) -> Self {
        let bytes = limits::OWNERSHIP_BYTES;
        Self { gateway, tasks: Owners::new(bytes), rounds: Owners::new(bytes) }
    }

    /// Decides on a message. If it passes, a request is now among those `waiting`.
    pub(crate) fn pass(
        &self,
        caller: &Caller,
        waiting: &Waiting<Awaited>,
        message: &Message,
    ) -> Result<Option<Ticket>, Stop> {
        let calls = caller.sign(message.calls(&caller.token));
        let reject = |flaw| self.reject(caller, message.rejected(flaw));
        let result = self.expect(caller, message, &calls[0]).map_err(reject)?;
        message.id.iter().try_for_each(|id| waiting.check(id)).map_err(reject)?;
        for call in &calls {
            self.gateway.decide(call).map_err(|refusal| denial(message, &refusal))?;
        }
        if let Some(cancelled) = message.cancels().and_then(|id| waiting.ticket(&id)) {
            waiting.abandon(&cancelled);
        }
        let awaited = Awaited { caller: caller.clone(), result };
        message.id.as_ref().map(|id| waiting.add(id, awaited)).transpose().map_err(reject)
    }

    /// Decides on a request of the transport's own, which carries no message.
    pub(crate) fn admit(&self, caller: &Caller, request: &str) -> Result<(), Stop> {
        let call = Call::request(&caller.token, request).proof(caller.proofs.clone());
        self.gateway.decide(&call).map(drop).map_err(|refusal| token_failure(None, &refusal))
    }

    /// Checks that the holder of `token` may still hear from the server. One that has only run out
    /// of steps or budget may, for as long as a call that it paid for is `waiting`.
    pub(crate) fn check_hearing(
        &self,
        token: &str,
        waiting: &Waiting<Awaited>,
    ) -> Result<(), Refusal> {
        let is_paid = |awaited: &Awaited| matches!(awaited.result, Expected::Outcome(_));
        self.gateway.check_standing(token, None).or_else(|refusal| {
            let is_spent = matches!(refusal.reason, Some(Reason::Steps | Reason::Budget));
            if is_spent && waiting.any(is_paid) { Ok(()) } else { Err(refusal) }
        })
    }

    /// Leaves a row for a request or stream that ends because [`Policy::check_hearing`] failed.
    pub(crate) fn audit_withholding(&self, token: &str) {
        self.gateway.check_standing(token, Some("answer")).ok();
    }

    /// Audits and answers a message that the proxy refuses on its own account.
    pub(crate) fn reject(&self, caller: &Caller, rejected: Rejected) -> Stop {
        let Rejected { id, name, is_notification, flaw } = rejected;
        let call = Call::request(&caller.token, &name).refused(flaw.reason(), flaw.why.clone());
        let stop = match self.gateway.decide(&call) {
            Err(refusal) if refusal.reason.is_some_and(is_unauthenticated) => {
                token_failure(id.as_ref(), &refusal)
            }
            _ => Stop {
                cause: Cause::Flaw(flaw.code),
                answer: rpc::error(id.as_ref(), flaw.code, &flaw.why, None),
                is_one_way: false,
            },
        };
        Stop { is_one_way: is_notification, ..stop }
    }

    /// Checks that all a message refers to is its sender's, and says what its result will be.
    fn expect(&self, caller: &Caller, message: &Message, call: &Call) -> Result<Expected, Flaw> {
        let task = |id: Option<&str>| {
            let task = id.and_then(|id| self.tasks.get(id, &caller.owner));
            task.ok_or_else(|| {
                Flaw::params(format!("there is no task {}", quote(id.unwrap_or_default())))
            })
        };
        message.tasks().try_for_each(|id| task(id.as_str()).map(drop))?;
        Ok(match message.method {
            Some(Method::List(kind)) => Expected::List(kind),
            Some(Method::ListTasks) => Expected::TaskList,
            Some(Method::CallTool | Method::GetPrompt | Method::ReadResource) => {
                Expected::Outcome(self.start_round(caller, message, call)?)
            }
            Some(Method::TaskResult) => Expected::Outcome(task(message.name())?),
            Some(Method::UseTask) => Expected::TaskState(task(message.name())?),
            _ => Expected::Anything,
        })
    }

    /// A server may keep arguments in `requestState`, where no rule sees them. So it takes only
    /// a state that it gave to this caller, for these arguments.
    fn start_round(
        &self,
        caller: &Caller,
        message: &Message,
        call: &Call,
    ) -> Result<Allowed, Flaw> {
        let (params, name) = (message.params(), message.name().unwrap_or_default().to_owned());
        let bytes = caller.bytes() + 2 * name.len() + members_bytes(call.arguments().as_map());
        let allowed = Allowed { call: call.clone(), bytes, name };
        let is_known =
            |state| self.rounds.get(&allowed.round(&caller.owner, state), &caller.owner).is_some();
        match params.get("requestState").filter(|state| !state.is_null()) {
            Some(state) if !state.as_str().is_some_and(is_known) => {
                Err(Flaw::params("the server gave no such requestState for this call"))
            }
            _ => Ok(allowed),
        }
    }
}
