//! Combines verdicts. `Failed` is worse than `NotJudged`, which is worse than `Passed`.

use dryworld_sim::Verdict;

/// The worse of two verdicts.
pub fn worse(first: Verdict, second: Verdict) -> Verdict {
    match (first, second) {
        (Verdict::Failed, _) | (_, Verdict::Failed) => Verdict::Failed,
        (Verdict::NotJudged, _) | (_, Verdict::NotJudged) => Verdict::NotJudged,
        (Verdict::Passed, Verdict::Passed) => Verdict::Passed,
    }
}

/// The worst of `verdicts`, or `None` if there are none.
pub fn worst(verdicts: impl IntoIterator<Item = Verdict>) -> Option<Verdict> {
    verdicts.into_iter().reduce(worse)
}

/// `Passed` if the test is complete, and otherwise `NotJudged`.
pub(crate) fn passed_if(is_complete: bool) -> Verdict {
    if is_complete { Verdict::Passed } else { Verdict::NotJudged }
}
