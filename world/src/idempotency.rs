//! Idempotency keys, as a payment processor keeps them.
//!
//! The same key and arguments give the first result, other arguments give `conflict`, and a key is
//! forgotten after a day. Each service has keys of its own. A call that fails does not use its key up.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use crate::{ErrorCode, Service, SimTime, Span, ToolContext, ToolError, ToolRequest};

const KEY_LIFETIME: Span = Span::seconds(86_400);

#[derive(Clone)]
struct StoredResult {
    request: ToolRequest,
    result: Arc<Value>,
    status: Option<u16>,
    row: u64,
    expires: SimTime,
}

#[derive(Clone, Default)]
pub(crate) struct IdempotencyKeys(BTreeMap<(Service, Arc<str>), StoredResult>);

impl IdempotencyKeys {
    /// The result of the earlier call that `request` repeats, if there is one. `visit` gets its row and status.
    pub(crate) fn replay(
        &self,
        request: &ToolRequest,
        context: &mut ToolContext,
    ) -> Result<Option<Value>, ToolError> {
        let used = request.scoped_key().and_then(|key| self.0.get(&key));
        match used.filter(|used| context.time < used.expires) {
            None => Ok(None),
            Some(used) if used.request.has_same_arguments_as(request) => {
                context.replayed_row = Some(used.row);
                context.http_status = used.status;
                Ok(Some(Value::clone(&used.result)))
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
                    status: context.http_status,
                    row: context.row,
                    expires: context.time + KEY_LIFETIME,
                },
            );
        }
    }
}
