//! What a search has covered, in words and in JSON.

use serde_json::{Value, json};

use super::terminal::{counted, number};
use super::text::wrapped;
use crate::sweep::Searched;

pub(super) fn summary(searched: &Searched) -> String {
    let Searched { singles, paths, coverage, worlds, unguided, saved_in_vain, ended_by } = searched;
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
    let ending = match *ended_by {
        "failure" => "ended at its first failure".to_owned(),
        "unjudged" => "ended, since the clean run was not judged".to_owned(),
        "trouble" => "cut short".to_owned(),
        budget => format!("ended by its budget of {budget}"),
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
            &Vec::from_iter((*saved_in_vain > 0).then(|| {
                format!(
                    "NOT TRIED AGAIN: {} whose faults no longer all strike",
                    counted(*saved_in_vain as u64, "failure")
                )
            })),
        ),
        wrapped("unguided", &rates),
        wrapped("search", &[format!("{} of behaviour", counted(*paths as u64, "path")), ending]),
    ]
    .concat()
}

pub(super) fn to_json(searched: &Searched) -> Value {
    let Searched { singles, paths, coverage, worlds, unguided, saved_in_vain, ended_by } = searched;
    json!({"singles": singles, "paths": paths, "coverage": coverage, "worlds": worlds, "unguided": unguided.to_json(), "saved_in_vain": saved_in_vain, "ended_by": ended_by})
}
