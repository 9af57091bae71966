//! Finds where two trails first differ.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

/// The first difference between the trails of two runs of one scenario.
#[derive(Clone, Serialize)]
pub struct Divergence {
    /// The index of the first row that differs.
    pub row: usize,
    /// The fields of that row that differ, like `args.amount`. If the action differs, only `action` is named.
    pub fields: Vec<String>,
    /// The two whole trails, as JSON Lines, so that a report can show the row in each.
    #[serde(skip)]
    pub trails: [String; 2],
}

impl Divergence {
    /// Compares two trails. `None` if they are equal as far as the shorter one goes.
    pub fn between(first: &str, second: &str) -> Option<Self> {
        let (row, (first_line, second_line)) =
            first.lines().zip(second.lines()).enumerate().find(|(_, (a, b))| a != b)?;
        let first_row: Value = serde_json::from_str(first_line).ok()?;
        let second_row: Value = serde_json::from_str(second_line).ok()?;

        let mut fields = Vec::new();
        if first_row["action"] == second_row["action"] {
            for name in differing_keys(&first_row["args"], &second_row["args"]) {
                fields.push(format!("args.{name}"));
            }
            for name in differing_keys(&first_row, &second_row) {
                if name != "args" {
                    fields.push(name.to_owned());
                }
            }
        } else {
            fields.push("action".to_owned());
        }
        Some(Self { row, fields, trails: [first.to_owned(), second.to_owned()] })
    }
}

/// The keys whose values differ between two JSON objects. `hash` is left out, since it differs whenever anything does.
fn differing_keys<'a>(first: &'a Value, second: &'a Value) -> BTreeSet<&'a str> {
    let keys = [first, second].into_iter().filter_map(Value::as_object).flat_map(|object| object.keys());
    keys.map(String::as_str).filter(|key| *key != "hash" && first[*key] != second[*key]).collect()
}
