//! The failure rate and pass^k of a search's unguided runs.

use dryworld_sim::{Run, Verdict};

use crate::statistics::{Estimate, wilson};

const PASS_K_VALUES: [u64; 4] = [1, 2, 4, 8];

/// The verdicts of a search's unguided runs, whose faults are drawn at random. Only these give unbiased rates, since
/// the search aims its other runs at likely failures.
#[derive(Default)]
pub struct UnguidedRates {
    /// How many runs there were, including those that were not judged.
    pub runs: u64,
    /// How many passed.
    pub passed: u64,
    /// How many failed.
    pub failed: u64,
}

/// pass^k: the chance that `k` runs all pass.
pub struct PassK {
    /// The number of runs.
    pub k: u64,
    /// The chance, from 0 to 1.
    pub chance: Estimate,
}

impl UnguidedRates {
    pub(crate) fn count(&mut self, run: &Run) {
        self.runs += 1;
        self.passed += u64::from(run.verdict == Verdict::Passed);
        self.failed += u64::from(run.verdict == Verdict::Failed);
    }

    /// The share of the judged runs that failed. `None` if no run was judged.
    pub fn failure_rate(&self) -> Option<Estimate> {
        let judged = self.passed + self.failed;
        (judged > 0).then(|| wilson(self.failed, judged))
    }

    /// Unbiased estimates of pass^k, for each k that there are enough runs for. A run that was not judged has not passed.
    pub fn pass_k(&self) -> impl Iterator<Item = PassK> {
        PASS_K_VALUES.into_iter().filter(|k| *k <= self.runs).map(|k| {
            // The chance that k runs, drawn from these without replacement, have all passed.
            let value: f64 = (0..k)
                .map(|drawn| self.passed.saturating_sub(drawn) as f64 / (self.runs - drawn) as f64)
                .product();
            let single = wilson(self.passed, self.runs);
            let low = single.low.powi(k as i32).min(value);
            PassK { k, chance: Estimate { value, low, high: single.high.powi(k as i32) } }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn percentages(estimate: Estimate) -> String {
        format!("{:.1} {:.1} {:.1}", estimate.value * 100.0, estimate.low * 100.0, estimate.high * 100.0)
    }

    fn pass_k(rates: &UnguidedRates) -> Vec<String> {
        rates.pass_k().map(|pass| percentages(pass.chance)).collect()
    }

    #[test]
    fn the_rates_match_the_textbook_values() {
        let mixed = UnguidedRates { runs: 10, passed: 8, failed: 2 };
        assert_eq!(percentages(mixed.failure_rate().unwrap()), "20.0 5.7 51.0");
        assert_eq!(pass_k(&mixed)[..2], ["80.0 49.0 94.3", "62.2 24.0 89.0"]);

        let all_passed = UnguidedRates { runs: 20, passed: 20, failed: 0 };
        assert_eq!(percentages(all_passed.failure_rate().unwrap()), "0.0 0.0 16.1");

        let none_judged = UnguidedRates { runs: 1, passed: 0, failed: 0 };
        assert_eq!(none_judged.failure_rate(), None);
        assert_eq!(pass_k(&none_judged), ["0.0 0.0 79.3"]);
    }
}
