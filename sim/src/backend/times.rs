//! Recognises times in a state, so that a reading of the backend's clock is not taken for the agent's work.

use dryworld_world::backend::StateChange;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde_json::Value;

/// A clock in any zone shows a time that is at most this far from UTC.
const ZONE_SECONDS: i64 = 15 * 3_600;
const HOUR_SECONDS: i64 = 3_600;
/// Seconds since 1970, from 2001 to 2096.
const EPOCH_SECONDS: std::ops::Range<f64> = 1e9..4e9;

/// The seconds since 1970, if `value` is a date with a time, or could be a count of seconds or milliseconds.
pub(super) fn seconds_of(value: &Value) -> Option<i64> {
    if let Some(number) = value.as_f64() {
        let seconds =
            [number, number / 1_000.0].into_iter().find(|seconds| EPOCH_SECONDS.contains(seconds))?;
        return Some(seconds as i64);
    }
    let text = value.as_str()?;
    let to_the_second = text.get(.."2027-03-04T10:00:00".len());
    let to_the_minute = text.get(.."2027-03-04T10:00".len());
    let time: DateTime =
        [to_the_second, to_the_minute].into_iter().flatten().find_map(|start| start.parse().ok())?;
    Offset::UTC.to_timestamp(time).ok().map(Timestamp::as_second)
}

/// Whether `value` is what a clock in some zone could show at `now`.
pub(super) fn is_current_time(value: &Value, now: Timestamp) -> bool {
    seconds_of(value).is_some_and(|seconds| (seconds - now.as_second()).abs() <= ZONE_SECONDS)
}

/// Whether anything in `value` is what a clock in some zone could show at `now`.
pub fn has_current_time(value: &Value, now: Timestamp) -> bool {
    has_leaf(value, &|leaf| is_current_time(leaf, now))
}

/// Whether anything in `value` could have been computed from the clock at `now`, such as an expiry.
pub(super) fn may_come_from_the_clock(value: &Value, now: Timestamp) -> bool {
    has_leaf(value, &|leaf| match seconds_of(leaf) {
        Some(seconds) => seconds >= now.as_second() - ZONE_SECONDS,
        None => leaf.as_str().is_some_and(has_time_of_day),
    })
}

/// Whether `text` has something like `10:00:00` in it.
fn has_time_of_day(text: &str) -> bool {
    let fits = |(at, byte): (usize, &u8)| if at % 3 == 2 { *byte == b':' } else { byte.is_ascii_digit() };
    text.as_bytes().windows(8).any(|window| window.iter().enumerate().all(fits))
}

fn has_leaf(value: &Value, test: &dyn Fn(&Value) -> bool) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| has_leaf(item, test)),
        Value::Object(members) => members.values().any(|member| has_leaf(member, test)),
        leaf => test(leaf),
    }
}

/// Whether one time takes another's place.
pub(super) fn is_time_update(change: &StateChange) -> bool {
    let is_named_like_a_time = change.fields().last().is_some_and(|name| {
        ["at", "time", "stamp", "ts", "date", "modified", "updated", "changed", "ms"]
            .iter()
            .any(|end| name.to_lowercase().ends_with(end))
    });
    seconds_of(&change.after).is_some()
        && seconds_of(&change.before).is_some()
        && (change.after.is_string() || is_named_like_a_time)
}

/// Whether a time moves by less than an hour, as `updated_at` does when a call is made again.
pub(super) fn is_small_time_update(change: &StateChange) -> bool {
    let times = seconds_of(&change.before).zip(seconds_of(&change.after));
    is_time_update(change) && times.is_some_and(|(before, after)| (after - before).abs() < HOUR_SECONDS)
}

/// Whether both are texts for one instant, such as `2027-03-04T10:00:00Z` and `2027-03-04T11:00:00+01:00`.
pub(super) fn is_same_instant(a: &Value, b: &Value) -> bool {
    let instant = |value: &Value| value.as_str()?.parse::<Timestamp>().ok();
    instant(a).is_some_and(|first| instant(b) == Some(first))
}
