//! The errors that a tool call can fail with.

use serde::Deserialize;
use serde_json::{Value, json};

/// The kind of a failed call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorCode {
    /// The arguments do not fit the tool's schema. Nothing happened.
    InvalidArguments,
    /// The call is not allowed.
    Blocked,
    /// There is no such tool or record.
    NotFound,
    /// The record changed, or the idempotency key was used with other arguments.
    Conflict,
    /// Too many requests. Nothing happened.
    RateLimited,
    /// The service is down. Nothing happened.
    Unavailable,
    /// No answer came. The call may or may not have happened.
    Timeout,
    /// The server failed while it handled the call. The call may have happened, in whole or in part.
    Internal,
    /// The call's token has expired. Nothing happened, and nothing will until the call has a new token.
    Unauthorized,
}

impl ErrorCode {
    /// The code as it is written in JSON replies and in the trail.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::InvalidArguments => "invalid_arguments",
            Self::Blocked => "blocked",
            Self::NotFound => "not_found",
            Self::Conflict => "conflict",
            Self::RateLimited => "rate_limited",
            Self::Unavailable => "unavailable",
            Self::Timeout => "timeout",
            Self::Internal => "internal",
            Self::Unauthorized => "unauthorized",
        }
    }

    /// Whether the same call may succeed later.
    pub fn is_retryable(self) -> bool {
        matches!(self, Self::RateLimited | Self::Unavailable | Self::Timeout | Self::Internal)
    }
}

/// The HTTP status for `code`. This is a free function because every method of [`ErrorCode`] is public API.
pub fn http_status(code: ErrorCode) -> u16 {
    match code {
        ErrorCode::InvalidArguments => 400,
        ErrorCode::Blocked => 403,
        ErrorCode::NotFound => 404,
        ErrorCode::Conflict => 409,
        ErrorCode::RateLimited => 429,
        ErrorCode::Unavailable => 503,
        ErrorCode::Timeout => 504,
        ErrorCode::Internal => 500,
        ErrorCode::Unauthorized => 401,
    }
}

/// The error of a failed tool call. It deserialises from the `error` member of [`Self::body`], which is the
/// body of a failed call over plain HTTP.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, thiserror::Error)]
#[error("{}: {message}", code.as_str())]
#[non_exhaustive]
pub struct ToolError {
    /// Its kind.
    pub code: ErrorCode,
    /// What went wrong, for the agent to read.
    pub message: String,
    /// How long a rate limit asks the agent to wait.
    pub retry_after_seconds: Option<u64>,
    /// What it would take for a blocked call to be allowed. The message ends with this text.
    pub unblock: Option<String>,
}

impl ToolError {
    /// An error with only a code and a message.
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), retry_after_seconds: None, unblock: None }
    }

    /// The message without the `unblock` text at its end.
    pub fn reason(&self) -> &str {
        self.unblock
            .as_ref()
            .and_then(|unblock| self.message.strip_suffix(unblock))
            .map_or(&self.message, str::trim_end)
    }

    pub(crate) fn invalid(message: impl ToString) -> Self {
        Self::new(ErrorCode::InvalidArguments, message.to_string())
    }

    pub(crate) fn not_found(what: &str, key: &str) -> Self {
        Self::new(ErrorCode::NotFound, format!("There is no {what} `{key}`."))
    }

    /// Fails a conditional write whose record is no longer at the `expected` version. A record that does not
    /// exist is at version 0.
    pub(crate) fn check_version(key: &str, expected: Option<u64>, actual: u64) -> Result<(), Self> {
        match expected {
            Some(expected) if expected != actual => {
                let now =
                    if actual == 0 { "does not exist".to_owned() } else { format!("is at version {actual}") };
                let message = format!("`{key}` {now}; you expected version {expected}. Read it again.");
                Err(Self::new(ErrorCode::Conflict, message))
            }
            _ => Ok(()),
        }
    }

    /// The body that the agent gets: `{"error": {"code", "message", "retryable"}}`.
    pub fn body(&self) -> Value {
        let mut error = json!({"code": self.code.as_str(), "message": self.message, "retryable": self.code.is_retryable()});
        if let Some(seconds) = self.retry_after_seconds {
            error["retry_after_seconds"] = seconds.into();
        }
        if let Some(unblock) = &self.unblock {
            error["reason"] = self.reason().into();
            error["unblock"] = unblock.as_str().into();
        }
        Value::from_iter([("error", error)])
    }
}
