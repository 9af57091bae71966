//! Builds the HTTP responses that several hosts share: plain text, a truncated body, and failures.

use std::convert::Infallible;

use axum::body::Body;
use axum::http::{HeaderValue, header};
use axum::response::Response;
use dryworld_sim::Form;
use dryworld_world::{ErrorCode, ToolError, http_status};
use futures_util::{StreamExt, stream};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::listener::hang_up;
use crate::run_handle::RunHandle;
use crate::server::{bad_gateway, json_response};

/// A response whose body is `text`. The scenario gives no content type, so it is inferred from the text.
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
pub(crate) fn cut_short(mut response: Response, start: String) -> Response {
    if matches!(response.status().as_u16(), 100..=199 | 204 | 304) {
        // These statuses have no body to truncate, so the connection is closed instead.
        return hang_up();
    }
    response.headers_mut().insert(header::CONTENT_LENGTH, (2 * start.len() + 1).into());
    // hyper flushes only while the body is pending, and drops the connection when a body ends early. The
    // pause makes it send `start` before that.
    let pause = stream::once(tokio::task::yield_now()).filter_map(|()| async { None });
    *response.body_mut() = Body::from_stream(stream::iter([Ok::<_, Infallible>(start)]).chain(pause));
    response
}

/// The headers of a success, and a body that breaks off at once.
pub(super) fn cut_reply() -> Response {
    cut_short(json_response(200, String::new()), "{".to_owned())
}

/// The response for a call that failed in transit, before any API could answer: a closed connection, or a
/// proxy's 502. `None` if the error is one for the API to report in its own format.
pub(super) fn transport_failure(error: &ToolError, form: Form) -> Option<Response> {
    match form {
        Form::ProtocolError => Some(bad_gateway()),
        Form::Dropped => Some(hang_up()),
        Form::Cut => Some(cut_reply()),
        // Clients retry a connection that closes before any byte, as they would a timeout.
        _ if error.code == ErrorCode::Timeout => Some(hang_up()),
        _ => None,
    }
}

/// The response for a failed call. A 429 has `Retry-After: 0`, since clients would sleep in real time and the
/// simulated clock has already advanced.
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
pub(super) async fn not_simulated(run: &RunHandle, what: &str) -> Response {
    run.unsimulated(what).await;
    let error = json!({"code": "not_simulated", "message": format!("{what} is not simulated by dryworld.")});
    json_response(400, json!({"error": error}).to_string())
}
