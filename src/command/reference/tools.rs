//! The reference page of the built-in tools, with the descriptions that agents read.

use dryworld_world::{Access, KEY_ARGUMENT, Service, Tool, built_in_tools};
use serde_json::Value;

use super::markdown::{code, codes, table, text};

const OPENING: &str = "The descriptions are those that agents read. An argument marked `?` is optional. A tool \
    marked **keyed** also takes an optional `idempotency_key`. `dryworld list tools --json` gives the whole \
    schemas, and [the agent protocol](agent-protocol.md) says how to call them.\n\n";

pub(super) fn page() -> String {
    let mut out = OPENING.to_owned();
    for tools in built_in_tools().chunk_by(|one, next| one.service() == next.service()) {
        let heading = match tools[0].service() {
            Service::Crm => "CRM".to_owned(),
            Service::Control => "The run".to_owned(),
            service => capitalized(service.name()),
        };
        out += &format!("## {heading}\n\n");
        out += &table(["Tool", "Description", "Arguments"], tools.iter().map(row));
    }
    out
}

fn capitalized(word: &str) -> String {
    word[..1].to_uppercase() + &word[1..]
}

fn row(tool: &Tool) -> [String; 3] {
    let listing = tool.listing();
    let access = match tool.access() {
        Access::Read => "<br>reads",
        Access::Write if tool.honours_keys() => "<br>writes, **keyed**",
        Access::Write => "<br>writes",
        Access::Control => "",
    };
    let schema = &listing["input_schema"];
    let mut arguments: Vec<(&String, &Value)> = schema["properties"].as_object().unwrap().iter().collect();
    arguments.retain(|(name, _)| *name != KEY_ARGUMENT);
    arguments.sort_by_key(|(name, _)| !is_required(name, schema));
    let argument = |(name, value): (&String, &Value)| {
        format!("`{}` ({}) {}", key_with_optional_mark(name, schema), shape(value), description(value))
            .trim_end()
            .to_owned()
    };
    let arguments: Vec<String> = arguments.into_iter().map(argument).collect();
    [code(tool.name()) + access, description(&listing), arguments.join("<br>")]
}

fn is_required(key: &str, object: &Value) -> bool {
    object["required"].as_array().is_some_and(|keys| keys.contains(&key.into()))
}

fn key_with_optional_mark(key: &str, object: &Value) -> String {
    format!("{key}{}", if is_required(key, object) { "" } else { "?" })
}

fn description(of: &Value) -> String {
    text(of["description"].as_str().unwrap_or_default())
}

/// The type of an argument, in a few words.
fn shape(schema: &Value) -> String {
    if let Some(names) = schema["enum"].as_array() {
        return codes(names.iter().filter_map(Value::as_str));
    }
    if let Some(choices) = schema["oneOf"].as_array().or(schema["anyOf"].as_array()) {
        let shapes = choices.iter().map(shape).filter(|shape| shape != "null");
        return shapes.collect::<Vec<_>>().join(", ");
    }
    match (schema["const"].as_str(), schema["type"].as_str().or(schema["type"][0].as_str())) {
        (Some(name), _) => code(name),
        (_, Some("array")) => format!("array of {}", shape(&schema["items"])),
        (_, Some("object")) if schema["properties"].is_object() => {
            let keys = schema["properties"].as_object().unwrap().keys();
            format!("object with {}", codes(keys.map(|key| key_with_optional_mark(key, schema))))
        }
        (_, name) => name.unwrap_or("any JSON").to_owned(),
    }
}
