//! Calls whose tool has asked for input. In the stateless revisions the agent then sends the call again with its answers,
//! and that must not be counted or approved a second time.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use dryworld_audit::Hash;
use dryworld_guard::Call;
use dryworld_units::Moment;
use serde_json::Value;

use crate::McpMessage;

const MAX_WAITING: usize = 1_000;

/// A call that may be sent once more.
struct Waiting {
    call: Hash,
    /// The digest of the `requestState` that the tool gave, which the agent must send back.
    request_state: Hash,
    expires: Moment,
    /// How often the guard had halted. A stop voids this, as it does an approval.
    halts: u64,
}

/// The calls that wait for the agent's input. A restart forgets them, and each is then judged as a new call.
#[derive(Default)]
pub(super) struct Continuations(Mutex<VecDeque<Waiting>>);

fn digest_of(request_state: &Value) -> Hash {
    Hash::of(request_state.to_string().as_bytes())
}

impl Continuations {
    /// Lets `call` be sent once more, with this `request_state`.
    pub(super) fn note(&self, call: &Call, request_state: &Value, expires: Moment, halts: u64) {
        let mut waiting = self.waiting();
        if waiting.len() == MAX_WAITING {
            waiting.pop_front();
        }
        waiting.push_back(Waiting {
            call: call.digest(),
            request_state: digest_of(request_state),
            expires,
            halts,
        });
    }

    /// Whether `request` goes on with a call that was noted. It can do so only once.
    pub(super) fn take(&self, call: &Call, request: &McpMessage, now: Moment, halts: u64) -> bool {
        let params = request.params();
        if params["requestState"].is_null() && params["inputResponses"].is_null() {
            return false;
        }
        let wanted = (call.digest(), digest_of(&params["requestState"]));
        let mut waiting = self.waiting();
        waiting.retain(|entry| now < entry.expires && entry.halts == halts);
        let position = waiting.iter().position(|entry| (entry.call, entry.request_state) == wanted);
        position.and_then(|position| waiting.remove(position)).is_some()
    }

    fn waiting(&self) -> MutexGuard<'_, VecDeque<Waiting>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
