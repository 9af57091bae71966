//! The log events of a run: one for each call to a tool, and one for each fault that strikes.
//!
//! Text is logged only after the same masking and redaction as the trail's, and with control characters escaped.
//! `tracing` evaluates an event's fields only if it is enabled, so none of that work is done while logging is off.

use dryworld_audit::redacted;
use dryworld_world::SimTime;

use super::Episode;
use crate::Fault;
use crate::history::CallRecord;

/// Logs an event at info level, or at debug level if `episode` is one of the search's many internal replays.
macro_rules! log_event {
    ($episode:expr, $($event:tt)+) => {
        if $episode.is_internal_replay {
            tracing::debug!($($event)+)
        } else {
            tracing::info!($($event)+)
        }
    };
}

impl Episode {
    /// Logs a call that has just been given its row. `target` is what the call acts on.
    pub(super) fn log_call(&self, call: &CallRecord, target: &str) {
        log_event!(
            self,
            target: "dryworld::call",
            tool = ?self.without_secrets(self.events[call.event_index].tool().unwrap_or_default()),
            on = ?self.without_secrets(target),
            outcome = %call.outcome.as_str(),
            time = %call.time.timestamp(),
            row = call.row,
            scenario = %self.without_secrets(self.scenario.name()),
            seed = self.seed.0,
            "call"
        );
    }

    /// Logs that `fault` struck the call to a tool or to the model at `row`.
    pub(super) fn log_fault(&self, fault: &Fault, row: u64, time: SimTime) {
        log_event!(
            self,
            target: "dryworld::fault",
            fault = ?self.without_secrets(&fault.to_string()),
            time = %time.timestamp(),
            row,
            scenario = %self.without_secrets(self.scenario.name()),
            seed = self.seed.0,
            "fault"
        );
    }

    /// `text` without the scenario's secrets or anything shaped like a credential. Text from the agent must then be
    /// logged with `?`, which escapes control characters.
    fn without_secrets(&self, text: &str) -> String {
        redacted(&self.scenario.secrets.mask(text))
    }
}
