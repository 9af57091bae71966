//! The arguments of a solution's call that its changes do not show.
//!
//! A placeholder may have swallowed such an argument, as an expiry that is computed from the clock swallows `days: 30`. The
//! state then cannot tell whether another value is as good, so a run that sends another one is not judged.

use std::collections::BTreeSet;

use dryworld_world::backend::StateChange;
use serde_json::{Value, json};

use super::matching::{FieldRules, are_same_arguments, has_placeholder, scalar_text};

/// The runs of letters and digits in `text`, in lower case.
pub(super) fn words(text: &str) -> BTreeSet<String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// JSON pointers to those `arguments` that are neither in `changes` nor among the new `ids`. There are none if the changes
/// have no placeholder.
pub(super) fn hidden_arguments(arguments: &Value, changes: &[StateChange], ids: &[String]) -> Vec<String> {
    let mut text = ids.join(" ");
    for change in changes {
        text += &format!(" {} {} {}", change.place(), change.before, change.after);
    }
    let mut pointers = Vec::new();
    if has_placeholder(&text) {
        collect_hidden(arguments, "", &words(&text), &mut pointers);
    }
    // A request's path has words of its own, and the record that it names is in the changes.
    pointers.retain(|pointer| pointer != "/url");
    pointers
}

fn collect_hidden(value: &Value, pointer: &str, shown: &BTreeSet<String>, pointers: &mut Vec<String>) {
    match value {
        Value::Object(members) => {
            for (name, member) in members {
                let name = name.replace('~', "~0").replace('/', "~1");
                collect_hidden(member, &format!("{pointer}/{name}"), shown, pointers);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                collect_hidden(item, &format!("{pointer}/{index}"), shown, pointers);
            }
        }
        Value::Null => {}
        leaf if words(&leaf.to_string()).is_subset(shown) => {}
        _ => pointers.push(pointer.to_owned()),
    }
}

/// The first of the `pointers` at which `actual` arguments differ from the `wanted` ones.
pub(super) fn first_difference<'a>(
    pointers: &'a [String],
    wanted: &Value,
    actual: &Value,
    rules: &FieldRules,
) -> Option<&'a String> {
    pointers.iter().find(|pointer| {
        let [wanted, actual] = [wanted, actual].map(|value| value.pointer(pointer).unwrap_or(&Value::Null));
        let number = |value: &Value| scalar_text(value)?.parse::<f64>().ok();
        let is_same_number = number(wanted).is_some_and(|first| number(actual) == Some(first));
        let name = pointer.rsplit('/').find(|name| name.parse::<usize>().is_err()).unwrap_or_default();
        !is_same_number && !are_same_arguments(&json!({name: wanted}), &json!({name: actual}), rules)
    })
}
