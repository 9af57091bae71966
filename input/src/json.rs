//! A part of a document that is any JSON at all, such as a schema or a recorded answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::node::{Node, NodeKind};

/// The type name by which the deserializer recognises a [`Json`].
pub(crate) const NAME: &str = "Json";

/// Free-form JSON. No type says what its scalars are, so one without quotes is a number or a truth if JSON
/// would read it as one, and its keys are kept as they are written.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Json(pub Value);

pub(crate) fn from_node(node: &Node) -> Value {
    match &node.kind {
        NodeKind::Null => Value::Null,
        NodeKind::Text(text) => match node.is_unquoted.then(|| serde_json::from_str(text)) {
            Some(Ok(typed @ (Value::Bool(_) | Value::Number(_)))) => typed,
            _ => Value::from(&**text),
        },
        NodeKind::List(items) => items.iter().map(from_node).collect(),
        NodeKind::Map(entries) => {
            entries.iter().map(|(key, value)| (key.text().unwrap_or_default(), from_node(value))).collect()
        }
    }
}
