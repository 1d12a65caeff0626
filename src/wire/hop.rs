//! The one reader of hops. It borrows, and never allocates.
//!
//! A hop is read in two steps, each with its own type: the [`Header`], which the MAC chain
//! needs, and then the [`HopView`], which a verifier reads only once the tag has matched.

use std::time::Duration;

use arrayvec::ArrayVec;

use super::{Items, Malformed, Names, Reader, key, read_frame};
use crate::caveat::{RuleView, path};
use crate::crypto::MAC_BYTES;
use crate::id::{HOP_NONCE_BYTES, LONGEST_ID, ROOT_NONCE_BYTES};
use crate::{Amount, KeyId, Rate, Timestamp, limits, name};

pub(crate) type IdBytes = ArrayVec<u8, LONGEST_ID>;

/// The hops of a chain, read as far as their headers and showing only those.
///
/// Each already has the room for its caveats: a [`HopView`] is too large to move cheaply.
pub(crate) struct Headers<'a>(ArrayVec<HopView<'a>, { limits::HOPS }>);

impl<'a> Headers<'a> {
    #[inline]
    pub fn new() -> Self {
        Self(ArrayVec::new())
    }

    /// Reads a token's framing and headers, of which there is at least one, and returns its tag.
    #[inline(always)]
    pub fn read_token(&mut self, token: &'a [u8]) -> Result<&'a [u8; MAC_BYTES], Malformed> {
        read_frame(
            token,
            #[inline(always)]
            |hop| self.append(hop),
        )
    }

    /// Reads the header of the next hop.
    #[inline(always)]
    pub fn append(&mut self, hop: &'a [u8]) -> Result<(), Malformed> {
        let header = Header::read(hop, self.iter().next_back())?;
        Malformed::unless(!self.0.is_full(), "it is more than 32 delegations deep")?;
        self.0.push(HopView::open(header));
        Ok(())
    }

    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Header<'a>> + Clone {
        self.0.iter().map(|hop| &hop.header)
    }

    /// Reads the rest of each hop. On an error the hops still say who holds them.
    #[inline(always)]
    pub fn read_caveats(&mut self) -> (&[HopView<'a>], Result<(), Malformed>) {
        let outcome = self.0.iter_mut().try_for_each(HopView::read_caveats);
        (&self.0, outcome)
    }
}

/// Who holds a hop. The key id, the subject and boundness pass down from the hops above.
#[derive(Clone, Copy)]
pub(crate) struct Header<'a> {
    /// The whole hop, as the MAC covers it.
    pub bytes: &'a [u8],
    pub nonce: &'a [u8],
    pub agent: &'a str,
    pub key_id: KeyId,
    pub subject: &'a str,
    pub bound: bool,
    /// The map entries that follow the header and the key of `issued`.
    unread: &'a [u8],
    unread_entries: u64,
}

impl<'a> Header<'a> {
    /// Reads the header of a child of `parent` or, with none, of a root.
    #[inline(always)]
    fn read(bytes: &'a [u8], parent: Option<&Self>) -> Result<Self, Malformed> {
        let mut map = Entries::open(bytes)?;
        let nonce = map.expect(key::NONCE)?.bytes()?;
        let nonce_bytes = if parent.is_some() { HOP_NONCE_BYTES } else { ROOT_NONCE_BYTES };
        Malformed::unless(nonce.len() == nonce_bytes, "a nonce has the wrong size")?;
        let agent = name::check_agent(map.expect(key::AGENT)?.text()?)?;
        let (key_id, subject, mut bound) = match parent {
            Some(parent) => (parent.key_id, parent.subject, parent.bound),
            None => (
                KeyId(*map.expect(key::KEY_ID)?.fixed()?),
                name::check(map.expect(key::SUBJECT)?.text()?)?,
                false,
            ),
        };
        let mut next = map.next_key()?;
        if next == Some(key::BOUND) {
            bound = map.reader.bool()?;
            Malformed::unless(bound, "a hop says that it is not bound")?;
            next = map.next_key()?;
        }
        Malformed::unless(next == Some(key::ISSUED), MISPLACED)?;
        let (unread, unread_entries) = (map.reader.rest(), map.left);
        Ok(Self { bytes, nonce, agent, key_id, subject, bound, unread, unread_entries })
    }
}

