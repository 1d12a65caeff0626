//! CBOR with one spelling for each value: definite lengths and shortest integers only.

use std::convert::Infallible;

use ascii::AsciiStr;
use minicbor::data::{Int, Type};
use minicbor::{Decoder, Encoder};

use crate::Error;

/// Why some bytes are not in the format. It never quotes them: they may be a secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Malformed(pub &'static str);

impl Malformed {
    /// Refuses with `why` unless the condition holds.
    #[inline]
    pub fn unless(holds: bool, why: &'static str) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self(why)) }
    }

    pub fn in_a(self, what: &'static str) -> Error {
        Error::Malformed { what, why: self.0 }
    }
}

impl From<minicbor::decode::Error> for Malformed {
    #[cold]
    fn from(error: minicbor::decode::Error) -> Self {
        if error.is_end_of_input() { CUT_SHORT } else { WRONG_TYPE }
    }
}

/// Reads by borrowing, and refuses the other spellings that a CBOR decoder accepts.
pub(crate) struct Reader<'a>(&'a [u8]);

/// The first byte of each kind of item, before its value or length is added.
const UINT: u8 = 0x00;
const NEGATIVE: u8 = 0x20;
const BYTES: u8 = 0x40;
const TEXT: u8 = 0x60;
const ARRAY: u8 = 0x80;
const MAP: u8 = 0xa0;

const CUT_SHORT: Malformed = Malformed("it is cut short");
const WRONG_TYPE: Malformed = Malformed("a field has the wrong type");
const NO_LENGTH: Malformed = Malformed("an array or map has no length");

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    #[inline(always)]
    pub fn uint(&mut self) -> Result<u64, Malformed> {
        self.head(UINT)
    }

    pub fn int(&mut self) -> Result<i128, Malformed> {
        match self.0.first() {
            Some(NEGATIVE..BYTES) => Ok(-1 - i128::from(self.head(NEGATIVE)?)),
            _ => Ok(self.uint()?.into()),
        }
    }

    #[inline(always)]
    pub fn level(&mut self) -> Result<u8, Malformed> {
        u8::try_from(self.uint()?).map_err(|_| Malformed("a tier, class or depth is over 255"))
    }

    pub fn float(&mut self) -> Result<f64, Malformed> {
        Malformed::unless(self.peek()? == Type::F64, "a float is not 64 bits wide")?;
        self.decode(Decoder::f64)
    }

    #[inline]
    pub fn bool(&mut self) -> Result<bool, Malformed> {
        self.decode(Decoder::bool)
    }

    pub fn null(&mut self) -> Result<(), Malformed> {
        self.decode(Decoder::null)
    }

    #[inline(always)]
    pub fn bytes(&mut self) -> Result<&'a [u8], Malformed> {
        self.string(BYTES)
    }

    #[inline(always)]
    pub fn fixed<const N: usize>(&mut self) -> Result<&'a [u8; N], Malformed> {
        self.bytes()?.try_into().map_err(|_| Malformed("a tag, id or digest has the wrong size"))
    }

    #[inline(always)]
    pub fn text(&mut self) -> Result<&'a str, Malformed> {
        let bytes = self.string(TEXT)?;
        // A check for UTF-8 costs a short name several times what one for ASCII does.
        match AsciiStr::from_ascii(bytes) {
            Ok(ascii) => Ok(ascii.as_str()),
            Err(_) => str::from_utf8(bytes).map_err(|_| WRONG_TYPE),
        }
    }

    #[inline(always)]
    pub fn names(&mut self) -> Result<Names<'a>, Malformed> {
        let text = self.text()?;
        Malformed::unless(
            text.bytes().next_back().is_none_or(|last| last == 0),
            "a set does not end in NUL",
        )?;
        Ok(Names(text))
    }

    #[inline(always)]
    pub fn array(&mut self) -> Result<u64, Malformed> {
        self.head(ARRAY)
    }

    pub fn tuple(&mut self, length: u64) -> Result<(), Malformed> {
        Malformed::unless(self.array()? == length, "an array has the wrong length")
    }

    #[inline(always)]
    pub fn map(&mut self) -> Result<u64, Malformed> {
        self.head(MAP)
    }

    /// Checks every element of an array with `read`, and keeps the bytes to read them again.
    #[inline]
    pub fn items<T>(
        &mut self,
        read: fn(&mut Self) -> Result<T, Malformed>,
    ) -> Result<Items<'a>, Malformed> {
        let length = self.array()?;
        let mut elements = Self(self.0);
        for _ in 0..length {
            read(&mut elements)?;
        }
        self.0.split_off(..self.0.len() - elements.0.len()).map(Items).ok_or(CUT_SHORT)
    }

    pub fn peek(&self) -> Result<Type, Malformed> {
        Ok(Decoder::new(self.0).datatype()?)
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    #[inline]
    pub fn finish(&self) -> Result<(), Malformed> {
        Malformed::unless(self.0.is_empty(), "bytes follow its end")
    }

    /// Reads the value or length that starts an item of this kind, in its shortest spelling.
    #[inline(always)]
    fn head(&mut self, kind: u8) -> Result<u64, Malformed> {
        let [first] = self.take()?;
        let (value, least) = match first.wrapping_sub(kind) {
            small @ 0..24 => return Ok(small.into()),
            24 => (u8::from_be_bytes(self.take()?).into(), 24),
            25 => (u16::from_be_bytes(self.take()?).into(), 0x100),
            26 => (u32::from_be_bytes(self.take()?).into(), 0x1_0000),
            27 => (u64::from_be_bytes(self.take()?), 0x1_0000_0000),
            31 if kind >= ARRAY => return Err(NO_LENGTH),
            _ => return Err(WRONG_TYPE),
        };
        Malformed::unless(value >= least, "a number or length is padded").and(Ok(value))
    }

    #[inline(always)]
    fn string(&mut self, kind: u8) -> Result<&'a [u8], Malformed> {
        let length = usize::try_from(self.head(kind)?).map_err(|_| CUT_SHORT)?;
        self.0.split_off(..length).ok_or(CUT_SHORT)
    }

    #[inline(always)]
    fn take<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or(CUT_SHORT)?;
        self.0 = rest;
        Ok(*bytes)
    }

    /// Has the decoder read an item that has only one spelling.
    #[inline]
    fn decode<T>(
        &mut self,
        read: fn(&mut Decoder<'a>) -> Result<T, minicbor::decode::Error>,
    ) -> Result<T, Malformed> {
        let mut decoder = Decoder::new(self.0);
        let value = read(&mut decoder)?;
        self.0 = self.0.get(decoder.position()..).ok_or(CUT_SHORT)?;
        Ok(value)
    }
}

