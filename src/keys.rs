//! The keys that agents and people hold. Each derives from a root key and a name.

use std::fmt;
use std::str::FromStr;

use crate::crypto::Secret;
use crate::text::quote;
use crate::wire::{self, Buffer, Kind, Malformed, Reader, Writer};
use crate::{Error, KeyId, chain, name};

/// Makes a bound token usable by the agent that it names, and derives its workers' keys.
#[derive(Clone)]
pub struct AgentKey(NamedKey);

/// Signs one person's approvals.
#[derive(Clone)]
pub struct ApproverKey(NamedKey);

impl AgentKey {
    /// The key of an agent named below this one: `lead/reader`, for the key of `lead`.
    ///
    /// # Errors
    /// If the name is past its limits, or is not this key's or one below it.
    pub fn derive(&self, name: &str) -> Result<Self, Error> {
        name::check_agent(name).map_err(|Malformed(why)| Error::invalid("agent", why))?;
        let secret = chain::agent_key_below(self.name(), self.secret(), name).ok_or_else(|| {
            Error::Key(format!(
                "the key of {} cannot derive that of {}",
                quote(self.name()),
                quote(name)
            ))
        })?;
        Ok(Self::new(self.key_id(), name, secret))
    }
}

#[derive(Clone)]
struct NamedKey {
    key_id: KeyId,
    name: String,
    secret: Secret,
}

impl NamedKey {
    fn encode(&self, kind: &Kind) -> String {
        let body = Writer::collect(|writer| {
            writer.array(2).bytes(self.key_id.as_bytes()).text(&self.name);
        });
        kind.encode(&wire::frame([&*body].into_iter(), &self.secret))
    }

    fn decode(kind: &Kind, text: &str) -> Result<Self, Malformed> {
        let mut buffer = Buffer::new();
        let (body, secret) = wire::read_message(kind.decode(text, &mut buffer)?)?;
        let mut reader = Reader::new(body);
        reader.tuple(2)?;
        let (key_id, name) = (KeyId(*reader.fixed()?), name::check(reader.text()?)?.to_owned());
        reader.finish()?;
        Ok(Self { key_id, name, secret: Secret::new(secret) })
    }
}

macro_rules! named_key {
    ($type:ident, $kind:expr) => {
        impl $type {
            /// Whose key it is.
            pub fn name(&self) -> &str {
                &self.0.name
            }

            /// The root key whose tokens it serves.
            pub fn key_id(&self) -> KeyId {
                self.0.key_id
            }

            /// The key's text, to hand to its owner.
            pub fn expose(&self) -> String {
                self.0.encode(&$kind)
            }

            pub(crate) fn new(key_id: KeyId, name: &str, secret: Secret) -> Self {
                Self(NamedKey { key_id, name: name.to_owned(), secret })
            }

            pub(crate) fn secret(&self) -> &Secret {
                &self.0.secret
            }
        }

        impl FromStr for $type {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                NamedKey::decode(&$kind, text)
                    .map(Self)
                    .map_err(|malformed| malformed.in_a($kind.name))
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let mut key = f.debug_struct(stringify!($type));
                key.field("name", &self.name())
                    .field("key_id", &self.key_id())
                    .finish_non_exhaustive()
            }
        }
    };
}

named_key!(AgentKey, Kind::AGENT_KEY);
named_key!(ApproverKey, Kind::APPROVER_KEY);
