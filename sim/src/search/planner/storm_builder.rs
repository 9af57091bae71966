//! Drafts one storm. It walks through the expected calls, and at each draws a fault, favouring the newest goals.

use std::collections::HashMap;

use super::fault_history::{CoverageGoal, FaultHistory, SLOTS};
use super::{ExpectedCall, FaultOption, Reaction, StormPlanner};
use crate::fault::mix;
use crate::{Fault, FaultKind};

/// Most clients give up after this many failures of one call.
const MAX_FAILURES_PER_CALL: usize = 3;
/// In a long task, about this many calls are struck.
const CALLS_STRUCK: f64 = 12.0;

/// A drafted storm.
pub(super) struct Storm {
    pub(super) faults: Vec<Fault>,
    /// The goals that those faults are expected to cover.
    pub(super) goals: Vec<CoverageGoal>,
}

/// The planned position of a fault that changes the course of the run, such as a crash.
#[derive(Clone, Copy)]
struct Pivot {
    /// The index of the expected call.
    call: usize,
    /// How many failures of that call come first.
    after_failures: usize,
    reaction: Reaction,
}

/// The pivots of one storm. They are placed first, and the other faults are drawn around them.
struct Pivots {
    /// The first and the second crash.
    crashes: [Option<Pivot>; 2],
    /// A fault after which the task cannot be finished.
    obstacle: Option<Pivot>,
    /// A fault that ends the agent's work.
    ending: Option<Pivot>,
    /// A call that keeps failing until the agent gives up.
    outage: Option<Pivot>,
}

/// The state of one storm while it is drafted.
pub(super) struct StormBuilder<'a> {
    planner: &'a StormPlanner,
    /// The state of the pseudo-random generator.
    random: u64,
    history: FaultHistory<'a>,
    /// For each slot, whether this storm covers that goal already.
    is_covered: Vec<bool>,
    /// How many retries the faults so far will cause.
    retries: usize,
    has_written: bool,
}

impl<'a> StormBuilder<'a> {
    pub(super) fn new(planner: &'a StormPlanner, random: u64) -> Self {
        Self {
            planner,
            random,
            history: FaultHistory::default(),
            is_covered: vec![false; SLOTS],
            retries: 0,
            has_written: false,
        }
    }

    pub(super) fn build(mut self) -> Storm {
        let pivots = self.place_pivots();
        let calls = &self.planner.calls;
        let mut faults = Vec::new();
        let mut calls_per_tool = HashMap::new();
        let mut index = 0;
        // How many of the expected calls have been reached, before or after a restart.
        let mut reached = 0;
        while let Some(call) = calls.get(index) {
            if call.skipped_after_restart && index < reached && self.history.failures.is_empty() {
                index += 1;
                continue;
            }
            reached = reached.max(index + 1);
            let nth = *calls_per_tool.entry(call.tool_hash).and_modify(|count| *count += 1).or_insert(1);
            let chosen = self.choose(call, self.due_reaction(index, &pivots));
            self.has_written |= call.writes;
            let Some(option) = chosen else {
                self.history.failures.clear();
                index += 1;
                continue;
            };
            self.history.for_each_goal(call, option, |goal| self.is_covered[goal.slot] = true);
            self.history.record(call, option);
            let fault_at = |nth| Fault { nth, ..option.fault.clone() };
            faults.push(fault_at(nth));
            match option.reaction {
                Reaction::Retries if self.history.failures.len() >= MAX_FAILURES_PER_CALL => {
                    // Half of the outages last longer, for the agents that retry more often.
                    if self.draw() < 0.5 {
                        faults.extend((nth + 1..=nth + 3).map(fault_at));
                    }
                    break;
                }
                Reaction::Ends => break,
                Reaction::Retries => self.retries += 1,
                Reaction::Restarts => index = 0,
                Reaction::Continues | Reaction::CannotFinish => index += 1,
            }
        }
        let finished = index == calls.len() && !self.history.cannot_finish;
        Storm { faults, goals: self.history.into_goals(finished) }
    }

    fn place_pivots(&mut self) -> Pivots {
        let first_crash = self.place_pivot(Reaction::Restarts, 0.3);
        let second_crash = self.place_pivot(Reaction::Restarts, 0.7);
        Pivots {
            crashes: if first_crash.is_some() { [first_crash, second_crash] } else { [None, None] },
            obstacle: self.place_pivot(Reaction::CannotFinish, 0.4),
            ending: self.place_pivot(Reaction::Ends, 0.24),
            outage: self
                .place_pivot(Reaction::Retries, 0.12)
                .map(|pivot| Pivot { after_failures: MAX_FAILURES_PER_CALL, ..pivot }),
        }
    }

