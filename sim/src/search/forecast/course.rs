//! The questions that a series of faults puts to an agent, such as "a lost reply, on the retry of a throttled payment?"

use super::{Choice, Sequel, Step};
use crate::fault::mix;

/// Questions are told apart by a hash into this many slots.
pub(super) const SLOTS: usize = 1 << 14;

#[derive(Clone, Copy)]
pub(super) struct Question {
    pub(super) slot: usize,
    pub(super) weight: f64,
    /// It asks whether work is left out, which shows only if the agent goes on to report the task done.
    needs_finish: bool,
}

/// The faults of one run so far.
#[derive(Default)]
pub(super) struct Course<'a> {
    /// The failures of the present call.
    pub(super) tries: Vec<&'a Choice>,
    pub(super) crashes: usize,
    pub(super) limps: bool,
    /// What the agent has been through, once each, and how much that may change it.
    past: Vec<(u64, f64)>,
    asked: Vec<Question>,
}

impl<'a> Course<'a> {
    /// Gives `each` question that `choice` would ask at `step`.
    pub(super) fn questions(&self, step: &Step, choice: &Choice, mut each: impl FnMut(Question)) {
        let may_be_left_out = matches!(choice.sequel, Sequel::Retries | Sequel::GoesOn)
            && !(step.writes && self.tries.iter().any(|earlier| earlier.happens));
        let mut ask = |sort: u64, about: [u64; 3], weight: f64, twin: bool| {
            let weight = weight * choice.odds * if self.limps { 0.6 } else { 1.0 };
            let name = mix(mix(mix(mix(sort, 0), about[0]), about[1]), about[2]);
            each(Question { slot: name as usize % SLOTS, weight, needs_finish: false });
            if twin && may_be_left_out {
                each(Question {
                    slot: (name >> 32) as usize % SLOTS,
                    weight: weight * 2.5,
                    needs_finish: true,
                });
            }
        };
        ask(0, [choice.what, 0, 0], 1.75, false);
        ask(1, [choice.exactly, 0, 0], 0.3, false);
        match self.tries.last() {
            None => {
                ask(2, [choice.what, step.tool, 0], 1.0, true);
                ask(3, [choice.what, step.request, 0], 0.6, true);
            }
            Some(last) => {
                let weight = last.odds * if last.what == choice.what { 1.5 } else { 0.5 };
                ask(4, [choice.what, step.tool, last.what], weight, true);
                let outlines = self.tries.iter().fold(0, |so_far, earlier| mix(so_far, earlier.outline));
                ask(5, [choice.outline, step.tool, outlines], 0.55, true);
            }
        }
        for (earlier, weight) in &self.past {
            ask(6, [choice.what, step.tool, *earlier], 0.025 * weight, false);
            ask(7, [choice.outline, 0, *earlier], 0.65 * weight, false);
        }
    }

    pub(super) fn take(&mut self, step: &Step, choice: &'a Choice) {
        let mut asked = std::mem::take(&mut self.asked);
        self.questions(step, choice, |question| asked.push(question));
        self.asked = asked;
        self.limps |= choice.sequel == Sequel::Limps;
        let lived = match choice.sequel {
            Sequel::Restarts => {
                // A restart does the work again, which mends what was left out.
                self.asked.retain(|question| !question.needs_finish);
                self.crashes += 1;
                self.crashes as u64
            }
            Sequel::Retries if choice.outline != choice.what => 0,
            _ => choice.what,
        };
        if self.past.iter().all(|(earlier, _)| *earlier != lived) {
            self.past.push((lived, if choice.sequel == Sequel::GoesOn { 0.3 } else { 1.0 }));
        }
        if choice.sequel == Sequel::Retries { self.tries.push(choice) } else { self.tries.clear() }
    }

    /// The questions that the run answers, once each.
    pub(super) fn close(mut self, finished: bool) -> Vec<Question> {
        self.asked.retain(|question| finished || !question.needs_finish);
        self.asked.sort_by_key(|question| question.slot);
        self.asked.dedup_by_key(|question| question.slot);
        self.asked
    }
}
