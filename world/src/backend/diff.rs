//! Finds the differences between two states, in time that grows with their size and no faster.
//!
//! A list of records is compared as a set, since databases return rows in any order. In a list of plain values the order
//! counts: a value that takes another's position replaces it, and a list whose remaining values have moved is replaced whole.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{ChangeKind, ItemId, PathStep, StateChange};

/// Sums of floating-point amounts differ in their last digits when they are made in another order.
const RELATIVE_TOLERANCE: f64 = 1e-14;
/// A sum that should come to nothing has no size to be relative to.
const ABSOLUTE_TOLERANCE: f64 = 1e-9;

/// Every difference between `before` and `after`, each at the deepest place that shows it.
pub fn diff_states(before: &Value, after: &Value) -> Vec<StateChange> {
    let mut differ = Differ::default();
    differ.compare(before, after);
    differ.changes
}

/// Whether both are numbers and are equal, counting `12` and `12.0` as the same.
pub fn same_number(a: &Value, b: &Value) -> bool {
    match (a.as_f64(), b.as_f64()) {
        (Some(x), Some(y)) if a.is_f64() || b.is_f64() => {
            (x - y).abs() <= ABSOLUTE_TOLERANCE.max(RELATIVE_TOLERANCE * x.abs().max(y.abs()))
        }
        (Some(_), Some(_)) => a == b,
        _ => false,
    }
}

#[derive(Default)]
struct Differ {
    path: Vec<PathStep>,
    changes: Vec<StateChange>,
}

impl Differ {
    fn compare(&mut self, before: &Value, after: &Value) {
        match (before, after) {
            (Value::Object(old), Value::Object(new)) => {
                for (name, old_value) in old {
                    match new.get(name) {
                        Some(new_value) if new_value == old_value => {}
                        Some(new_value) => {
                            self.compare_at(PathStep::Field(name.clone()), old_value, new_value)
                        }
                        None => self.removed(PathStep::Field(name.clone()), old_value),
                    }
                }
                for (name, new_value) in new.iter().filter(|(name, _)| !old.contains_key(*name)) {
                    self.added(PathStep::Field(name.clone()), new_value);
                }
            }
            (Value::Array(old), Value::Array(new)) => self.compare_lists(old, new),
            _ if before == after || same_number(before, after) => {}
            _ => self.note(None, ChangeKind::Replaced, before.clone(), after.clone()),
        }
    }

    fn compare_at(&mut self, step: PathStep, before: &Value, after: &Value) {
        self.path.push(step);
        self.compare(before, after);
        self.path.pop();
    }

    fn compare_lists(&mut self, old: &[Value], new: &[Value]) {
        let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
        let same_at_end =
            old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(a, b)| a == b).count();
        let (old_middle, new_middle) =
            (&old[start..old.len() - same_at_end], &new[start..new.len() - same_at_end]);
        let gone = without(old_middle, new_middle, start);
        let fresh = without(new_middle, old_middle, start);
        if old_middle.iter().any(|item| !item.is_object()) {
            let differing: Vec<usize> =
                (0..old.len()).filter(|position| new.get(*position) != Some(&old[*position])).collect();
            if old.len() == new.len() && differing.len() == fresh.len() {
                for position in differing {
                    self.compare_at(PathStep::Item { position, id: None }, &old[position], &new[position]);
                }
                return;
            }
            if remaining(old_middle, &gone, start) != remaining(new_middle, &fresh, start) {
                self.note(None, ChangeKind::Replaced, old.into(), new.into());
                return;
            }
        }

        // An item that is gone and one that is new are the same record if they have one id, or else one position.
        let id_field = gone.first().and_then(|(_, item)| id_field(item, old));
        let identity = |position: usize, item: &Value| match id_field {
            Some(field) => item.get(field).cloned(),
            None => (item.is_object() && old.len() == new.len()).then(|| position.into()),
        };
        let mut successors: HashMap<Value, usize> = HashMap::new();
        for (position, item) in fresh.iter().rev() {
            successors.extend(identity(*position, item).map(|identity| (identity, *position)));
        }
        let mut edited = HashSet::new();
        for (position, item) in gone {
            let Some(successor) = identity(position, item).and_then(|identity| successors.remove(&identity))
            else {
                self.removed(PathStep::List, item);
                continue;
            };
            edited.insert(successor);
            let id = id_field.map(|field| ItemId { field: field.to_owned(), value: item[field].clone() });
            self.compare_at(PathStep::Item { position, id }, item, &new[successor]);
        }
        for (_, item) in fresh.into_iter().filter(|(position, _)| !edited.contains(position)) {
            self.added(PathStep::List, item);
        }
    }

    fn added(&mut self, step: PathStep, value: &Value) {
        self.note(Some(step), ChangeKind::Added, Value::Null, value.clone());
    }

    fn removed(&mut self, step: PathStep, value: &Value) {
        self.note(Some(step), ChangeKind::Removed, value.clone(), Value::Null);
    }

    fn note(&mut self, last_step: Option<PathStep>, kind: ChangeKind, before: Value, after: Value) {
        let path = self.path.iter().cloned().chain(last_step).collect();
        self.changes.push(StateChange { path, kind, before, after });
    }
}

