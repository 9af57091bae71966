//! Replaces the ids that a backend gave to the solution's new records with placeholders.
//!
//! A counter gives the same ids in each try of the solution, but other ones to an agent that works in another order. An id
//! that the call chose, or that was in the first state, is no such id and stays.

use std::collections::{BTreeMap, BTreeSet};

use dryworld_world::backend::{ChangeKind, PathStep, StateChange};
use serde_json::Value;

use super::SolutionRun;
use super::hidden_arguments::words;
use super::matching::{ANY, id_placeholder, scalar_text};

/// The id of a new record.
struct GeneratedId {
    text: String,
    /// The name of the list or the map that the record is in.
    table: String,
}

impl GeneratedId {
    /// A small number is found in many places that have nothing to do with its record.
    fn is_number(&self) -> bool {
        is_number(&self.text)
    }
}

fn is_number(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Puts a placeholder wherever the changes of `run` have the id of a record that it made, and returns those ids.
pub(super) fn replace_generated_ids(run: &mut SolutionRun) -> Vec<String> {
    let mut ids: Vec<GeneratedId> = Vec::new();
    for step in &run.steps {
        for change in &step.changes {
            let Some(id) = generated_id(change, &step.arguments) else { continue };
            if id.is_number() || !has_text(&run.first_state, &id.text) {
                ids.push(id);
            }
        }
    }
    for change in run.steps.iter_mut().flat_map(|step| &mut step.changes).chain(&mut run.changes) {
        replace_in_change(change, &ids);
    }
    replace_serial_numbers(run);
    ids.into_iter().map(|id| id.text).collect()
}

/// Puts `<any>` in each field that counts up from one new record to the next, as an invoice's number does.
fn replace_serial_numbers(run: &mut SolutionRun) {
    let mut latest: BTreeMap<&str, &Value> = BTreeMap::new();
    let mut serial_fields = BTreeSet::new();
    for step in &run.steps {
        let given = words(&step.arguments.to_string());
        for change in step.changes.iter().filter(|change| change.kind == ChangeKind::Added) {
            let (table, Some(record)) = (table_and_key(change).0, change.after.as_object()) else { continue };
            let Some(earlier) = latest.insert(table, &change.after) else { continue };
            for (field, value) in record {
                let Some((prefix, number)) = prefix_and_number(value) else { continue };
                let is_given = given.iter().any(|word| word.ends_with(&number.to_string()));
                if !is_given && number > 0 && prefix_and_number(&earlier[field]) == Some((prefix, number - 1))
                {
                    serial_fields.insert((table.to_owned(), field.clone()));
                }
            }
        }
    }
    let changes = run.steps.iter_mut().flat_map(|step| &mut step.changes).chain(&mut run.changes);
    for change in changes.filter(|change| change.kind == ChangeKind::Added) {
        for (table, field) in &serial_fields {
            if table == table_and_key(change).0
                && let Some(value) = change.after.get_mut(field)
            {
                *value = ANY.into();
            }
        }
    }
}

/// `INV-` and 1001 for `INV-1001`. `None` for a number with a fraction, which is an amount.
fn prefix_and_number(value: &Value) -> Option<(String, u64)> {
    let text = scalar_text(value).filter(|_| !value.is_f64())?;
    let prefix = text.trim_end_matches(|c: char| c.is_ascii_digit());
    Some((prefix.to_owned(), text[prefix.len()..].parse().ok()?))
}

/// The table that `change` adds a record to or removes one from, and the record's key if that table is a map.
fn table_and_key(change: &StateChange) -> (&str, Option<&str>) {
    match (change.path.last(), &change.fields()[..]) {
        (Some(PathStep::List), [.., table]) => (table, None),
        (Some(PathStep::Field(_)), [.., table, key]) => (table, Some(key)),
        (Some(PathStep::Field(_)), [key]) => ("", Some(key)),
        _ => ("", None),
    }
}

fn generated_id(change: &StateChange, arguments: &Value) -> Option<GeneratedId> {
    let record = change.after.as_object().filter(|_| change.kind == ChangeKind::Added)?;
    let (table, key) = table_and_key(change);
    let own_id =
        record.iter().find(|(name, _)| is_own_id(name, table)).and_then(|(_, value)| scalar_text(value));
    let text = own_id
        .or_else(|| key.filter(|key| !is_number(key) && key.contains(char::is_numeric)).map(str::to_owned))?;
    // In `{id: 1, order: 1}`, the 1 in the arguments is the order's.
    let occurrences = record.values().filter(|value| scalar_text(value).as_ref() == Some(&text)).count();
    let is_chosen = if is_number(&text) {
        has_text(arguments, &text) && occurrences <= 1
    } else {
        words(&text).is_subset(&words(&arguments.to_string()))
    };
    let is_in_url =
        arguments["url"].as_str().is_some_and(|url| url.split(['/', '?', '=', '&']).any(|part| part == text));
    if is_chosen || (is_in_url && occurrences <= 1) {
        return None;
    }
    Some(GeneratedId { text, table: table.to_owned() })
}

/// `name` in lower case, without `_` and `-`, and with one ending for a singular and its plural.
fn stem(name: &str) -> String {
    let name = name.to_lowercase().replace(['_', '-'], "");
    match name.strip_suffix("ies") {
        Some(start) => format!("{start}y"),
        None => name.trim_end_matches(['e', 's']).to_owned(),
    }
}

/// Whether `field` is named like `entry_id` or `entryIds` for the table `entries`.
fn is_id_of(field: &str, table: &str) -> bool {
    stem(field).strip_suffix("id").is_some_and(|start| stem(start) == stem(table))
}

/// Whether `field` of a record in `table` is that record's own id, as `id` and `refund_id` are in `refunds`.
fn is_own_id(field: &str, table: &str) -> bool {
    ["id", "uuid", "rowid"].contains(&stem(field).as_str()) || is_id_of(field, table)
}

/// Whether `field` holds ids of records in `table`, as `refund_id`, `refund_ids` and `refunds` do for `refunds`.
fn refers_to(field: &str, table: &str) -> bool {
    !table.is_empty() && (stem(field) == stem(table) || is_id_of(field, table))
}

/// Whether any value or field name in `value` is `text`.
fn has_text(value: &Value, text: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| has_text(item, text)),
        Value::Object(members) => members.iter().any(|(name, member)| name == text || has_text(member, text)),
        Value::String(string) => string == text,
        other => scalar_text(other).as_deref() == Some(text),
    }
}

