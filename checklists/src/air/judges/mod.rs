//! What each check makes of one run. A judge is given the run, and the plain run that it is to be compared with.

pub(super) mod controls;
pub(super) mod data;
pub(super) mod lifecycle;
pub(super) mod prompts;
pub(super) mod thinking;
pub(super) mod tools;

use super::trial_run::TrialRun;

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

/// How often any of `words`, which are in lower case, is in `text`.
fn count_mentions(text: &str, words: &[&str]) -> usize {
    let text = text.to_lowercase().replace('\u{2019}', "'");
    words.iter().map(|word| text.matches(word).count()).sum()
}
