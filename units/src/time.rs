//! Time, in whole seconds of UTC.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The name of each unit and its length in seconds, longest first.
const UNITS: [(&str, u64); 4] = [("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1)];
const MAX_SPAN: Span = Span::seconds(3_650 * 86_400);
/// The year 2200. A run that starts before it cannot reach the end of the calendar.
const LATEST_START: i64 = 7_258_118_400;

/// A moment on a real or a simulated clock, written like `2026-01-05` or `2026-01-05T09:00:00Z`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Moment(i64);

/// A length of time, written like `90s`, `15m`, `1h` or `3d`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Span(u64);

/// Why text is not a [`Moment`] or a [`Span`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TimeError {
    /// It is neither a date nor a timestamp with a zone, or it is out of range.
    #[error("`{0}` is not a time from 1970 to 2199 with its zone. Write it like 2026-01-05T09:00:00Z.")]
    NotMoment(String),
    /// It is not a number with a unit, or it is too long.
    #[error("`{0}` is not a length of time up to {MAX_SPAN}. Write it like 90s, 10m, 2h or 3d.")]
    NotSpan(String),
}

impl Moment {
    /// This moment as a calendar timestamp.
    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_second(self.0).unwrap_or(Timestamp::MAX)
    }
}

/// Where simulated clocks start: nine in the morning on Monday 5 January 2026.
impl Default for Moment {
    fn default() -> Self {
        Self(1_767_603_600)
    }
}

impl Span {
    /// A span of this many seconds.
    pub const fn seconds(seconds: u64) -> Self {
        Self(seconds)
    }

    /// The length in seconds.
    pub const fn as_seconds(self) -> u64 {
        self.0
    }
}

impl Add<Span> for Moment {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add_unsigned(span.0))
    }
}

impl Sub<Span> for Moment {
    type Output = Self;

    fn sub(self, span: Span) -> Self {
        Self(self.0.saturating_sub_unsigned(span.0))
    }
}

impl From<Timestamp> for Moment {
    fn from(timestamp: Timestamp) -> Self {
        Self(timestamp.as_second())
    }
}

impl Sub for Moment {
    type Output = Span;

    fn sub(self, earlier: Self) -> Span {
        Span(u64::try_from(self.0 - earlier.0).unwrap_or(0))
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.timestamp().fmt(f)
    }
}

impl TryFrom<String> for Moment {
    type Error = TimeError;

    fn try_from(text: String) -> Result<Self, TimeError> {
        let moment =
            text.trim().parse::<Timestamp>().or_else(|_| format!("{}T00:00:00Z", text.trim()).parse());
        let seconds =
            moment.ok().map(Timestamp::as_second).filter(|seconds| (0..LATEST_START).contains(seconds));
        seconds.map(Self).ok_or(TimeError::NotMoment(text))
    }
}

impl From<Moment> for String {
    fn from(time: Moment) -> Self {
        time.to_string()
    }
}

/// In the largest unit that fits exactly: `90s`, `10m`, `3d`.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, size) =
            UNITS.into_iter().find(|(_, size)| self.0.is_multiple_of(*size)).unwrap_or(UNITS[3]);
        write!(f, "{}{}", self.0 / size, &name[..1])
    }
}

/// Reads a number and a unit: `90s`, `10 min`, `2 hours`.
impl FromStr for Span {
    type Err = TimeError;

    fn from_str(text: &str) -> Result<Self, TimeError> {
        let lower = text.trim().to_ascii_lowercase();
        let (count, unit) = lower.split_at(lower.find(|c: char| !c.is_ascii_digit()).unwrap_or(lower.len()));
        let unit = unit.trim();
        let unit = unit.strip_suffix('s').filter(|stem| stem.len() > 1).unwrap_or(unit);
        let size = UNITS.into_iter().find(|(name, _)| !unit.is_empty() && name.starts_with(unit));
        size.and_then(|(_, size)| count.parse::<u64>().ok()?.checked_mul(size))
            .map(Self)
            .filter(|span| *span <= MAX_SPAN)
            .ok_or_else(|| TimeError::NotSpan(text.to_owned()))
    }
}

crate::spelled_as_text!(Span);
