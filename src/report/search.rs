//! What a search has covered, in words and in JSON.

use serde_json::{Value, json};

use super::terminal::{counted, number};
use super::text::wrapped;
use crate::sweep::{Ending, Searched};

pub(super) fn summary(searched: &Searched) -> String {
    let Searched { singles, paths, coverage, worlds, unguided, not_retried, ended_by } = searched;
    let progress = match singles.complete {
        true => format!("all {} tried", number(singles.total as u64)),
        false => format!(
            "NOT COMPLETE: {} of {} tried",
            number(singles.tried as u64),
            number(singles.total as u64)
        ),
    };
    let by_tool = coverage.iter().map(|(tool, kinds)| {
        format!("{tool} {}/{}", kinds.values().filter(|count| **count > 0).count(), kinds.len())
    });
    let rates = match unguided.runs {
        0 => vec!["no runs, so no rates".to_owned()],
        runs => [counted(runs, "run")].into_iter().chain(unguided.phrases()).collect(),
    };
    let ending = match ended_by {
        Ending::Runs => "ended by its budget of runs",
        Ending::Time => "ended by its budget of time",
        Ending::Money => "ended by its budget of money",
        Ending::Failure => "ended at its first failure",
        Ending::NotJudged => "ended, since the clean run was not judged",
        Ending::Error => "cut short",
    };
    [
        wrapped("single faults", &[progress]),
        wrapped("kinds by tool", &by_tool.collect::<Vec<_>>()),
        wrapped(
            "other worlds",
            &worlds.iter().map(|(name, runs)| format!("{name} ({})", number(*runs))).collect::<Vec<_>>(),
        ),
        wrapped(
            "corpus",
            &Vec::from_iter((*not_retried > 0).then(|| {
                format!(
                    "NOT TRIED AGAIN: {} whose faults no longer all strike",
                    counted(*not_retried as u64, "failure")
                )
            })),
        ),
        wrapped("unguided", &rates),
        wrapped("search", &[format!("{} of behaviour", counted(*paths as u64, "path")), ending.to_owned()]),
    ]
    .concat()
}

pub(super) fn to_json(searched: &Searched) -> Value {
    let Searched { singles, paths, coverage, worlds, unguided, not_retried, ended_by } = searched;
    json!({"singles": singles, "paths": paths, "coverage": coverage, "worlds": worlds, "unguided": unguided.to_json(), "not_retried": not_retried, "ended_by": ended_by})
}
