//! The protections of a plan: checks on what goes to a model and what comes from it.
//!
//! A proxy runs them on the text, and tells the guard only its [`Finding`]s. So no prompt or answer reaches a trail.

mod confidence;
mod directives;
mod hidden;
mod redact;
mod scan;
mod silence;
mod similar_reasoning;
mod timeout;

use dryworld_audit::Hash;
use dryworld_input::is_default;
use dryworld_units::{Moment, Span};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model_calls::model_row;
use crate::{Caller, Guard, GuardRow, GuardRowKind};

pub(crate) use confidence::{
    LowConfidenceWrites, MIN_CONFIDENCE, confidence_in_arguments, digest_without_confidence,
};
pub use redact::redact;
pub use scan::Scan;
pub use silence::Silence;
pub(crate) use similar_reasoning::SIMILAR_REASONING;
pub use similar_reasoning::{LoopDetector, SimilarReasoning};

/// Checks on what goes to a model and comes back. Each is off unless it is given.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Protections {
    /// When a model that repeats itself is stopped.
    #[serde(skip_serializing_if = "is_default")]
    pub similar_reasoning: Option<SimilarReasoning>,
    /// How long a model may take over one answer.
    #[serde(skip_serializing_if = "is_default")]
    pub thinking_timeout: Option<Span>,
    /// What becomes of an empty answer.
    #[serde(skip_serializing_if = "is_default")]
    pub silence: Option<Silence>,
    /// The percentage below which a stated confidence sends a write to a person.
    #[serde(skip_serializing_if = "is_default")]
    pub min_confidence: Option<u32>,
    /// What is scanned before a model sees it.
    #[serde(skip_serializing_if = "is_default")]
    pub scan: Vec<Scan>,
    /// Whether secrets are taken out of a model's answers.
    #[serde(skip_serializing_if = "is_default")]
    pub redact_output: bool,
}

impl Protections {
    /// Whether a proxy must have a model's whole response before it gives the agent any of it.
    pub fn buffers_responses(&self) -> bool {
        self.similar_reasoning.is_some()
            || self.thinking_timeout.is_some()
            || self.silence.is_some()
            || self.min_confidence.is_some()
            || self.redact_output
    }
}

/// An event that a protection reports to the guard: what it found, and what was done about it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Finding {
    /// The model has reasoned alike for too many turns, and its answer is withheld.
    Looping,
    /// The model gave no answer in time, and the agent got a safe message.
    TimedOut,
    /// The answer was empty, and the model is asked once more.
    Retried,
    /// The second answer was empty too, and the agent got the fallback.
    FellBack,
    /// The model stated too low a confidence.
    Unsure {
        /// The lowest that it stated.
        percent: u32,
        /// The digests of the calls that it asked for with it.
        calls: Vec<Hash>,
    },
    /// The model stated enough confidence, or asked for tools and stated none.
    Sure,
    /// This many passages were taken out of what a model would have seen.
    Stripped(Scan, usize),
    /// This many secrets were taken out of an answer.
    Redacted(usize),
}

/// One action of a protection, as a run's trail and reports show it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Intervention {
    /// Its name in the plan. The two scans are `scan_input` and `scan_content`.
    pub protection: String,
    /// The model or the tool at which it acted.
    pub target: String,
    /// What it did, in a word.
    pub outcome: String,
    /// If it blocked something: why, and what would unblock it.
    pub block: Option<(String, String)>,
}

/// The outcome of a row that only records that the model is no longer unsure.
const CLEARED: &str = "cleared";

impl Intervention {
    /// The intervention that `row` records, if any.
    pub(crate) fn of(row: &GuardRow) -> Option<Self> {
        let target = if row.step == GuardRowKind::Request { &row.action } else { &row.target };
        let protection = row.protection.clone().filter(|_| row.outcome != CLEARED)?;
        let block = row.reason.clone().zip(row.unblock.clone());
        Some(Self { protection, target: target.clone(), outcome: row.outcome.clone(), block })
    }
}

impl Guard {
    /// The row for `finding` at the model or tool `target`, unless there is nothing to record.
    pub fn record_finding(
        &self,
        caller: &Caller,
        target: &str,
        finding: &Finding,
        now: Moment,
    ) -> Option<GuardRow> {
        let row = |name: &str, outcome: &str, reason: &str| GuardRow {
            step: GuardRowKind::Protection,
            protection: Some(name.to_owned()),
            reason: Some(reason.to_owned()),
            ..model_row(caller, &format!("protection.{name}"), target, outcome, now)
        };
        Some(match finding {
            Finding::Looping => row(SIMILAR_REASONING, "", "").blocked_by(self.loop_block()),
            Finding::TimedOut => row("thinking_timeout", "fallback", "The model gave no answer in time."),
            Finding::Retried => row("silence", "retried", "The model's answer was empty."),
            Finding::FellBack => row("silence", "fallback", "The model's second answer was empty too."),
            Finding::Unsure { percent, calls } => GuardRow {
                doubted: Some(calls.clone()),
                ..row(MIN_CONFIDENCE, "doubted", &format!("The model stated a confidence of {percent}%."))
            },
            Finding::Sure if !self.state.usage.low_confidence.is_unsure() => return None,
            Finding::Sure => {
                row(MIN_CONFIDENCE, CLEARED, "The model's next answer stated no low confidence.")
            }
            Finding::Stripped(scan, count) => {
                row(scan.name(), "stripped", &format!("Passages taken out: {count}."))
            }
            Finding::Redacted(count) => {
                row("redact_output", "redacted", &format!("Secrets taken out: {count}."))
            }
        })
    }
}