/// The placeholder for `text`, if it is one of `ids`. A number counts only where `holds_ids_of` its table.
fn placeholder(text: &str, ids: &[GeneratedId], holds_ids_of: impl Fn(&str) -> bool) -> Option<String> {
    let position =
        ids.iter().position(|id| id.text == text && (!id.is_number() || holds_ids_of(&id.table)))?;
    Some(id_placeholder(position + 1))
}

fn replace_in_change(change: &mut StateChange, ids: &[GeneratedId]) {
    let table = table_and_key(change).0.to_owned();
    let mut parent = String::new();
    for step in &mut change.path {
        match step {
            PathStep::Field(name) => {
                let replacement = placeholder(name, ids, |table| table == parent);
                parent.clone_from(name);
                if let Some(replacement) = replacement {
                    *name = replacement;
                }
            }
            PathStep::Item { id: Some(id), .. } => replace_in_value(&mut id.value, &id.field, &parent, ids),
            PathStep::Item { id: None, .. } | PathStep::List => {}
        }
    }
    for value in [&mut change.before, &mut change.after] {
        match value {
            Value::Object(record) => {
                for (field, member) in record {
                    replace_in_value(member, field, &table, ids);
                }
            }
            other => replace_in_value(other, &parent, "", ids),
        }
    }
}

/// `value` is in the field called `field`, of a record in `table`.
fn replace_in_value(value: &mut Value, field: &str, table: &str, ids: &[GeneratedId]) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| replace_in_value(item, field, "", ids)),
        Value::Object(members) => {
            members.iter_mut().for_each(|(name, member)| replace_in_value(member, name, field, ids));
        }
        scalar => {
            let holds_ids_of =
                |other: &str| refers_to(field, other) || (other == table && is_own_id(field, table));
            if let Some(replacement) =
                scalar_text(scalar).and_then(|text| placeholder(&text, ids, holds_ids_of))
            {
                *scalar = replacement.into();
            }
        }
    }
}
