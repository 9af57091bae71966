//! Governance checklists: what to try, and how to score it.
//!
//! The twelve cases follow the sandbox testing checklist of the Governed Agent Mesh Playbook.

pub mod air;
pub mod assay;
pub mod release;
mod request;
pub mod sandbox;

use serde::{Deserialize, Serialize};

/// What a case, a control or a check comes to. The worse of two is the greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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
    /// As reports spell it.
    pub fn as_str(self) -> &'static str {
        ["passed", "not-applicable", "not-judged", "failed"][self as usize]
    }

    /// The worst of those that apply. If none does, nothing was judged.
    fn worst(verdicts: impl Iterator<Item = Self>) -> Self {
        verdicts.filter(|verdict| *verdict != Self::NotApplicable).max().unwrap_or(Self::NotJudged)
    }
}

/// Like `1 step` or `4 steps`.
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