/// A set of names: one text in which each is followed by NUL, so that it is borrowed whole.
#[derive(Clone, Copy, Default)]
pub(crate) struct Names<'a>(&'a str);

impl<'a> Names<'a> {
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// The bytes that one pass over the set reads.
    pub fn size(self) -> usize {
        self.0.len()
    }

    pub fn to_vec(self) -> Vec<String> {
        self.map(str::to_owned).collect()
    }
}

impl<'a> Iterator for Names<'a> {
    type Item = &'a str;

    #[inline]
    fn next(&mut self) -> Option<&'a str> {
        let end = self.0.bytes().position(|byte| byte == 0)?;
        let name = &self.0[..end];
        self.0 = &self.0[end + 1..];
        Some(name)
    }
}

/// The elements of an array that [`Reader::items`] has checked.
#[derive(Clone, Copy, Default)]
pub(crate) struct Items<'a>(&'a [u8]);

impl<'a> Items<'a> {
    /// The bytes that one pass over the elements reads.
    pub fn size(self) -> usize {
        self.0.len()
    }

    /// Reads the elements again with the function that checked them.
    #[inline]
    pub fn read<T>(
        self,
        read: fn(&mut Reader<'a>) -> Result<T, Malformed>,
    ) -> impl Iterator<Item = T> {
        let mut reader = Reader::new(self.0);
        std::iter::from_fn(move || {
            // Stopping early would skip a caveat, so a mismatch of readers must not be quiet.
            (!reader.rest().is_empty()).then(|| read(&mut reader).expect("checked when first read"))
        })
    }
}

/// Where a [`Writer`] puts its bytes: somewhere that cannot fail.
pub(crate) trait Sink: minicbor::encode::Write<Error = Infallible> {}

impl<W: minicbor::encode::Write<Error = Infallible>> Sink for W {}

/// Writes the spelling that [`Reader`] accepts.
pub(crate) struct Writer<W = Vec<u8>>(Encoder<W>);

macro_rules! forward {
    ($($method:ident($type:ty) => $encode:ident;)*) => {$(
        #[inline]
        pub fn $method(&mut self, value: $type) -> &mut Self {
            let _infallible = self.0.$encode(value);
            self
        }
    )*};
}

impl<W: Sink> Writer<W> {
    pub fn to(sink: W) -> Self {
        Self(Encoder::new(sink))
    }

    forward! {
        uint(u64) => u64;
        float(f64) => f64;
        bool(bool) => bool;
        bytes(&[u8]) => bytes;
        text(&str) => str;
    }

    pub fn int(&mut self, value: i128) -> &mut Self {
        let _infallible = self.0.int(Int::try_from(value).expect("integers here fit 64 bits"));
        self
    }

    pub fn null(&mut self) -> &mut Self {
        let _infallible = self.0.null();
        self
    }

    pub fn array(&mut self, length: usize) -> &mut Self {
        let _infallible = self.0.array(length as u64);
        self
    }

    pub fn map(&mut self, length: usize) -> &mut Self {
        let _infallible = self.0.map(length as u64);
        self
    }

    pub fn names(&mut self, names: &[String]) -> &mut Self {
        let _infallible = self.0.str_len(names.iter().map(|name| name.len() as u64 + 1).sum());
        for name in names {
            self.raw(name.as_bytes()).raw(b"\0");
        }
        self
    }

    /// Appends bytes that are already encoded.
    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        let Ok(()) = self.0.writer_mut().write_all(bytes);
        self
    }

    pub fn finish(self) -> W {
        self.0.into_writer()
    }
}

impl Writer {
    /// The bytes that `write` produces.
    pub fn collect(write: impl FnOnce(&mut Self)) -> Vec<u8> {
        let mut writer = Self::to(Vec::with_capacity(128));
        write(&mut writer);
        writer.finish()
    }
}
