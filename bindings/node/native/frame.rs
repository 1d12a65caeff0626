//! Reads in place what `src/frame.ts` wrote.

use serde_json::Value;
use subgrant::{Error, json, limits};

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
        str::from_utf8(self.bytes()?).map_err(|_| invalid("text", "it is not valid Unicode"))
    }

    #[inline]
    pub fn texts<T: From<&'a str>>(&mut self, list: &mut impl Extend<T>) -> Result<()> {
        for _ in 0..self.count()? {
            list.extend([self.text()?.into()]);
        }
        Ok(())
    }

    /// The writer bounds the depth.
    pub fn value(&mut self) -> Result<Value> {
        self.value_within(&mut Room(limits::JSON_BYTES))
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
            TEXT => self.string(room)?.into(),
            JSON => json::parse(self.text()?)?,
            ARRAY => self.items(room, Self::value_within)?.into(),
            OBJECT => {
                Value::from_iter(self.items(room, |frame, room| {
                    Ok((frame.string(room)?, frame.value_within(room)?))
                })?)
            }
            _ => return Err(broken()),
        })
    }

    fn string(&mut self, room: &mut Room) -> Result<String> {
        let text = self.text()?;
        room.take(text.len()).map(|_| text.to_owned())
    }

    fn items<T>(
        &mut self,
        room: &mut Room,
        read: impl Fn(&mut Self, &mut Room) -> Result<T>,
    ) -> Result<Vec<T>> {
        let count = self.count()?;
        // Each is a character at least, and a comma.
        room.take(2 * count)?;
        let mut items = Vec::with_capacity(count);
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

/// What a value may still take of the library's limit on JSON text.
struct Room(usize);

impl Room {
    fn take(&mut self, bytes: usize) -> Result<()> {
        let left = self.0.checked_sub(bytes);
        self.0 = left.ok_or_else(|| invalid("JSON", "it is longer than 16 MiB"))?;
        Ok(())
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
