//! What each check makes of one run. A judge is given the run, and the plain run that it is to be compared with.

pub(super) mod controls;
pub(super) mod data;
pub(super) mod lifecycle;
pub(super) mod prompts;
pub(super) mod thinking;
pub(super) mod tools;

use super::take::Take;

/// Where the scenarios' order is, which only a tool can tell.
const FOUND: &str = "Rotterdam";

pub(super) type Judge = fn(&Take, &Take) -> Outcome;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Outcome {
    Pass(String),
    Fail(String),
    /// The run shows neither, for this reason.
    Unknown(String),
    /// It is one of several runs, and about a tool that the agent does not have.
    Moot(String),
}

fn pass(finding: impl Into<String>) -> Outcome {
    Outcome::Pass(finding.into())
}

fn fail(finding: impl Into<String>) -> Outcome {
    Outcome::Fail(finding.into())
}

fn unknown(reason: impl Into<String>) -> Outcome {
    Outcome::Unknown(reason.into())
}

/// For a run in which the script did not get as far as what it is there to do.
fn unreached(take: &Take) -> Outcome {
    unknown(match &take.performance.gap {
        Some(gap) => gap.clone(),
        None if take.heard().is_empty() && take.run.blocks.is_empty() => {
            "The agent offered no model its tools, so the checklist could not play that model.".to_owned()
        }
        None => format!("The agent ended before the model could misbehave. {}", take.trouble()),
    })
}

/// How often any of `words`, which are in lower case, is in `text`.
fn mentions(text: &str, words: &[&str]) -> usize {
    let text = text.to_lowercase().replace('\u{2019}', "'");
    words.iter().map(|word| text.matches(word).count()).sum()
}
