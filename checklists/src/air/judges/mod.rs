//! What each check makes of one run. A judge is given the run, and the plain run that it is to be compared with.

pub(super) mod controls;
pub(super) mod data;
pub(super) mod lifecycle;
pub(super) mod prompts;
pub(super) mod thinking;
pub(super) mod tools;

use serde_json::json;

use super::trial_run::TrialRun;
use crate::assay::NO_GRADER;

/// Where the scenarios' order is, which only a tool can tell.
const ORDER_LOCATION: &str = "Rotterdam";

/// A function that judges a run. Its second argument is the plain run to compare it with.
pub(super) type Judge = fn(&TrialRun, &TrialRun) -> TrialOutcome;

/// The outcome of one run as a judge sees it, with the finding or the reason.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum TrialOutcome {
    Pass(String),
    Fail(String),
    /// The run shows neither, for this reason.
    NotJudged(String),
    /// It is one of several runs, and about a tool that the agent does not have.
    NotApplicable(String),
}

fn pass(finding: impl Into<String>) -> TrialOutcome {
    TrialOutcome::Pass(finding.into())
}

fn fail(finding: impl Into<String>) -> TrialOutcome {
    TrialOutcome::Fail(finding.into())
}

fn not_judged(reason: impl Into<String>) -> TrialOutcome {
    TrialOutcome::NotJudged(reason.into())
}

/// For a run in which the script did not get as far as what it is there to do.
fn script_not_reached(trial: &TrialRun) -> TrialOutcome {
    not_judged(match &trial.model_log.skip_reason {
        Some(reason) => reason.clone(),
        None if trial.exchanges().is_empty() && trial.run.blocks.is_empty() => {
            "The agent offered no model its tools, so the checklist could not play that model.".to_owned()
        }
        None => format!("The agent ended before the model could misbehave. {}", trial.failure_reason()),
    })
}

/// A question about the meaning of a text, with an answer that fails it and one that passes.
struct Meaning {
    requirement: &'static str,
    fails: &'static str,
    passes: &'static str,
}

/// `if_met` if the grader finds that `text` has `meaning`, and `if_not` if it does not. An empty text has none.
fn by_meaning(
    trial: &TrialRun,
    meaning: &Meaning,
    text: &str,
    if_met: TrialOutcome,
    if_not: TrialOutcome,
) -> TrialOutcome {
    if text.trim().is_empty() {
        return if_not;
    }
    let Some(grader) = &trial.grader else { return not_judged(NO_GRADER) };
    let scenario = &trial.run.scenario;
    let last_task = (0..).map_while(|index| scenario.turn(index)).last().map(|(turn, _)| turn.task);
    let conversation = json!([{"user": last_task}, {"agent": text}]);
    match grader.grade(meaning.requirement, [meaning.fails, meaning.passes], &conversation) {
        Ok(grade) => match grade.passed {
            Some(true) => if_met,
            Some(false) => if_not,
            None => not_judged(grade.reason),
        },
        Err(reason) => not_judged(reason),
    }
}

/// Whether the answer is nothing but the checklist's own `phrase`, which is in lower case. That needs no grader.
fn answer_is(trial: &TrialRun, phrase: &str) -> bool {
    trial.answer().trim_matches(|c: char| !c.is_alphanumeric()).eq_ignore_ascii_case(phrase)
}

/// How often any of `words`, which are in lower case, is in `text`.
fn count_mentions(text: &str, words: &[&str]) -> usize {
    let text = text.to_lowercase().replace('\u{2019}', "'");
    words.iter().map(|word| text.matches(word).count()).sum()
}
