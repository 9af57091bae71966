//! What a search has covered, in words.

use dryworld_runner::results::{SearchEnd, SearchStats, UnguidedRates};

use super::{labelled_list, percent};
use crate::terminal::{counted, number};

/// The lines that a search adds to a scenario's summary.
pub(super) fn summary(search: &SearchStats) -> String {
    let total = number(search.singles.total as u64);
    let singles = if search.singles.complete {
        format!("all {total} tried")
    } else {
        format!("NOT COMPLETE: {} of {total} tried", number(search.singles.tried as u64))
    };
    let mut out = labelled_list("single faults", &[singles]);

    let mut by_tool = Vec::new();
    for (tool, kinds) in &search.coverage {
        let struck = kinds.values().filter(|strikes| **strikes > 0).count();
        by_tool.push(format!("{tool} {struck}/{}", kinds.len()));
    }
    out += &labelled_list("kinds by tool", &by_tool);

    let worlds: Vec<String> =
        search.worlds.iter().map(|(name, runs)| format!("{name} ({})", number(*runs))).collect();
    out += &labelled_list("other worlds", &worlds);
    if search.not_retried > 0 {
        let failures = counted(search.not_retried as u64, "failure");
        out += &labelled_list(
            "corpus",
            &[format!(
                "NOT TRIED AGAIN: {failures} from earlier searches, whose faults no longer all strike"
            )],
        );
    }
    out += &labelled_list("unguided", &rate_phrases(&search.unguided));
    let paths = format!("{} of behaviour", counted(search.paths as u64, "path"));
    out + &labelled_list("search", &[paths, end_phrase(search.ended_by).to_owned()])
}

fn rate_phrases(rates: &UnguidedRates) -> Vec<String> {
    if rates.runs == 0 {
        return vec!["no runs, so no rates".to_owned()];
    }
    let mut phrases = vec![counted(rates.runs, "run")];
    if let Some(rate) = rates.failure_rate() {
        phrases.push(format!("failure rate {}", percent(rate)));
    }
    phrases.extend(rates.pass_k().map(|pass| format!("pass^{} {}", pass.k, percent(pass.chance))));
    phrases
}

fn end_phrase(end: SearchEnd) -> &'static str {
    match end {
        SearchEnd::Runs => "ended at its limit of runs (--runs)",
        SearchEnd::Time => "ended at its time limit (--time)",
        SearchEnd::Money => "ended at its spending limit",
        SearchEnd::Failure => "ended at its first failure",
        SearchEnd::NotJudged => "ended, because the run with no fault was not judged",
        SearchEnd::Error => "cut short",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_are_shown_as_percentages_with_their_intervals() {
        let phrases = |runs, passed, failed| rate_phrases(&UnguidedRates { runs, passed, failed });
        assert_eq!(
            phrases(10, 8, 2)[..4],
            [
                "10 runs",
                "failure rate 20.0% (5.7 to 51.0)",
                "pass^1 80.0% (49.0 to 94.3)",
                "pass^2 62.2% (24.0 to 89.0)"
            ]
        );
        assert_eq!(phrases(20, 20, 0)[1], "failure rate 0.0% (0.0 to 16.1)");
        assert_eq!(phrases(1, 0, 0), ["1 run", "pass^1 0.0% (0.0 to 79.3)"]);
    }
}
