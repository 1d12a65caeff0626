//! A token as its holder has it: readable and narrowable without a key, and not verified.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::crypto::{Label, MAC_BYTES, Secret, nonce};
use crate::grant::Terms;
use crate::id::HOP_NONCE_BYTES;
use crate::text::quote;
use crate::wire::{
    self, Buffer, Bytes, Headers, HopView, Kind, Malformed, Place, chain_expiry, chain_id,
};
use crate::{Caveats, Error, Grant, HopId, KeyId, Timestamp, credential, narrow};

/// A chain of hops and its tag. Nothing in it is fact until a [`Verifier`](crate::Verifier) says so.
///
/// It is a secret, so it has no `Display`; [`Token::expose`] gives the text. Clones are cheap.
#[derive(Clone)]
pub struct Token {
    /// Bytes that the reader has accepted.
    bytes: Arc<Bytes>,
    /// Filled on first use: a token that is only made and handed on is never read whole.
    parsed: OnceLock<Arc<Parsed>>,
}

type Views<'a> = Vec<HopView<'a>>;

self_cell::self_cell! {
    struct Parsed {
        owner: Arc<Bytes>,
        #[covariant]
        dependent: Views,
    }
}

impl Parsed {
    fn read(bytes: &Arc<Bytes>) -> Result<Arc<Self>, Malformed> {
        let parsed = Self::try_new(bytes.clone(), |bytes| {
            let mut headers = Headers::new();
            headers.read_token(bytes)?;
            let (hops, outcome) = headers.read_caveats();
            outcome.map(|()| hops.to_vec())
        });
        parsed.map(Arc::new)
    }
}

/// One delegation, for people to read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hop {
    /// Its id, which shows its ancestors'.
    pub id: HopId,
    /// 0 for the root.
    pub depth: usize,
    /// Whom it was given to, by its parent's word.
    pub agent: String,
    /// What for.
    pub purpose: Option<String>,
    /// When it was made, by its parent's clock.
    pub issued: Timestamp,
    /// What it adds.
    pub caveats: Caveats,
    /// The key of a caveat that this version does not know, and so denies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unknown_caveat: Option<u64>,
}

/// All that a token says, with no secret: what `subgrant inspect --json` prints.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// Always false: anyone can write a token that reads like this one.
    pub verified: bool,
    /// The root key that it names.
    pub key_id: KeyId,
    /// The person on whose behalf it acts.
    pub subject: String,
    /// The hops, from the root down.
    pub hops: Vec<Hop>,
    /// What they come to together.
    pub effective: Caveats,
}

