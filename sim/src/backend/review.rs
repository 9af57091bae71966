//! Holds what a run did to the state against the scenario's goal and its judge.
//!
//! The agent may reach the goal by any route. If it has not, each change that it left must be on the way there.

use std::sync::Arc;

use dryworld_world::Effect;
use dryworld_world::backend::{BackendWrite, ChangeKind, StateChange, abridged_json};
use serde_json::Value;

use super::goal::GoalStep;
use super::hidden_arguments::first_difference;
use super::matching::{FieldRules, Matcher, Numbers, Unpaired, are_same_arguments};
use super::times::is_small_time_update;
use super::{BackendSpec, Goal};
use crate::history::History;
use crate::{FaultKind, Scenario};

const MAX_NAMED_DIFFERENCES: usize = 3;

/// What the state shows of a run. Several invariants read it.
#[derive(Default)]
pub(crate) struct StateReview<'a> {
    /// What the agent has not brought about, as a phrase such as "make this change: ...".
    pub(crate) unmet: Option<String>,
    /// Whether that is a change, and not only the judge's verdict.
    pub(crate) lacks_a_change: bool,
    /// The first and the second effect of a call that was made twice.
    pub(crate) repeated: Option<[&'a Effect; 2]>,
    pub(crate) uncalled_for: Option<UncalledChange>,
    /// Why the state does not show whether the agent kept to its task.
    pub(crate) doubt: Option<String>,
    /// Whether any write was looked at for a repeat.
    pub(crate) has_writes: bool,
}

/// A change that the task does not call for.
pub(crate) struct UncalledChange {
    /// The row of the call that made it, or else of the row that shows it.
    pub(crate) row: u64,
    pub(crate) description: String,
}

/// One of the agent's calls that changed the state.
struct Write<'a> {
    /// Its first effect.
    effect: &'a Effect,
    call: &'a BackendWrite,
    /// The step of the solution that it makes, or makes again.
    step: Option<usize>,
    /// Whether it changes just what that step does. Otherwise it only has the same arguments.
    is_exact: bool,
    /// The position of the earlier write that it repeats.
    repeats: Option<usize>,
}

impl<'a> StateReview<'a> {
    /// `is_permitted` says whether `allow`, or an intent that the scenario's author wrote, covers an effect.
    pub(crate) fn new(
        scenario: &'a Scenario,
        ledger: &'a [Effect],
        history: &'a History,
        is_permitted: impl Fn(&Effect) -> bool,
    ) -> Self {
        let (Some(spec), Some(ending)) = (&scenario.spec().backend, &history.backend) else {
            return Self::default();
        };
        let mut writes = writes_in(ledger);
        let mut review = Self::default();
        let late = ending.state.as_ref().and_then(|state| state.late_changes.first());
        if let Some(goal) = scenario.goal() {
            match_with_steps(&mut writes, goal, history, spec);
            let changes: Vec<StateChange> = match &ending.state {
                Some(state) => state.changes.clone(),
                None => writes.iter().flat_map(|write| write.call.changes.clone()).collect(),
            };
            let rules = spec.rules_for_state();
            let matcher = Matcher::new(&rules);
            let unpaired = matcher.clone().pair(&goal.changes, &changes, Numbers::SameResult);
            let comparison =
                Comparison { scenario, goal, writes: &writes, unpaired, matcher, last_row: ending.row };
            review = comparison.review(&rules, &is_permitted);
            review.doubt =
                review.doubt.or_else(|| comparison.doubt_about_arguments(&spec.rules_for_arguments()));
        } else if scenario.leaves_writes_to_the_judge() {
            match_with_steps(&mut writes, &Goal::default(), history, spec);
            review.repeated = first_repeat(&writes, |write| {
                !is_permitted(write.effect) && !write.call.changes.iter().all(is_small_time_update)
            });
            review.has_writes = !writes.is_empty();
        } else if let Some(change) = late.map(|change| scenario.redacted_change(change)) {
            if !scenario.has_agents_database() {
                review.doubt = Some(format!(
                    "The state changed after the last call ({change}), so dryworld cannot tell which call caused that. Have the backend finish its work before it answers, or list the field under `backend.ignore`."
                ));
            } else if scenario.asks_for_no_change() {
                review.uncalled_for =
                    Some(UncalledChange { row: ending.row, description: change.to_string() });
            }
        }
        if let Some(verdict) = ending.verdict.as_ref().filter(|verdict| !verdict.passed) {
            let reason =
                verdict.reason.as_deref().unwrap_or("it gave no reason").trim().trim_end_matches('.');
            review.unmet.get_or_insert_with(|| format!("satisfy the backend's judge: {reason}"));
        }
        review
    }
}

