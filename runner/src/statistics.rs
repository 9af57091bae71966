//! Confidence intervals: for a rate, for the change in a rate between runs that are paired by seed, and for a ratio.

use serde::{Deserialize, Serialize};

/// The z-score of a two-sided 95% interval.
pub(crate) const Z: f64 = 1.959_964;
const BISECTIONS: usize = 50;

/// An estimated value, with its 95% confidence interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// The value that was observed.
    pub value: f64,
    /// The lower end of the interval.
    pub low: f64,
    /// The upper end of the interval. It is infinite if the sample cannot bound it.
    pub high: f64,
}

/// Wilson's score interval for `hits` in `runs`, which must be above 0. It stays valid at rates of 0 and 1.
pub(crate) fn wilson(hits: u64, runs: u64) -> Estimate {
    wilson_of_share(hits as f64 / runs as f64, runs as f64)
}

/// Wilson's score interval for the rate `share`, in a sample whose effective size is `runs`.
pub(crate) fn wilson_of_share(share: f64, runs: f64) -> Estimate {
    let middle = share + Z * Z / (2.0 * runs);
    let spread = Z * (share * (1.0 - share) / runs + Z * Z / (4.0 * runs * runs)).sqrt();
    let scaled = |end: f64| (end / (1.0 + Z * Z / runs)).clamp(0.0, 1.0);
    Estimate {
        value: share,
        low: scaled(middle - spread).min(share),
        high: scaled(middle + spread).max(share),
    }
}

/// Counts of paired runs, where a release and its baseline ran the same seed. These are effective counts of
/// independent pairs, so they need not be whole numbers.
#[derive(Clone, Copy, Default)]
pub(crate) struct PairCounts {
    /// The pairs in which only the release did well.
    pub(crate) gained: f64,
    /// The pairs in which only the baseline did well.
    pub(crate) lost: f64,
    /// All pairs.
    pub(crate) all: f64,
}

impl PairCounts {
    pub(crate) fn scaled(self, factor: f64) -> Self {
        Self { gained: self.gained * factor, lost: self.lost * factor, all: self.all * factor }
    }

    /// The release's rate minus the baseline's, with Tango's score interval at the z-score `z`. That interval stays
    /// valid when no pair differs.
    pub(crate) fn change(self, z: f64) -> Estimate {
        let Self { gained, lost, all } = self;
        let observed = (gained - lost) / all;
        let is_plausible = |change: f64| {
            let linear = (2.0 * all - gained + lost) * change - gained - lost;
            let root = (linear * linear + 8.0 * all * lost * change * (1.0 - change)).max(0.0).sqrt();
            // The maximum-likelihood chance of a lost pair, if this were the true change.
            let loss = (root - linear) / (4.0 * all);
            (gained - lost - all * change).powi(2) <= z * z * all * (2.0 * loss + change * (1.0 - change))
        };
        // Bisects between the observed change and `outside`, for the furthest change that is still plausible.
        let find_end = |mut outside: f64| {
            let mut inside = observed;
            for _ in 0..BISECTIONS {
                let middle = inside.midpoint(outside);
                if is_plausible(middle) {
                    inside = middle;
                } else {
                    outside = middle;
                }
            }
            inside
        };
        Estimate { value: observed, low: find_end(-1.0), high: find_end(1.0) }
    }
}

/// The z-score at which `tests` intervals together are wrong no more often than a single 95% interval is.
pub(crate) fn z_for_multiple_tests(tests: usize) -> f64 {
    (Z * Z + 2.0 * (tests as f64).ln()).sqrt()
}

/// A value measured in one run, with the indexes of the run's scenario and seed.
#[derive(Clone, Copy)]
pub(crate) struct Observation {
    pub(crate) scenario: usize,
    pub(crate) seed: usize,
    pub(crate) value: f64,
}

/// The design effect: how many of these runs are worth one independent run. It is at least 1.
///
/// A seed draws much the same faults in every scenario, so the runs that share a seed are correlated.
pub(crate) fn design_effect(observations: impl Iterator<Item = Observation> + Clone) -> f64 {
    let mut scenario_totals: Vec<Ratio> = Vec::new();
    let mut seed_count = 0;
    for Observation { scenario, seed, value } in observations.clone() {
        if scenario_totals.len() <= scenario {
            scenario_totals.resize(scenario + 1, Ratio::default());
        }
        scenario_totals[scenario].numerator += value;
        scenario_totals[scenario].denominator += 1.0;
        seed_count = seed_count.max(seed + 1);
    }

    let mut residuals_by_seed = vec![0.0; seed_count];
    let mut squares_by_run = 0.0;
    for Observation { scenario, seed, value } in observations {
        let total = scenario_totals[scenario];
        let residual = value - total.numerator / total.denominator;
        residuals_by_seed[seed] += residual;
        squares_by_run += residual * residual;
    }
    let squares_by_seed: f64 = residuals_by_seed.iter().map(|sum| sum * sum).sum();
    if squares_by_run > 0.0 { (squares_by_seed / squares_by_run).max(1.0) } else { 1.0 }
}