impl Token {
    /// Reads a token's text. White space around it and a leading `Bearer ` are dropped.
    ///
    /// # Errors
    /// If it is too long, or is not in the format.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let mut buffer = Buffer::new();
        let bytes = Kind::TOKEN.decode(text, &mut buffer);
        bytes.and_then(Self::from_bytes).map_err(|malformed| malformed.in_a("token"))
    }

    /// The text, to hand to the agent that the last hop names.
    pub fn expose(&self) -> String {
        Kind::TOKEN.encode(&self.bytes)
    }

    /// Makes a narrower child, offline. A bound token delegates through a [`Holder`](crate::Holder).
    ///
    /// # Errors
    /// If the child asks for more than this token has, if this token has expired, may not
    /// delegate further or is bound, or if the grant is invalid.
    pub fn delegate<S, E>(&self, grant: Grant<S, E>) -> Result<Self, Error> {
        if self.is_bound() {
            return Err(self.needs_key());
        }
        self.append(&self.tag(), grant.terms)
    }

    /// The person on whose behalf the chain acts.
    pub fn subject(&self) -> &str {
        self.last().header.subject
    }

    /// The root key that it names.
    pub fn key_id(&self) -> KeyId {
        self.last().header.key_id
    }

    /// The last hop's id.
    pub fn id(&self) -> HopId {
        HopId::of_chain(&chain_id(self.views()))
    }

    /// The last hop's agent.
    pub fn agent(&self) -> &str {
        self.last().header.agent
    }

    /// The last hop's depth.
    pub fn depth(&self) -> usize {
        self.views().len() - 1
    }

    /// Whether it is worthless without its agent's key.
    pub fn is_bound(&self) -> bool {
        self.last().header.bound
    }

    /// When the first of its hops expires.
    pub fn expires(&self) -> Timestamp {
        chain_expiry(self.views())
    }

    /// The hops, from the root down.
    pub fn hops(&self) -> Vec<Hop> {
        let id = self.id();
        let hops = id.lineage().zip(self.views()).map(|(id, hop)| Hop {
            depth: id.depth(),
            id,
            agent: hop.header.agent.to_owned(),
            purpose: hop.purpose.map(str::to_owned),
            issued: hop.issued,
            caveats: Caveats::of_hop(hop),
            unknown_caveat: hop.unknown,
        });
        hops.collect()
    }

    /// What all the hops come to together.
    pub fn effective(&self) -> Caveats {
        Caveats::of_chain(self.views())
    }

    /// All that it says.
    pub fn inspect(&self) -> Inspection {
        Inspection {
            verified: false,
            key_id: self.key_id(),
            subject: self.subject().to_owned(),
            hops: self.hops(),
            effective: self.effective(),
        }
    }

    /// Appends a hop under the last hop's secret.
    pub(crate) fn append(&self, secret: &Secret, mut terms: Terms) -> Result<Self, Error> {
        let issued = terms.issued.unwrap_or_else(Timestamp::now);
        terms.prepare(issued)?;
        narrow::fit(&mut terms, self.views(), issued)?;
        let hop = wire::write_hop(&Place::Child, &nonce::<HOP_NONCE_BYTES>()?, issued, &terms);
        Self::seal(self.views(), &hop, &secret.mac(Label::HOP, &hop))
    }

    /// Puts a new hop behind `above`. It is read first, so the reader's limits bind the writer.
    pub(crate) fn seal(above: &[HopView<'_>], hop: &[u8], tag: &Secret) -> Result<Self, Error> {
        let refuse = |Malformed(why)| Error::invalid("token", why);
        HopView::read(hop, above.last()).map_err(refuse)?;
        if credential::is_in(hop) {
            let why = "it holds a token or key, which anyone below could read";
            return Err(Error::invalid("grant", why));
        }
        let bytes = wire::frame(above.iter().map(|hop| hop.header.bytes).chain([hop]), tag);
        Kind::TOKEN.check_size(&bytes).map_err(refuse)?;
        Ok(Self { bytes: Arc::new(bytes), parsed: OnceLock::new() })
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Self, Malformed> {
        let bytes = Arc::new(Bytes(bytes.to_vec()));
        Ok(Self { parsed: Parsed::read(&bytes)?.into(), bytes })
    }

    #[inline]
    pub(crate) fn views(&self) -> &[HopView<'_>] {
        self.parsed
            .get_or_init(|| {
                Parsed::read(&self.bytes).expect("each hop was read when it was sealed")
            })
            .borrow_dependent()
    }

    pub(crate) fn last(&self) -> &HopView<'_> {
        &self.views()[self.depth()]
    }

    pub(crate) fn tag(&self) -> Secret {
        Secret::new(self.bytes.last_chunk::<MAC_BYTES>().expect("a token ends in its tag"))
    }

    pub(crate) fn needs_key(&self) -> Error {
        let (agent, key) = (quote(self.agent()), self.key_id());
        Error::Key(format!(
            "the token is bound: it needs the agent key of {agent} under root key {key}"
        ))
    }
}

impl FromStr for Token {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text)
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token")
            .field("id", &self.id())
            .field("agent", &self.agent())
            .finish_non_exhaustive()
    }
}
