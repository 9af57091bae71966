//! The goal of a scenario with a `solution`: what two tries of it have in common.

use std::collections::{BTreeSet, VecDeque};

use dryworld_input::is_default;
use dryworld_world::backend::{ChangeKind, FieldPatterns, PathStep, StateChange, diff_states};
use dryworld_world::{Act, ActKind, Money};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::SolutionRun;
use super::generated_ids::replace_generated_ids;
use super::hidden_arguments::hidden_arguments;
use super::matching::{ANY, is_id_placeholder, scalar_text};
use super::times::{is_current_time, is_time_update, may_come_from_the_clock, seconds_of};

const MIN_HASH_LENGTH: usize = 16;

/// What a scenario's `solution` does, with placeholders for what differs by itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Goal {
    /// The calls that have an effect.
    pub(crate) steps: Vec<GoalStep>,
    /// How the last state differs from the first.
    pub(crate) changes: Vec<StateChange>,
}

/// One call of the solution that has an effect.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct GoalStep {
    pub(crate) tool: String,
    pub(crate) arguments: Value,
    pub(crate) changes: Vec<StateChange>,
    /// JSON pointers to the arguments that `changes` do not show.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) hidden_arguments: Vec<String>,
    /// What its tool's `effect` declares. Each becomes an intent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) declared: Vec<DeclaredAct>,
}

/// A declared effect of the solution.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct DeclaredAct {
    kind: ActKind,
    target: String,
    amount: Option<Money>,
    reference: String,
}

impl DeclaredAct {
    fn of(act: &Act) -> Self {
        Self {
            kind: act.kind,
            target: act.target.clone(),
            amount: act.amount,
            reference: act.reference.clone(),
        }
    }

    pub(crate) fn to_act(&self) -> Act {
        Act { amount: self.amount, ..Act::new(self.kind, &self.target).with_reference(&self.reference) }
    }
}

/// Why two tries of a solution give no goal.
#[derive(Debug, thiserror::Error)]
pub enum GoalError {
    /// The second try began with something that the first had done.
    #[error(
        "the backend's reset does not undo the solution ({0}). Restore that too, or list it under `backend.ignore`."
    )]
    NotReset(StateChange),
    /// Only one of the tries made this change.
    #[error(
        "two tries of the solution change different things ({0}). Give the first state fixed ids, or list the field under `backend.ignore`."
    )]
    Unsteady(StateChange),
    /// The call at this position had an effect in only one of the tries, or another one in each.
    #[error("call {} of the solution does something else each time. Have the backend start from the same state.", .0 + 1)]
    UnsteadyCall(usize),
}

impl SolutionRun {
    /// Whether it stored a time that may be the clock's at `now`. A second try must then come a second later, or a clock
    /// that counts whole seconds would not be noticed.
    pub fn may_have_read_the_clock(&self, now: Timestamp) -> bool {
        self.changes.iter().any(|change| may_come_from_the_clock(&change.after, now))
    }
}

impl Goal {
    /// The goal that two tries show. Fields that turn out to be bookkeeping are added to `ignore`.
    pub fn from_runs(
        mut first: SolutionRun,
        mut second: SolutionRun,
        ignore: &mut FieldPatterns,
        now: Timestamp,
    ) -> Result<Self, GoalError> {
        check_reset(&first, &second)?;
        let ids = replace_generated_ids(&mut first);
        replace_generated_ids(&mut second);
        let indexes = |run: &SolutionRun| run.steps.iter().map(|step| step.index).collect::<BTreeSet<_>>();
        if let Some(index) = indexes(&first).symmetric_difference(&indexes(&second)).next() {
            return Err(GoalError::UnsteadyCall(*index));
        }

        let mut merger = Merger {
            ignore,
            has_fewer_keys: second.has_fewer_keys,
            keys: &first.keys,
            key_lists: FieldPatterns::default(),
            arguments: first.steps.iter().map(|step| step.arguments.to_string()).collect(),
            now,
        };
        let mut steps = Vec::new();
        for (step, again) in first.steps.into_iter().zip(second.steps) {
            let declared: Vec<DeclaredAct> = step.declared.iter().map(DeclaredAct::of).collect();
            if !declared.iter().cloned().eq(again.declared.iter().map(DeclaredAct::of)) {
                return Err(GoalError::UnsteadyCall(step.index));
            }
            let changes = merger.merge(step.changes, again.changes)?;
            let hidden_arguments = hidden_arguments(&step.arguments, &changes, &ids);
            steps.push(GoalStep {
                tool: step.tool,
                arguments: step.arguments,
                changes,
                hidden_arguments,
                declared,
            });
        }
        let mut goal = Self { steps, changes: merger.merge(first.changes, second.changes)? };
        // A list that takes the solution's work as well as its keys cannot be ignored.
        if let Some(change) = goal.changes.iter().find(|change| merger.key_lists.covers(&change.fields())) {
            return Err(GoalError::Unsteady(change.clone()));
        }
        for changes in goal.steps.iter_mut().map(|step| &mut step.changes).chain([&mut goal.changes]) {
            changes.retain(|change| !ignore.covers(&change.fields()));
        }
        Ok(goal)
    }

