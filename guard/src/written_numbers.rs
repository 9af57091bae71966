//! Reads a call's arguments from JSON text without rounding any number.
//!
//! A [`Value`] holds a number as a 64-bit integer or a double, but the tool gets the text. So a number that a `Value`
//! would change is held as a string, which the plan's rules read in the same way.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use serde_json::{Map, Number, Value};

/// JSON, with the places of the numbers in it that are held as strings.
pub(crate) struct WrittenJson {
    pub(crate) value: Value,
    /// JSON pointers, in the order of the sorted keys.
    pub(crate) long_numbers: Vec<String>,
}

impl WrittenJson {
    pub(crate) fn parse(text: &RawValue) -> serde_json::Result<Self> {
        // This refuses JSON that is nested too deeply for the recursion below.
        serde_json::from_str::<Value>(text.get())?;
        let mut long_numbers = Vec::new();
        let value = read(text.get(), "", &mut long_numbers)?;
        Ok(Self { value, long_numbers })
    }
}

fn read(text: &str, pointer: &str, long_numbers: &mut Vec<String>) -> serde_json::Result<Value> {
    match text.as_bytes().first() {
        Some(b'{') => {
            let mut members = Map::new();
            for (name, member) in serde_json::from_str::<BTreeMap<String, &RawValue>>(text)? {
                let pointer = format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"));
                members.insert(name, read(member.get(), &pointer, long_numbers)?);
            }
            Ok(members.into())
        }
        Some(b'[') => {
            let items = serde_json::from_str::<Vec<&RawValue>>(text)?.into_iter().enumerate();
            items.map(|(index, item)| read(item.get(), &format!("{pointer}/{index}"), long_numbers)).collect()
        }
        _ => match serde_json::from_str(text)? {
            Value::Number(number) if !is_exact(&number, text) => {
                long_numbers.push(pointer.to_owned());
                Ok(text.into())
            }
            value => Ok(value),
        },
    }
}

/// Whether `number` still says what `written` did. A whole number may be an id, so it must keep its spelling too.
fn is_exact(number: &Number, written: &str) -> bool {
    let held = number.to_string();
    if written.contains(['.', 'e', 'E']) {
        digits_and_exponent(&held) == digits_and_exponent(written)
    } else {
        held == written
    }
}

/// The significant digits of a JSON number, and the power of ten that they are multiplied by.
fn digits_and_exponent(number: &str) -> Option<(String, i64)> {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}");
    let significant = digits.trim_start_matches(['-', '0']).trim_end_matches('0');
    if significant.is_empty() {
        return Some((String::new(), 0));
    }
    let trailing_zeros = digits.len() - digits.trim_end_matches('0').len();
    let exponent =
        exponent.parse::<i64>().ok()?.checked_add(trailing_zeros as i64 - fraction.len() as i64)?;
    Some((significant.to_owned(), exponent))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(text: &str) -> WrittenJson {
        WrittenJson::parse(serde_json::from_str(text).unwrap()).unwrap()
    }

    #[test]
    fn a_number_that_fits_stays_a_number() {
        let text = "[0, -7, 18446744073709551615, 12.50, 0.1, 1e2, 1.5E-7, 0.0]";
        let parsed = parse(text);
        assert_eq!(parsed.value, serde_json::from_str::<Value>(text).unwrap());
        assert!(parsed.long_numbers.is_empty());
    }

    #[test]
    fn a_number_that_would_be_rounded_keeps_its_digits() {
        let parsed =
            parse(r#"{"b/c": [1, 100.000000000000000001], "a": 100000000000000000000, "d": 1e-400}"#);
        assert_eq!(
            parsed.value,
            json!({"a": "100000000000000000000", "b/c": [1, "100.000000000000000001"], "d": "1e-400"})
        );
        assert_eq!(parsed.long_numbers, ["/a", "/b~1c/1", "/d"]);
    }
}