/// A whole hop. `None`, or no elements, means that it leaves that dimension open.
#[derive(Clone)]
pub(crate) struct HopView<'a> {
    pub header: Header<'a>,
    pub issued: Timestamp,
    pub purpose: Option<&'a str>,
    pub expires: Option<Timestamp>,
    pub not_before: Option<Timestamp>,
    pub scopes: Option<Names<'a>>,
    pub tier: Option<u8>,
    pub audience: Option<Names<'a>>,
    pub workspace: Option<Names<'a>>,
    pub exclude: Names<'a>,
    classes: Items<'a>,
    rules: Items<'a>,
    pub max_depth: Option<u8>,
    pub steps: Option<u64>,
    pub budget: Option<Amount>,
    pub rate: Option<Rate>,
    pub escalate_at: Option<u8>,
    pub approve: Names<'a>,
    custom: Items<'a>,
    /// The key of the first caveat that this version does not know.
    pub unknown: Option<u64>,
}

impl<'a> HopView<'a> {
    /// Reads a whole child of `parent` or, with none, a whole root.
    #[inline]
    pub fn read(bytes: &'a [u8], parent: Option<&Self>) -> Result<Self, Malformed> {
        let mut hop = Self::open(Header::read(bytes, parent.map(|parent| &parent.header))?);
        hop.read_caveats().and(Ok(hop))
    }

    /// How long the hop was made to last.
    pub fn ttl(&self) -> Option<Duration> {
        self.expires.map(|expires| expires.since(self.issued))
    }

    #[inline]
    pub fn classes(&self) -> impl Iterator<Item = (&'a str, u8)> {
        self.classes.read(read_class)
    }

    #[inline]
    pub fn rules(&self) -> impl Iterator<Item = RuleView<'a>> {
        self.rules.read(RuleView::read)
    }

    /// Each custom caveat's name and JSON text.
    #[inline]
    pub fn custom(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.custom.read(read_custom)
    }

    #[inline(always)]
    fn open(header: Header<'a>) -> Self {
        Self {
            header,
            issued: Timestamp::default(),
            purpose: None,
            expires: None,
            not_before: None,
            scopes: None,
            tier: None,
            audience: None,
            workspace: None,
            exclude: Names::default(),
            classes: Items::default(),
            rules: Items::default(),
            max_depth: None,
            steps: None,
            budget: None,
            rate: None,
            escalate_at: None,
            approve: Names::default(),
            custom: Items::default(),
            unknown: None,
        }
    }

    fn read_caveats(&mut self) -> Result<(), Malformed> {
        let reader = Reader::new(self.header.unread);
        let mut map = Entries { reader, left: self.header.unread_entries, lowest: key::ISSUED + 1 };
        self.issued = Timestamp::from_micros(map.reader.uint()?);
        while self.unknown.is_none()
            && let Some(key) = map.next_key()?
        {
            self.read_entry(key, &mut map.reader)?;
        }
        if self.unknown.is_none() {
            map.reader.finish()?;
        }
        if self.header.nonce.len() == ROOT_NONCE_BYTES {
            let complete = self.scopes.is_some() && self.expires.is_some();
            Malformed::unless(complete, "a root must have scopes and an expiry")?;
            self.max_depth.get_or_insert(limits::DEFAULT_DEPTH);
        }
        Ok(())
    }

    #[inline(always)]
    fn read_entry(&mut self, key: u64, value: &mut Reader<'a>) -> Result<(), Malformed> {
        match key {
            key::PURPOSE => self.purpose = Some(read_purpose(value)?),
            key::TTL => self.expires = Some(self.issued + Duration::from_micros(value.uint()?)),
            key::NOT_BEFORE => self.not_before = Some(Timestamp::from_micros(value.uint()?)),
            key::SCOPES => self.scopes = Some(value.names()?),
            key::TIER => self.tier = Some(value.level()?),
            key::AUDIENCE => self.audience = Some(value.names()?),
            key::WORKSPACE => self.workspace = Some(read_directories(value)?),
            key::EXCLUDE => self.exclude = read_directories(value)?,
            key::CLASSES => self.classes = value.items(read_class)?,
            key::ARGUMENTS => self.rules = value.items(RuleView::read)?,
            key::DEPTH => self.max_depth = Some(read_depth(value)?),
            key::STEPS => self.steps = Some(read_count(value)?),
            key::BUDGET => self.budget = Some(Amount::saturating_from_micros(read_count(value)?)),
            key::RATE => self.rate = Some(read_rate(value)?),
            key::ESCALATE_AT => self.escalate_at = Some(value.level()?),
            key::APPROVE => self.approve = value.names()?,
            key::CUSTOM => self.custom = value.items(read_custom)?,
            // Keys ascend, so all that follows is unknown too, and the hop denies anyway.
            _ => self.unknown = Some(key),
        }
        Ok(())
    }
}