    /// Whether the solution has any effect that lasts.
    pub(crate) fn has_effect(&self) -> bool {
        !self.changes.is_empty() || self.steps.iter().any(|step| !step.declared.is_empty())
    }

    /// The tools whose effects show in the state.
    pub(crate) fn tools_in_state(&self) -> BTreeSet<String> {
        self.steps.iter().filter(|step| !step.changes.is_empty()).map(|step| step.tool.clone()).collect()
    }
}

/// Refuses a reset that leaves the first try's work behind. Whatever it leaves would differ between the tries, and so
/// would seem to be free to take any value. A counter of ids may go on counting.
fn check_reset(first: &SolutionRun, second: &SolutionRun) -> Result<(), GoalError> {
    let is_counter = |change: &StateChange| {
        let words = change.fields().into_iter().flat_map(|name| name.split(['_', '-']));
        change.after.is_i64()
            && words
                .map(str::to_lowercase)
                .any(|word| ["id", "ids", "next", "seq", "counter"].contains(&word.as_str()))
    };
    let leftovers = diff_states(&first.first_state, &second.first_state);
    let is_solutions_work = |change: &&StateChange| {
        first.changes.contains(change) && !is_counter(change) && seconds_of(&change.after).is_none()
    };
    match leftovers.iter().find(is_solutions_work) {
        Some(change) => Err(GoalError::NotReset(change.clone())),
        None => Ok(()),
    }
}

/// Merges the changes of two tries.
struct Merger<'a> {
    ignore: &'a mut FieldPatterns,
    /// Whether the second try sent fewer idempotency keys. What only the first one changed then stores those keys.
    has_fewer_keys: bool,
    /// The keys that the first try sent.
    keys: &'a [String],
    /// The lists to which only the try with keys has added.
    key_lists: FieldPatterns,
    /// All the solution's arguments, as text.
    arguments: String,
    now: Timestamp,
}

impl Merger<'_> {
    fn merge(
        &mut self,
        first: Vec<StateChange>,
        second: Vec<StateChange>,
    ) -> Result<Vec<StateChange>, GoalError> {
        let mut unpaired: VecDeque<StateChange> = second.into();
        let mut merged = Vec::new();
        let has_other_changes = first.iter().any(|change| !self.is_clock_update(change));
        for change in first {
            match most_similar(&change, &unpaired).and_then(|index| unpaired.remove(index)) {
                // A field like `updated_at` changes with any write, or not at all within one second.
                Some(_) if has_other_changes && self.is_clock_update(&change) => {
                    self.ignore.add(&as_pattern(&change.fields()));
                }
                Some(other) => {
                    let mut change = merge_change(change, &other);
                    self.mask_clock_readings(&mut change.before);
                    self.mask_clock_readings(&mut change.after);
                    merged.push(change);
                }
                None => self.explain_unpaired(change, self.has_fewer_keys)?,
            }
        }
        for change in unpaired {
            self.explain_unpaired(change, false)?;
        }
        Ok(merged)
    }

    /// Whether `value` is the present time, and not one that the solution has given.
    fn is_clock_reading(&self, value: &Value) -> bool {
        let text = scalar_text(value).unwrap_or_default();
        // A text that only begins with a time, such as a line of a log, has more to say.
        let is_only_a_time = text.split(' ').count() <= 2;
        is_current_time(value, self.now) && is_only_a_time && !self.arguments.contains(&text)
    }

    fn is_clock_update(&self, change: &StateChange) -> bool {
        is_time_update(change) && self.is_clock_reading(&change.after)
    }

    /// A clock that counts minutes reads the same in both tries, and otherwise in a later run.
    fn mask_clock_readings(&self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_clock_readings(item)),
            Value::Object(members) => {
                members.values_mut().for_each(|member| self.mask_clock_readings(member))
            }
            leaf if self.is_clock_reading(leaf) => *leaf = ANY.into(),
            _ => {}
        }
    }

    fn explain_unpaired(&mut self, change: StateChange, may_store_a_key: bool) -> Result<(), GoalError> {
        let mut fields = change.fields();
        if self.ignore.covers(&fields) {
            return Ok(());
        }
        if !self.is_clock_update(&change) {
            if !may_store_a_key {
                return Err(GoalError::Unsteady(change));
            }
            match change.path.last() {
                Some(PathStep::Field(name)) if self.is_made_from_a_key(name) && fields.len() > 1 => {
                    fields.pop();
                }
                Some(PathStep::List) => self.key_lists.add(&as_pattern(&fields)),
                _ => {}
            }
        }
        self.ignore.add(&as_pattern(&fields));
        Ok(())
    }

    /// Whether the field `name` holds one of the keys, or looks like a hash of one.
    fn is_made_from_a_key(&self, name: &str) -> bool {
        let is_hash = name.len() >= MIN_HASH_LENGTH && name.contains(char::is_numeric);
        is_hash || is_id_placeholder(name) || self.keys.iter().any(|key| name.contains(key))
    }
}

