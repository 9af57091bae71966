//! Reads the JSON Schema of a tool's arguments, in order to make a call that fits it.

use serde_json::{Value, json};

/// Adds what `schema` requires and `arguments` lacks.
pub(crate) fn add_required_arguments(arguments: &mut Value, schema: &Value) {
    for name in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        let property_schema = &schema["properties"][name];
        let samples = [
            ("string", json!("synthetic-demo-1")),
            ("integer", json!(1)),
            ("number", json!(1)),
            ("boolean", json!(false)),
            ("array", json!([])),
            ("object", json!({})),
        ];
        let sample =
            samples.into_iter().find(|(kind, _)| has_type(property_schema, kind)).map(|(_, sample)| sample);
        if let Some(given) = arguments.as_object_mut() {
            let value = given
                .entry(name)
                .or_insert(property_schema["enum"].get(0).cloned().or(sample).unwrap_or_default());
            add_required_arguments(value, property_schema);
        }
    }
}

pub(crate) fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

pub(crate) fn has_type(property_schema: &Value, kind: &str) -> bool {
    property_schema["type"] == kind
        || property_schema["type"][0] == kind
        || property_schema["anyOf"][0]["type"] == kind
}
