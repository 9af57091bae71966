//! Builds the arguments of a call from a request's path, idempotency header, body and query.

use std::collections::BTreeMap;

use dryworld_world::Tool;
use serde_json::{Map, Value};
use url::Url;

use crate::hosts::body::{BodyContent, RequestBody};

/// The argument that holds a body which has no fields.
const WHOLE_BODY: &str = "body";

/// The arguments of a call to `tool`. If two parts of the request give one name different values, the first
/// in the order path, header, body, query keeps the name. The other value is kept too, as `body_NAME` or
/// `query_NAME`.
pub(super) fn collect(
    tool: &Tool,
    parameters: Vec<(String, String)>,
    url: &Url,
    payload: RequestBody,
    key: Option<String>,
) -> Value {
    let listing = tool.listing();
    let properties = &listing["input_schema"]["properties"];
    let mut arguments = Map::new();
    add(&mut arguments, "path", typed_fields(properties, parameters));
    if let (Some(name), Some(key)) = (tool.key_argument(), key) {
        add(&mut arguments, "header", Map::from_iter([(name.to_owned(), key.into())]));
    }
    let body = match payload.content() {
        BodyContent::Empty => Map::new(),
        BodyContent::Json(Value::Object(fields)) => fields,
        BodyContent::Json(other) => Map::from_iter([(WHOLE_BODY.to_owned(), other)]),
        BodyContent::Text(text) => Map::from_iter([(WHOLE_BODY.to_owned(), text.into())]),
        BodyContent::Form(fields) => typed_fields(properties, fields),
    };
    add(&mut arguments, "body", body);
    add(&mut arguments, "query", typed_fields(properties, url.query_pairs().into_owned().collect()));
    Value::Object(arguments)
}

fn add(arguments: &mut Map<String, Value>, place: &str, fields: Map<String, Value>) {
    for (mut name, value) in fields {
        if arguments.get(&name).is_some_and(|earlier| as_text(earlier) == as_text(&value)) {
            continue;
        }
        while arguments.contains_key(&name) {
            name = format!("{place}_{name}");
        }
        arguments.insert(name, value);
    }
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Converts texts to the types in the schema's `properties`. A name that comes more than once makes a list.
fn typed_fields(properties: &Value, fields: Vec<(String, String)>) -> Map<String, Value> {
    let mut by_name: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (name, text) in fields {
        by_name.entry(name).or_default().push(text);
    }
    let mut typed_fields = Map::new();
    for (name, texts) in by_name {
        let schema = &properties[&name];
        let value = match &texts[..] {
            [text] if !allows(schema, "array") => typed(schema, text),
            _ => texts.iter().map(|text| typed(&schema["items"], text)).collect(),
        };
        typed_fields.insert(name, value);
    }
    typed_fields
}

/// Converts `text` to the type that `schema` asks for. If that fails it stays a string, which validation then
/// refuses.
fn typed(schema: &Value, text: &str) -> Value {
    if allows(schema, "string") {
        return text.into();
    }
    // Python writes `True` in a query.
    if allows(schema, "boolean")
        && let Ok(truth) = text.to_lowercase().parse::<bool>()
    {
        return truth.into();
    }
    match serde_json::from_str(text) {
        Ok(number @ Value::Number(_)) if allows(schema, "integer") || allows(schema, "number") => number,
        Ok(object @ Value::Object(_)) if allows(schema, "object") => object,
        _ => text.into(),
    }
}

/// Whether `schema` names the type `wanted`, alone or as one of several.
fn allows(schema: &Value, wanted: &str) -> bool {
    let list = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
    schema["type"] == wanted
        || list("type").any(|kind| kind == wanted)
        || list("anyOf").chain(list("oneOf")).any(|choice| allows(choice, wanted))
}
