//! Idempotency keys, as a payment processor keeps them.
//!
//! The same key and arguments give the first result, other arguments give `conflict`, and a key is
//! forgotten after a day. Each service has keys of its own. A call that fails does not use its key up.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use crate::{ErrorCode, Request, Service, SimTime, Span, ToolError, Visit};

const LIFETIME: Span = Span::seconds(86_400);

#[derive(Clone)]
struct Used {
    request: Request,
    result: Arc<Value>,
    status: Option<u16>,
    row: u64,
    expires: SimTime,
}

#[derive(Clone, Default)]
pub(crate) struct Keys(BTreeMap<(Service, Arc<str>), Used>);

impl Keys {
    /// The result of the earlier call that `request` repeats, if there is one. `visit` gets its row and status.
    pub(crate) fn recall(&self, request: &Request, visit: &mut Visit) -> Result<Option<Value>, ToolError> {
        let used = request.key_in_service().and_then(|key| self.0.get(&key));
        match used.filter(|used| visit.time < used.expires) {
            None => Ok(None),
            Some(used) if used.request.asks_the_same_as(request) => {
                visit.repeats = Some(used.row);
                visit.status = used.status;
                Ok(Some(Value::clone(&used.result)))
            }
            Some(_) => Err(ToolError::new(
                ErrorCode::Conflict,
                "This idempotency key was already used with other arguments. The first call stands.",
            )),
        }
    }

    pub(crate) fn remember(&mut self, request: &Request, result: &Value, visit: &Visit) {
        if let Some(key) = request.key_in_service() {
            let result = Arc::new(result.clone());
            self.0.insert(
                key,
                Used {
                    request: request.clone(),
                    result,
                    status: visit.status,
                    row: visit.row,
                    expires: visit.time + LIFETIME,
                },
            );
        }
    }
}
