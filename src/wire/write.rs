//! The one writer of hops. What it writes goes through the reader before anyone gets it.

use super::{Writer, key};
use crate::grant::Terms;
use crate::{KeyId, Timestamp, time};

/// Where in a chain a hop stands.
pub(crate) enum Place<'a> {
    Root { key_id: KeyId, subject: &'a str },
    Child,
}

pub(crate) fn write_hop(
    place: &Place<'_>,
    nonce: &[u8],
    issued: Timestamp,
    terms: &Terms,
) -> Vec<u8> {
    let caveats = &terms.caveats;
    let mut map = Map::new();
    map.entry(key::NONCE).bytes(nonce);
    map.entry(key::AGENT).text(&terms.agent);
    if let Place::Root { key_id, subject } = place {
        map.entry(key::KEY_ID).bytes(key_id.as_bytes());
        map.entry(key::SUBJECT).text(subject);
    }
    map.optional(key::BOUND, caveats.bound.then_some(true), Writer::bool);
    map.entry(key::ISSUED).uint(issued.as_micros());
    map.optional(key::PURPOSE, terms.purpose.as_deref(), Writer::text);
    let ttl = terms.expiry(issued).map(|expiry| time::micros(expiry.since(issued)));
    map.optional(key::TTL, ttl, Writer::uint);
    map.optional(key::NOT_BEFORE, caveats.not_before.map(Timestamp::as_micros), Writer::uint);
    map.optional(key::SCOPES, caveats.scopes.as_deref(), Writer::names);
    map.optional(key::TIER, caveats.tier.map(u64::from), Writer::uint);
    map.optional(key::AUDIENCE, caveats.audience.as_deref(), Writer::names);
    map.optional(key::WORKSPACE, caveats.workspace.as_deref(), Writer::names);
    map.optional(key::EXCLUDE, non_empty(&caveats.exclude), Writer::names);
    map.array(key::CLASSES, caveats.classes.iter(), |writer, (name, &cap)| {
        writer.array(2).text(name).uint(cap.into())
    });
    map.array(key::ARGUMENTS, caveats.args.iter(), |writer, rule| writer.raw(rule.as_bytes()));
    map.optional(key::DEPTH, caveats.max_depth.map(u64::from), Writer::uint);
    map.optional(key::STEPS, caveats.steps, Writer::uint);
    map.optional(key::BUDGET, caveats.budget.map(|budget| budget.as_micros()), Writer::uint);
    map.optional(key::RATE, caveats.rate, |writer, rate| {
        writer.array(2).uint(rate.calls()).uint(time::micros(rate.window()))
    });
    map.optional(key::ESCALATE_AT, caveats.escalate_at.map(u64::from), Writer::uint);
    map.optional(key::APPROVE, non_empty(&caveats.approve), Writer::names);
    map.array(key::CUSTOM, caveats.custom.iter(), |writer, custom| {
        writer.array(2).text(custom.name()).text(custom.json())
    });
    map.finish()
}

fn non_empty(names: &[String]) -> Option<&[String]> {
    (!names.is_empty()).then_some(names)
}

/// A map that counts its entries as they are written. A hop has fewer than 24, so the count
/// is the low bits of its first byte.
struct Map {
    writer: Writer,
    entries: u8,
}

impl Map {
    fn new() -> Self {
        let mut writer = Writer::to(Vec::with_capacity(256));
        writer.map(0);
        Self { writer, entries: 0 }
    }

    fn entry(&mut self, key: u64) -> &mut Writer {
        self.entries += 1;
        self.writer.uint(key)
    }

    fn optional<T>(
        &mut self,
        key: u64,
        value: Option<T>,
        write: fn(&mut Writer, T) -> &mut Writer,
    ) {
        if let Some(value) = value {
            write(self.entry(key), value);
        }
    }

    fn array<T>(
        &mut self,
        key: u64,
        items: impl ExactSizeIterator<Item = T>,
        write: fn(&mut Writer, T) -> &mut Writer,
    ) {
        if items.len() > 0 {
            let writer = self.entry(key).array(items.len());
            items.fold(writer, write);
        }
    }

    fn finish(self) -> Vec<u8> {
        let mut bytes = self.writer.finish();
        bytes[0] += self.entries;
        bytes
    }
}
