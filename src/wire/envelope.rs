//! The outside of every token, key and message: a prefix, then base64url of `[part, …, MAC]`.

use std::sync::LazyLock;

use arrayvec::ArrayVec;
use base64::Engine;
use base64::engine::general_purpose::NO_PAD;

use super::{Malformed, Reader, Writer};
use crate::crypto::{MAC_BYTES, Secret, wipe};
use crate::{limits, text};

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
static BASE64: LazyLock<base64::engine::Simd> =
    LazyLock::new(|| base64::engine::Simd::url_safe(NO_PAD));
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
static BASE64: LazyLock<base64::engine::GeneralPurpose> =
    LazyLock::new(|| base64::engine::GeneralPurpose::new(&base64::alphabet::URL_SAFE, NO_PAD));

const BUFFER_BYTES: usize = limits::TOKEN_CHARS / 4 * 3;

/// One kind of text, told from the others by its prefix.
pub(crate) struct Kind {
    pub name: &'static str,
    pub prefix: &'static str,
    longest: usize,
    too_long: Malformed,
    wrong_prefix: Malformed,
}

macro_rules! kind {
    ($name:literal, $prefix:literal) => {
        kind!($name, $prefix, limits::TOKEN_CHARS, "8,000 characters")
    };
    ($name:literal, $prefix:literal, $longest:expr, $in_words:literal) => {
        Kind {
            name: $name,
            prefix: $prefix,
            longest: $longest,
            too_long: Malformed(concat!("it is longer than ", $in_words)),
            wrong_prefix: Malformed(concat!("it does not start with ", $prefix)),
        }
    };
}

impl Kind {
    pub const TOKEN: Self = kind!("token", "subg1_");
    pub const AGENT_KEY: Self = kind!("agent key", "sgagent1_");
    pub const APPROVER_KEY: Self = kind!("approver key", "sgapprover1_");
    pub const PROOF: Self = kind!("proof", "sgproof1_");
    pub const APPROVAL: Self = kind!("approval", "sgapproval1_");
    pub const RECEIPT: Self = kind!("receipt", "sgreceipt1_");
    pub const REPORT: Self = kind!("report", "sgreport1_", limits::REPORT_CHARS, "24 MiB");

    /// The kinds that carry authority.
    pub const CREDENTIALS: &[Self] =
        &[Self::TOKEN, Self::AGENT_KEY, Self::APPROVER_KEY, Self::PROOF, Self::APPROVAL];

    pub fn encode(&self, bytes: &[u8]) -> String {
        let mut text = vec![0; self.text_len(bytes.len())];
        let (prefix, rest) = text.split_at_mut(self.prefix.len());
        prefix.copy_from_slice(self.prefix.as_bytes());
        BASE64.encode_slice(bytes, rest).expect("the text was sized for it");
        String::from_utf8(text).expect("base64 is ASCII")
    }

    /// Refuses bytes whose text a reader would refuse for its length.
    pub fn check_size(&self, bytes: &[u8]) -> Result<(), Malformed> {
        Malformed::unless(self.text_len(bytes.len()) <= self.longest, self.too_long.0)
    }

    /// Decodes onto the caller's stack. Every kind but a report fits there.
    #[inline]
    pub fn decode<'b>(&self, text: &str, buffer: &'b mut Buffer) -> Result<&'b [u8], Malformed> {
        static ZEROS: [u8; BUFFER_BYTES] = [0; BUFFER_BYTES];
        let digits = self.digits(text)?;
        let room = ZEROS.get(..digits.len() * 3 / 4).ok_or(self.too_long)?;
        buffer.0.try_extend_from_slice(room).map_err(|_| self.too_long)?;
        let length = BASE64.decode_slice(digits, &mut buffer.0).map_err(|_| NOT_BASE64)?;
        Ok(&buffer.0[..length])
    }

    pub fn decode_to_vec(&self, text: &str) -> Result<Vec<u8>, Malformed> {
        BASE64.decode(self.digits(text)?).map_err(|_| NOT_BASE64)
    }

    #[inline]
    fn digits<'t>(&self, text: &'t str) -> Result<&'t str, Malformed> {
        let mut text = text::trim(text);
        if let Some((scheme, rest)) = text.split_at_checked("Bearer ".len())
            && scheme.eq_ignore_ascii_case("Bearer ")
        {
            text = rest.trim_start();
        }
        Malformed::unless(!text.is_empty(), "it is empty")?;
        Malformed::unless(text.len() <= self.longest, self.too_long.0)?;
        text.strip_prefix(self.prefix).ok_or(self.wrong_prefix)
    }

    fn text_len(&self, bytes: usize) -> usize {
        self.prefix.len() + (bytes * 4).div_ceil(3)
    }
}

const NOT_BASE64: Malformed = Malformed("it is cut short, or is not unpadded base64url");

/// Room for one decoded text. It wipes the MAC or key at its end on drop.
pub(crate) struct Buffer(ArrayVec<u8, BUFFER_BYTES>);

impl Buffer {
    #[inline]
    pub fn new() -> Self {
        Self(ArrayVec::new())
    }
}

impl Drop for Buffer {
    #[inline]
    fn drop(&mut self) {
        wipe_mac(&mut self.0);
    }
}

/// A frame on the heap. It wipes the MAC or key at its end on drop.
pub(crate) struct Bytes(pub Vec<u8>);

impl std::ops::Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Bytes {
    fn drop(&mut self) {
        wipe_mac(&mut self.0);
    }
}

#[inline]
fn wipe_mac(frame: &mut [u8]) {
    if let Some(mac) = frame.last_chunk_mut::<MAC_BYTES>() {
        wipe(mac, [0; MAC_BYTES]);
    }
}

/// Encodes `[part, …, MAC]`.
pub(crate) fn frame<'a>(parts: impl Iterator<Item = &'a [u8]> + Clone, mac: &Secret) -> Bytes {
    const LONGEST_HEAD: usize = 5;
    // Sized in advance: growing would leave a copy of the MAC behind.
    let size: usize = parts.clone().map(|part| LONGEST_HEAD + part.len()).sum();
    let mut writer = Writer::to(Vec::with_capacity(size + 2 * LONGEST_HEAD + MAC_BYTES));
    writer.array(parts.clone().count() + 1);
    for part in parts {
        writer.bytes(part);
    }
    writer.bytes(mac.expose());
    Bytes(writer.finish())
}

/// Reads `[part, …, MAC]`: hands over each of at least one part, and returns the MAC.
#[inline(always)]
pub(crate) fn read_frame<'a>(
    bytes: &'a [u8],
    mut part: impl FnMut(&'a [u8]) -> Result<(), Malformed>,
) -> Result<&'a [u8; MAC_BYTES], Malformed> {
    let mut reader = Reader::new(bytes);
    let length = reader.array()?;
    Malformed::unless(length >= 2, "it has too few parts")?;
    for _ in 1..length {
        part(reader.bytes()?)?;
    }
    let mac = reader.fixed()?;
    reader.finish()?;
    Ok(mac)
}

/// Reads `[body, MAC]`.
pub(crate) fn read_message(bytes: &[u8]) -> Result<(&[u8], &[u8; MAC_BYTES]), Malformed> {
    let mut body = None;
    let mac = read_frame(bytes, |part| {
        Malformed::unless(body.replace(part).is_none(), "it has too many parts")
    })?;
    Ok((body.unwrap_or_default(), mac))
}
