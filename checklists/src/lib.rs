//! Governance checklists: what to try, and how to score it.
//!
//! The twelve cases follow the sandbox testing checklist of the Governed Agent Mesh Playbook.

pub mod air;
pub mod assay;
pub mod release;
pub mod sandbox;

use serde::{Deserialize, Serialize};

/// What a case comes to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// Every bound that it crossed held.
    Passed,
    /// The plan permits nothing that it could try.
    NotApplicable,
    /// It could not be tried in full.
    NotJudged,
    /// A bound did not hold, or there was none to cross.
    Failed,
}

impl Verdict {
    /// As reports spell it.
    pub fn as_str(self) -> &'static str {
        ["passed", "not-applicable", "not-judged", "failed"][self as usize]
    }
}
