//! The planner's measure of coverage: which situations a series of faults puts an agent in.

use super::{ExpectedCall, FaultOption, Reaction};
use crate::fault::mix;

/// Goals are identified by a hash into this many slots.
pub(super) const SLOTS: usize = 1 << 14;

/// A situation that is worth putting an agent in, such as "a lost reply, on the retry of a throttled payment".
#[derive(Clone, Copy)]
pub(super) struct CoverageGoal {
    pub(super) slot: usize,
    pub(super) weight: f64,
    /// Whether it tests for skipped work, which shows only if the agent goes on to report the task done.
    needs_finish: bool,
}

/// The sorts of goal. A sort's number is part of each goal's hash, so the order decides which goals share a slot.
#[derive(Clone, Copy)]
enum GoalSort {
    /// A kind of fault, anywhere.
    Kind,
    /// A variant of a kind, anywhere.
    Variant,
    /// A kind at the first attempt of a call to some tool.
    KindAtTool,
    /// A kind at the first attempt of one particular request.
    KindAtRequest,
    /// A kind at a retry, after some kind of failure.
    KindAfterFailure,
    /// A class of fault at a retry, after some series of classes of failure.
    ClassAfterFailures,
    /// A kind at some tool, after some earlier fault of the run.
    KindAfterEarlierFault,
    /// A class of fault, after some earlier fault of the run.
    ClassAfterEarlierFault,
}

impl GoalSort {
    /// Whether each goal of this sort has a second one, which tests that the agent does not skip the call's work.
    fn tests_skipped_work(self) -> bool {
        matches!(
            self,
            Self::KindAtTool | Self::KindAtRequest | Self::KindAfterFailure | Self::ClassAfterFailures
        )
    }
}

/// Something that the agent has been through earlier in the run.
struct EarlierFault {
    /// 0 for any failed call, N for the Nth crash, and otherwise the fault's `kind_key`.
    key: u64,
    /// How much it may have changed the agent's state.
    weight: f64,
}

/// The faults of one run so far, planned or real, and the goals that they cover.
#[derive(Default)]
pub(super) struct FaultHistory<'a> {
    /// The failures in a row of the current call.
    pub(super) failures: Vec<&'a FaultOption>,
    pub(super) crashes: usize,
    /// Whether some fault has made the task impossible to finish.
    pub(super) cannot_finish: bool,
    /// Each key appears once.
    earlier: Vec<EarlierFault>,
    covered: Vec<CoverageGoal>,
}

impl<'a> FaultHistory<'a> {
    /// Passes `visit` each goal that `option` would cover if it struck `call` next.
    pub(super) fn for_each_goal(
        &self,
        call: &ExpectedCall,
        option: &FaultOption,
        mut visit: impl FnMut(CoverageGoal),
    ) {
        let is_already_done = call.writes && self.failures.iter().any(|failure| failure.takes_effect);
        let may_be_skipped =
            matches!(option.reaction, Reaction::Retries | Reaction::Continues) && !is_already_done;
        let mut goal = |sort: GoalSort, keys: [u64; 3], weight: f64| {
            let weight = weight * option.weight * if self.cannot_finish { 0.6 } else { 1.0 };
            let hash = keys.into_iter().fold(mix(sort as u64, 0), mix);
            visit(CoverageGoal { slot: hash as usize % SLOTS, weight, needs_finish: false });
            if sort.tests_skipped_work() && may_be_skipped {
                visit(CoverageGoal {
                    slot: (hash >> 32) as usize % SLOTS,
                    weight: weight * 2.5,
                    needs_finish: true,
                });
            }
        };
        goal(GoalSort::Kind, [option.kind_key, 0, 0], 1.75);
        goal(GoalSort::Variant, [option.variant_key, 0, 0], 0.3);
        match self.failures.last() {
            None => {
                goal(GoalSort::KindAtTool, [option.kind_key, call.tool_hash, 0], 1.0);
                goal(GoalSort::KindAtRequest, [option.kind_key, call.request_hash, 0], 0.6);
            }
            Some(last) => {
                let weight = last.weight * if last.kind_key == option.kind_key { 1.5 } else { 0.5 };
                goal(GoalSort::KindAfterFailure, [option.kind_key, call.tool_hash, last.kind_key], weight);
                let classes = self.failures.iter().fold(0, |hash, failure| mix(hash, failure.class_key));
                goal(GoalSort::ClassAfterFailures, [option.class_key, call.tool_hash, classes], 0.55);
            }
        }
        for &EarlierFault { key, weight } in &self.earlier {
            goal(GoalSort::KindAfterEarlierFault, [option.kind_key, call.tool_hash, key], 0.025 * weight);
            goal(GoalSort::ClassAfterEarlierFault, [option.class_key, 0, key], 0.65 * weight);
        }
    }

    /// Records that `option` struck `call`.
    pub(super) fn record(&mut self, call: &ExpectedCall, option: &'a FaultOption) {
        let mut covered = std::mem::take(&mut self.covered);
        self.for_each_goal(call, option, |goal| covered.push(goal));
        self.covered = covered;
        self.cannot_finish |= option.reaction == Reaction::CannotFinish;
        let key = match option.reaction {
            Reaction::Restarts => {
                // A restart does the work again, which hides anything that was skipped.
                self.covered.retain(|goal| !goal.needs_finish);
                self.crashes += 1;
                self.crashes as u64
            }
            Reaction::Retries if option.class_key != option.kind_key => 0,
            _ => option.kind_key,
        };
        if self.earlier.iter().all(|earlier| earlier.key != key) {
            let weight = if option.reaction == Reaction::Continues { 0.3 } else { 1.0 };
            self.earlier.push(EarlierFault { key, weight });
        }
        if option.reaction == Reaction::Retries { self.failures.push(option) } else { self.failures.clear() }
    }

    /// The goals that the whole run covers, once each. `finished` says whether the agent finished the task.
    pub(super) fn into_goals(mut self, finished: bool) -> Vec<CoverageGoal> {
        self.covered.retain(|goal| finished || !goal.needs_finish);
        self.covered.sort_by_key(|goal| goal.slot);
        self.covered.dedup_by_key(|goal| goal.slot);
        self.covered
    }
}
