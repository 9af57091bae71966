//! Chooses which failed attempts get a repro file.

use std::collections::BTreeMap;

use dryworld_sim::{Repro, Run};

use super::Attempt;

/// The repros of failed attempts: one for each scenario and each invariant that it violated. Of several failed
/// attempts, the one with the lowest id is kept, so the choice does not depend on the order in which workers
/// finish.
#[derive(Default)]
pub struct AttemptRepros {
    by_name: BTreeMap<String, AttemptRepro>,
}

/// The repro of one failed attempt.
pub struct AttemptRepro {
    /// The name for its file: `SCENARIO-INVARIANT`.
    pub name: String,
    /// The attempt's id.
    pub attempt_id: String,
    /// What `dryworld replay` needs.
    pub repro: Repro,
}

impl AttemptRepros {
    /// Considers `attempt`, which was judged from `run`. Attempts without the plan get no repro, and nor do failures
    /// that no invariant found, such as a grader's.
    pub fn add(&mut self, attempt: &Attempt, run: &Run) {
        let Some(failure) = attempt.failure() else { return };
        if attempt.is_unguarded() || run.violation(&failure.rule).is_none() {
            return;
        }
        let name = format!("{}-{}", attempt.scenario, failure.rule);
        if self.by_name.get(&name).is_none_or(|kept| attempt.id < kept.attempt_id) {
            let repro = Repro::of(run, &failure.rule);
            self.by_name.insert(name.clone(), AttemptRepro { name, attempt_id: attempt.id.clone(), repro });
        }
    }

    /// The repros that were kept, sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = &AttemptRepro> {
        self.by_name.values()
    }
}
