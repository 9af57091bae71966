//! One storm, drawn call by call along the forecast, with a leaning to the questions that are most open.

use std::collections::HashMap;

use super::course::{Course, Question, SLOTS};
use super::{Choice, Forecast, Sequel, Step};
use crate::Fault;
use crate::fault::mix;

/// Most clients give up after this many failures of one call.
const PATIENCE: usize = 3;
/// Of a longer task, about this many calls are struck.
const STEPS_STRUCK: f64 = 12.0;

/// A fault that changes the course of a run: its step, and how many failures of that call come before it.
type Pivot = Option<(usize, usize)>;

pub(super) struct Draft<'a> {
    forecast: &'a Forecast,
    random: u64,
    course: Course<'a>,
    is_asked: Vec<bool>,
    retries: usize,
    has_written: bool,
}

impl<'a> Draft<'a> {
    pub(super) fn new(forecast: &'a Forecast, random: u64) -> Self {
        let (course, is_asked) = (Course::default(), vec![false; SLOTS]);
        Self { forecast, random, course, is_asked, retries: 0, has_written: false }
    }

    /// Its faults, and the questions that they are expected to answer.
    pub(super) fn write(mut self) -> (Vec<Fault>, Vec<Question>) {
        let crash = self.place(Sequel::Restarts, 0.5);
        let crashes = [crash, crash.and(self.place(Sequel::Restarts, 0.7))];
        let (limp, stop) = (self.place(Sequel::Limps, 0.4), self.place(Sequel::Ends, 0.3));
        let outage = self.place(Sequel::Retries, 0.12).map(|(at, _)| (at, PATIENCE));

        let (steps, mut faults, mut counts) = (&self.forecast.steps, Vec::new(), HashMap::new());
        let (mut at, mut reached) = (0, 0);
        while let Some(step) = steps.get(at) {
            if step.done_once && at < reached && self.course.tries.is_empty() {
                at += 1;
                continue;
            }
            reached = reached.max(at + 1);
            let nth = *counts.entry(step.tool).and_modify(|count| *count += 1).or_insert(1);
            let crash = crashes.get(self.course.crashes).copied().flatten();
            let due = self.due(
                at,
                [
                    (crash, Sequel::Restarts),
                    (limp.filter(|_| !self.course.limps && self.course.crashes == 0), Sequel::Limps),
                    (stop.filter(|_| crash.is_none()), Sequel::Ends),
                    (outage.filter(|_| crash.is_none()), Sequel::Retries),
                ],
            );
            let chosen = self.choose(step, due);
            self.has_written |= step.writes;
            let Some(choice) = chosen else {
                self.course.tries.clear();
                at += 1;
                continue;
            };
            self.course.questions(step, choice, |question| self.is_asked[question.slot] = true);
            self.course.take(step, choice);
            let placed = |nth| Fault { nth, ..choice.fault.clone() };
            faults.push(placed(nth));
            match choice.sequel {
                Sequel::Retries if self.course.tries.len() >= PATIENCE => {
                    // Some agents are more patient.
                    let more = if self.draw() < 0.5 { 3 } else { 0 };
                    faults.extend((1..=more).map(|further| placed(nth + further)));
                    break;
                }
                Sequel::Ends => break,
                Sequel::Retries => self.retries += 1,
                Sequel::Restarts => at = 0,
                Sequel::GoesOn | Sequel::Limps => at += 1,
            }
        }
        let finished = at == steps.len() && !self.course.limps;
        (faults, self.course.close(finished))
    }

    /// With this `chance`, a place for a fault with this `sequel`. A later step leaves room for more before it.
    fn place(&mut self, sequel: Sequel, chance: f64) -> Pivot {
        let weight = |(at, step): (usize, &Step)| {
            let fitting = step.choices.iter().filter(|choice| choice.strikes && choice.sequel == sequel);
            let odds = fitting.map(|choice| choice.odds).fold(0.0, f64::max);
            odds * odds * (at + 1) as f64
        };
        let weights: Vec<f64> = self.forecast.steps.iter().enumerate().map(weight).collect();
        Some((self.pick(&weights, chance)?, usize::from(self.draw() < 0.35)))
    }

    /// What the first of `pivots` that is at this step calls for now.
    fn due(&self, at: usize, pivots: [(Pivot, Sequel); 4]) -> Option<Sequel> {
        pivots.into_iter().find_map(|(pivot, sequel)| {
            let (_, failures) = pivot.filter(|(step, _)| *step == at)?;
            let is_early = self.course.tries.len() < failures && self.retries < self.forecast.room;
            Some(if is_early { Sequel::Retries } else { sequel })
        })
    }

    fn choose(&mut self, step: &'a Step, due: Option<Sequel>) -> Option<&'a Choice> {
        let is_first_try = self.course.tries.is_empty();
        if due.is_none() && is_first_try && self.draw() * self.forecast.steps.len() as f64 > STEPS_STRUCK {
            return None;
        }
        let fits = |choice: &Choice| match choice.sequel {
            _ if !(choice.strikes || (self.has_written && choice.fault.kind.name() == "stale-read")) => false,
            Sequel::Retries if self.retries >= self.forecast.room => false,
            sequel if due.is_some() => due == Some(sequel),
            Sequel::Retries => self.course.tries.len() + 1 < PATIENCE,
            sequel => sequel == Sequel::GoesOn,
        };
        let weight = |choice: &Choice| {
            let mut worth = 0.0;
            if fits(choice) {
                self.course.questions(step, choice, |question| {
                    worth += if self.is_asked[question.slot] { 0.0 } else { self.forecast.worth(&question) };
                });
            }
            worth * worth
        };
        let weights: Vec<f64> = step.choices.iter().map(weight).collect();
        let best = weights.iter().copied().fold(0.0, f64::max);
        let eagerness = if is_first_try { 1.0 } else { 0.8 };
        let chance = if due.is_some() { 1.0 } else { eagerness * best / (best + 0.02) };
        self.pick(&weights, chance).map(|index| &step.choices[index])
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
