//! Relaxes the patterns of a JSON Schema that the validator's regular expressions cannot express.
//!
//! A schema's patterns are JavaScript's, which has look-arounds and back-references. Every change here only makes a
//! schema accept more, so that a call which the real server takes is not refused.

use serde_json::{Map, Value};

const LOOK_AROUNDS: [&str; 4] = ["(?=", "(?!", "(?<=", "(?<!"];
/// The keywords whose values are data, in which `pattern` means nothing.
const DATA: [&str; 4] = ["const", "default", "enum", "examples"];
/// The keywords whose values map names to schemas.
const SCHEMA_MAPS: [&str; 6] =
    ["$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties"];

/// Takes the look-arounds out of each pattern that is not `supported`, and removes the pattern if that is not enough.
/// One whose brackets do not pair up is a mistake, and stays. Returns whether `schema` has changed.
pub(super) fn relax(schema: &mut Value, supported: &impl Fn(&str) -> bool) -> bool {
    let keywords = match schema {
        Value::Array(schemas) => return relax_all(schemas, supported),
        Value::Object(keywords) => keywords,
        _ => return false,
    };
    let mut relaxed = Vec::new();
    for (keyword, value) in keywords.iter_mut().filter(|(keyword, _)| !DATA.contains(&keyword.as_str())) {
        let has_changed = match value {
            Value::Object(schemas) if SCHEMA_MAPS.contains(&keyword.as_str()) => {
                relax_all(schemas.values_mut(), supported)
            }
            _ => relax(value, supported),
        };
        if has_changed {
            relaxed.push(keyword.clone());
        }
    }
    // Under these keywords, a schema that accepts more would make the whole accept less.
    for keyword in &relaxed {
        match keyword.as_str() {
            "not" | "if" => drop(keywords.remove(keyword)),
            "oneOf" => {
                let alternatives = keywords.remove(keyword).unwrap_or_default();
                keywords.entry("anyOf").or_insert(alternatives);
            }
            _ => {}
        }
    }
    let pattern_changed = relax_pattern(keywords, supported);
    let names_changed = relax_pattern_properties(keywords, supported);
    pattern_changed || names_changed || !relaxed.is_empty()
}

fn relax_all<'a>(
    schemas: impl IntoIterator<Item = &'a mut Value>,
    supported: &impl Fn(&str) -> bool,
) -> bool {
    let mut has_changed = false;
    for schema in schemas {
        has_changed |= relax(schema, supported);
    }
    has_changed
}

fn relax_pattern(keywords: &mut Map<String, Value>, supported: &impl Fn(&str) -> bool) -> bool {
    let unsupported = keywords.get("pattern").and_then(Value::as_str).filter(|pattern| !supported(pattern));
    let Some(rest) = unsupported.and_then(without_look_arounds) else { return false };
    keywords.remove("pattern");
    if supported(&rest) {
        keywords.insert("pattern".to_owned(), rest.into());
    }
    true
}

/// Removes the entries of `patternProperties` that are not supported, and then allows properties of any name.
fn relax_pattern_properties(keywords: &mut Map<String, Value>, supported: &impl Fn(&str) -> bool) -> bool {
    let Some(Value::Object(entries)) = keywords.get_mut("patternProperties") else { return false };
    let count = entries.len();
    entries.retain(|pattern, _| supported(pattern) || without_look_arounds(pattern).is_none());
    if entries.len() == count {
        return false;
    }
    keywords.insert("additionalProperties".to_owned(), true.into());
    true
}

/// `pattern` with an empty group in place of each look-around. `None` if its brackets do not pair up.
fn without_look_arounds(pattern: &str) -> Option<String> {
    let mut rest = String::new();
    // For each open group: where it starts in `rest`, if it is a look-around.
    let mut groups: Vec<Option<usize>> = Vec::new();
    let mut in_class = false;
    let mut characters = pattern.char_indices();
    while let Some((position, character)) = characters.next() {
        let start = rest.len();
        rest.push(character);
        match character {
            '\\' => rest.push(characters.next()?.1),
            '[' => in_class = true,
            ']' => in_class = false,
            '(' if !in_class => {
                let is_look_around =
                    LOOK_AROUNDS.iter().any(|opening| pattern[position..].starts_with(opening));
                groups.push(is_look_around.then_some(start));
            }
            ')' if !in_class => {
                if let Some(group_start) = groups.pop()? {
                    rest.replace_range(group_start.., "(?:)");
                }
            }
            _ => {}
        }
    }
    (groups.is_empty() && !in_class).then_some(rest)
}
