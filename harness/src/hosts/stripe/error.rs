//! Stripe's errors, and the other ways in which a request can end without an object.

use dryworld_sim::Form;
use dryworld_world::{ErrorCode, ToolError};
use serde_json::{Value, json};

/// An error as Stripe's API gives it.
pub(super) struct ApiError {
    pub(super) status: u16,
    /// `type`, `message`, and whichever other fields it has.
    pub(super) fields: Value,
}

impl ApiError {
    pub(super) fn new(status: u16, kind: &str, message: impl Into<String>) -> Self {
        Self { status, fields: json!({"type": kind, "message": message.into()}) }
    }

    pub(super) fn invalid(message: impl Into<String>) -> Self {
        Self::new(400, "invalid_request_error", message)
    }

    /// There is no `object` called `id`. `param` is where the request names it: `id` for the path.
    pub(super) fn missing(object: &str, id: &str, param: &str) -> Self {
        let error = Self::invalid(format!("No such {object}: '{id}'")).code("resource_missing").param(param);
        error.status(if param == "id" { 404 } else { 400 })
    }

    pub(super) fn idempotency(message: impl Into<String>) -> Self {
        Self::new(400, "idempotency_error", message)
    }

    /// Stripe's error for a failed tool call, for when the client gets a response at all.
    pub(super) fn from_tool_error(error: &ToolError) -> Self {
        let message = error.message.as_str();
        match error.code {
            ErrorCode::Timeout => Self::new(504, "api_error", message),
            ErrorCode::Unavailable => Self::new(503, "api_error", message),
            ErrorCode::Internal => Self::new(500, "api_error", message),
            ErrorCode::Conflict => Self::idempotency(message),
            ErrorCode::RateLimited => Self::invalid(message).status(429).code("rate_limit"),
            ErrorCode::Blocked => Self::invalid(message).status(403),
            _ => Self::invalid(message),
        }
    }

    pub(super) fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub(super) fn code(self, code: &str) -> Self {
        self.with("code", code)
    }

    pub(super) fn param(self, param: &str) -> Self {
        self.with("param", param)
    }

    pub(super) fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.fields[field] = value.into();
        self
    }

    pub(super) fn message(&self) -> &str {
        self.fields["message"].as_str().unwrap_or_default()
    }

    pub(super) fn body(&self) -> Value {
        json!({"error": self.fields})
    }
}

/// What the client gets when a request fails.
pub(super) enum StripeFailure {
    Error(ApiError),
    /// A success whose body is cut off.
    BrokenBody(String),
    /// The tool call failed. A fault may have chosen the form in which the client sees that.
    Fault(ToolError, Form),
}

/// The reason why the handling of a request stopped early. It decides what must still be recorded before the
/// client gets a [`StripeFailure`].
pub(super) enum RequestError {
    /// The request is not simulated. The text follows the request's name in the message, as in " with
    /// `source`".
    NotSimulated(String),
    /// The request is invalid. No tool has been called, so it still needs its row in the trail.
    Invalid(ApiError),
    /// The request failed after its tool was called, so it has its row.
    Failed(StripeFailure),
}

impl RequestError {
    /// An error that follows the call to a tool.
    pub(super) fn after_call(error: ApiError) -> Self {
        Self::Failed(StripeFailure::Error(error))
    }

    pub(super) fn unsupported(param: &str) -> Self {
        Self::NotSimulated(format!(" with `{param}`"))
    }
}
