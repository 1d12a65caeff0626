//! The library's limit on JSON text, for a value that never was text.

use subgrant::{Error, limits};

/// The bytes that a value may still take. It counts no more than the value's JSON would have.
pub struct Room(usize);

impl Default for Room {
    fn default() -> Self {
        Self(limits::JSON_BYTES)
    }
}

impl Room {
    /// Makes room for a string or a key.
    ///
    /// # Errors
    /// Past the limit.
    #[inline]
    pub fn text(&mut self, text: &str) -> Result<String, Error> {
        self.take(text.len()).map(|()| text.to_owned())
    }

    /// Makes room for the items of an array or object: a character and a comma for each.
    ///
    /// # Errors
    /// Past the limit.
    #[inline]
    pub fn items<T>(&mut self, count: usize) -> Result<Vec<T>, Error> {
        self.take(count.saturating_mul(2)).map(|()| Vec::with_capacity(count))
    }

    #[inline]
    fn take(&mut self, bytes: usize) -> Result<(), Error> {
        let too_long = || Error::Invalid { what: "JSON", why: "it is longer than 16 MiB".into() };
        self.0 = self.0.checked_sub(bytes).ok_or_else(too_long)?;
        Ok(())
    }
}
