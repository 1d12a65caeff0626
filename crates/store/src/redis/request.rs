//! What goes to a script and what comes back. The formats are those of Lua's `struct` library.

use std::time::Duration;

use redis::Cmd;
use subgrant::store::{
    Agent, Call, Cause, Chain, Counter, HopRow, Nonce, Quota, StoreError, Verdict,
};
use subgrant::{Amount, Rate, Timestamp, name};

use super::script::Lua;

/// Lua's numbers are exact up to here: the year 2255. It marks an operator's revocation.
pub(super) const FOREVER: u64 = 1 << 53;

/// A script's first argument.
#[derive(Default)]
pub(super) struct Packed(pub Vec<u8>);

impl Packed {
    pub fn operation(name: &str) -> Self {
        Self::default().text(name)
    }

    pub fn byte(self, byte: impl Into<u8>) -> Self {
        self.raw(&[byte.into()])
    }

    /// None is -1.
    pub fn number(self, number: impl Into<Option<u64>>) -> Self {
        self.raw(&number.into().map_or(-1.0, |number| number as f64).to_le_bytes())
    }

    pub fn time(self, time: Timestamp) -> Self {
        self.number(time.as_micros().min(FOREVER - 1))
    }

    /// Redis refuses an argument long before its length could overflow.
    pub fn text(self, text: impl AsRef<[u8]>) -> Self {
        let text = text.as_ref();
        self.raw(&(text.len() as u32).to_le_bytes()).raw(text)
    }

    fn nonce(self, nonce: Option<Nonce>) -> Self {
        nonce
            .into_iter()
            .fold(self, |packed, nonce| packed.raw(&nonce.bytes).time(nonce.keep_until))
    }

    fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }
}

/// One run of a script on one bucket.
pub(super) struct Request {
    pub script: &'static Lua,
    pub bucket: usize,
    pub command: Cmd,
    field: Vec<u8>,
}

impl Request {
    pub fn new(script: &'static Lua, bucket: usize, packed: &Packed) -> Self {
        let mut command = Cmd::with_capacity(32, 512 + packed.0.len());
        command.arg("EVALSHA").arg(&script.hash).arg(2);
        command.arg(format!("subgrant:v1:{{{bucket}}}:rows"));
        command.arg(format!("subgrant:v1:{{{bucket}}}:index"));
        command.arg(&packed.0[..]);
        Self { script, bucket, command, field: Vec::with_capacity(64) }
    }

    /// Names a row: the letter of its kind, as in rows.lua, and its key.
    pub fn field(mut self, kind: u8, key: impl AsRef<[u8]>) -> Self {
        self.field.clear();
        self.field.push(kind);
        self.field.extend_from_slice(key.as_ref());
        self.command.arg(&self.field[..]);
        self
    }

    /// Names the rows that a decision reads, in the order in which decide.lua expects them.
    pub fn chain(self, chain: &Chain<'_>) -> Self {
        let request = self.field(b's', chain.subject);
        let request = chain.hops.iter().fold(request, |request, hop| request.field(b'h', hop.id));
        let records = chain.hops.iter().flat_map(|hop| name::lineage(hop.agent));
        records.fold(request, |request, name| request.field(b'a', name))
    }
}

