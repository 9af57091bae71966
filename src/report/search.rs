//! What a search has covered, in words and in JSON.

use serde_json::{Value, json};

use super::terminal::{counted, number};
use super::text::labelled_list;
use crate::sweep::{SearchEnd, SearchStats};

pub(super) fn summary(searched: &SearchStats) -> String {
    let SearchStats { singles, paths, coverage, worlds, unguided, not_retried, ended_by } = searched;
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
        SearchEnd::Runs => "ended by its budget of runs",
        SearchEnd::Time => "ended by its budget of time",
        SearchEnd::Money => "ended by its budget of money",
        SearchEnd::Failure => "ended at its first failure",
        SearchEnd::NotJudged => "ended, since the clean run was not judged",
        SearchEnd::Error => "cut short",
    };
    [
        labelled_list("single faults", &[progress]),
        labelled_list("kinds by tool", &by_tool.collect::<Vec<_>>()),
        labelled_list(
            "other worlds",
            &worlds.iter().map(|(name, runs)| format!("{name} ({})", number(*runs))).collect::<Vec<_>>(),
        ),
        labelled_list(
            "corpus",
            &Vec::from_iter((*not_retried > 0).then(|| {
                format!(
                    "NOT TRIED AGAIN: {} whose faults no longer all strike",
                    counted(*not_retried as u64, "failure")
                )
            })),
        ),
        labelled_list("unguided", &rates),
        labelled_list(
            "search",
            &[format!("{} of behaviour", counted(*paths as u64, "path")), ending.to_owned()],
        ),
    ]
    .concat()
}

pub(super) fn to_json(searched: &SearchStats) -> Value {
    let SearchStats { singles, paths, coverage, worlds, unguided, not_retried, ended_by } = searched;
    json!({"singles": singles, "paths": paths, "coverage": coverage, "worlds": worlds, "unguided": unguided.to_json(), "not_retried": not_retried, "ended_by": ended_by})
}
