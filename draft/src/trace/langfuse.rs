//! Reads spans from a Langfuse export: a downloaded trace, an exported table of observations, or an answer of the API.
//!
//! An observation becomes a span with the attributes that Langfuse's SDK would have sent for it.

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::content::decoded;
use super::otlp::field;
use super::span::Span;

/// The observations in `document`, which may be one observation or hold lists of them.
pub(super) fn spans(document: &Value) -> Vec<Span> {
    if let Some(span) = observation(document) {
        return vec![span];
    }
    match document {
        Value::Array(items) => items.iter().flat_map(spans).collect(),
        _ => ["observations", "data", "trace", "traces"]
            .iter()
            .filter_map(|name| document.get(name))
            .flat_map(spans)
            .collect(),
    }
}

/// Whether `document` is a page of the API's answer, and more pages follow it.
pub(super) fn has_more_pages(document: &Value) -> bool {
    let meta = &document["meta"];
    meta["cursor"].is_string() || meta["page"].as_u64() < meta["totalPages"].as_u64()
}

fn observation(record: &Value) -> Option<Span> {
    let text = |names: &[&str]| field(record, names).as_str().unwrap_or_default().to_owned();
    let kind = record["type"].as_str()?;
    let start = nanoseconds(&text(&["startTime", "start_time"]))?;
    let mut attributes = original_attributes(&decoded(&record["metadata"]));
    attributes.insert("langfuse.observation.type".to_owned(), kind.into());
    for name in ["input", "output"] {
        attributes.insert(format!("langfuse.observation.{name}"), record[name].clone());
    }
    Some(Span {
        trace_id: text(&["traceId", "trace_id"]),
        id: text(&["id"]),
        parent_id: text(&["parentObservationId", "parent_observation_id"]),
        name: text(&["name"]),
        start,
        end: nanoseconds(&text(&["endTime", "end_time"])).unwrap_or(start),
        is_server: false,
        attributes,
        error: (record["level"] == "ERROR").then(|| text(&["statusMessage", "status_message"])),
    })
}

/// The attributes of a span that came from another instrumentation, which Langfuse keeps in the metadata.
fn original_attributes(metadata: &Value) -> Map<String, Value> {
    let mut attributes = decoded(&metadata["attributes"]).as_object().cloned().unwrap_or_default();
    for (name, value) in metadata.as_object().into_iter().flatten() {
        if let Some(name) = name.strip_prefix("attributes.") {
            attributes.insert(name.to_owned(), value.clone());
        }
    }
    attributes
}

/// A time with no offset is in UTC.
fn nanoseconds(time: &str) -> Option<i128> {
    let parsed = time.parse::<Timestamp>().or_else(|_| format!("{time}Z").parse());
    parsed.ok().map(Timestamp::as_nanosecond)
}
