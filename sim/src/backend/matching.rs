//! Compares the changes that an agent made with those that the goal wants.
//!
//! A wanted change may have placeholders. `<any>` fits every value, or inside a text any one word. `<new id 1>` fits any id, but the same one wherever it
//! stands. Inside a new record, the order of a list of records does not count.

use std::collections::{BTreeMap, VecDeque};

use dryworld_world::backend::{ChangeKind, FieldPatterns, PathStep, StateChange, same_number};
use serde_json::Value;

use super::times::is_same_instant;

pub(super) const ANY: &str = "<any>";
const ID_PREFIX: &str = "<new id ";

pub(super) fn id_placeholder(number: usize) -> String {
    format!("{ID_PREFIX}{number}>")
}

pub(super) fn is_id_placeholder(text: &str) -> bool {
    text.starts_with(ID_PREFIX)
}

pub(super) fn has_placeholder(text: &str) -> bool {
    text.contains(ANY) || text.contains(ID_PREFIX)
}

/// What may differ between two values that count as the same. Each is named after its key in `backend`.
pub(super) struct FieldRules {
    pub(super) ignored: FieldPatterns,
    pub(super) free_text: FieldPatterns,
    pub(super) any_order: FieldPatterns,
}

pub(super) fn are_same_arguments(wanted: &Value, actual: &Value, rules: &FieldRules) -> bool {
    Matcher::new(rules).value_fits(wanted, actual, &mut Vec::new())
}

/// A text as it is, or a number in digits.
pub(super) fn scalar_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// How a number that is replaced must compare.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Numbers {
    /// It ends at the same value.
    SameResult,
    /// It ends at the same value or moves by the same amount, as a balance does when calls come in another order.
    SameResultOrStep,
}

/// The changes that are left when wanted ones and actual ones have been paired.
pub(super) struct Unpaired<'a> {
    pub(super) missing: Vec<&'a StateChange>,
    pub(super) extra: Vec<&'a StateChange>,
}

/// Compares changes, and remembers which id each placeholder has stood for.
#[derive(Clone)]
pub(super) struct Matcher<'a> {
    rules: &'a FieldRules,
    ids: BTreeMap<String, String>,
}

impl<'a> Matcher<'a> {
    pub(super) fn new(rules: &'a FieldRules) -> Self {
        Self { rules, ids: BTreeMap::new() }
    }

