//! Every MAC and digest in the library, each under a label that names its use.

use std::cell::RefCell;
use std::convert::Infallible;

use hmac::{Hmac, KeyInit, Mac as _};
use sha2::{Digest as _, Sha256};

use crate::Error;
use crate::wire::Writer;

pub(crate) const MAC_BYTES: usize = 32;

pub(crate) type Digest = [u8; 32];

/// The use of a MAC or digest. Labels end in NUL, so none is a prefix of another.
#[derive(Clone, Copy)]
pub(crate) struct Label(&'static [u8]);

impl Label {
    pub const ROOT: Self = Self(b"root\0");
    pub const HOP: Self = Self(b"hop\0");
    pub const BIND: Self = Self(b"bind\0");
    pub const AGENT: Self = Self(b"agent\0");
    pub const APPROVER: Self = Self(b"approver\0");
    pub const FINGERPRINT: Self = Self(b"fingerprint\0");
    pub const PROOF: Self = Self(b"proof\0");
    pub const APPROVAL: Self = Self(b"approval\0");
    pub const REPORT: Self = Self(b"report\0");
    pub const RECEIPT: Self = Self(b"receipt\0");
    pub const ACTION: Self = Self(b"action\0");
    pub const RESULT: Self = Self(b"result\0");
    pub const PENDING: Self = Self(b"pending\0");
}

/// A key or a MAC. It has no `Debug` and no `==`, and is wiped on drop.
#[derive(Clone)]
#[repr(align(16))] // Unaligned, each move of it along the chain stalls the next HMAC.
pub(crate) struct Secret([u8; MAC_BYTES]);

impl Secret {
    pub fn new(bytes: &[u8; MAC_BYTES]) -> Self {
        Self(*bytes)
    }

    pub fn expose(&self) -> &[u8; MAC_BYTES] {
        &self.0
    }

    /// Compares in constant time.
    #[inline]
    pub fn matches(&self, claimed: &[u8; MAC_BYTES]) -> bool {
        constant_time_eq::constant_time_eq_32(&self.0, claimed)
    }

    #[inline]
    pub fn mac(&self, label: Label, item: &[u8]) -> Self {
        finish(keyed(&self.0), label, item)
    }

    pub fn prepare(&self) -> PreparedKey {
        PreparedKey(keyed(&self.0))
    }
}

impl Drop for Secret {
    #[inline]
    fn drop(&mut self) {
        wipe(&mut self.0, [0; MAC_BYTES]);
    }
}

/// Overwrites a secret with a write that the compiler must keep.
#[inline]
pub(crate) fn wipe<T>(secret: &mut T, blank: T) {
    *secret = blank;
    zeroize::optimization_barrier(secret);
}

/// A key whose two padded blocks are already hashed, which spares each MAC two compressions.
pub(crate) struct PreparedKey(Hmac<Sha256>);

impl PreparedKey {
    #[inline]
    pub fn mac(&self, label: Label, item: &[u8]) -> Secret {
        finish(self.0.clone(), label, item)
    }
}

impl Drop for PreparedKey {
    fn drop(&mut self) {
        wipe(&mut self.0, keyed(&[0; MAC_BYTES]));
    }
}

#[inline]
fn keyed(key: &[u8; MAC_BYTES]) -> Hmac<Sha256> {
    Hmac::new_from_slice(key).expect("HMAC takes a key of any length")
}

#[inline]
fn finish(mut hmac: Hmac<Sha256>, label: Label, item: &[u8]) -> Secret {
    hmac.update(label.0);
    hmac.update(item);
    Secret(hmac.finalize().into_bytes().into())
}

/// SHA-256 of the label and then the CBOR item that `write` produces.
pub(crate) fn digest(label: Label, write: impl FnOnce(&mut Writer<Hasher>)) -> Digest {
    let mut writer = Writer::to(Hasher(Sha256::new_with_prefix(label.0)));
    write(&mut writer);
    writer.finish().0.finalize().into()
}

pub(crate) struct Hasher(Sha256);

impl minicbor::encode::Write for Hasher {
    type Error = Infallible;

    fn write_all(&mut self, bytes: &[u8]) -> Result<(), Infallible> {
        self.0.update(bytes);
        Ok(())
    }
}

/// Random bytes straight from the operating system, for keys.
pub(crate) fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| Error::Random(error.to_string()))?;
    Ok(bytes)
}

/// Random bytes for a nonce. A system call costs more than the rest of a delegation, so each
/// thread fetches many at once, and drops them if its process forks.
pub(crate) fn nonce<const N: usize>() -> Result<[u8; N], Error> {
    #[derive(Default)]
    struct Pool {
        unused: Vec<u8>,
        fork: forkguard::Guard,
    }
    thread_local!(static POOL: RefCell<Pool> = RefCell::default());
    let take = |pool: &RefCell<Pool>| {
        let Pool { unused, fork } = &mut *pool.borrow_mut();
        if fork.detected_fork() || unused.len() < N {
            *unused = random::<512>()?.into();
        }
        let start = unused.len() - N;
        let nonce = std::array::from_fn(|index| unused[start + index]);
        unused.truncate(start);
        Ok(nonce)
    };
    POOL.try_with(take).unwrap_or_else(|_thread_is_ending| random())
}
