//! Counts the use of language models over many runs.

use std::collections::HashSet;

use dryworld_harness::Meter;
use dryworld_sim::{Event, Run};

/// The total use of language models by a set of runs: calls, tokens and cost.
#[derive(Default)]
pub struct ModelUsage {
    /// The calls, tokens and spend. It includes the extra runs, such as those for shrinking, since they cost money too.
    pub meter: Meter,
    /// Whether any run called a model.
    pub called: bool,
    /// How many runs shared none of their model answers with an earlier run.
    pub independent_samples: u64,
    /// The ids of all model answers so far.
    seen_answers: HashSet<u64>,
}

impl ModelUsage {
    /// Adds `run`, which counts as a sample only if `is_counted`. Runs must be added in order, so that the count does
    /// not depend on which of two parallel runs asked the model first.
    pub(crate) fn count(&mut self, run: &Run, is_counted: bool) {
        self.called =
            self.called || run.recording.events.iter().any(|event| matches!(event, Event::Prompt { .. }));
        let mut is_independent = !run.model_answer_ids.is_empty();
        for id in &run.model_answer_ids {
            if !self.seen_answers.insert(*id) {
                is_independent = false;
            }
        }
        if is_independent && is_counted {
            self.independent_samples += 1;
        }
    }

    /// The total cost with its currency, if every model that was used has a price.
    pub fn cost(&self) -> Option<String> {
        if self.meter.unpriced.is_some() {
            return None;
        }
        self.meter.spend.map(|spend| spend.to_string())
    }
}
