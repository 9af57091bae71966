//! How many passing runs it takes to show that a failure is gone, and has not merely failed to turn up.
//!
//! With no knowledge of an agent's rate of failure but `failed` of `runs`, the chance that its next run passes is
//! `(runs - failed + 1) / (runs + 2)`: Laplace's rule of succession. Each pass then counts as one more run.

use crate::Recurrence;

/// The chance that is left, after a proof, that an unchanged agent was taken for a mended one.
const MAX_CHANCE: f64 = 1e-4;
/// A proof makes no more runs than this, unless `--runs` asks for them.
pub const MAX_PROOF_RUNS: usize = 1_000;

/// How many runs in a row must pass. With no `recurrence`, all that is known is the one run that failed.
pub fn passes_needed(recurrence: Option<Recurrence>) -> usize {
    let Recurrence { runs, failed } = recurrence.unwrap_or_default();
    // The run that found the failure was picked for failing, so it counts only if there is no other evidence.
    let (runs, failed) = if failed == 0 {
        (f64::from(runs) + 1.0, 1.0)
    } else {
        (f64::from(runs.max(failed)), f64::from(failed))
    };
    let (mut chance, mut passes) = (1.0, 0);
    while chance >= MAX_CHANCE && passes < usize::from(u16::MAX) {
        chance *= (runs - failed + 1.0 + passes as f64) / (runs + 2.0 + passes as f64);
        passes += 1;
    }
    passes
}

/// What is known of how often the failure comes, as the start of a sentence.
pub fn describe(recurrence: Option<Recurrence>) -> String {
    match recurrence {
        Some(Recurrence { runs, failed }) => format!("Before the fix, it failed in {failed} of {runs} runs"),
        None => "The failure had been seen once".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steady_failure_is_cheap_to_prove_and_a_rare_one_is_not() {
        let needed = |failed, runs| passes_needed(Some(Recurrence { runs, failed }));
        assert_eq!((needed(7, 7), passes_needed(None)), (8, 140));
        assert!((14..30).contains(&needed(10, 20)) && needed(0, 20) > MAX_PROOF_RUNS);
    }
}