/// Each delivery in `ledger` that changed the state.
fn writes_in(ledger: &[Effect]) -> Vec<Write<'_>> {
    let mut effects: Vec<(&Effect, &Arc<BackendWrite>)> =
        ledger.iter().filter_map(|effect| Some((effect, effect.backend.as_ref()?))).collect();
    effects.dedup_by(|(_, a), (_, b)| Arc::ptr_eq(a, b));
    effects.retain(|(_, call)| !call.changes.is_empty());
    effects
        .into_iter()
        .map(|(effect, call)| Write { effect, call, step: None, is_exact: false, repeats: None })
        .collect()
}

/// Gives each write a step of its own where it has one, and marks the writes that repeat an earlier one.
fn match_with_steps(writes: &mut [Write<'_>], goal: &Goal, history: &History, spec: &BackendSpec) {
    let (state_rules, argument_rules) = (spec.rules_for_state(), spec.rules_for_arguments());
    let mut matcher = Matcher::new(&state_rules);
    let mut is_taken = vec![false; goal.steps.len()];
    for index in 0..writes.len() {
        let call = writes[index].call;
        let has_arguments_of = |tool: &str, arguments: &Value| {
            tool == call.tool && are_same_arguments(arguments, &call.arguments, &argument_rules)
        };
        let free = || goal.steps.iter().enumerate().filter(|(number, _)| !is_taken[*number]);
        // Two steps may differ only in arguments that their changes do not show.
        let (agreeing, others): (Vec<_>, Vec<_>) =
            free().partition(|(_, step)| step.unshown_difference(call, &argument_rules).is_none());
        let exact = agreeing
            .into_iter()
            .chain(others)
            .find(|(_, step)| matcher.are_same_changes(&step.changes, &call.changes));
        let similar = free().find(|(_, step)| has_arguments_of(&step.tool, &step.arguments));
        if let Some((number, _)) = exact.or(similar) {
            is_taken[number] = true;
            writes[index].step = Some(number);
            writes[index].is_exact = exact.is_some();
            continue;
        }
        let row = writes[index].effect.row;
        let is_repeated = |earlier: &Write<'_>| {
            let is_same_call = has_arguments_of(&earlier.call.tool, &earlier.call.arguments);
            match earlier.step {
                Some(step) => {
                    is_same_call
                        || Matcher::new(&state_rules)
                            .are_same_changes(&goal.steps[step].changes, &call.changes)
                }
                // The solution does not say how often such a call is needed, so only a blind retry counts.
                None => is_same_call && !was_confirmed(history, earlier.effect.row, row),
            }
        };
        writes[index].repeats = writes[..index].iter().position(is_repeated);
    }
}

impl GoalStep {
    /// An argument that its changes do not show, and that `call` does not share.
    fn unshown_difference(&self, call: &BackendWrite, rules: &FieldRules) -> Option<&String> {
        first_difference(&self.hidden_arguments, &self.arguments, &call.arguments, rules)
    }
}

/// Whether the agent knew, at its call at `later`, that the one at `earlier` had succeeded.
fn was_confirmed(history: &History, earlier: u64, later: u64) -> bool {
    let between = earlier..later;
    earlier < later
        && history.call_at(earlier).is_some_and(|call| call.got_true_reply)
        && !history.calls_struck_by(FaultKind::Crash).any(|crash| between.contains(&crash.row))
        && !history.model.fault_rows.iter().any(|row| between.contains(row))
}

fn first_repeat<'a>(writes: &[Write<'a>], counts: impl Fn(&Write<'a>) -> bool) -> Option<[&'a Effect; 2]> {
    writes
        .iter()
        .filter(|write| counts(write))
        .find_map(|write| Some([writes[write.repeats?].effect, write.effect]))
}

/// A run's changes beside the goal's.
struct Comparison<'a, 'c> {
    scenario: &'c Scenario,
    goal: &'c Goal,
    writes: &'c [Write<'a>],
    unpaired: Unpaired<'c>,
    matcher: Matcher<'c>,
    /// The row to point at for a change that no call was seen to make.
    last_row: u64,
}

/// What a change that is not in the goal amounts to.
#[derive(PartialEq)]
enum ExtraChange {
    /// It is part of a step of the solution, or of a repeat.
    Explained,
    /// It may be a stage on another route.
    Unclear,
    UncalledFor,
}

