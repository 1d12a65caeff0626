//! Reads in place what `src/frame.ts` wrote.

use serde_json::Value;
use simdutf8::basic::from_utf8;
use subgrant::{Error, json};
use subgrant_bindings::Room;

const NULL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const NUMBER: u8 = 3;
const TEXT: u8 = 4;
const JSON: u8 = 5;
const ARRAY: u8 = 6;
const OBJECT: u8 = 7;

type Result<T> = std::result::Result<T, Error>;

/// The bytes that are still to be read.
pub struct Frame<'a>(pub &'a [u8]);

impl<'a> Frame<'a> {
    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        self.take().map(u8::from_le_bytes)
    }

    #[inline]
    pub fn count(&mut self) -> Result<usize> {
        Ok(u32::from_le_bytes(self.take()?) as usize)
    }

    #[inline]
    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.count()?;
        self.0.split_off(..length).ok_or_else(broken)
    }

    #[inline]
    pub fn text(&mut self) -> Result<&'a str> {
        from_utf8(self.bytes()?).map_err(|_| invalid("text", "it is not valid Unicode"))
    }

    #[inline]
    pub fn each_text(&mut self, mut take: impl FnMut(&'a str)) -> Result<()> {
        (0..self.count()?).try_for_each(|_| self.text().map(&mut take))
    }

    /// The writer bounds the depth.
    pub fn value(&mut self) -> Result<Value> {
        self.value_within(&mut Room::default())
    }

    fn value_within(&mut self, room: &mut Room) -> Result<Value> {
        Ok(match self.byte()? {
            NULL => Value::Null,
            FALSE => false.into(),
            TRUE => true.into(),
            NUMBER => match f64::from_le_bytes(self.take()?) {
                whole if whole == whole as i64 as f64 => (whole as i64).into(),
                fraction => fraction.into(),
            },
            TEXT => room.text(self.text()?)?.into(),
            JSON => json::parse(self.text()?)?,
            ARRAY => self.items(room, Self::value_within)?.into(),
            OBJECT => Value::from_iter(self.items(room, |frame, room| {
                Ok((room.text(frame.text()?)?, frame.value_within(room)?))
            })?),
            _ => return Err(broken()),
        })
    }

    fn items<T>(
        &mut self,
        room: &mut Room,
        read: impl Fn(&mut Self, &mut Room) -> Result<T>,
    ) -> Result<Vec<T>> {
        let count = self.count()?;
        let mut items = room.items(count)?;
        for _ in 0..count {
            items.push(read(self, room)?);
        }
        Ok(items)
    }

    #[inline]
    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (taken, rest) = self.0.split_first_chunk().ok_or_else(broken)?;
        self.0 = rest;
        Ok(*taken)
    }
}

#[cold]
pub fn invalid(what: &'static str, why: &str) -> Error {
    Error::Invalid { what, why: why.into() }
}

#[cold]
pub fn broken() -> Error {
    invalid("call", "the addon and the JavaScript beside it are from different builds")
}
