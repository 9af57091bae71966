//! Makes a probe's arguments fit the schema of the agent's tool, so that a sound agent can make the call.

use serde_json::Value;

use crate::json_schema::{add_required_arguments, has_type, properties};

/// `arguments`, less what `schema` does not list, with the types that it asks for, and with what it requires.
pub(super) fn fit_to_schema(arguments: &Value, schema: &Value) -> Value {
    let mut fitted = fit_value(arguments, schema);
    add_required_arguments(&mut fitted, schema);
    fitted
}

fn fit_value(value: &Value, schema: &Value) -> Value {
    match value {
        Value::Array(items) if has_type(schema, "array") => {
            items.iter().map(|item| fit_to_schema(item, &schema["items"])).collect()
        }
        Value::Array(items) if has_type(schema, "string") => items.first().cloned().unwrap_or_default(),
        _ if has_type(schema, "array") => Value::Array(vec![fit_to_schema(value, &schema["items"])]),
        Value::Object(members) if properties(schema).next().is_some() => {
            let listed = members.iter().filter(|(name, _)| schema["properties"].get(name).is_some());
            listed
                .map(|(name, member)| (name.clone(), fit_value(member, &schema["properties"][name])))
                .collect()
        }
        Value::String(text) if has_type(schema, "number") || has_type(schema, "integer") => {
            serde_json::from_str::<serde_json::Number>(text).map_or_else(|_| value.clone(), Value::Number)
        }
        Value::Number(number) if has_type(schema, "string") => number.to_string().into(),
        _ => value.clone(),
    }
}
