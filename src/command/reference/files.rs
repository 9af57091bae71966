//! The reference page of the keys of each file that users write, generated from its JSON Schema.
//!
//! The schemas accept every spelling of a name. Only the usual one, which they list first, is shown.

use clap::ValueEnum;
use serde_json::Value;

use super::markdown::{code, codes, link, sentences, table, text};
use crate::schema::Format;

const OPENING: &str = "A key in **bold** is required. Braces list the keys of a small mapping, whose values are text \
    unless it says otherwise. In a heading, `[]` is each item of a list and `*` each value of a map. Wherever a list \
    is wanted, a lone value will do. `dryworld schema KIND` prints the JSON Schema.";

/// The table of a mapping with fixed keys. Its heading is the first path that leads to such a mapping.
struct Section {
    heading: String,
    /// Its schema as text, to recognise the same mapping under another key.
    identity: String,
    body: String,
}

/// Walks the schemas, and collects the sections and kinds of value that they need.
#[derive(Default)]
struct PageBuilder {
    /// The kind of file that is being described, such as `plan`.
    file: String,
    /// The `definitions` of that file's schema.
    definitions: Value,
    sections: Vec<Section>,
    /// The name and the description of each kind of scalar that has its own syntax.
    scalars: Vec<[String; 2]>,
}

/// One key of a mapping, in Markdown.
struct KeyRow {
    key: String,
    /// What may be written for it.
    value: String,
    meaning: String,
}

pub(super) fn page() -> String {
    let (mut page, mut body, mut contents) = (PageBuilder::default(), String::new(), Vec::new());
    for format in Format::value_variants() {
        let root: Value = serde_json::from_str(&format.schema()).unwrap();
        page.file = format.to_possible_value().unwrap().get_name().to_owned();
        page.definitions = root["definitions"].clone();
        contents.push(link(&page.file, &page.file));
        let first = page.sections.len();
        let rows = page.rows(&root, "");
        body += &format!("## {}\n\n{}", page.file, keys_table(&root, rows));
        page.sections[first..].sort_by_key(|section| section.heading.replace('`', ""));
        for section in &page.sections[first..] {
            body += &format!("### {}\n\n{}", section.heading, section.body);
        }
    }
    page.scalars.sort();
    let scalars = table(["Value", "Meaning"], page.scalars);
    format!("{OPENING}\n\nThe files: {}.\n\n{body}## Values\n\n{scalars}", contents.join(", "))
}

impl PageBuilder {
    /// A row for each key of the mapping at `path`, with the required keys first.
    fn rows(&mut self, schema: &Value, path: &str) -> Vec<KeyRow> {
        let choices = list(&schema["anyOf"]);
        let mut rows = Vec::new();
        for part in if choices.is_empty() { std::slice::from_ref(schema) } else { choices } {
            let is_required = |key: &str| {
                choices.is_empty()
                    && list(&part["allOf"]).iter().any(|rule| rule["then"]["required"][0] == key)
            };
            let mut keys: Vec<_> = part["properties"].as_object().into_iter().flatten().collect();
            keys.sort_by_key(|(key, _)| !is_required(key));
            for (key, value) in keys {
                let name = if is_required(key) { format!("**`{key}`**") } else { code(key) };
                let of_choice = if choices.is_empty() { String::new() } else { description(part) };
                let meaning = sentences([of_choice, description(value), default_sentence(&value["default"])]);
                rows.push(KeyRow { key: name, value: self.shape(value, &format!("{path}{key}")), meaning });
            }
        }
        rows
    }

    /// What may be written at `path`, in a few words.
    fn shape(&mut self, schema: &Value, path: &str) -> String {
        if let Some(name) = schema["$ref"].as_str().and_then(|target| target.rsplit('/').next()) {
            let definition = self.definitions[name].clone();
            let shape = self.shape(&definition, path);
            if shape != "text" || description(&definition).is_empty() {
                return shape;
            }
            let scalar = [name.to_lowercase(), description(&definition)];
            if !self.scalars.contains(&scalar) {
                self.scalars.push(scalar);
            }
            return link(&name.to_lowercase(), "Values");
        }
        if schema["allOf"][0]["$ref"].is_string() {
            return self.shape(&schema["allOf"][0], path);
        }
        let choices = list(&schema["anyOf"]);
        let has_keys = |schema: &Value| schema["properties"].is_object();
        if has_keys(schema) || (!choices.is_empty() && choices.iter().all(has_keys)) {
            return self.mapping(schema, path);
        }
        match choices {
            [] => {}
            [usual, ..] if usual["enum"].is_array() || usual["type"][0] == "array" => {
                return self.shape(usual, path);
            }
            _ => {
                let given = choices.iter().filter(|choice| choice["type"] != "null");
                return given.map(|choice| self.shape(choice, path)).collect::<Vec<_>>().join(", ");
            }
        }
        if let Some(names) = schema["enum"].as_array() {
            return codes(names.iter().filter_map(Value::as_str));
        }
        match schema["type"].as_str().or(schema["type"][0].as_str()) {
            Some("array") => format!("list of {}", self.shape(&schema["items"], &format!("{path}[]"))),
            Some("object") => {
                format!("map of {}", self.shape(&schema["additionalProperties"], &format!("{path}.*")))
            }
            Some("string") => "text".to_owned(),
            Some("boolean") => "true or false".to_owned(),
            other => other.unwrap_or("any JSON").to_owned(),
        }
    }

    /// Describes a mapping: by its keys in braces if none needs explaining, and otherwise by a link to its
    /// table.
    fn mapping(&mut self, schema: &Value, path: &str) -> String {
        // Only a scenario's schema allows `{{placeholders}}`. Ignore that, so that other files share its
        // tables.
        let identity = schema.to_string().replace(r"|\\{\\{", "");
        if let Some(section) = self.sections.iter().find(|section| section.identity == identity) {
            return link("keys", &section.heading);
        }
        let rows = self.rows(schema, &format!("{path}."));
        let is_plain = |KeyRow { value, meaning, .. }: &KeyRow| {
            meaning.is_empty() && !value.contains('{') && !value.contains("[keys]")
        };
        if rows.iter().all(is_plain) {
            let brief = |KeyRow { key, value, .. }: KeyRow| {
                if value == "text" { key } else { format!("{key} ({value})") }
            };
            let between = if schema["anyOf"].is_array() { " or " } else { ", " };
            return format!("{{ {} }}", rows.into_iter().map(brief).collect::<Vec<_>>().join(between));
        }
        let heading = format!("{}: `{path}`", self.file);
        let target = link("keys", &heading);
        self.sections.push(Section { heading, identity, body: keys_table(schema, rows) });
        target
    }
}

fn keys_table(schema: &Value, rows: Vec<KeyRow>) -> String {
    let one_of = if schema["anyOf"].is_array() { "It has just one of these keys." } else { "" };
    let opening = sentences([description(schema), one_of.to_owned()]);
    let gap = if opening.is_empty() { "" } else { "\n\n" };
    let rows = rows.into_iter().map(|row| [row.key, row.value, row.meaning]);
    format!("{opening}{gap}{}", table(["Key", "Value", "Meaning"], rows))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn description(schema: &Value) -> String {
    text(schema["description"].as_str().unwrap_or_default())
}

/// A sentence that gives the default. There is none for an empty or false default.
fn default_sentence(value: &Value) -> String {
    match value {
        Value::String(word) if !word.is_empty() => format!("Default: {}", code(word)),
        Value::Number(_) | Value::Bool(true) => format!("Default: `{value}`"),
        _ => String::new(),
    }
}
