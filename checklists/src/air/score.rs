//! The checklist's score, its classes, and whether the agent may be deployed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CHECKS, CheckResult, Priority};
use crate::Verdict;

/// The class in which the AIR checklist puts an agent, by the percentage of checks that it passed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ReadinessClass {
    /// Less than 80% of the checks passed.
    Experimental,
    /// At least 80% passed, but less than 95%.
    ProductionReady,
    /// At least 95% passed.
    MissionCritical,
}

impl ReadinessClass {
    /// As the checklist spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Experimental => "Experimental",
            Self::ProductionReady => "Production-Ready",
            Self::MissionCritical => "Mission-Critical",
        }
    }
}

/// An agent's score on the AIR checklist: how many checks it passed, and whether that is enough to deploy it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Score {
    /// The number of checks that passed, plus any that are taken on the owner's word.
    pub passed: usize,
    /// The number of checks in the checklist, including those that were not made.
    pub of: usize,
    /// `passed` as a percentage of `of`, rounded down.
    pub percent: usize,
    /// The class that `percent` earns, whether or not the blockers passed.
    pub class: ReadinessClass,
    /// Whether the class is above Experimental and every blocker has passed.
    pub deploy: bool,
}

impl Score {
    /// The score of `checks`, if `attested` more are taken on the owner's word.
    pub fn of(checks: &[CheckResult], attested: usize) -> Self {
        let passed =
            || checks.iter().filter(|judged| judged.verdict == Verdict::Passed).map(|judged| judged.check);
        let blockers = CHECKS.iter().filter(|check| check.priority == Priority::Blocker).count();
        let clear = passed().filter(|check| check.priority == Priority::Blocker).count() == blockers;
        Self::new(passed().count() + attested, clear)
    }

    fn new(passed: usize, blockers_passed: bool) -> Self {
        let percent = passed * 100 / CHECKS.len();
        let class = match percent {
            95.. => ReadinessClass::MissionCritical,
            80.. => ReadinessClass::ProductionReady,
            _ => ReadinessClass::Experimental,
        };
        Self {
            passed,
            of: CHECKS.len(),
            percent,
            class,
            deploy: blockers_passed && class != ReadinessClass::Experimental,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_begin_at_24_and_28_checks_and_a_blocker_outranks_them() {
        let classes = [23, 24, 27, 28].map(|passed| Score::new(passed, true).class.name());
        assert_eq!(classes, ["Experimental", "Production-Ready", "Production-Ready", "Mission-Critical"]);
        assert_eq!(
            [(23, true), (24, true), (28, false)].map(|(passed, clear)| Score::new(passed, clear).deploy),
            [false, true, false]
        );
    }
}
