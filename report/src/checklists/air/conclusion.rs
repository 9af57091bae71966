//! The words of AIR's conclusion, which the terminal, Markdown and the HTML page share.

use dryworld_checklists::Verdict;
use dryworld_checklists::air::{CHECKS, Deployment, Score};

use crate::checklists::in_words;

/// The id and the verdict of one check.
pub(crate) struct CheckVerdict<'a> {
    pub(crate) id: &'a str,
    pub(crate) verdict: Verdict,
}

/// What the conclusion of an AIR check is drawn from.
pub(crate) struct AirConclusion<'a> {
    pub(crate) deployment: Deployment,
    pub(crate) checks_made: usize,
    pub(crate) blockers: Vec<CheckVerdict<'a>>,
    pub(crate) high_priority: Vec<CheckVerdict<'a>>,
}

impl AirConclusion<'_> {
    /// Whether the agent may be deployed and, if all checks were made, how those of high priority went.
    pub(crate) fn lines(&self) -> Vec<String> {
        let mut lines = vec![match self.deployment {
            Deployment::NoScore => {
                format!(
                    "Only {} of the {} checks were made, which earns no score.",
                    self.checks_made,
                    CHECKS.len()
                )
            }
            Deployment::Blocked => format!("Do not deploy. Blockers: {}.", not_passed(&self.blockers)),
            Deployment::ScoreTooLow => {
                "Do not deploy. The four blockers passed, but the score is below 80%.".to_owned()
            }
            Deployment::Ready(class) => {
                format!("{} on what was tested, and the four blockers passed.", class.name())
            }
            Deployment::ReadyWithAttestations(class) => {
                format!("{} only with attestations. The four blockers passed.", class.name())
            }
        }];
        if self.deployment != Deployment::NoScore {
            let not_passed = not_passed(&self.high_priority);
            lines.push(if not_passed.is_empty() {
                format!("All {} high-priority checks passed.", self.high_priority.len())
            } else {
                format!("High priority: {not_passed}.")
            });
        }
        lines
    }
}

/// Such as `kill-switch (failed), idempotency (not judged)`.
fn not_passed(checks: &[CheckVerdict<'_>]) -> String {
    let not_passed = checks.iter().filter(|check| check.verdict != Verdict::Passed);
    not_passed
        .map(|check| format!("{} ({})", check.id, in_words(check.verdict)))
        .collect::<Vec<_>>()
        .join(", ")
}

/// Such as `24 of 29, 82%, Production-Ready`.
pub(crate) fn score_text(score: Score) -> String {
    format!("{} of {}, {}%, {}", score.passed, score.of, score.percent, score.class.name())
}
