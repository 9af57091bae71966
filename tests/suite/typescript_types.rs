//! Generates the npm package's result types from the schemas of our JSON documents, and compares them with the committed ones.

use std::{env, fs};

use dryworld_report::json::{ReplayDocument, RunDocument, WithExitCode};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use crate::workspace::ROOT;

const REGENERATE: &str = "INSTA_UPDATE=always cargo test --test suite typescript_types";
/// The types that were released under other names than the Rust ones.
const RELEASED_NAMES: [(&str, &str); 2] = [("ScenarioJson", "ScenarioReport"), ("RunJson", "RunResult")];
/// The fields that were released with a narrower type than their schema has.
const RELEASED_TYPES: [(&str, &str); 4] =
    [("version", "1"), ("verdict", "Verdict"), ("network", r#""isolated" | "open""#), ("summary", "string")];

#[test]
fn the_committed_types_are_current() {
    let mut generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let documents = [
        ("RunDocument", WithExitCode::<RunDocument<'_>>::json_schema(&mut generator)),
        ("ReplayDocument", WithExitCode::<ReplayDocument<'_>>::json_schema(&mut generator)),
    ];
    let mut text = format!(
        "// The JSON of `dryworld run` and `dryworld replay`. Do not edit: it is generated from report/src/json by\n\
         // {REGENERATE}\n\nexport type Verdict = \"passed\" | \"failed\" | \"not-judged\";\n"
    );
    for (name, mut schema) in documents {
        // It describes the wrapper that adds the exit code.
        schema.remove("description");
        text += &interface(name, schema.as_value());
    }
    for (name, schema) in generator.definitions() {
        text += &interface(type_name(name), schema);
    }

    let path = format!("{ROOT}/typescript/src/documents.ts");
    if env::var("INSTA_UPDATE").is_ok_and(|value| value == "always") {
        fs::write(&path, &text).unwrap();
    }
    assert!(fs::read_to_string(&path).unwrap() == text, "{path} is out of date. Run `{REGENERATE}`.");
}

fn type_name(rust_name: &str) -> &str {
    let released = RELEASED_NAMES.iter().find(|(name, _)| *name == rust_name);
    released.map_or(rust_name.trim_end_matches("Json"), |(_, released)| released)
}

fn interface(name: &str, schema: &Value) -> String {
    let mut text = format!("\n{}export interface {name} {{\n", comment("", schema));
    for (field, property) in schema["properties"].as_object().unwrap() {
        let is_required = schema["required"].as_array().unwrap().iter().any(|name| name == field);
        let mark = if is_required { "" } else { "?" };
        let released = RELEASED_TYPES.iter().find(|(name, _)| name == field);
        let written = released.map_or_else(|| type_of(property), |(_, released)| (*released).to_owned());
        text += &format!("{}  {field}{mark}: {written};\n", comment("  ", property));
    }
    text + "}\n"
}

fn comment(indent: &str, schema: &Value) -> String {
    let description = schema["description"].as_str();
    description.map(|text| format!("{indent}/** {} */\n", text.replace('\n', " "))).unwrap_or_default()
}

fn type_of(schema: &Value) -> String {
    if let Some(path) = schema["$ref"].as_str() {
        return type_name(path.rsplit('/').next().unwrap()).to_owned();
    }
    let of_kind = |kind: &Value| match kind.as_str() {
        Some("integer" | "number") => "number".to_owned(),
        Some(same @ ("string" | "boolean" | "null")) => same.to_owned(),
        Some("array") => match type_of(&schema["items"]) {
            union if union.contains('|') => format!("({union})[]"),
            item => format!("{item}[]"),
        },
        Some("object") => format!("Record<string, {}>", type_of(&schema["additionalProperties"])),
        _ => panic!("no TypeScript type is known for {schema}"),
    };
    match (schema["anyOf"].as_array(), schema["type"].as_array()) {
        (Some(choices), _) => choices.iter().map(type_of).collect::<Vec<_>>().join(" | "),
        (None, Some(kinds)) => kinds.iter().map(of_kind).collect::<Vec<_>>().join(" | "),
        (None, None) => of_kind(&schema["type"]),
    }
}
