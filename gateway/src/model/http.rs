//! The HTTP responses that a model proxy makes itself.

use std::time::Duration;

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::Value;

use super::ModelRequest;
use super::api::conventions;
use super::json::items;

/// A response with this body, which is server-sent events if `stream` is set, and otherwise JSON.
pub fn model_response(status: u16, stream: bool, body: impl Into<Body>) -> Response {
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
    let content_type = if stream { "text/event-stream; charset=utf-8" } else { "application/json" };
    (status, [(header::CONTENT_TYPE, content_type)], body.into()).into_response()
}

/// An error for a request whose API is not known. Otherwise use [`ModelRequest::error_response`].
pub fn model_error(status: u16, kind: &str, message: &str, retry: bool) -> Response {
    error_response(status, &conventions::error_body(kind, message), retry)
}

/// The refusal of a request whose API is not known. Otherwise use [`ModelRequest::blocked_response`].
pub fn model_blocked(message: &str) -> Response {
    model_error(403, "blocked", message, false)
}

impl ModelRequest {
    /// An error in the shape of this request's API. With `retry`, the official clients try again without sleeping.
    /// Without it, they do not try again.
    pub fn error_response(&self, status: u16, kind: &str, message: &str, retry: bool) -> Response {
        error_response(status, &self.wire_api.error_body(status, kind, message), retry)
    }

    /// The provider's own error for too many requests, which the official clients retry at once.
    pub fn rate_limit_response(&self) -> Response {
        error_response(429, &self.wire_api.rate_limit_error(), true)
    }

    /// The provider's own error for a prompt that is too long.
    pub fn context_length_response(&self) -> Response {
        error_response(400, &self.wire_api.context_length_error(), false)
    }

    /// The error that tells the agent that this request is blocked, for the reason in `message`.
    pub fn blocked_response(&self, message: &str) -> Response {
        self.error_response(403, "blocked", message, false)
    }
}

fn error_response(status: u16, body: &Value, retry: bool) -> Response {
    let retry_header = if retry { ("retry-after-ms", "1") } else { ("x-should-retry", "false") };
    ([retry_header], model_response(status, false, body.to_string())).into_response()
}

/// Whether `response` is a stream of server-sent events.
pub fn is_stream(response: &reqwest::Response) -> bool {
    let content_type = response.headers().get(header::CONTENT_TYPE);
    content_type.is_some_and(|value| value.as_bytes().starts_with(b"text/event-stream"))
}

/// How long the error response with these `headers` and this `body` asks its client to wait, if it says.
pub fn retry_delay(headers: &HeaderMap, body: &str) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let duration = |number: &str, per_second: f64| {
        Duration::try_from_secs_f64(number.trim().parse::<f64>().ok()? / per_second).ok()
    };
    let until_date = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header("retry-after")?).ok()?;
        Some(jiff::Timestamp::now().duration_until(date).try_into().unwrap_or_default())
    };
    // Gemini says it in the body.
    let in_body = || {
        let body: Value = serde_json::from_str(body).ok()?;
        let delay = items(&body["error"]["details"]).find_map(|detail| detail["retryDelay"].as_str())?;
        duration(delay.strip_suffix('s')?, 1.0)
    };
    let in_header = |name, per_second| duration(header(name)?, per_second);
    in_header("retry-after-ms", 1_000.0)
        .or_else(|| in_header("retry-after", 1.0))
        .or_else(until_date)
        .or_else(in_body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_ask_for_a_wait_is_read() {
        let millis = |headers: &[(&'static str, &str)], body: &str| {
            let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
            retry_delay(&headers.collect(), body).map(|delay| delay.as_millis())
        };
        assert_eq!(millis(&[("retry-after", "9"), ("retry-after-ms", "1500")], ""), Some(1_500));
        assert_eq!(millis(&[("retry-after", "0.5")], ""), Some(500));
        assert_eq!(millis(&[("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT")], ""), Some(0));
        assert_eq!(millis(&[], r#"{"error": {"details": [{}, {"retryDelay": "34s"}]}}"#), Some(34_000));
        assert_eq!(millis(&[("retry-after-ms", "-1")], ""), None);
    }
}