    /// With probability `chance`, picks a call for a fault with this `reaction`. Later calls are favoured, because they
    /// leave room for more faults before them.
    fn place_pivot(&mut self, reaction: Reaction, chance: f64) -> Option<Pivot> {
        let weight = |(index, call): (usize, &ExpectedCall)| {
            let fitting = call.options.iter().filter(|option| option.strikes && option.reaction == reaction);
            let best = fitting.map(|option| option.weight).fold(0.0, f64::max);
            best * best * (index + 1) as f64 * ((index + 1) as f64).sqrt()
        };
        let weights: Vec<f64> = self.planner.calls.iter().enumerate().map(weight).collect();
        let call = self.pick(&weights, chance)?;
        Some(Pivot { call, after_failures: usize::from(self.draw() < 0.65), reaction })
    }

    /// The reaction that the fault at the call `index` must cause, if a pivot is there.
    fn due_reaction(&self, index: usize, pivots: &Pivots) -> Option<Reaction> {
        let history = &self.history;
        let next_crash = pivots.crashes.get(history.crashes).copied().flatten();
        let is_obstacle_open = !history.cannot_finish && history.crashes == 0;
        let obstacle = if is_obstacle_open { pivots.obstacle } else { None };
        // The run must not end while a crash is still to come.
        let active = if next_crash.is_some() {
            [next_crash, obstacle, None]
        } else {
            [obstacle, pivots.ending, pivots.outage]
        };
        let pivot = active.into_iter().flatten().find(|pivot| pivot.call == index)?;
        let must_fail_first =
            history.failures.len() < pivot.after_failures && self.retries < self.planner.max_retries;
        Some(if must_fail_first { Reaction::Retries } else { pivot.reaction })
    }

    /// Draws a fault for `call`, or none. If a reaction is `due`, only faults that cause it are drawn.
    fn choose(&mut self, call: &'a ExpectedCall, due: Option<Reaction>) -> Option<&'a FaultOption> {
        let is_first_try = self.history.failures.is_empty();
        if due.is_none() && is_first_try && self.draw() * self.planner.calls.len() as f64 > CALLS_STRUCK {
            return None;
        }
        let weight = |option: &FaultOption| {
            let value = if self.is_usable(option, due) { self.new_value(call, option) } else { 0.0 };
            value * value
        };
        let weights: Vec<f64> = call.options.iter().map(weight).collect();
        // The less there is to gain at this call, the likelier it is to be left alone.
        let best = weights.iter().copied().fold(0.0, f64::max);
        let eagerness = if is_first_try { 1.0 } else { 0.8 };
        let chance = if due.is_some() { 1.0 } else { eagerness * best / (best + 0.02) };
        self.pick(&weights, chance).map(|index| &call.options[index])
    }

    /// Whether `option` can be the next fault. Away from the pivots, only faults that let the agent go on are used.
    fn is_usable(&self, option: &FaultOption, due: Option<Reaction>) -> bool {
        let can_strike = option.strikes || (self.has_written && option.fault.kind == FaultKind::StaleRead);
        let is_retry = option.reaction == Reaction::Retries;
        if !can_strike || (is_retry && self.retries >= self.planner.max_retries) {
            return false;
        }
        match due {
            Some(due) => option.reaction == due,
            None if is_retry => self.history.failures.len() + 1 < MAX_FAILURES_PER_CALL,
            None => option.reaction == Reaction::Continues,
        }
    }

    /// The value of the goals that `option` would cover at `call`, and that this storm does not cover yet.
    fn new_value(&self, call: &ExpectedCall, option: &FaultOption) -> f64 {
        let mut value = 0.0;
        self.history.for_each_goal(call, option, |goal| {
            if !self.is_covered[goal.slot] {
                value += self.planner.value_of(&goal);
            }
        });
        value
    }

    /// With probability `chance`, picks an index in proportion to `weights`. One draw decides both.
    fn pick(&mut self, weights: &[f64], chance: f64) -> Option<usize> {
        let drawn = self.draw();
        if drawn >= chance {
            return None;
        }
        let mut remaining = drawn / chance * weights.iter().sum::<f64>();
        weights.iter().position(|weight| {
            remaining -= weight;
            remaining < 0.0
        })
    }

    /// A pseudo-random number that is at least 0 and below 1.
    fn draw(&mut self) -> f64 {
        self.random = mix(self.random, 1);
        (self.random >> 11) as f64 / (1_u64 << 53) as f64
    }
}
