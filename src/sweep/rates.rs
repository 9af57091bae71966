//! Failure rates and pass^k, with intervals. Only unguided runs may come here: a search looks where it hurts.

use dryworld_sim::{Run, Verdict};
use serde_json::{Value, json};

use crate::report::json::estimate;
use crate::report::terminal::percent;
use crate::statistics::{Estimate, wilson};

const PASS_K_VALUES: [u64; 4] = [1, 2, 4, 8];

#[derive(Default)]
pub(crate) struct UnguidedRates {
    pub(crate) runs: u64,
    passed: u64,
    failed: u64,
}

impl UnguidedRates {
    pub(super) fn count(&mut self, run: &Run) {
        self.runs += 1;
        self.passed += u64::from(run.verdict == Verdict::Passed);
        self.failed += u64::from(run.verdict == Verdict::Failed);
    }

    /// Among the runs that were judged.
    fn failure_rate(&self) -> Option<Estimate> {
        Some(self.passed + self.failed).filter(|judged| *judged > 0).map(|judged| wilson(self.failed, judged))
    }

    /// The chance that `k` runs all pass, estimated without bias. A run that was not judged has not passed.
    fn pass_k(&self) -> impl Iterator<Item = (u64, Estimate)> {
        PASS_K_VALUES.into_iter().filter(|k| *k <= self.runs).map(|k| {
            let chance = (0..k)
                .map(|drawn| self.passed.saturating_sub(drawn) as f64 / (self.runs - drawn) as f64)
                .product();
            let [_, low, high] = wilson(self.passed, self.runs).map(|end| end.powi(k as i32));
            (k, [chance, low.min(chance), high])
        })
    }

    pub(crate) fn to_json(&self) -> Value {
        json!({
            "runs": self.runs, "passed": self.passed, "failed": self.failed, "failure_rate": self.failure_rate().map(estimate),
            "pass_k": self.pass_k().map(|(k, chance)| (k.to_string(), estimate(chance))).collect::<Value>(),
        })
    }

    pub(crate) fn phrases(&self) -> Vec<String> {
        let rate = self.failure_rate().map(|rate| format!("failure rate {}", percent(rate)));
        rate.into_iter()
            .chain(self.pass_k().map(|(k, chance)| format!("pass^{k} {}", percent(chance))))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_figures_are_the_textbook_ones() {
        let rates = UnguidedRates { runs: 10, passed: 8, failed: 2 };
        assert_eq!(
            rates.phrases()[..3],
            [
                "failure rate 20.0% (5.7 to 51.0)",
                "pass^1 80.0% (49.0 to 94.3)",
                "pass^2 62.2% (24.0 to 89.0)"
            ]
        );
        assert_eq!(
            UnguidedRates { runs: 20, passed: 20, failed: 0 }.phrases()[0],
            "failure rate 0.0% (0.0 to 16.1)"
        );
        assert_eq!(UnguidedRates { runs: 1, passed: 0, failed: 0 }.phrases(), ["pass^1 0.0% (0.0 to 79.3)"]);
    }
}
