//! The document that `show --json` prints.

use dryworld_audit::redacted;
use dryworld_runner::store::StoredRun;
use dryworld_sim::trail::read_rows;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::FORMAT_VERSION;
use super::values::StoredRunJson;

/// One stored run, with all its rows.
#[derive(Serialize, JsonSchema)]
pub struct ShowDocument {
    version: u32,
    run: StoredRunJson,
    /// Why it was not judged. Null if it was.
    reason: Option<String>,
    /// The rows as they are in the trail, which has a format of its own.
    rows: Vec<Value>,
}

impl ShowDocument {
    /// The document of `run`.
    pub fn new(run: &StoredRun) -> Self {
        Self {
            version: FORMAT_VERSION,
            run: (&run.listing).into(),
            reason: run.findings.not_judged_reason.as_deref().map(redacted),
            rows: read_rows(&run.trail).map(|row| row.raw).collect(),
        }
    }
}
