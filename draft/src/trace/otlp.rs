//! Reads spans from OTLP JSON.
//!
//! The standard has ids in hex and enums as numbers. Protobuf's own JSON printers write ids in base64, enums by name
//! and sometimes keys in snake case, and those are read too.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value};

use super::span::Span;
use crate::leaves::as_text;

const SERVER_KIND: f64 = 2.0;
const ERROR_CODE: f64 = 2.0;

/// The spans in `document`. Grafana Tempo says `batches` for `resourceSpans`.
pub(super) fn spans(document: &Value) -> Vec<Span> {
    list(document, &["resourceSpans", "resource_spans", "batches"])
        .iter()
        .flat_map(|resource| list(resource, &["scopeSpans", "scope_spans", "instrumentationLibrarySpans"]))
        .flat_map(|scope| list(scope, &["spans"]))
        .map(span)
        .collect()
}

/// The first of the fields with these `names` that `object` has, or null.
pub(super) fn field<'a>(object: &'a Value, names: &[&str]) -> &'a Value {
    names.iter().map(|name| &object[*name]).find(|value| !value.is_null()).unwrap_or(&Value::Null)
}

fn list<'a>(object: &'a Value, names: &[&str]) -> &'a [Value] {
    field(object, names).as_array().map_or(&[], Vec::as_slice)
}

fn span(span: &Value) -> Span {
    let id = |names: &[&str]| hex_id(field(span, names).as_str().unwrap_or_default());
    let time = |names: &[&str]| as_text(field(span, names)).parse::<u64>().map_or(0, i128::from);
    let attributes = attributes(list(span, &["attributes"]));
    Span {
        trace_id: id(&["traceId", "trace_id"]),
        id: id(&["spanId", "span_id"]),
        parent_id: id(&["parentSpanId", "parent_span_id"]),
        name: span["name"].as_str().unwrap_or_default().to_owned(),
        start: time(&["startTimeUnixNano", "start_time_unix_nano"]),
        end: time(&["endTimeUnixNano", "end_time_unix_nano"]),
        is_server: is_enum_value(&span["kind"], SERVER_KIND, "SPAN_KIND_SERVER"),
        error: error(span, &attributes),
        attributes,
    }
}

/// Whether `value` is the member of an enum that has this `number` and `name`. The number may be written as a text.
fn is_enum_value(value: &Value, number: f64, name: &str) -> bool {
    value == name || as_text(value).parse() == Ok(number)
}

/// A span's or a trace's id in lower-case hex. One that is neither hex nor base64 stays as it is.
pub(super) fn hex_id(id: &str) -> String {
    if id.chars().all(|c| c.is_ascii_hexdigit()) {
        return id.to_lowercase();
    }
    match STANDARD.decode(id) {
        Ok(bytes) if matches!(bytes.len(), 8 | 16) => {
            bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().concat()
        }
        _ => id.to_owned(),
    }
}

/// What a failed span says of its failure: the type and the message of its last exception, or else its status.
fn error(span: &Value, span_attributes: &Map<String, Value>) -> Option<String> {
    let status = &span["status"];
    let error_type = span_attributes.get("error.type");
    if !is_enum_value(&status["code"], ERROR_CODE, "STATUS_CODE_ERROR") && error_type.is_none() {
        return None;
    }
    let exception = list(span, &["events"]).iter().rfind(|event| event["name"] == "exception");
    let exception = exception.map(|event| attributes(list(event, &["attributes"]))).unwrap_or_default();
    let parts = [
        exception.get("exception.type").or(error_type),
        exception.get("exception.message").or(status.get("message")),
    ];
    Some(parts.into_iter().flatten().map(as_text).collect::<Vec<_>>().join(": "))
}

fn attributes(pairs: &[Value]) -> Map<String, Value> {
    pairs.iter().map(|pair| (as_text(&pair["key"]), plain_value(&pair["value"]))).collect()
}

/// The JSON value that one of OTLP's typed values stands for.
fn plain_value(typed: &Value) -> Value {
    let Some((kind, value)) = typed.as_object().and_then(|members| members.iter().next()) else {
        return Value::Null;
    };
    match kind.as_str() {
        "intValue" | "int_value" => as_text(value).parse::<i64>().map_or(Value::Null, Value::from),
        "arrayValue" | "array_value" => list(value, &["values"]).iter().map(plain_value).collect(),
        "kvlistValue" | "kvlist_value" => Value::Object(attributes(list(value, &["values"]))),
        _ => value.clone(),
    }
}
