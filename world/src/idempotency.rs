//! Idempotency keys, handled as a payment processor handles them.
//!
//! A call that repeats a key with the same arguments gets the first call's result. With other arguments it
//! fails with `conflict`. A key expires after a day, and each service has keys of its own. A call that fails
//! does not use up its key.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use crate::{ErrorCode, Service, SimTime, Span, ToolContext, ToolError, ToolRequest};

const KEY_LIFETIME: Span = Span::seconds(86_400);

/// The first call that used a key, and what it returned.
#[derive(Clone)]
struct StoredResult {
    request: ToolRequest,
    result: Arc<Value>,
    http_status: Option<u16>,
    row: u64,
    expires: SimTime,
}

/// The idempotency keys that have been used in a run, by service and key.
#[derive(Clone, Default)]
pub(crate) struct IdempotencyKeys(BTreeMap<(Service, Arc<str>), StoredResult>);

impl IdempotencyKeys {
    /// The stored result of the earlier call that `request` repeats, if there is one. That call's row and
    /// HTTP status are copied to `context`.
    pub(crate) fn replay(
        &self,
        request: &ToolRequest,
        context: &mut ToolContext,
    ) -> Result<Option<Value>, ToolError> {
        let stored = request.scoped_key().and_then(|key| self.0.get(&key));
        match stored.filter(|stored| context.time < stored.expires) {
            None => Ok(None),
            Some(stored) if stored.request.has_same_arguments_as(request) => {
                context.replayed_row = Some(stored.row);
                context.http_status = stored.http_status;
                Ok(Some(Value::clone(&stored.result)))
            }
            Some(_) => Err(ToolError::new(
                ErrorCode::Conflict,
                "This idempotency key was already used with other arguments. The first call stands.",
            )),
        }
    }

    pub(crate) fn store(&mut self, request: &ToolRequest, result: &Value, context: &ToolContext) {
        if let Some(key) = request.scoped_key() {
            let result = Arc::new(result.clone());
            self.0.insert(
                key,
                StoredResult {
                    request: request.clone(),
                    result,
                    http_status: context.http_status,
                    row: context.row,
                    expires: context.time + KEY_LIFETIME,
                },
            );
        }
    }
}
