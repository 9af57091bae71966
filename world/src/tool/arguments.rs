//! What is derived from a built-in tool's struct of arguments: its schema, its parser, and the comparison of
//! two calls.

use std::any::Any;
use std::sync::Arc;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde::de::value::MapDeserializer;
use serde_json::{Map, Value, json};

use crate::tool::Operation;
use crate::{KEY_ARGUMENT, ToolError};

/// Parses and validates the arguments of a call.
pub(crate) type ParseFn = fn(&Map<String, Value>) -> Result<Arc<dyn Operation>, ToolError>;

/// Tells whether two operations have the same arguments, which decides what a repeated idempotency key gets.
pub(crate) type EqualFn = fn(&dyn Any, &dyn Any) -> bool;

pub(crate) fn equal<T: PartialEq + 'static>(a: &dyn Any, b: &dyn Any) -> bool {
    match (a.downcast_ref::<T>(), b.downcast_ref::<T>()) {
        (Some(a), Some(b)) => a == b,
        _ => false,
    }
}

pub(crate) fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.ensure_object().entry("properties").or_insert_with(|| json!({}));
    let mut schema = schema.to_value();
    unwrap_descriptions(&mut schema);
    schema
}

/// Joins the lines of every text in `schema`. Doc comments keep the line breaks of the source, which mean
/// nothing to a model.
fn unwrap_descriptions(schema: &mut Value) {
    match schema {
        Value::String(text) => *text = text.replace('\n', " "),
        Value::Array(items) => items.iter_mut().for_each(unwrap_descriptions),
        Value::Object(members) => members.values_mut().for_each(unwrap_descriptions),
        _ => {}
    }
}

/// Parses `arguments` as a `T`, and validates them. The idempotency key is not part of `T`, and is skipped.
pub(crate) fn parse<T: Operation + DeserializeOwned>(
    arguments: &Map<String, Value>,
) -> Result<Arc<dyn Operation>, ToolError> {
    let fields = || {
        let fields = arguments.iter().filter(|(name, _)| *name != KEY_ARGUMENT);
        MapDeserializer::<_, serde_json::Error>::new(fields.map(|(name, value)| (name.as_str(), value)))
    };
    // Tracking the path to each value costs allocations, so only a failed parse is repeated with tracking, to
    // explain the failure.
    let mut operation = T::deserialize(fields())
        .or_else(|_| serde_path_to_error::deserialize(fields()))
        .map_err(|error| match error.path().iter().next() {
            Some(_) => ToolError::invalid(format!("`{}`: {}.", error.path(), error.inner())),
            None => ToolError::invalid(format!("{}.", error.inner())),
        })?;
    operation.validate()?;
    Ok(Arc::new(operation))
}
