//! One storm, drawn call by call along the forecast, with a leaning to the questions that are most open.

use std::collections::HashMap;

use super::fault_history::{CoverageGoal, FaultHistory, SLOTS};
use super::{ExpectedCall, FaultOption, Reaction, StormPlanner};
use crate::Fault;
use crate::fault::mix;

/// Most clients give up after this many failures of one call.
const MAX_FAILURES_PER_CALL: usize = 3;
/// Of a longer task, about this many calls are struck.
const CALLS_STRUCK: f64 = 12.0;

/// A fault that changes the course of a run: its step, and how many failures of that call come before it.
type Pivot = Option<(usize, usize)>;

pub(super) struct StormBuilder<'a> {
    planner: &'a StormPlanner,
    random: u64,
    history: FaultHistory<'a>,
    is_covered: Vec<bool>,
    retries: usize,
    has_written: bool,
}

impl<'a> StormBuilder<'a> {
    pub(super) fn new(forecast: &'a StormPlanner, random: u64) -> Self {
        let (course, is_asked) = (FaultHistory::default(), vec![false; SLOTS]);
        Self {
            planner: forecast,
            random,
            history: course,
            is_covered: is_asked,
            retries: 0,
            has_written: false,
        }
    }

    /// Its faults, and the questions that they are expected to answer.
    pub(super) fn build(mut self) -> (Vec<Fault>, Vec<CoverageGoal>) {
        let crash = self.place_pivot(Reaction::Restarts, 0.5);
        let crashes = [crash, crash.and(self.place_pivot(Reaction::Restarts, 0.7))];
        let (limp, stop) =
            (self.place_pivot(Reaction::CannotFinish, 0.4), self.place_pivot(Reaction::Ends, 0.3));
        let outage = self.place_pivot(Reaction::Retries, 0.12).map(|(at, _)| (at, MAX_FAILURES_PER_CALL));

        let (steps, mut faults, mut counts) = (&self.planner.calls, Vec::new(), HashMap::new());
        let (mut at, mut reached) = (0, 0);
        while let Some(step) = steps.get(at) {
            if step.skipped_after_restart && at < reached && self.history.failures.is_empty() {
                at += 1;
                continue;
            }
            reached = reached.max(at + 1);
            let nth = *counts.entry(step.tool_hash).and_modify(|count| *count += 1).or_insert(1);
            let crash = crashes.get(self.history.crashes).copied().flatten();
            let due = self.due_reaction(
                at,
                [
                    (crash, Reaction::Restarts),
                    (
                        limp.filter(|_| !self.history.cannot_finish && self.history.crashes == 0),
                        Reaction::CannotFinish,
                    ),
                    (stop.filter(|_| crash.is_none()), Reaction::Ends),
                    (outage.filter(|_| crash.is_none()), Reaction::Retries),
                ],
            );
            let chosen = self.choose(step, due);
            self.has_written |= step.writes;
            let Some(choice) = chosen else {
                self.history.failures.clear();
                at += 1;
                continue;
            };
            self.history.for_each_goal(step, choice, |question| self.is_covered[question.slot] = true);
            self.history.record(step, choice);
            let placed = |nth| Fault { nth, ..choice.fault.clone() };
            faults.push(placed(nth));
            match choice.reaction {
                Reaction::Retries if self.history.failures.len() >= MAX_FAILURES_PER_CALL => {
                    // Some agents are more patient.
                    let more = if self.draw() < 0.5 { 3 } else { 0 };
                    faults.extend((1..=more).map(|further| placed(nth + further)));
                    break;
                }
                Reaction::Ends => break,
                Reaction::Retries => self.retries += 1,
                Reaction::Restarts => at = 0,
                Reaction::Continues | Reaction::CannotFinish => at += 1,
            }
        }
        let finished = at == steps.len() && !self.history.cannot_finish;
        (faults, self.history.into_goals(finished))
    }

    /// With this `chance`, a place for a fault with this `sequel`. A later step leaves room for more before it.
    fn place_pivot(&mut self, sequel: Reaction, chance: f64) -> Pivot {
        let weight = |(at, step): (usize, &ExpectedCall)| {
            let fitting = step.options.iter().filter(|choice| choice.strikes && choice.reaction == sequel);
            let odds = fitting.map(|choice| choice.weight).fold(0.0, f64::max);
            odds * odds * (at + 1) as f64
        };
        let weights: Vec<f64> = self.planner.calls.iter().enumerate().map(weight).collect();
        Some((self.pick(&weights, chance)?, usize::from(self.draw() < 0.35)))
    }

    /// What the first of `pivots` that is at this step calls for now.
    fn due_reaction(&self, at: usize, pivots: [(Pivot, Reaction); 4]) -> Option<Reaction> {
        pivots.into_iter().find_map(|(pivot, sequel)| {
            let (_, failures) = pivot.filter(|(step, _)| *step == at)?;
            let is_early = self.history.failures.len() < failures && self.retries < self.planner.max_retries;
            Some(if is_early { Reaction::Retries } else { sequel })
        })
    }

    fn choose(&mut self, step: &'a ExpectedCall, due: Option<Reaction>) -> Option<&'a FaultOption> {
        let is_first_try = self.history.failures.is_empty();
        if due.is_none() && is_first_try && self.draw() * self.planner.calls.len() as f64 > CALLS_STRUCK {
            return None;
        }
        let fits = |choice: &FaultOption| match choice.reaction {
            _ if !(choice.strikes || (self.has_written && choice.fault.kind.name() == "stale-read")) => false,
            Reaction::Retries if self.retries >= self.planner.max_retries => false,
            sequel if due.is_some() => due == Some(sequel),
            Reaction::Retries => self.history.failures.len() + 1 < MAX_FAILURES_PER_CALL,
            sequel => sequel == Reaction::Continues,
        };
        let weight = |choice: &FaultOption| {
            let mut worth = 0.0;
            if fits(choice) {
                self.history.for_each_goal(step, choice, |question| {
                    worth +=
                        if self.is_covered[question.slot] { 0.0 } else { self.planner.value_of(&question) };
                });
            }
            worth * worth
        };
        let weights: Vec<f64> = step.options.iter().map(weight).collect();
        let best = weights.iter().copied().fold(0.0, f64::max);
        let eagerness = if is_first_try { 1.0 } else { 0.8 };
        let chance = if due.is_some() { 1.0 } else { eagerness * best / (best + 0.02) };
        self.pick(&weights, chance).map(|index| &step.options[index])
    }

    /// With this `chance`, the position of one of the `weights`.
    fn pick(&mut self, weights: &[f64], chance: f64) -> Option<usize> {
        let share = Some(self.draw()).filter(|drawn| *drawn < chance)? / chance;
        let mut left = share * weights.iter().sum::<f64>();
        weights.iter().position(|weight| {
            left -= weight;
            left < 0.0
        })
    }

    /// From 0 up to 1.
    fn draw(&mut self) -> f64 {
        self.random = mix(self.random, 1);
        (self.random >> 11) as f64 / (1_u64 << 53) as f64
    }
}