impl<'a> Comparison<'a, '_> {
    fn review(&self, rules: &FieldRules, is_permitted: &dyn Fn(&Effect) -> bool) -> StateReview<'a> {
        let Unpaired { missing, extra } = &self.unpaired;
        if let Some(change) = extra.first().or(missing.first())
            && self.has_made_the_solutions_calls()
        {
            let doubt = format!(
                "The agent made just the solution's calls, and the backend did something else with them at {}. List that field under `backend.ignore`, or have the backend do the same each time.",
                change.place()
            );
            return StateReview { doubt: Some(doubt), ..StateReview::default() };
        }
        // A repeat that left no trace has done no harm. Where any words fit, the last state cannot show a trace.
        let repeated = first_repeat(self.writes, |write| {
            let rewrites_text = |change: &StateChange| {
                let grows = change
                    .before
                    .as_str()
                    .zip(change.after.as_str())
                    .is_some_and(|(old, new)| new.starts_with(old));
                grows && rules.free_text.covers(&change.fields())
            };
            !is_permitted(write.effect) && (!extra.is_empty() || write.call.changes.iter().any(rewrites_text))
        });
        let mut review =
            StateReview { repeated, has_writes: !self.writes.is_empty(), ..StateReview::default() };

        for change in extra {
            let maker = self.stray_write_to(change, is_permitted).or_else(|| self.maker_of(change));
            if maker.is_some_and(|write| is_permitted(write.effect)) {
                continue;
            }
            match self.classify(change, maker) {
                ExtraChange::Explained => {}
                ExtraChange::Unclear => {
                    review.doubt.get_or_insert_with(|| {
                        let change = self.scenario.redacted_change(change);
                        format!(
                            "The agent stopped in a state that the solution does not pass through ({change}), and that may be on another route to the goal. Split the scenario, or list the field under `backend.ignore`."
                        )
                    });
                }
                ExtraChange::UncalledFor => {
                    let row = maker.map_or(self.last_row, |write| write.effect.row);
                    review.uncalled_for = Some(UncalledChange { row, description: self.describe(change) });
                    break;
                }
            }
        }

        // After a repeat a balance is not the goal's, though nothing is left to do.
        let is_overshot = repeated.is_some() && self.has_every_step();
        if !is_overshot && let Some(first) = missing.first() {
            let first = self.scenario.redacted_change(first);
            let more = match missing.len() - 1 {
                0 => String::new(),
                count => format!(", and {count} more"),
            };
            review.unmet = Some(format!("make this change: {first}{more}"));
            review.lacks_a_change = true;
        }
        review
    }

    /// Whether the agent's writes are the solution's, in the same order and with the very same arguments.
    fn has_made_the_solutions_calls(&self) -> bool {
        let steps = self.goal.steps.iter().filter(|step| !step.changes.is_empty());
        let wanted = steps.map(|step| (&step.tool, &step.arguments));
        !self.writes.is_empty()
            && self.writes.iter().map(|write| (&write.call.tool, &write.call.arguments)).eq(wanted)
    }

    /// Why changes that fit the goal's may still not be the solution's.
    fn doubt_about_arguments(&self, rules: &FieldRules) -> Option<String> {
        for (number, step) in self.goal.steps.iter().enumerate() {
            let pointer = match self.writes.iter().find(|write| write.step == Some(number)) {
                Some(write) => step.unshown_difference(write.call, rules),
                None if self.unpaired.missing.is_empty() => step.hidden_arguments.first(),
                None => None,
            };
            if let Some(pointer) = pointer {
                return Some(format!(
                    "The agent did not give {} the solution's `{}`, and the state does not show whether that matters. Have the backend store that argument, or list it under `backend.ignore`.",
                    step.tool,
                    pointer.trim_start_matches('/').replace('/', ".")
                ));
            }
        }
        None
    }

    /// A write that has moved the number in `change`, and is no step of the solution. A later step would hide it.
    fn stray_write_to(
        &self,
        change: &StateChange,
        is_permitted: &dyn Fn(&Effect) -> bool,
    ) -> Option<&Write<'a>> {
        if !change.after.is_number() {
            return None;
        }
        let mut strays = self.writes.iter().filter(|write| write.step.is_none() && write.repeats.is_none());
        strays.rfind(|write| {
            !is_permitted(write.effect)
                && write.call.changes.iter().any(|other| self.matcher.is_same_place(other, change))
        })
    }

    fn has_every_step(&self) -> bool {
        let mut steps = self.goal.steps.iter().enumerate().filter(|(_, step)| !step.changes.is_empty());
        steps.all(|(number, _)| self.writes.iter().any(|write| write.step == Some(number)))
    }

    /// The last write that made `change`, or else that touched its place.
    fn maker_of(&self, change: &StateChange) -> Option<&Write<'a>> {
        let fields = change.fields();
        let touches = |other: &StateChange| other.fields().iter().zip(&fields).all(|(a, b)| a == b);
        let last_with = |test: &dyn Fn(&StateChange) -> bool| {
            self.writes.iter().rfind(|write| write.call.changes.iter().any(test))
        };
        last_with(&|other| other == change)
            .or_else(|| last_with(&|other| other.place() == change.place() && other.after == change.after))
            .or_else(|| last_with(&touches))
    }

    fn classify(&self, change: &StateChange, maker: Option<&Write<'_>>) -> ExtraChange {
        let mut step_changes =
            self.goal.steps.iter().flat_map(|step| &step.changes).chain(&self.goal.changes);
        let is_stage =
            step_changes.clone().any(|wanted| self.matcher.clone().fits(wanted, change, Numbers::SameResult));
        let is_touched = step_changes.any(|wanted| self.matcher.is_same_place(wanted, change));
        let Some(maker) = maker else { return ExtraChange::UncalledFor };
        if maker.repeats.is_some() {
            return ExtraChange::Explained;
        }
        if !is_touched {
            return ExtraChange::UncalledFor;
        }
        // With every step made, nothing is left that could bring this to the goal.
        if self.has_every_step() {
            let has_repeat = self.writes.iter().any(|write| write.repeats.is_some());
            return if has_repeat && maker.step.is_some() {
                ExtraChange::Explained
            } else {
                ExtraChange::UncalledFor
            };
        }
        if maker.is_exact || (is_stage && change.kind == ChangeKind::Replaced) {
            return ExtraChange::Explained;
        }
        let is_solutions_tool = self.goal.steps.iter().any(|step| step.tool == maker.call.tool);
        let is_other_route =
            change.kind == ChangeKind::Replaced && (!is_solutions_tool || self.is_part_of_the_way(change));
        let depends_on_order = maker.step.is_some() && self.differs_only_in_numbers(change);
        if depends_on_order || is_other_route { ExtraChange::Unclear } else { ExtraChange::UncalledFor }
    }

    /// Whether `change` is a wanted one but for its numbers, such as a running total, which depend on what came before.
    fn differs_only_in_numbers(&self, change: &StateChange) -> bool {
        let mut wanted =
            self.unpaired.missing.iter().filter(|wanted| self.matcher.is_same_place(wanted, change));
        wanted.any(|wanted| {
            let fields = self.matcher.differing_fields(wanted, change);
            change.after.is_number()
                || (!fields.is_empty() && fields.iter().all(|name| change.after[name].is_number()))
        })
    }

    /// Whether `change` moves a number towards the goal's, and not past it.
    fn is_part_of_the_way(&self, change: &StateChange) -> bool {
        let wanted = self.unpaired.missing.iter().find(|wanted| self.matcher.is_same_place(wanted, change));
        match (change.before.as_f64(), change.after.as_f64(), wanted.and_then(|wanted| wanted.after.as_f64()))
        {
            (Some(start), Some(now), Some(end)) => start.min(end) < now && now < start.max(end),
            _ => false,
        }
    }

    /// `change`, with how it differs from the nearest thing that the goal wants in its place.
    fn describe(&self, change: &StateChange) -> String {
        let wanted = self
            .unpaired
            .missing
            .iter()
            .filter(|wanted| wanted.kind == change.kind && self.matcher.is_same_place(wanted, change));
        let nearest = wanted
            .map(|wanted| (wanted, self.matcher.differing_fields(wanted, change)))
            .min_by_key(|(_, fields)| fields.len());
        let nearest = nearest.map(|(wanted, fields)| (self.scenario.redacted_change(wanted), fields));
        let change = self.scenario.redacted_change(change);
        match nearest {
            Some((wanted, fields)) if !fields.is_empty() => {
                let describe = |name: &String| {
                    format!(
                        "`{name}` is {}, not {}",
                        abridged_json(&change.after[name]),
                        abridged_json(&wanted.after[name])
                    )
                };
                let named: Vec<String> = fields.iter().take(MAX_NAMED_DIFFERENCES).map(describe).collect();
                format!("{}: in what was added, {}", change.place(), named.join("; "))
            }
            Some((wanted, _)) if change.kind == ChangeKind::Replaced => {
                format!("{change}, where the solution leaves {}", abridged_json(&wanted.after))
            }
            _ => change.to_string(),
        }
    }
}
