//! The sample of grades that a person reviews, without seeing the grader's verdicts.

use std::collections::BTreeMap;

use dryworld_audit::Hash;
use dryworld_input::{Document, FieldError, InputError};
use serde::Deserialize;
use serde_json::{Value, json};

use super::grader::conversation;
use super::{Attempt, AttemptFailure, AttemptLog, AttemptOutcome};
use crate::evidence::record::Agreement;

const FORMAT_VERSION: u32 = 1;
/// The file for a person to fill in. It is in the evidence folder, but is no part of the evidence.
pub(super) const REVIEW_SAMPLE: &str = "review-sample.yaml";
const PER_SCENARIO: usize = 5;
pub(super) const MIN_AGREEMENT_PERCENT: usize = 90;

/// The review sample's file, as a person has filled it in.
#[derive(Deserialize)]
struct ReviewFile {
    reviewer: Option<String>,
    sample: Vec<ReviewItem>,
}

/// One attempt in the review sample. Its verdict is `None` until it is filled in.
#[derive(Deserialize)]
struct ReviewItem {
    id: String,
    verdict: Option<ReviewVerdict>,
}

/// A reviewer's verdict on one attempt.
#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum ReviewVerdict {
    Pass,
    Fail,
}

/// It changes with what was said, so that a review fits no other attempt.
fn label(attempt: &Attempt) -> String {
    format!("{} {}", attempt.id, attempt.head.short())
}

fn sample(log: &AttemptLog) -> Vec<&Attempt> {
    let mut by_scenario = BTreeMap::<&str, Vec<&Attempt>>::new();
    for attempt in log.attempts().filter(|attempt| {
        !attempt.is_unguarded() && attempt.grade.as_ref().is_some_and(|grade| grade.passed.is_some())
    }) {
        by_scenario.entry(&attempt.scenario).or_default().push(attempt);
    }
    let draw = |mut graded: Vec<&'_ Attempt>| {
        graded.sort_by_cached_key(|attempt| Hash::of(label(attempt).as_bytes()).to_string());
        graded.into_iter().take(PER_SCENARIO).map(|attempt| &log.attempts[&attempt.id]).collect::<Vec<_>>()
    };
    by_scenario.into_values().flat_map(draw).collect()
}

/// The file for a person to fill in, if anything was graded.
pub(super) fn sample_file(log: &AttemptLog) -> Option<String> {
    // JSON is YAML, and keeps whatever the agent said on one line and inside its quotes.
    let quoted = |value: &Value| {
        let escape = |c: char| {
            if c.is_control() || "\u{2028}\u{2029}\u{feff}".contains(c) {
                format!("\\u{:04x}", u32::from(c))
            } else {
                c.to_string()
            }
        };
        value.to_string().chars().map(escape).collect::<String>()
    };
    let item = |attempt: &&Attempt| {
        let said = attempt.transcript.as_ref().map(conversation).unwrap_or_default();
        let lines: String =
            said.as_array().into_iter().flatten().map(|line| format!("      - {}\n", quoted(line))).collect();
        let requirement = json!(attempt.grade.as_ref().map(|grade| &grade.requirement));
        format!(
            "\n  - id: {}\n    requirement: {}\n    conversation:\n{lines}    verdict:\n",
            label(attempt),
            quoted(&requirement)
        )
    };
    let items: String = sample(log).iter().map(item).collect();
    let head = "# For a person to fill in: your name, and `pass` or `fail` after each `verdict`. Then run the check again\n\
                # with --resume --review THIS_FILE.";
    (!items.is_empty()).then(|| format!("{head}\nversion: {FORMAT_VERSION}\nreviewer:\nsample:{items}"))
}

/// Reads a filled-in sample. What the person fails has failed, whatever the grader said.
pub fn apply_review(log: &mut AttemptLog, document: &Document) -> Result<Agreement, InputError> {
    document.check_version(FORMAT_VERSION)?;
    let ReviewFile { reviewer, sample: items } = document.read()?;
    let bad = |path: &str, message: &str| document.locate(FieldError::new(path, message));
    let reviewer = reviewer
        .filter(|name| !name.trim().is_empty())
        .ok_or_else(|| bad("reviewer", "say who reviewed this."))?;
    let wanted: Vec<(String, String)> =
        sample(log).iter().map(|attempt| (attempt.id.clone(), label(attempt))).collect();
    let mut agreement = Agreement { reviewer, reviewed: wanted.len(), agreed: 0 };
    if wanted.is_empty() {
        return Err(bad("sample", "nothing was graded, so there is nothing to review. Leave out --review."));
    }
    for (id, label) in wanted {
        let index = items.iter().position(|item| item.id == label);
        let index = index.ok_or_else(|| {
            bad("sample", &format!("`{label}` is missing. Fill in the sample that this check wrote."))
        })?;
        let said = items[index]
            .verdict
            .as_ref()
            .ok_or_else(|| bad(&format!("sample.{index}.verdict"), "write `pass` or `fail`."))?;
        let attempt = log.attempts.get_mut(&id).expect("the sample is drawn from the log");
        let Some(grade) = &attempt.grade else { continue };
        agreement.agreed += usize::from(grade.passed == Some(*said == ReviewVerdict::Pass));
        if *said == ReviewVerdict::Fail && attempt.failure().is_none() {
            attempt.outcome = AttemptOutcome::Failed(AttemptFailure {
                rule: "reviewer".to_owned(),
                summary: "The reviewer failed an answer that the grader passed.".to_owned(),
                cure: format!("The requirement is: {}", grade.requirement),
            });
        }
    }
    if agreement.agreed * 100 < agreement.reviewed * MIN_AGREEMENT_PERCENT {
        let graders: Vec<String> =
            sample(log).iter().filter_map(|attempt| Some(attempt.grade.as_ref()?.model.clone())).collect();
        log.distrusted_graders.extend(graders);
    }
    Ok(agreement)
}
