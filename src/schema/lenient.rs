//! Widens a type's JSON Schema to accept everything that the `input` crate accepts for that type, so that an
//! editor flags no valid file. For example, that crate ignores the case of keys, and reads a lone value as a
//! list.

use schemars::Schema;
use schemars::transform::{Transform, transform_subschemas};
use serde_json::{Map, Value, json};

const BOOLEAN_WORDS: [&str; 6] = ["true", "false", "yes", "no", "on", "off"];

/// One schema object: its keywords, such as `type` and `enum`.
type Keywords = Map<String, Value>;

/// The schema transform that does the widening.
#[derive(Clone)]
pub(super) struct Lenient {
    /// Whether a `{{placeholder}}` may stand for any scalar or key, as it may in a scenario.
    pub(super) allows_placeholders: bool,
}

impl Transform for Lenient {
    fn transform(&mut self, schema: &mut Schema) {
        transform_subschemas(self, schema);
        let Some(schema) = schema.as_object_mut() else { return };
        // Rust's widths, such as uint32, mean nothing to an editor.
        schema.remove("format");
        if let Some(choices) = schema.remove("oneOf") {
            schema.insert("anyOf".to_owned(), choices);
        }
        let types = strings_in(schema.get("type"));
        let mut wider: Vec<&str> = match types.first().map(String::as_str) {
            Some("string") if schema.contains_key("enum") || schema.contains_key("const") => {
                return self.widen_enum(schema);
            }
            Some("array") => return widen_list(schema),
            Some("string") => vec!["string", "number", "boolean"],
            Some("integer") => {
                schema.insert(
                    "pattern".to_owned(),
                    self.or_placeholder(r"^\s*\+?[0-9]+\s*$".to_owned()).into(),
                );
                vec!["integer", "string"]
            }
            Some("boolean") => {
                schema.insert("pattern".to_owned(), self.or_placeholder(any_spelling(&BOOLEAN_WORDS)).into());
                vec!["boolean", "string"]
            }
            Some("object") if schema.contains_key("required") => {
                self.widen_keys(schema);
                vec!["object"]
            }
            Some("object") => {
                self.widen_keys(schema);
                vec!["object", "null"]
            }
            _ => return,
        };
        if types.iter().any(|name| name == "null") && !wider.contains(&"null") {
            wider.push("null");
        }
        schema.insert("type".to_owned(), wider.into());
    }
}

impl Lenient {
    fn or_placeholder(&self, pattern: String) -> String {
        if self.allows_placeholders { pattern + r"|\{\{" } else { pattern }
    }

    /// Accepts any spelling of an enum's values and aliases. The usual spellings come first, for an editor to
    /// offer.
    fn widen_enum(&self, schema: &mut Keywords) {
        let [listed, only, alias] =
            ["enum", "const", "x-alias"].map(|key| strings_in(schema.remove(key).as_ref()));
        let usual = [listed, only].concat();
        let pattern = self.or_placeholder(any_spelling(&[usual.clone(), alias].concat()));
        let others = json!({"type": schema.remove("type"), "pattern": pattern});
        schema.insert("anyOf".to_owned(), json!([{"enum": usual}, others]));
    }

    /// Accepts any spelling of an object's keys. The value of a key in an unusual spelling is not checked.
    fn widen_keys(&self, schema: &mut Keywords) {
        let keys: Vec<&String> =
            schema.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys).collect();
        if !keys.is_empty() {
            let pattern = self.or_placeholder(any_spelling(&keys));
            schema.insert("patternProperties".to_owned(), json!({pattern: {}}));
        }
        // A required key is demanded only if no key is another spelling of it.
        let present = |key: &String| {
            let pattern = self.or_placeholder(any_spelling(&[key]));
            json!({"if": {"propertyNames": {"not": {"pattern": pattern}}}, "then": {"required": [key]}})
        };
        let required: Vec<Value> =
            strings_in(schema.remove("required").as_ref()).iter().map(present).collect();
        if !required.is_empty() {
            schema.insert("allOf".to_owned(), required.into());
        }
    }
}

/// Accepts a lone value as a list of one, and null as an empty list.
fn widen_list(schema: &mut Keywords) {
    schema.remove("type");
    schema.remove("uniqueItems");
    let item = schema.remove("items").unwrap_or(json!({}));
    schema.insert("anyOf".to_owned(), json!([{"type": ["array", "null"], "items": item}, item]));
}

/// A pattern for any of `names`, in any letter case, and with `-`, `_` or a space between words.
fn any_spelling(names: &[impl AsRef<str>]) -> String {
    let letter = |letter: char| match letter {
        '-' | '_' => "[-_ ]".to_owned(),
        _ => format!("[{}{}]", letter.to_ascii_lowercase(), letter.to_ascii_uppercase()),
    };
    let each: Vec<String> = names.iter().map(|name| name.as_ref().chars().map(letter).collect()).collect();
    format!("^({})$", each.join("|"))
}

/// The strings in a keyword's value, which is one string or a list of them.
fn strings_in(value: Option<&Value>) -> Vec<String> {
    let all = match value {
        None => &[],
        Some(Value::Array(items)) => items.as_slice(),
        Some(single) => std::slice::from_ref(single),
    };
    all.iter().filter_map(Value::as_str).map(str::to_owned).collect()
}