/// The request of decide.lua: a call, or with `charge` a cost after the fact.
pub(super) fn decision(
    call: &Call<'_>,
    charge: Option<Amount>,
    quota: Quota,
    sequence: u64,
    reply_lifetime: Duration,
) -> Packed {
    let (attempt, hops) = (call.attempt, call.chain.hops);
    let gate = attempt.and_then(|attempt| attempt.gate);
    let cost = charge.or(attempt.map(|attempt| attempt.cost)).unwrap_or_default();
    let mut packed = Packed(Vec::with_capacity(256))
        .number(sequence)
        .number(micros(reply_lifetime))
        .number(quota.per_root)
        .number(quota.per_subtree)
        .time(call.chain.issued)
        .number(cost.as_micros())
        .number(attempt.and_then(|attempt| attempt.tier).map(u64::from))
        .byte(if charge.is_some() { 2 } else { u8::from(attempt.is_some()) })
        .byte(call.dry_run)
        .byte(call.require_registered)
        .byte(call.proof.is_some())
        .byte(gate.is_some())
        .byte(hops.len() as u8)
        .text(attempt.map_or("", |attempt| attempt.scope));
    for hop in hops {
        packed = packed
            .time(hop.keep_until)
            .number(hop.steps)
            .number(hop.budget.map(Amount::as_micros))
            .number(hop.rate.map(Rate::calls))
            .number(hop.rate.map(|rate| micros(rate.window())))
            .byte(name::lineage(hop.agent).count() as u8);
    }
    packed = packed.nonce(call.proof);
    let Some(gate) = gate else { return packed };
    packed
        .raw(gate.id.as_bytes())
        .text(gate.request)
        .byte(gate.answer_seen)
        .byte(gate.approval.is_some())
        .nonce(gate.approval)
}

fn micros(duration: Duration) -> u64 {
    duration.as_micros().try_into().unwrap_or(u64::MAX)
}

pub(super) fn read_verdict(line: &str) -> Result<Verdict, StoreError> {
    parse_verdict(line).ok_or_else(|| StoreError::new("the server's reply is no verdict"))
}

fn parse_verdict(line: &str) -> Option<Verdict> {
    let mut parts = line.splitn(3, ' ');
    let (word, depth, rest) = (parts.next()?, parts.next(), parts.next());
    let cause = match word {
        "allowed" => return Some(Verdict::Allowed),
        "held" => return Some(Verdict::Held),
        "answered" => return Some(Verdict::Answered(rest?.into())),
        "revoked" => Cause::Revoked,
        "subject" => Cause::SubjectRevoked,
        "suspended" => Cause::Suspended { agent: rest?.into() },
        "unregistered" => Cause::Unregistered,
        "scope" => Cause::AgentScope { agent: rest?.into() },
        "tier" => {
            let (limit, agent) = rest?.split_once(' ')?;
            Cause::AgentTier { agent: agent.into(), limit: limit.parse().ok()? }
        }
        "ended" => Cause::Ended(counter(rest?.parse().ok()?)?),
        "exceeds" => {
            let (code, left) = rest?.split_once(' ')?;
            Cause::Exceeds { counter: counter(code.parse().ok()?)?, left: left.parse().ok()? }
        }
        "replay" => Cause::Replay,
        "rejected" => Cause::Rejected,
        "quota" => Cause::Quota,
        "late" => Cause::Late,
        _ => return None,
    };
    Some(Verdict::Denied { depth: depth?.parse().ok()?, cause })
}

fn counter(code: u64) -> Option<Counter> {
    match code {
        1 => Some(Counter::Steps),
        2 => Some(Counter::Budget),
        3 => Some(Counter::Rate),
        _ => None,
    }
}

pub(super) fn read_hop(row: [u64; 7]) -> HopRow {
    let [keep_until, revoked, ended, steps, spent, window, window_calls] = row;
    HopRow {
        revoked: revoked != 0,
        ended: counter(ended),
        steps,
        spent: Amount::saturating_from_micros(spent),
        window: Timestamp::from_micros(window),
        window_calls,
        keep_until: Timestamp::from_micros(if keep_until == FOREVER {
            u64::MAX
        } else {
            keep_until
        }),
    }
}

pub(super) fn read_agent(row: (String, bool, bool, i64, String)) -> Result<Agent, StoreError> {
    let (name, registered, suspended, tier, scopes) = row;
    let scopes = (!scopes.is_empty()).then(|| serde_json::from_str(&scopes));
    let mut agent = Agent::new(&name).map_err(StoreError::new)?;
    agent.tier = tier.try_into().ok();
    agent.scopes = scopes.transpose().map_err(StoreError::new)?;
    (agent.registered, agent.suspended) = (registered, suspended);
    Ok(agent)
}