/// `fields`, with `*` for the key of a new record.
fn as_pattern<'a>(fields: &[&'a str]) -> Vec<&'a str> {
    fields.iter().map(|name| if is_id_placeholder(name) { "*" } else { name }).collect()
}

/// The position of the change in `others` that is at the same place as `change`, and differs least from it.
fn most_similar(change: &StateChange, others: &VecDeque<StateChange>) -> Option<usize> {
    let mut best: Option<(usize, usize)> = None;
    for (index, other) in others.iter().enumerate().filter(|(_, other)| is_same_place(change, other)) {
        let distance = usize::from(change.path != other.path)
            + count_differences(&change.before, &other.before)
            + count_differences(&change.after, &other.after);
        if distance == 0 || change.kind == ChangeKind::Replaced {
            return Some(index);
        }
        if best.is_none_or(|(_, least)| distance < least) {
            best = Some((index, distance));
        }
    }
    best.map(|(index, _)| index)
}

/// Whether two changes of the two tries are of one kind and at one place. The key of a new entry may differ.
fn is_same_place(a: &StateChange, b: &StateChange) -> bool {
    let new_key_at = if a.kind == ChangeKind::Added { a.path.len() } else { 0 };
    a.kind == b.kind
        && a.path.len() == b.path.len()
        && a.path.iter().zip(&b.path).zip(1..).all(|(steps, number)| match steps {
            (PathStep::Field(a), PathStep::Field(b)) => {
                a == b || number == new_key_at || (is_id_placeholder(a) && is_id_placeholder(b))
            }
            (PathStep::Item { position: a, .. }, PathStep::Item { position: b, .. }) if a == b => true,
            (PathStep::Item { id: Some(a), .. }, PathStep::Item { id: Some(b), .. }) => a == b,
            (a, b) => a == b,
        })
}

fn count_differences(a: &Value, b: &Value) -> usize {
    diff_states(a, b).len()
}

fn merge_change(mut change: StateChange, other: &StateChange) -> StateChange {
    for steps in change.path.iter_mut().zip(&other.path) {
        match steps {
            (PathStep::Field(name), PathStep::Field(other)) if name != other && !is_id_placeholder(name) => {
                ANY.clone_into(name);
            }
            (PathStep::Item { id, .. }, PathStep::Item { id: other, .. }) if id != other => *id = None,
            _ => {}
        }
    }
    merge_value(&mut change.before, &other.before);
    merge_value(&mut change.after, &other.after);
    change
}

/// Puts `<any>` wherever `value` differs from `other`.
fn merge_value(value: &mut Value, other: &Value) {
    match (value, other) {
        (Value::Object(members), Value::Object(others)) => {
            for name in others.keys() {
                members.entry(name).or_insert(Value::Null);
            }
            members.iter_mut().for_each(|(name, member)| merge_value(member, &other[name]));
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            items.iter_mut().zip(others).for_each(|(item, other)| merge_value(item, other));
        }
        (Value::String(text), Value::String(other))
            if is_id_placeholder(text) && is_id_placeholder(other) => {}
        (Value::String(text), Value::String(other)) if text != other => *text = merge_words(text, other),
        (value, other) if value != other => *value = ANY.into(),
        _ => {}
    }
}

/// `text` with `<any>` for each id or time in which it differs from `other`. If more than that differs, all of it is `<any>`.
fn merge_words(text: &str, other: &str) -> String {
    let (words, others): (Vec<&str>, Vec<&str>) = (text.split(' ').collect(), other.split(' ').collect());
    let is_time = words.len() <= 2 && seconds_of(&text.into()).is_some();
    if words.len() != others.len() || is_time {
        return ANY.to_owned();
    }
    let mut merged = Vec::new();
    for (word, other) in words.into_iter().zip(others) {
        if word == other {
            merged.push(word);
        } else if word.contains(char::is_numeric) || other.contains(char::is_numeric) {
            merged.push(ANY);
        } else {
            return ANY.to_owned();
        }
    }
    merged.join(" ")
}
