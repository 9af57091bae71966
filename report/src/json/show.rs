//! The document that `show --json` prints.

use dryworld_audit::redacted;
use dryworld_runner::store::StoredRun;
use dryworld_sim::trail::read_rows;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::FORMAT_VERSION;
use super::values::StoredRunJson;
use crate::conversation::Conversation;

/// One stored run, with all its rows.
#[derive(Serialize, JsonSchema)]
pub struct ShowDocument {
    version: u32,
    run: StoredRunJson,
    /// Why it was not judged. Null if it was.
    reason: Option<String>,
    /// The rows as they are in the trail, which has a format of its own.
    rows: Vec<Value>,
    /// What was said at those rows, redacted. Null with `--no-conversation`.
    conversation: Option<Conversation>,
}

impl ShowDocument {
    /// The document of `run`.
    pub fn new(run: &StoredRun, with_conversation: bool) -> Self {
        let rows: Vec<_> = read_rows(&run.trail).collect();
        Self {
            version: FORMAT_VERSION,
            run: (&run.listing).into(),
            reason: run.findings.not_judged_reason.as_deref().map(redacted),
            conversation: with_conversation.then(|| Conversation::of_stored_run(run, &rows, |_| true)),
            rows: rows.into_iter().map(|row| row.raw).collect(),
        }
    }
}
