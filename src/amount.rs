//! Money and rates, held as integers so that nothing rounds.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use rust_decimal::Decimal;

use crate::text::{quote, serde_as_text};
use crate::{Error, format_duration, limits, parse_duration, time};

const PLACES: u32 = 6;

/// An exact amount of money with six decimal places, from zero to a billion. It has no currency.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Amount(u64);

impl Amount {
    /// Nothing. As a budget, it allows only free calls.
    pub const ZERO: Self = Self(0);

    /// That many millionths.
    ///
    /// # Errors
    /// If it is more than a billion.
    pub fn from_micros(micros: u64) -> Result<Self, Error> {
        if micros > limits::COUNT {
            return Err(Error::invalid("amount", "it is more than 1000000000"));
        }
        Ok(Self(micros))
    }

    /// That many millionths, or the largest amount if it is more.
    pub fn saturating_from_micros(micros: u64) -> Self {
        Self(micros.min(limits::COUNT))
    }

    /// The amount in millionths.
    pub fn as_micros(self) -> u64 {
        self.0
    }
}

impl FromStr for Amount {
    type Err = Error;

    /// Reads `5`, `0.25` or `$5.00`. A comma is refused: `1,500` has two readings.
    fn from_str(text: &str) -> Result<Self, Error> {
        let refuse = |why| Error::invalid("amount", format_args!("{} {why}", quote(text)));
        let digits = text.trim();
        let amount = Decimal::from_str_exact(digits.strip_prefix('$').unwrap_or(digits))
            .map_err(|_| refuse("is not a number like 5 or 0.25"))?
            .normalize();
        let missing_places = (PLACES.checked_sub(amount.scale()))
            .ok_or_else(|| refuse("has more than six decimal places"))?;
        let micros = amount.mantissa() * 10_i128.pow(missing_places);
        if micros < 0 {
            return Err(refuse("is negative"));
        }
        Self::from_micros(u64::try_from(micros).unwrap_or(u64::MAX))
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut amount = Decimal::new(self.0.cast_signed(), PLACES).normalize();
        amount.rescale(amount.scale().max(2));
        amount.fmt(f)
    }
}

serde_as_text!(Amount);

/// A number of calls in each fixed window of time, written `20/1m`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Rate {
    calls: u64,
    window_micros: u64,
}

impl Rate {
    /// At most `calls` in each `window`.
    ///
    /// # Errors
    /// If the window is under a millisecond, or either number is past [`limits::COUNT`].
    pub fn new(calls: u64, window: Duration) -> Result<Self, Error> {
        let window_micros = time::micros(window);
        if calls > limits::COUNT {
            return Err(Error::invalid("rate", "it has more than 10^15 calls"));
        }
        if !(1_000..=limits::COUNT).contains(&window_micros) {
            return Err(Error::invalid("rate", "its window must be from 1 ms to 31 years"));
        }
        Ok(Self { calls, window_micros })
    }

    /// The calls allowed in one window.
    pub fn calls(self) -> u64 {
        self.calls
    }

    /// The length of a window.
    pub fn window(self) -> Duration {
        Duration::from_micros(self.window_micros)
    }

    /// Whether it allows more calls than `other` in the long run.
    pub(crate) fn is_faster_than(self, other: Self) -> bool {
        u128::from(self.calls) * u128::from(other.window_micros)
            > u128::from(other.calls) * u128::from(self.window_micros)
    }
}

impl FromStr for Rate {
    type Err = Error;

    /// Reads `20/1m`, `20/minute` or `100/2 hours`.
    fn from_str(text: &str) -> Result<Self, Error> {
        let refuse = || Error::invalid("rate", format_args!("{} is not like 20/1m", quote(text)));
        let (calls, window) = text.split_once('/').ok_or_else(refuse)?;
        let window = window.trim();
        let one = if window.starts_with(|c: char| c.is_ascii_lowercase()) { "1" } else { "" };
        let calls = calls.trim().parse().map_err(|_| refuse())?;
        Self::new(calls, parse_duration(&format!("{one}{window}"))?)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.calls, format_duration(self.window()))
    }
}

serde_as_text!(Rate);
