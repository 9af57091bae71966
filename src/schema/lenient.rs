//! Widens a type's schema to all that the `input` crate reads as that type, so that no valid file is flagged.

use schemars::Schema;
use schemars::transform::{Transform, transform_subschemas};
use serde_json::{Map, Value, json};

const BOOLEAN_WORDS: [&str; 6] = ["true", "false", "yes", "no", "on", "off"];

type Keywords = Map<String, Value>;

#[derive(Clone)]
pub(super) struct Lenient {
    /// Whether `{{value}}` may stand for any scalar.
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
        let types = texts(schema.get("type"));
        let mut wider: Vec<&str> = match types.first().map(String::as_str) {
            Some("string") if schema.contains_key("enum") || schema.contains_key("const") => {
                return self.widen_names(schema);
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

    /// The usual spellings come first, for an editor to offer.
    fn widen_names(&self, schema: &mut Keywords) {
        let [listed, only, alias] =
            ["enum", "const", "x-alias"].map(|key| texts(schema.remove(key).as_ref()));
        let usual = [listed, only].concat();
        let pattern = self.or_placeholder(any_spelling(&[usual.clone(), alias].concat()));
        let others = json!({"type": schema.remove("type"), "pattern": pattern});
        schema.insert("anyOf".to_owned(), json!([{"enum": usual}, others]));
    }

    /// What is under a key in an unusual spelling goes unchecked.
    fn widen_keys(&self, schema: &mut Keywords) {
        let keys: Vec<&String> =
            schema.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys).collect();
        if !keys.is_empty() {
            let pattern = self.or_placeholder(any_spelling(&keys));
            schema.insert("patternProperties".to_owned(), json!({pattern: {}}));
        }
        let present = |key: &String| {
            let pattern = self.or_placeholder(any_spelling(&[key]));
            json!({"if": {"propertyNames": {"not": {"pattern": pattern}}}, "then": {"required": [key]}})
        };
        let required: Vec<Value> = texts(schema.remove("required").as_ref()).iter().map(present).collect();
        if !required.is_empty() {
            schema.insert("allOf".to_owned(), required.into());
        }
    }
}

/// A lone value stands for a list of one, and nothing for an empty list.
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

/// The texts of a keyword that holds one or a list.
fn texts(value: Option<&Value>) -> Vec<String> {
    let all =
        value.map_or(&[][..], |value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    all.iter().filter_map(Value::as_str).map(str::to_owned).collect()
}
