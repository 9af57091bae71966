//! What a transport knows about a call apart from its tool and arguments: its bearer token, and the client's id for it.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::{HeaderMap, header};
use dryworld_audit::Hash;
use dryworld_sim::{Arguments, CallResponse};
use dryworld_world::backend::RawRequest;

use crate::RunTarget;

/// The header in which a plain HTTP client names a call, so that it can cancel it later.
pub(crate) const CALL_ID_HEADER: &str = "dryworld-call-id";

/// Who sent a call, and under what id.
#[derive(Clone, Default)]
pub(crate) struct CallOrigin {
    /// The hash of its bearer token, if it has one.
    token: Option<Hash>,
    /// The id by which the client can cancel it.
    pub(crate) id: Option<String>,
    /// The whole request, if it is to be passed on to a backend.
    pub(crate) request: Option<Arc<RawRequest>>,
}

impl CallOrigin {
    pub(crate) fn from_headers(headers: &HeaderMap) -> Self {
        let text = |name: &str| headers.get(name)?.to_str().ok();
        let token = text(header::AUTHORIZATION.as_str())
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, token)| Hash::of(token.trim().as_bytes()));
        Self { token, id: text(CALL_ID_HEADER).map(str::to_owned), request: None }
    }
}

/// The tokens and the call ids that one run has seen. The episode knows a token by its number, and a call by its row.
#[derive(Default)]
pub(crate) struct CallTracker {
    /// In order of first appearance.
    tokens: Vec<Hash>,
    /// Clients that open a session for each call use one id many times, so this is the latest call's row.
    rows_by_id: HashMap<String, u64>,
}

impl CallTracker {
    /// Passes a call to `target`.
    pub(crate) fn call(
        &mut self,
        target: &mut dyn RunTarget,
        tool: &str,
        arguments: Arguments,
        origin: CallOrigin,
    ) -> CallResponse {
        target.set_token(origin.token.map(|token| self.number_of(token)));
        target.set_raw_request(origin.request);
        let response = target.call(tool, arguments);
        if let (Some(id), Some(row)) = (origin.id, response.row) {
            self.rows_by_id.insert(id, row);
        }
        response
    }

    /// Tells `target` that the call with this `id` is cancelled. An unknown id is ignored, as MCP asks.
    pub(crate) fn cancel(&mut self, target: &mut dyn RunTarget, id: &str) {
        if let Some(row) = self.rows_by_id.remove(id) {
            target.cancel(row);
        }
    }

    fn number_of(&mut self, token: Hash) -> u32 {
        if !self.tokens.contains(&token) {
            self.tokens.push(token);
        }
        self.tokens.iter().take_while(|known| **known != token).count() as u32 + 1
    }
}
