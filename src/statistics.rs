//! Intervals: for a rate, for runs that are paired by seed, and for runs of several scenarios that share a seed.

/// For 95% of a normal distribution.
pub(crate) const Z: f64 = 1.959_964;
const BISECTIONS: usize = 50;

/// An estimate, and the ends of its 95% interval.
pub(crate) type Estimate = [f64; 3];

/// Wilson's score interval, which stays sound at none and at all. `runs` must be above 0.
pub(crate) fn wilson(hits: u64, runs: u64) -> Estimate {
    wilson_of_share(hits as f64 / runs as f64, runs as f64)
}

/// The same, for a sample that is worth `runs` independent ones.
pub(crate) fn wilson_of_share(share: f64, runs: f64) -> Estimate {
    let (middle, spread) = (
        share + Z * Z / (2.0 * runs),
        Z * (share * (1.0 - share) / runs + Z * Z / (4.0 * runs * runs)).sqrt(),
    );
    let [low, high] =
        [middle - spread, middle + spread].map(|end| (end / (1.0 + Z * Z / runs)).clamp(0.0, 1.0));
    [share, low.min(share), high.max(share)]
}

/// Pairs of runs, and in how many of them only the release, or only the baseline, did well.
/// The counts are of independent pairs, so they need not be whole.
#[derive(Clone, Copy)]
pub(crate) struct PairCounts {
    pub(crate) gained: f64,
    pub(crate) lost: f64,
    pub(crate) all: f64,
}

impl PairCounts {
    pub(crate) fn scaled(self, factor: f64) -> Self {
        Self { gained: self.gained * factor, lost: self.lost * factor, all: self.all * factor }
    }

    /// The change in the rate, with Tango's score interval, which stays sound when no pair differs.
    pub(crate) fn change(self, z: f64) -> Estimate {
        let Self { gained, lost, all } = self;
        let seen = (gained - lost) / all;
        let is_plausible = |change: f64| {
            let linear = (2.0 * all - gained + lost) * change - gained - lost;
            let root = (linear * linear + 8.0 * all * lost * change * (1.0 - change)).max(0.0).sqrt();
            // The likeliest chance of a loss, if this were the true change.
            let loss = (root - linear) / (4.0 * all);
            (gained - lost - all * change).powi(2) <= z * z * all * (2.0 * loss + change * (1.0 - change))
        };
        let end = |mut outside: f64| {
            let mut inside = seen;
            for _ in 0..BISECTIONS {
                let middle = inside.midpoint(outside);
                *(if is_plausible(middle) { &mut inside } else { &mut outside }) = middle;
            }
            inside
        };
        [seen, end(-1.0), end(1.0)]
    }
}

/// The width, in standard deviations, at which `looks` intervals together err no more often than one does at 95%.
pub(crate) fn z_for_multiple_tests(looks: usize) -> f64 {
    (Z * Z + 2.0 * (looks as f64).ln()).sqrt()
}

/// How many runs are worth one independent run, at least 1. A seed draws much the same faults in every scenario,
/// so their runs go together. Each value comes with the position of its scenario, and of its seed.
pub(crate) fn design_effect(values: impl Iterator<Item = (usize, usize, f64)> + Clone) -> f64 {
    let (mut scenarios, mut seeds) = (Vec::new(), Vec::new());
    for (scenario, seed, value) in values.clone() {
        scenarios.resize(scenarios.len().max(scenario + 1), (0.0, 0.0));
        seeds.resize(seeds.len().max(seed + 1), 0.0);
        let (sum, count) = &mut scenarios[scenario];
        (*sum, *count) = (*sum + value, *count + 1.0);
    }
    let mut apart = 0.0;
    for (scenario, seed, value) in values {
        let (sum, count) = scenarios[scenario];
        let residue: f64 = value - sum / count;
        seeds[seed] += residue;
        apart += residue * residue;
    }
    let together: f64 = seeds.iter().map(|sum| sum * sum).sum();
    if apart > 0.0 { (together / apart).max(1.0) } else { 1.0 }
}

/// One total over another, given both for each seed, with a normal interval. If only one seed counts, that has no ends.
pub(crate) fn ratio(seeds: &[(f64, f64)]) -> Option<Estimate> {
    let (over, under) = seeds.iter().fold((0.0, 0.0), |sums, seed| (sums.0 + seed.0, sums.1 + seed.1));
    let counting = seeds.iter().filter(|seed| seed.1 > 0.0).count();
    (counting > 0).then(|| {
        let (value, count) = (over / under, seeds.len() as f64);
        let squares: f64 = seeds.iter().map(|(over, under)| (over - value * under).powi(2)).sum();
        let spread =
            if counting > 1 { Z * (squares * count / (count - 1.0)).sqrt() / under } else { f64::INFINITY };
        [value, (value - spread).max(0.0), value + spread]
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(gained: u32, lost: u32, all: u32) -> Estimate {
        PairCounts { gained: gained.into(), lost: lost.into(), all: all.into() }.change(Z)
    }

    #[test]
    fn where_pairs_differ_one_way_only_the_far_end_is_wilsons() {
        for (lost, all) in [(0, 189), (3, 50), (50, 50)] {
            assert!((change(0, lost, all)[1] + wilson(lost.into(), all.into())[2]).abs() < 1e-9);
            assert!((change(lost, 0, all)[2] - wilson(lost.into(), all.into())[2]).abs() < 1e-9);
        }
        assert!(change(0, 0, 188)[1] < -0.02 && change(0, 0, 189)[1] > -0.02);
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
                let [_, low, high] = change(gained, lost, 200);
                too_high += if low > gain - loss { chance } else { 0.0 };
                too_low += if high < gain - loss { chance } else { 0.0 };
            }
            assert!(too_high < 0.03 && (0.03..0.06).contains(&(too_high + too_low)), "{too_high} {too_low}");
        }
    }

    #[test]
    fn copies_of_a_scenario_are_worth_one() {
        let copies = (0..3).flat_map(|scenario| (0..10).map(move |seed| (scenario, seed, (seed % 2) as f64)));
        assert_eq!(design_effect(copies.clone()), 3.0);
        assert_eq!(design_effect(copies.take(10)), 1.0);
    }

    #[test]
    fn a_ratio_over_ones_is_a_mean_with_its_usual_error() {
        assert_eq!(ratio(&[(9.0, 1.0), (11.0, 1.0)]), Some([10.0, 10.0 - Z, 10.0 + Z]));
        assert_eq!(ratio(&[(9.0, 1.0), (11.0, 0.0)]), Some([20.0, 0.0, f64::INFINITY]));
        assert_eq!(ratio(&[(9.0, 0.0), (11.0, 0.0)]), None);
    }
}