    /// Pairs each `wanted` change with an `actual` one of its own.
    pub(super) fn pair<'c>(
        &mut self,
        wanted: &'c [StateChange],
        actual: &'c [StateChange],
        numbers: Numbers,
    ) -> Unpaired<'c> {
        // New records go first, since their content shows which id is which.
        let in_order = |changes: &'c [StateChange]| {
            let mut changes: Vec<&StateChange> = changes.iter().collect();
            changes.sort_by_key(|change| !change.after.is_object());
            changes
        };
        let mut extra: VecDeque<&StateChange> = in_order(actual).into();
        let mut missing = Vec::new();
        for wanted in in_order(wanted) {
            match extra.iter().position(|actual| self.fits(wanted, actual, numbers)) {
                Some(index) => drop(extra.remove(index)),
                None => missing.push(wanted),
            }
        }
        Unpaired { missing, extra: extra.into() }
    }

    /// Whether `actual` are the `wanted` changes of one call, and no others.
    pub(super) fn are_same_changes(&mut self, wanted: &[StateChange], actual: &[StateChange]) -> bool {
        wanted.len() == actual.len()
            && self
                .attempt(|matcher| matcher.pair(wanted, actual, Numbers::SameResultOrStep).missing.is_empty())
    }

    pub(super) fn fits(&mut self, wanted: &StateChange, actual: &StateChange, numbers: Numbers) -> bool {
        if wanted.kind != actual.kind || wanted.path.len() != actual.path.len() {
            return false;
        }
        self.attempt(|matcher| {
            let fields = &mut actual.fields();
            matcher.path_fits(wanted, actual)
                && match wanted.kind {
                    ChangeKind::Removed => matcher.value_fits(&wanted.before, &actual.before, fields),
                    ChangeKind::Added | ChangeKind::Replaced => {
                        matcher.value_fits(&wanted.after, &actual.after, fields)
                            || (numbers == Numbers::SameResultOrStep && is_same_step(wanted, actual))
                    }
                }
        })
    }

    /// Whether both changes are at one place, whatever they do there.
    pub(super) fn is_same_place(&self, wanted: &StateChange, actual: &StateChange) -> bool {
        wanted.path.len() == actual.path.len() && Self::new(self.rules).path_fits(wanted, actual)
    }

    /// The fields in which the record that was added differs from the wanted one.
    pub(super) fn differing_fields(&self, wanted: &StateChange, actual: &StateChange) -> Vec<String> {
        let (Value::Object(wanted_record), Value::Object(record)) = (&wanted.after, &actual.after) else {
            return Vec::new();
        };
        let names =
            wanted_record.keys().chain(record.keys().filter(|name| !wanted_record.contains_key(*name)));
        let mut differences = Vec::new();
        for name in names {
            let (wanted_value, value) = (&wanted.after[name], &actual.after[name]);
            let mut fields = actual.fields();
            fields.push(name);
            if !Self::new(self.rules).value_fits(wanted_value, value, &mut fields) {
                differences.push(name.clone());
            }
        }
        differences
    }

    /// Runs `test`, and forgets the ids that it has bound if it fails.
    fn attempt(&mut self, test: impl FnOnce(&mut Self) -> bool) -> bool {
        let ids_before = self.ids.clone();
        let has_passed = test(self);
        if !has_passed {
            self.ids = ids_before;
        }
        has_passed
    }

    fn path_fits(&mut self, wanted: &StateChange, actual: &StateChange) -> bool {
        wanted.path.iter().zip(&actual.path).all(|steps| match steps {
            (PathStep::Field(wanted), PathStep::Field(name)) => self.text_fits(wanted, name),
            (PathStep::Item { id: Some(wanted), .. }, PathStep::Item { id: Some(id), .. })
                if wanted.field == id.field =>
            {
                self.value_fits(&wanted.value, &id.value, &mut Vec::new())
            }
            (PathStep::Item { position: wanted, .. }, PathStep::Item { position, .. }) => wanted == position,
            (PathStep::List, PathStep::List) => true,
            _ => false,
        })
    }

    fn text_fits(&mut self, wanted: &str, text: &str) -> bool {
        if is_id_placeholder(wanted) {
            self.ids.entry(wanted.to_owned()).or_insert_with(|| text.to_owned()) == text
        } else {
            wanted == ANY || wanted == text
        }
    }

    /// `fields` lead to both values. A field that is missing counts as null.
    fn value_fits<'v>(&mut self, wanted: &'v Value, actual: &'v Value, fields: &mut Vec<&'v str>) -> bool {
        if wanted == ANY || wanted == actual || self.rules.ignored.covers(fields) {
            return true;
        }
        if self.rules.free_text.covers(fields) {
            let is_blank =
                |value: &Value| value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty());
            return is_blank(wanted) || !is_blank(actual);
        }
        match (wanted, actual) {
            (Value::String(text), _) if is_id_placeholder(text) => {
                scalar_text(actual).is_some_and(|id| self.text_fits(text, &id))
            }
            (Value::String(wanted), Value::String(text)) if wanted.contains(ANY) => {
                wanted.split(' ').count() == text.split(' ').count()
                    && wanted
                        .split(' ')
                        .zip(text.split(' '))
                        .all(|(wanted, word)| wanted == ANY || wanted == word)
            }
            (Value::Object(wanted_members), Value::Object(members)) => {
                let added = members.keys().filter(|name| !wanted_members.contains_key(*name));
                wanted_members.keys().chain(added).all(|name| {
                    fields.push(name);
                    let fits = self.value_fits(&wanted[name], &actual[name], fields);
                    fields.pop();
                    fits
                })
            }
            (Value::Array(wanted_items), Value::Array(items)) if wanted_items.len() == items.len() => {
                if !wanted_items.iter().all(Value::is_object) && !self.rules.any_order.covers(fields) {
                    return wanted_items
                        .iter()
                        .zip(items)
                        .all(|(wanted, item)| self.value_fits(wanted, item, fields));
                }
                let mut unused: VecDeque<&Value> = items.iter().collect();
                wanted_items.iter().all(|wanted| {
                    let found = unused
                        .iter()
                        .position(|item| self.attempt(|matcher| matcher.value_fits(wanted, item, fields)));
                    found.and_then(|index| unused.remove(index)).is_some()
                })
            }
            _ => same_number(wanted, actual) || is_same_instant(wanted, actual),
        }
    }
}

/// Whether both changes move a number by the same amount.
fn is_same_step(wanted: &StateChange, actual: &StateChange) -> bool {
    let numbers = [&wanted.before, &wanted.after, &actual.before, &actual.after].map(Value::as_f64);
    let [Some(wanted_before), Some(wanted_after), Some(before), Some(after)] = numbers else { return false };
    same_number(&(wanted_after + before).into(), &(after + wanted_before).into())
}
