//! The forms that answers and faults take in plain HTTP.

use std::convert::Infallible;

use axum::body::Body;
use axum::http::{HeaderValue, header};
use axum::response::Response;
use dryworld_sim::Form;
use dryworld_world::{ErrorCode, ToolError, http_status};
use futures_util::{StreamExt, stream};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::line::RunHandle;
use crate::listener::hang_up;
use crate::server::{bad_gateway, json_response};

/// `text` as it is. A scenario gives no content type, so that follows from the text.
pub(super) fn text_response(status: u16, text: String) -> Response {
    let start = text.trim_start();
    let content_type = if start.starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(start).is_ok() {
        "application/json"
    } else if start.starts_with("<?xml") {
        "application/xml"
    } else if start.starts_with('<') {
        "text/html; charset=utf-8"
    } else {
        "text/plain; charset=utf-8"
    };
    let mut response = json_response(status, text);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// `response` with a body that breaks off after `start`. Its `Content-Length` promises more, so clients raise an error.
pub(super) fn cut_short(mut response: Response, start: String) -> Response {
    if matches!(response.status().as_u16(), 100..=199 | 204 | 304) {
        // There is no body to cut, so the response itself is.
        return hang_up();
    }
    response.headers_mut().insert(header::CONTENT_LENGTH, (2 * start.len() + 1).into());
    // hyper sends what it has only while the body keeps it waiting, and drops the connection at a short body's end.
    let pause = stream::once(tokio::task::yield_now()).filter_map(|()| async { None });
    *response.body_mut() = Body::from_stream(stream::iter([Ok::<_, Infallible>(start)]).chain(pause));
    response
}

/// What the client meets if a call failed on the way, where no API has a say: a closed connection, or a proxy's 502.
/// `None` if the API words the error.
pub(super) fn transport_failure(error: &ToolError, form: Form) -> Option<Response> {
    match form {
        Form::ProtocolError => Some(bad_gateway()),
        Form::Dropped => Some(hang_up()),
        // Clients retry a connection that closes before any byte, as they would a timeout.
        _ if error.code == ErrorCode::Timeout => Some(hang_up()),
        _ => None,
    }
}

/// A failed call. A 429 asks for no wait, since clients would sleep in real time and the clock has already moved.
pub(super) fn failure(error: &ToolError, form: Form) -> Response {
    if let Some(response) = transport_failure(error, form) {
        return response;
    }
    let body = json!({"error": {"code": error.code.as_str(), "message": error.message}});
    let mut response = json_response(http_status(error.code), body.to_string());
    if error.code == ErrorCode::RateLimited {
        response.headers_mut().insert(header::RETRY_AFTER, 0.into());
    }
    response
}

/// Refuses `what`, which leaves the run not judged.
pub(super) async fn not_simulated(line: &RunHandle, what: &str) -> Response {
    line.unsimulated(what).await;
    let error = json!({"code": "not_simulated", "message": format!("{what} is not simulated by dryworld.")});
    json_response(400, json!({"error": error}).to_string())
}
