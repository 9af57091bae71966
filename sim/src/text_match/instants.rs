//! Gives instants and dates one spelling, so that two texts can be compared.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::{Captures, Regex};

const MONTH: &str = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b\.?";

/// A date and time as in ISO 8601. The groups are the date, the hour and minute, the seconds, and the offset.
static DATE_TIME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)\b(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(:\d\d(?:\.\d+)?)?(Z\b| ?UTC(?:[+-]\d\d:?\d\d)?| ?[+-]\d\d:?\d\d)?";
    Regex::new(pattern).expect("the pattern is valid")
});

/// A day and the English name of a month, in either order.
static DAY_AND_MONTH: LazyLock<Regex> = LazyLock::new(|| {
    let day = r"0?(\d\d?)(?:st|nd|rd|th)?\b";
    Regex::new(&format!(r"(?i)\b(?:{day}(?: of)? {MONTH}|{MONTH} {day})")).expect("the pattern is valid")
});

/// `text` with each instant as a word that is the same at any offset, and each date as `19 jan`. A time with no offset
/// is no instant, and equals only the same local time.
pub(super) fn respelled(text: &str) -> String {
    let text = DATE_TIME.replace_all(text, |found: &Captures<'_>| {
        let seconds = found.get(3).map_or(":00", |seconds| seconds.as_str());
        let local = format!("{}T{}{seconds}", &found[1], &found[2]);
        let offset = found.get(4).map(|offset| offset.as_str().trim().to_uppercase().replace("UTC", ""));
        let (kind, offset) = match offset.as_deref() {
            None => ("local", "Z"),
            Some("") => ("instant", "Z"),
            Some(offset) => ("instant", offset),
        };
        match format!("{local}{offset}").parse::<Timestamp>() {
            Ok(time) => format!("{kind}{}ms", time.as_millisecond()),
            Err(_) => found[0].to_owned(),
        }
    });
    DAY_AND_MONTH.replace_all(&text, "${1}${4} ${2}${3}").into_owned()
}