/// The id of the last of these hops.
#[inline]
pub(crate) fn chain_id(hops: &[HopView<'_>]) -> IdBytes {
    let mut id = IdBytes::new();
    extend_id(&mut id, hops);
    id
}

#[inline]
pub(crate) fn extend_id(id: &mut IdBytes, hops: &[HopView<'_>]) {
    for hop in hops {
        // Pieces of one size are copied without a call.
        for piece in hop.header.nonce.as_chunks::<HOP_NONCE_BYTES>().0 {
            id.try_extend_from_slice(piece).expect("the reader limits nonces and hops");
        }
    }
}

/// When the last of these hops ends: with the first of them to expire.
pub(crate) fn chain_expiry(hops: &[HopView<'_>]) -> Timestamp {
    hops.iter().filter_map(|hop| hop.expires).fold(Timestamp::MAX, Ord::min)
}

const MISPLACED: &str = "a hop's header lacks a field, or has one out of place";

/// The entries of a map whose keys must ascend.
struct Entries<'a> {
    reader: Reader<'a>,
    left: u64,
    lowest: u64,
}

impl<'a> Entries<'a> {
    #[inline(always)]
    fn open(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let mut reader = Reader::new(bytes);
        Ok(Self { left: reader.map()?, reader, lowest: 0 })
    }

    #[inline(always)]
    fn next_key(&mut self) -> Result<Option<u64>, Malformed> {
        if self.left == 0 {
            return Ok(None);
        }
        let key = self.reader.uint()?;
        Malformed::unless(key >= self.lowest, "a hop's keys are repeated or out of order")?;
        (self.left, self.lowest) = (self.left - 1, key.saturating_add(1));
        Ok(Some(key))
    }

    #[inline(always)]
    fn expect(&mut self, key: u64) -> Result<&mut Reader<'a>, Malformed> {
        Malformed::unless(self.next_key()? == Some(key), MISPLACED)?;
        Ok(&mut self.reader)
    }
}

#[inline(always)]
fn read_purpose<'a>(reader: &mut Reader<'a>) -> Result<&'a str, Malformed> {
    let purpose = reader.text()?;
    Malformed::unless(purpose.len() <= limits::PURPOSE_BYTES, "a purpose is over 512 bytes")?;
    Ok(purpose)
}

#[inline(always)]
fn read_directories<'a>(reader: &mut Reader<'a>) -> Result<Names<'a>, Malformed> {
    let directories = reader.names()?;
    let clean = { directories }.all(path::is_clean);
    Malformed::unless(clean, "a directory is not an absolute path in its shortest form")?;
    Ok(directories)
}

#[inline(always)]
fn read_depth(reader: &mut Reader<'_>) -> Result<u8, Malformed> {
    let depth = reader.level()?;
    Malformed::unless(usize::from(depth) <= limits::DEPTH, "a depth limit is over 32")?;
    Ok(depth)
}

#[inline(always)]
fn read_count(reader: &mut Reader<'_>) -> Result<u64, Malformed> {
    let count = reader.uint()?;
    Malformed::unless(count <= limits::COUNT, "a count of steps or money is over 10^15")?;
    Ok(count)
}

fn read_rate(reader: &mut Reader<'_>) -> Result<Rate, Malformed> {
    reader.tuple(2)?;
    let rate = Rate::new(reader.uint()?, Duration::from_micros(reader.uint()?));
    rate.map_err(|_| Malformed("a rate is out of range"))
}

fn read_class<'a>(reader: &mut Reader<'a>) -> Result<(&'a str, u8), Malformed> {
    reader.tuple(2)?;
    Ok((reader.text()?, reader.level()?))
}

fn read_custom<'a>(reader: &mut Reader<'a>) -> Result<(&'a str, &'a str), Malformed> {
    reader.tuple(2)?;
    Ok((reader.text()?, reader.text()?))
}