/// The `items` that `others` lacks, each with its position plus `offset`. Equal items are counted.
fn without<'a>(items: &'a [Value], others: &[Value], offset: usize) -> Vec<(usize, &'a Value)> {
    let mut counts: HashMap<&Value, usize> = HashMap::new();
    for other in others {
        *counts.entry(other).or_default() += 1;
    }
    let mut rest = Vec::new();
    for (index, item) in items.iter().enumerate() {
        match counts.get_mut(item) {
            Some(count) if *count > 0 => *count -= 1,
            _ => rest.push((offset + index, item)),
        }
    }
    rest
}

/// The `items` that are not among `left_out`, whose positions count from `offset`.
fn remaining<'a>(items: &'a [Value], left_out: &[(usize, &Value)], offset: usize) -> Vec<&'a Value> {
    let positions: HashSet<usize> = left_out.iter().map(|(position, _)| *position).collect();
    (offset..)
        .zip(items)
        .filter(|(position, _)| !positions.contains(position))
        .map(|(_, item)| item)
        .collect()
}

/// The field of `item` that is named like an id, and has another value in each item of `list`. Plain `id` is preferred.
fn id_field<'a>(item: &'a Value, list: &[Value]) -> Option<&'a str> {
    let is_id = |name: &&String| {
        ["id", "uuid"].contains(&name.trim_matches('_').to_lowercase().as_str())
            || name.ends_with("_id")
            || name.ends_with("Id")
    };
    let is_unique = |name: &&String| {
        let mut seen = HashSet::new();
        list.iter().all(|other| other.get(*name).is_some_and(|value| !value.is_null() && seen.insert(value)))
    };
    item.as_object()?.keys().filter(is_id).filter(is_unique).min_by_key(|name| name.len()).map(String::as_str)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn described(before: Value, after: Value) -> Vec<String> {
        diff_states(&before, &after).iter().map(ToString::to_string).collect()
    }

    #[test]
    fn a_record_is_followed_by_its_id_wherever_it_moves() {
        let before =
            json!({"orders": [{"id": 1, "paid": 5}, {"id": 2, "paid": 0}, {"id": 3}], "tags": ["a"]});
        let after =
            json!({"orders": [{"id": 2, "paid": 7}, {"id": 1, "paid": 5.0}], "tags": ["a", "a"], "n": null});
        let expected = [
            "orders[id=2].paid: 0 -> 7",
            r#"orders: removed {"id":3}"#,
            r#"tags: added "a""#,
            "n: added null",
        ];
        assert_eq!(described(before, after), expected);
    }

    #[test]
    fn order_counts_for_plain_values_and_not_for_records() {
        assert_eq!(described(json!([1, 2]), json!([2, 1])), ["the state: [1,2] -> [2,1]"]);
        assert_eq!(described(json!([0, 0, 0]), json!([7, 0, 8])), ["[0]: 0 -> 7", "[2]: 0 -> 8"]);
        assert_eq!(described(json!([1, 2]), json!([2, 1, 3])), ["the state: [1,2] -> [2,1,3]"]);
        assert_eq!(described(json!([1, 2]), json!([2, 3])), ["the state: removed 1", "the state: added 3"]);
        assert!(described(json!([{"a": 1}, {"a": 2}]), json!([{"a": 2}, {"a": 1}])).is_empty());
        assert_eq!(described(json!([{"a": 1}]), json!([{"a": 2}])), ["[0].a: 1 -> 2"]);
    }

    #[test]
    fn a_cent_is_a_difference_and_a_rounding_error_is_not() {
        assert!(described(json!(0.1 + 0.2), json!(0.3)).is_empty());
        assert!(described(json!(0.1 + 0.2 - 0.3), json!(0)).is_empty());
        assert_eq!(described(json!(1_000_000_000.01), json!(1_000_000_000.02)).len(), 1);
        assert_eq!(described(json!(u64::MAX), json!(u64::MAX - 1)).len(), 1);
    }
}
