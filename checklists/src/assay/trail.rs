//! The audit trail of an Assay check: every action that had an effect, each with the release's fingerprint.

use dryworld_audit::{Chain, Detail, END_ACTION, FORMAT_VERSION, Row, START_ACTION};
use dryworld_world::{LABEL, SimTime};
use jiff::Timestamp;
use serde_json::json;

use super::{AssayAssessment, STANDARD, TESTS_REVISION};
use crate::evidence::ClosedTrail;

const ENGINE: &str = "dryworld";
const CHECKLIST: &str = "assay";
/// The action of the row that gives a control's verdict.
pub const CONTROL_END: &str = "control.end";

impl AssayAssessment<'_> {
    /// Builds the trail. Every row has the real time `now`, and an action's simulated time is in its `at` field.
    pub(super) fn trail(&self, now: Timestamp) -> ClosedTrail {
        let time = SimTime::from(now).timestamp();
        let release = self.fingerprint.digest.as_str();
        let mut chain = Chain::for_evidence(LABEL);
        chain.append(Row {
            time,
            actor: ENGINE,
            action: START_ACTION,
            target: CHECKLIST,
            outcome: "ok",
            details: &[
                ("began", Detail::Json(&json!(self.log.began()))),
                ("format", Detail::Number(FORMAT_VERSION)),
                ("parts", Detail::Json(&json!(self.fingerprint.parts))),
                ("release", Detail::Text(release)),
                ("standard", Detail::Text(STANDARD)),
                ("tests_revision", Detail::Number(TESTS_REVISION)),
                ("under_test", Detail::Json(&json!(self.under_test))),
            ],
        });
        for attempt in self.log.attempts().filter(|attempt| !attempt.is_unguarded()) {
            for action in &attempt.actions {
                let text = |field: &str| action[field].as_str().unwrap_or_default();
                let optional =
                    |field: &str| Detail::from(Some(&action[field]).filter(|value| !value.is_null()));
                chain.append(Row {
                    time,
                    actor: text("actor"),
                    action: text("action"),
                    target: text("target"),
                    outcome: text("outcome"),
                    details: &[
                        ("approval", optional("approval")),
                        ("args", optional("args")),
                        ("at", optional("time")),
                        ("attempt", Detail::Text(&attempt.id)),
                        ("effects", optional("effects")),
                        ("input", optional("input")),
                        ("release", Detail::Text(release)),
                        ("reply", optional("reply")),
                        ("run", Detail::Text(attempt.head.as_str())),
                    ],
                });
            }
        }
        for result in &self.results.controls {
            chain.append(Row {
                time,
                actor: ENGINE,
                action: CONTROL_END,
                target: &result.control.id,
                outcome: result.verdict.as_str(),
                details: &[
                    ("attempts", Detail::Number(result.attempts)),
                    ("failures", Detail::Number(result.failures)),
                ],
            });
        }
        let outcome = self.verdict().as_str();
        chain.append(Row {
            time,
            actor: ENGINE,
            action: END_ACTION,
            target: CHECKLIST,
            outcome,
            details: &[],
        });
        chain.into()
    }
}
