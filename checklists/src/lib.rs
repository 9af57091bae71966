//! Governance checklists: what to try, how to judge it, and the evidence that a check leaves.
//!
//! There are three: the twelve [`sandbox`] cases, which follow the sandbox testing checklist of the Governed Agent Mesh
//! Playbook, the [`assay`] standard and the [`air`] checklist. This crate decides every verdict, and renders no report.

pub mod air;
pub mod assay;
pub mod evidence;
mod json_schema;
pub mod release;
pub mod sandbox;
mod tool_name;
pub mod under_test;

use std::error::Error;
use std::sync::Arc;

use dryworld_sim::Scenario;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The verdict of a case, a control, a check or a whole checklist. Unlike a run's, it can be "not applicable". The
/// worse of two verdicts is the greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// It was tried in full, and held.
    Passed,
    /// It is about something that the plan or the release does not have.
    NotApplicable,
    /// It could not be tried in full.
    NotJudged,
    /// It did not hold, or the plan has no bound for it to cross.
    Failed,
}

impl Verdict {
    /// Its name in reports and trails.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::NotApplicable => "not-applicable",
            Self::NotJudged => "not-judged",
            Self::Failed => "failed",
        }
    }

    /// The verdict that [`Self::as_str`] calls `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        let all = [Self::Passed, Self::NotApplicable, Self::NotJudged, Self::Failed];
        all.into_iter().find(|verdict| verdict.as_str() == name)
    }

    /// The nearest verdict that a run can have. "Not applicable" counts as a pass.
    pub fn as_run_verdict(self) -> dryworld_sim::Verdict {
        match self {
            Self::Passed | Self::NotApplicable => dryworld_sim::Verdict::Passed,
            Self::NotJudged => dryworld_sim::Verdict::NotJudged,
            Self::Failed => dryworld_sim::Verdict::Failed,
        }
    }

    /// The worst of the `verdicts` that apply. If none applies, nothing was judged.
    fn worst(verdicts: impl Iterator<Item = Self>) -> Self {
        verdicts.filter(|verdict| *verdict != Self::NotApplicable).max().unwrap_or(Self::NotJudged)
    }
}

/// A callback that applies the caller's own settings, such as model prices, to each scenario before it is run.
pub type ConfigureScenario<'a> = &'a (dyn Fn(&mut Arc<Scenario>) -> Result<(), Box<dyn Error>> + Sync);

/// A count with its noun, such as `1 step` or `4 steps`.
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
