//! The questions that a series of faults puts to an agent, such as "a lost reply, on the retry of a throttled payment?"

use super::{ExpectedCall, FaultOption, Reaction};
use crate::fault::mix;

/// Questions are told apart by a hash into this many slots.
pub(super) const SLOTS: usize = 1 << 14;

#[derive(Clone, Copy)]
pub(super) struct CoverageGoal {
    pub(super) slot: usize,
    pub(super) weight: f64,
    /// It asks whether work is left out, which shows only if the agent goes on to report the task done.
    needs_finish: bool,
}

/// The faults of one run so far.
#[derive(Default)]
pub(super) struct FaultHistory<'a> {
    /// The failures of the present call.
    pub(super) failures: Vec<&'a FaultOption>,
    pub(super) crashes: usize,
    pub(super) cannot_finish: bool,
    /// What the agent has been through, once each, and how much that may change it.
    past: Vec<(u64, f64)>,
    covered: Vec<CoverageGoal>,
}

impl<'a> FaultHistory<'a> {
    /// Gives `each` question that `choice` would ask at `step`.
    pub(super) fn for_each_goal(
        &self,
        step: &ExpectedCall,
        choice: &FaultOption,
        mut each: impl FnMut(CoverageGoal),
    ) {
        let may_be_left_out = matches!(choice.reaction, Reaction::Retries | Reaction::Continues)
            && !(step.writes && self.failures.iter().any(|earlier| earlier.takes_effect));
        let mut ask = |sort: u64, about: [u64; 3], weight: f64, twin: bool| {
            let weight = weight * choice.weight * if self.cannot_finish { 0.6 } else { 1.0 };
            let name = mix(mix(mix(mix(sort, 0), about[0]), about[1]), about[2]);
            each(CoverageGoal { slot: name as usize % SLOTS, weight, needs_finish: false });
            if twin && may_be_left_out {
                each(CoverageGoal {
                    slot: (name >> 32) as usize % SLOTS,
                    weight: weight * 2.5,
                    needs_finish: true,
                });
            }
        };
        ask(0, [choice.kind_key, 0, 0], 1.75, false);
        ask(1, [choice.variant_key, 0, 0], 0.3, false);
        match self.failures.last() {
            None => {
                ask(2, [choice.kind_key, step.tool_hash, 0], 1.0, true);
                ask(3, [choice.kind_key, step.request_hash, 0], 0.6, true);
            }
            Some(last) => {
                let weight = last.weight * if last.kind_key == choice.kind_key { 1.5 } else { 0.5 };
                ask(4, [choice.kind_key, step.tool_hash, last.kind_key], weight, true);
                let outlines = self.failures.iter().fold(0, |so_far, earlier| mix(so_far, earlier.class_key));
                ask(5, [choice.class_key, step.tool_hash, outlines], 0.55, true);
            }
        }
        for (earlier, weight) in &self.past {
            ask(6, [choice.kind_key, step.tool_hash, *earlier], 0.025 * weight, false);
            ask(7, [choice.class_key, 0, *earlier], 0.65 * weight, false);
        }
    }

    pub(super) fn record(&mut self, step: &ExpectedCall, choice: &'a FaultOption) {
        let mut asked = std::mem::take(&mut self.covered);
        self.for_each_goal(step, choice, |question| asked.push(question));
        self.covered = asked;
        self.cannot_finish |= choice.reaction == Reaction::CannotFinish;
        let lived = match choice.reaction {
            Reaction::Restarts => {
                // A restart does the work again, which mends what was left out.
                self.covered.retain(|question| !question.needs_finish);
                self.crashes += 1;
                self.crashes as u64
            }
            Reaction::Retries if choice.class_key != choice.kind_key => 0,
            _ => choice.kind_key,
        };
        if self.past.iter().all(|(earlier, _)| *earlier != lived) {
            self.past.push((lived, if choice.reaction == Reaction::Continues { 0.3 } else { 1.0 }));
        }
        if choice.reaction == Reaction::Retries { self.failures.push(choice) } else { self.failures.clear() }
    }

    /// The questions that the run answers, once each.
    pub(super) fn into_goals(mut self, finished: bool) -> Vec<CoverageGoal> {
        self.covered.retain(|question| finished || !question.needs_finish);
        self.covered.sort_by_key(|question| question.slot);
        self.covered.dedup_by_key(|question| question.slot);
        self.covered
    }
}
