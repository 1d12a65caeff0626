//! Instants and durations. [`Timestamp::now`] is the library's only reading of the clock.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use jiff::{SignedDuration, Span, SpanRelativeTo};

use crate::Error;
use crate::text::{quote, serde_as_text};

/// An instant, in microseconds since 1970. It reads and prints as RFC 3339.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(u64);

impl Timestamp {
    /// The last instant, in the year 9999. Later ones saturate to it.
    pub const MAX: Self = Self(253_402_207_200_000_000);

    /// The system clock's time.
    pub fn now() -> Self {
        SystemTime::now().into()
    }

    /// The instant that many microseconds after 1970.
    pub fn from_micros(micros: u64) -> Self {
        Self(micros).min(Self::MAX)
    }

    /// The instant that many seconds after 1970.
    pub fn from_secs(seconds: u64) -> Self {
        Self::default() + Duration::from_secs(seconds)
    }

    /// Microseconds since 1970.
    pub fn as_micros(self) -> u64 {
        self.0
    }

    /// The time from `earlier` to this instant, or zero if that is not earlier.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0))
    }
}

impl std::ops::Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self::from_micros(self.0.saturating_add(micros(duration)))
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        // A clock before 1970 is broken; reading it as the end of time denies everything.
        time.duration_since(SystemTime::UNIX_EPOCH).map_or(Self::MAX, |age| Self::default() + age)
    }
}

impl From<Timestamp> for SystemTime {
    fn from(time: Timestamp) -> Self {
        Self::UNIX_EPOCH + Duration::from_micros(time.0)
    }
}

impl FromStr for Timestamp {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let time: Option<jiff::Timestamp> = text.trim().parse().ok();
        let micros = time.and_then(|time| u64::try_from(time.as_microsecond()).ok());
        micros.map(Self::from_micros).ok_or_else(|| {
            let form = "a date, time and offset after 1970, like 2027-01-31T09:00:00+01:00";
            Error::invalid("time", format_args!("{} is not {form}", quote(text)))
        })
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        jiff::Timestamp::from_microsecond(self.0.cast_signed()).map_err(|_| fmt::Error)?.fmt(f)
    }
}

serde_as_text!(Timestamp);

/// Reads a duration as people type it: `90s`, `1h30m`, `1 hour`, `2 days`, `PT1H`.
///
/// # Errors
/// If it has no unit, is negative, or counts months or years, which have no fixed length.
pub fn parse_duration(text: &str) -> Result<Duration, Error> {
    text.trim()
        .parse::<Span>()
        .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
        .and_then(Duration::try_from)
        .map_err(|_| {
            let form = "a positive length of time in weeks or less, like 90s, 1h30m or 2 days";
            Error::invalid("duration", format_args!("{} is not {form}", quote(text)))
        })
}

/// Writes a duration so that [`parse_duration`] reads it back: `1h 30m`.
pub fn format_duration(duration: Duration) -> String {
    format!("{:#}", SignedDuration::try_from(duration).unwrap_or(SignedDuration::MAX))
}

pub(crate) fn micros(duration: Duration) -> u64 {
    u64::try_from(duration.as_micros()).unwrap_or(u64::MAX)
}