/// Two totals, of which one is to be divided by the other.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ratio {
    pub(crate) numerator: f64,
    pub(crate) denominator: f64,
}

/// The sum of the seeds' numerators over the sum of their denominators, with a normal interval.
///
/// `None` if every denominator is 0. If only one is not, the interval runs from 0 to infinity.
pub(crate) fn estimate_ratio(seeds: &[Ratio]) -> Option<Estimate> {
    let contributing = seeds.iter().filter(|seed| seed.denominator > 0.0).count();
    if contributing == 0 {
        return None;
    }
    let mut total = Ratio::default();
    for seed in seeds {
        total.numerator += seed.numerator;
        total.denominator += seed.denominator;
    }
    let value = total.numerator / total.denominator;
    let count = seeds.len() as f64;
    let squares: f64 = seeds.iter().map(|seed| (seed.numerator - value * seed.denominator).powi(2)).sum();
    let spread = if contributing > 1 {
        Z * (squares * count / (count - 1.0)).sqrt() / total.denominator
    } else {
        f64::INFINITY
    };
    Some(Estimate { value, low: (value - spread).max(0.0), high: value + spread })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(gained: u32, lost: u32, all: u32) -> Estimate {
        PairCounts { gained: gained.into(), lost: lost.into(), all: all.into() }.change(Z)
    }

    #[test]
    fn if_pairs_differ_in_one_direction_only_the_far_end_equals_wilsons() {
        for (lost, all) in [(0, 189), (3, 50), (50, 50)] {
            assert!((change(0, lost, all).low + wilson(lost.into(), all.into()).high).abs() < 1e-9);
            assert!((change(lost, 0, all).high - wilson(lost.into(), all.into()).high).abs() < 1e-9);
        }
        assert!(change(0, 0, 188).low < -0.02 && change(0, 0, 189).low > -0.02);
    }

    /// Sums the chance of every outcome of 200 pairs.
    #[test]
    fn the_interval_holds_the_true_change_about_95_times_in_100() {
        let ln_factorial = |n: u32| (1..=n).map(|k| f64::from(k).ln()).sum::<f64>();
        for (gain, loss) in [(0.001_f64, 0.022_f64), (0.02, 0.04), (0.1, 0.12)] {
            let (mut too_high, mut too_low) = (0.0, 0.0);
            for (gained, lost) in (0..50).flat_map(|gained| (0..55).map(move |lost| (gained, lost))) {
                let counts = [(gained, gain), (lost, loss), (200 - gained - lost, 1.0 - gain - loss)];
                let terms =
                    counts.map(|(count, chance)| f64::from(count) * chance.ln() - ln_factorial(count));
                let chance = (ln_factorial(200) + terms.iter().sum::<f64>()).exp();
                let Estimate { low, high, .. } = change(gained, lost, 200);
                too_high += if low > gain - loss { chance } else { 0.0 };
                too_low += if high < gain - loss { chance } else { 0.0 };
            }
            assert!(too_high < 0.03 && (0.03..0.06).contains(&(too_high + too_low)), "{too_high} {too_low}");
        }
    }

    #[test]
    fn three_copies_of_a_scenario_are_worth_one() {
        let copies = (0..3).flat_map(|scenario| {
            (0..10).map(move |seed| Observation { scenario, seed, value: (seed % 2) as f64 })
        });
        assert_eq!(design_effect(copies.clone()), 3.0);
        assert_eq!(design_effect(copies.take(10)), 1.0);
    }

    #[test]
    fn a_ratio_with_denominators_of_one_is_a_mean_with_its_standard_error() {
        let estimate = |first: f64, second: f64| {
            estimate_ratio(&[
                Ratio { numerator: 9.0, denominator: first },
                Ratio { numerator: 11.0, denominator: second },
            ])
        };
        assert_eq!(estimate(1.0, 1.0), Some(Estimate { value: 10.0, low: 10.0 - Z, high: 10.0 + Z }));
        assert_eq!(estimate(1.0, 0.0), Some(Estimate { value: 20.0, low: 0.0, high: f64::INFINITY }));
        assert_eq!(estimate(0.0, 0.0), None);
    }
}
