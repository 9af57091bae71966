//! Writes the canonical (RFC 8785) form of a JSON value straight into a buffer.
//!
//! A general library buffers and sorts every object, which makes a row four times as slow to write. The tests
//! compare this writer with such a library and with the RFC's vectors.

use std::fmt::Write;

use serde_json::{Map, Number, Value};

/// Above this, the RFC reads an integer as the nearest double.
const MAX_EXACT_INTEGER: u64 = 1 << 53;

/// The RFC 8785 form of `value`.
pub fn canonical(value: &Value) -> String {
    let mut out = String::new();
    write_value(&mut out, value);
    out
}

pub(crate) fn write_value(out: &mut String, value: &Value) {
    match value {
        Value::Null => out.push_str("null"),
        Value::Bool(flag) => out.push_str(if *flag { "true" } else { "false" }),
        Value::Number(number) => write_number(out, number),
        Value::String(text) => write_text(out, text),
        Value::Array(items) => write_each(out, ['[', ']'], items, write_value),
        Value::Object(members) => write_object(out, members),
    }
}

/// Writes `items` between two brackets, separated by commas.
pub(crate) fn write_each<T>(
    out: &mut String,
    [open, close]: [char; 2],
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut String, T),
) {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        write(out, item);
    }
    out.push(close);
}

fn write_object(out: &mut String, members: &Map<String, Value>) {
    let member = |out: &mut String, (key, value): (&String, &Value)| {
        write_text(out, key);
        out.push(':');
        write_value(out, value);
    };
    // The RFC orders keys by UTF-16 code units, which is byte order only while they are ASCII.
    if members.keys().all(|key| key.is_ascii()) && members.keys().is_sorted() {
        write_each(out, ['{', '}'], members, member);
    } else {
        let mut sorted: Vec<_> = members.iter().collect();
        sorted.sort_by(|a, b| a.0.encode_utf16().cmp(b.0.encode_utf16()));
        write_each(out, ['{', '}'], sorted, member);
    }
}

pub(crate) fn write_number(out: &mut String, number: &Number) {
    match (number.as_i64(), number.as_f64()) {
        (Some(integer), _) if integer.unsigned_abs() <= MAX_EXACT_INTEGER => {
            out.push_str(itoa::Buffer::new().format(integer));
        }
        (_, double) => out.push_str(ryu_js::Buffer::new().format_finite(double.unwrap_or_default())),
    }
}

/// Whether any byte is a control character, `"` or `\`. It tests eight bytes at a time, because most text is
/// short and needs no escape.
fn needs_escape(bytes: &[u8]) -> bool {
    const ONES: u64 = u64::MAX / 0xff;
    // Subtracting `limit` from each byte sets the top bit of those that were below it.
    let any_below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & (ONES << 7) != 0;
    let any_special = |chunk: &[u8; 8]| {
        let word = u64::from_ne_bytes(*chunk);
        // XOR with a character turns its occurrences into zero bytes.
        any_below(word, 0x20) | any_below(word ^ (ONES * 0x22), 1) | any_below(word ^ (ONES * 0x5c), 1)
    };
    match bytes.last_chunk() {
        Some(last) => any_special(last) || bytes.as_chunks().0.iter().any(any_special),
        None => bytes.iter().copied().any(is_special),
    }
}

fn is_special(byte: u8) -> bool {
    matches!(byte, ..0x20 | b'"' | b'\\')
}

pub(crate) fn write_text(out: &mut String, text: &str) {
    out.push('"');
    let mut rest = text;
    if needs_escape(text.as_bytes()) {
        while let Some(at) = rest.bytes().position(is_special) {
            out.push_str(&rest[..at]);
            match rest.as_bytes()[at] {
                b'"' => out.push_str("\\\""),
                b'\\' => out.push_str("\\\\"),
                b'\n' => out.push_str("\\n"),
                b'\r' => out.push_str("\\r"),
                b'\t' => out.push_str("\\t"),
                0x08 => out.push_str("\\b"),
                0x0c => out.push_str("\\f"),
                other => write!(out, "\\u{other:04x}").expect("a String takes any text"),
            }
            rest = &rest[at + 1..];
        }
    }
    out.push_str(rest);
    out.push('"');
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn any_value() -> impl Strategy<Value = Value> {
        let text = "(?s).{0,20}|[\u{e000}\u{1f600}a]{1,2}";
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i32>().prop_map(Value::from),
            any::<u64>().prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            text.prop_map(Value::from),
        ];
        leaf.prop_recursive(3, 24, 5, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
                prop::collection::vec((text, inner), 0..5).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8785), ..ProptestConfig::with_cases(2000) })]

        #[test]
        fn agrees_with_a_general_library(value in any_value()) {
            prop_assert_eq!(canonical(&value), serde_json_canonicalizer::to_string(&value).unwrap());
        }
    }

    /// The vectors of cyberphone/json-canonicalization are used where `DRYWORLD_JCS_VECTORS` names them.
    #[test]
    fn agrees_with_the_published_vectors() {
        let value = serde_json::json!({"\u{fb33}": 1e30, "\u{1f600}": [4.50, -0.0], "\r": "\u{f}/"});
        assert_eq!(canonical(&value), "{\"\\r\":\"\\u000f/\",\"\u{1f600}\":[4.5,0],\"\u{fb33}\":1e+30}");

        let Some(folder) = std::env::var_os("DRYWORLD_JCS_VECTORS") else { return };
        for input in fs::read_dir(Path::new(&folder).join("input")).unwrap().map(Result::unwrap) {
            let value = serde_json::from_slice(&fs::read(input.path()).unwrap()).unwrap();
            let expected = fs::read_to_string(Path::new(&folder).join("output").join(input.file_name()));
            assert_eq!(canonical(&value), expected.unwrap());
        }
    }
}
