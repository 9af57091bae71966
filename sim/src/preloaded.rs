//! What a run knows of preloading: that its agent had the run's clock, and which seed its randomness followed.

use dryworld_audit::Hash;
use serde::{Deserialize, Serialize};

use crate::{Faults, Scenario, Seed};

/// Says that the agent was preloaded. It is in no row, so it changes no head.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Preloaded {
    /// The text from which the agent's random numbers and ids follow.
    pub dice: String,
}

impl Preloaded {
    /// The dice of a new isolated run. The faults count too, since the runs of a search share one seed.
    pub fn for_run(scenario: &Scenario, seed: Seed, faults: &Faults) -> Self {
        let mut source = format!("{} {seed}", scenario.digest());
        if let Faults::Required(listed) | Faults::Optional(listed) = faults {
            source.extend(listed.iter().map(|saved| format!(" {}", saved.fault)));
        }
        Self::drawn_from(&source)
    }

    /// Other dice, for the repeat of this run that has this `number`. Repeat 0 has the same.
    pub fn for_repeat(&self, number: usize) -> Self {
        if number == 0 { self.clone() } else { Self::drawn_from(&format!("{} repeat {number}", self.dice)) }
    }

    /// The seed of one of the agent's lives. With one seed for all, a random key would outlive a crash.
    pub fn seed_of_life(&self, number: u64) -> String {
        format!("{} life {number}", self.dice)
    }

    fn drawn_from(source: &str) -> Self {
        Self { dice: Hash::of(source.as_bytes()).short().to_owned() }
    }
}
