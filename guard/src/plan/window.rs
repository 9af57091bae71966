//! The days and hours in which an agent may act.
//!
//! It takes a fixed offset from UTC and no zone name, since a decision must not depend on a machine's
//! time zone database.

use std::fmt;

use dryworld_input::FieldError;
use dryworld_units::{Moment, Span};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// In seconds, as all times here are.
const DAY: i64 = 86_400;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Day {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

/// A time of day or an offset, written `HH:MM` with an optional sign.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
struct Clock(i64);

impl TryFrom<String> for Clock {
    type Error = InvalidTime;

    fn try_from(text: String) -> Result<Self, InvalidTime> {
        parse_clock(text.trim()).ok_or(InvalidTime(text))
    }
}

/// The text is not of the form `HH:MM`, or is later than 24:00.
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a time on the 24-hour clock. Write it like 08:30.")]
struct InvalidTime(String);

fn parse_clock(text: &str) -> Option<Clock> {
    let (hours, minutes) = text.trim_start_matches(['+', '-']).split_once(':')?;
    let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
    let seconds = i64::from(hours) * 3_600 + i64::from(minutes) * 60;
    if minutes >= 60 || seconds > DAY {
        return None;
    }
    Some(Clock(if text.starts_with('-') { -seconds } else { seconds }))
}

impl From<Clock> for String {
    fn from(Clock(seconds): Clock) -> Self {
        format!(
            "{}{:02}:{:02}",
            if seconds < 0 { "-" } else { "" },
            seconds.abs() / 3_600,
            seconds.abs() / 60 % 60
        )
    }
}

// The weekly hours in which an agent may act.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Window {
    /// The days on which it opens.
    days: Vec<Day>,
    /// When it opens.
    from: Clock,
    /// When it closes, which may be on the next day.
    to: Clock,
    /// It does not follow summer time.
    #[serde(default)]
    utc_offset: Clock,
}

impl Window {
    pub(super) fn check(&self) -> Result<(), FieldError> {
        if self.days.is_empty() || self.from == self.to || self.from.0 < 0 || self.to.0 < 0 {
            return Err(FieldError::new(
                "window",
                "this window is never open. Give it days, and `from` and `to` times that differ.",
            ));
        }
        Ok(())
    }

    /// `now` if the window is open, or else when it next opens. One that ends before it starts runs overnight.
    pub(crate) fn next_open(&self, now: Moment) -> Moment {
        let local = now.timestamp().as_second() + self.utc_offset.0;
        let length = self.to.0 - self.from.0 + if self.to.0 < self.from.0 { DAY } else { 0 };
        // Day 0 of Unix time was a Thursday.
        let is_listed = |day: &i64| self.days.iter().any(|listed| *listed as i64 == (day + 3).rem_euclid(7));
        let mut openings = (local.div_euclid(DAY) - 1..).filter(is_listed).map(|day| day * DAY + self.from.0);
        let opening = openings.find(|opening| local < opening + length).expect("a checked window has a day");
        now + Span::seconds(u64::try_from(opening - local).unwrap_or(0))
    }

    /// Moments from `now` on, within about a week, at which it is shut: as it closes, just before it opens again, and in
    /// its hours on each day that it does not list. They are in order.
    pub(super) fn shut_moments(&self, now: Moment) -> Vec<Moment> {
        let offset = self.utc_offset.0;
        let today = (now.timestamp().as_second() + offset).div_euclid(DAY);
        let at =
            |day: i64, clock: i64| u64::try_from(day * DAY + clock - offset - now.timestamp().as_second());
        let edges = (today..today + 2).flat_map(|day| [at(day, self.from.0 - 1), at(day, self.to.0)]);
        let openings = (today..today + 8).map(|day| at(day, self.from.0));
        let moments = edges.chain(openings).flatten().map(|wait| now + Span::seconds(wait));
        let mut shut: Vec<Moment> = moments.filter(|moment| self.next_open(*moment) > *moment).collect();
        shut.sort_unstable();
        shut.dedup();
        shut
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let days: Vec<String> = self.days.iter().map(|day| format!("{day:?}")).collect();
        let [from, to, offset] = [self.from, self.to, self.utc_offset].map(String::from);
        write!(
            f,
            "{} from {from} to {to} (UTC{}{offset})",
            days.join(", "),
            if self.utc_offset.0 < 0 { "" } else { "+" }
        )
    }
}
