//! The public names of hops, keys and pending approvals. None is a secret.

use std::fmt;
use std::str::FromStr;

use smallvec::SmallVec;

use crate::text::{quote, serde_as_text};
use crate::{Error, limits};

pub(crate) const ROOT_NONCE_BYTES: usize = 16;
pub(crate) const HOP_NONCE_BYTES: usize = 8;
pub(crate) const LONGEST_ID: usize = HopId::len_at(limits::DEPTH);

/// A hop's id: the random nonces on its path from the root, written `root.child.grandchild`.
///
/// Nonces have fixed sizes, so one id lies below another exactly when its bytes extend it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HopId(SmallVec<[u8; 32]>);

impl HopId {
    /// The number of bytes in the id of a hop at `depth`.
    pub const fn len_at(depth: usize) -> usize {
        ROOT_NONCE_BYTES + depth * HOP_NONCE_BYTES
    }

    /// The id with these bytes, if they have the length of one.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let fits = (ROOT_NONCE_BYTES..=LONGEST_ID).contains(&bytes.len())
            && bytes.len().is_multiple_of(HOP_NONCE_BYTES);
        fits.then(|| Self::of_chain(bytes))
    }

    /// For nonces that the reader has measured.
    pub(crate) fn of_chain(nonces: &[u8]) -> Self {
        Self(SmallVec::from_slice(nonces))
    }

    /// The nonces, one after another.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// How many delegations lie between the root and this hop.
    pub fn depth(&self) -> usize {
        (self.0.len() - ROOT_NONCE_BYTES) / HOP_NONCE_BYTES
    }

    /// The id of the root, which names the run.
    pub fn root(&self) -> Self {
        Self::of_chain(&self.0[..ROOT_NONCE_BYTES])
    }

    /// The hop that made this one; none for a root.
    pub fn parent(&self) -> Option<Self> {
        Self::from_bytes(&self.0[..self.0.len() - HOP_NONCE_BYTES])
    }

    /// Every id from the root's to this one.
    pub fn lineage(&self) -> impl Iterator<Item = Self> {
        (0..=self.depth()).map(|depth| Self::of_chain(&self.0[..Self::len_at(depth)]))
    }

    /// Whether this hop is `ancestor` or lies below it.
    pub fn is_within(&self, ancestor: &Self) -> bool {
        self.0.starts_with(&ancestor.0)
    }
}

impl FromStr for HopId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut bytes = SmallVec::new();
        for (depth, nonce) in text.trim().split('.').enumerate() {
            let start = bytes.len();
            bytes.resize(Self::len_at(depth), 0);
            if depth > limits::DEPTH || hex::decode_to_slice(nonce, &mut bytes[start..]).is_err() {
                let form = "32 hex digits, then a dot and 16 more for each delegation";
                return Err(Error::invalid(
                    "hop id",
                    format_args!("{} is not {form}", quote(text)),
                ));
            }
        }
        Ok(Self(bytes))
    }
}

impl fmt::Display for HopId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (root, below) = self.0.split_at(ROOT_NONCE_BYTES);
        write_hex(root, f)?;
        below.chunks(HOP_NONCE_BYTES).try_for_each(|nonce| {
            f.write_str(".")?;
            write_hex(nonce, f)
        })
    }
}

serde_as_text!(HopId);

fn write_hex(bytes: &[u8], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let digits = &mut [0; 2 * ROOT_NONCE_BYTES][..2 * bytes.len()];
    hex::encode_to_slice(bytes, digits).map_err(|_| fmt::Error)?;
    f.write_str(str::from_utf8(digits).map_err(|_| fmt::Error)?)
}

macro_rules! hex_id {
    ($(#[$doc:meta])* $name:ident, $bytes:literal, $what:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub(crate) [u8; $bytes]);

        impl $name {
            /// The id's bytes.
            pub fn as_bytes(&self) -> &[u8; $bytes] {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                hex::FromHex::from_hex(text.trim()).map(Self).map_err(|_| {
                    let why = format!("{} is not {} hex digits", quote(text), 2 * $bytes);
                    Error::invalid($what, why)
                })
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write_hex(&self.0, f)
            }
        }

        serde_as_text!($name);
    };
}

hex_id! {
    /// Names one root key of a keyring. It is random, so two issuers' ids differ.
    KeyId, 4, "key id"
}

hex_id! {
    /// Names one action of one hop that waits for approval. A retry gets the same id.
    PendingId, 16, "pending id"
}
