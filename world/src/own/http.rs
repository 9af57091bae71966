//! The HTTP side of an own tool: checking the keys of its definition that concern HTTP, and the statuses of
//! its answers.

use dryworld_input::{FieldError, Json};
use serde_json::{Value, json};

use super::{Answer, OwnTool};
use crate::{Access, ErrorCode, ToolError};

/// The status of an answer that sets none.
pub(super) const OK: u16 = 200;

impl OwnTool {
    /// Whether `name` occurs in any part of the definition that refers to arguments: the schema, the key, the
    /// templates or a `when`.
    pub(crate) fn mentions(&self, name: &str) -> bool {
        let spec = &self.spec;
        let conditions: Vec<_> = spec.answers.iter().map(|answer| &answer.when).collect();
        json!([spec.schema, spec.key, spec.arguments, spec.effect, conditions]).to_string().contains(name)
    }

    pub(super) fn check_http(&self) -> Result<(), FieldError> {
        let spec = &self.spec;
        let writes = spec.effect.is_some()
            || self.built_in.as_ref().is_some_and(|tool| tool.access() == Access::Write);
        if spec.read_only && writes {
            return Err(FieldError::new("read_only", "this tool writes. Remove `read_only`."));
        }
        if let Some(header) = &spec.key_header {
            let is_name =
                !header.is_empty() && header.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
            if !is_name {
                let message =
                    format!("`{header}` is not the name of a header. Write it like Idempotency-Key.");
                return Err(FieldError::new("key_header", message));
            }
            if self.route.is_none() {
                return Err(FieldError::new(
                    "key_header",
                    "only a request has headers. Add `http`, or use `key`.",
                ));
            }
            if !writes && !self.is_for_backend {
                let message = "only a write has an idempotency key. Add an `effect`, or remove `key_header`.";
                return Err(FieldError::new("key_header", message));
            }
        }
        let Some(route) = &self.route else { return Ok(()) };
        // A write that is taken for a read could be repeated without any invariant noticing.
        if !route.is_safe() && !writes && !spec.read_only && !self.is_for_backend {
            let message = format!(
                "a {} usually changes something. Say what with `effect`, or add `read_only: true` if it only reads.",
                route.method()
            );
            return Err(FieldError::new("http", message));
        }
        self.check_arguments("http", route.parameter_names())
    }
}

impl Answer {
    pub(super) fn check_status(&self) -> Result<(), FieldError> {
        let message = match self.status {
            Some(status) if !matches!(status, 200..=299 | 400..=599) => {
                format!("an answer cannot have the status {status}. Use 200 to 299, or 400 to 599.")
            }
            Some(status @ 200..=299) if self.error.is_some() => {
                format!("the status {status} is a success. Use `result`, or a status from 400 to 599.")
            }
            Some(status @ (204 | 205)) if self.result.is_some() => {
                format!("a response with the status {status} has no body. Remove `result`.")
            }
            _ => return Ok(()),
        };
        Err(FieldError::new("status", message))
    }

    /// The error that the call gets, if this answer refuses it. With a `status`, its message is the response's body.
    pub(super) fn refusal(&self) -> Option<ToolError> {
        let Some(status) = self.status else {
            return self.error.as_ref().map(|error| ToolError::new(ErrorCode::Conflict, error));
        };
        let code = match status {
            ..400 => return None,
            400 | 422 => ErrorCode::InvalidArguments,
            404 | 410 => ErrorCode::NotFound,
            429 => ErrorCode::RateLimited,
            500.. => ErrorCode::Unavailable,
            _ => ErrorCode::Conflict,
        };
        let message = match (&self.error, &self.result) {
            (Some(text), _) | (None, Some(Json(Value::String(text)))) => text.clone(),
            (None, Some(Json(body))) => body.to_string(),
            (None, None) => format!("The request failed with the status {status}."),
        };
        Some(ToolError::new(code, message))
    }
}

/// Whether one value is a string that spells the other, a number or a boolean. A URL's path or query can give
/// 42 only as `"42"`.
pub(super) fn equal_as_text(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::String(text), other @ (Value::Number(_) | Value::Bool(_)))
        | (other @ (Value::Number(_) | Value::Bool(_)), Value::String(text)) => {
            // Python writes `True` in a query.
            serde_json::from_str::<Value>(&text.to_lowercase())
                .is_ok_and(|spelled| super::recorded::json_equal(&spelled, other))
        }
        _ => false,
    }
}

/// The name of every field in `value`, at any depth, one on each line.
pub(super) fn field_names(value: &Value) -> String {
    match value {
        Value::Array(items) => items.iter().map(field_names).collect(),
        Value::Object(members) => {
            members.iter().map(|(name, member)| format!("{name}\n{}", field_names(member))).collect()
        }
        _ => String::new(),
    }
}
