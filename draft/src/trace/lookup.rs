//! How a write shows in the result of a read.
//!
//! An order with `refunds: []` or `refunded: false` says that `refund_order` has not happened. Such a field is evidence
//! of what became of a call that timed out, and is where the draft guesses that the write will show.

use serde_json::Value;

use super::calls::TracedCall;
use super::tool::Tool;
use crate::identifier::words;
use crate::leaves::{as_text, each_leaf};

/// Words of a tool's name that do not say what it makes.
const GENERAL_WORDS: &[&str] =
    &["create", "issue", "make", "add", "send", "process", "do", "post", "submit", "grant", "new", "tool"];
const ENDINGS: &[&str] = &["", "s", "d", "ed", "led", "ment", "ments"];
/// The fields in which APIs put the items of a list.
const LIST_FIELDS: &[&str] = &["data", "items", "results"];

/// A call to a tool that writes.
#[derive(Clone, Copy)]
pub(super) struct Write<'a> {
    pub(super) tool: &'a Tool,
    pub(super) call: &'a TracedCall,
}

impl Write<'_> {
    /// `TOOL TARGET`, which is how an answer's `after` and `before` name it.
    pub(super) fn name(self) -> String {
        format!("{} {}", self.tool.spec.name, self.tool.targets(self.call).first().map_or("", String::as_str))
    }

    /// Whether `name`, of a field or a tool, has the word for what this write makes. For `refund_order` with the
    /// target `order_id`, that word is `refund`.
    pub(super) fn is_named_in(self, name: &str) -> bool {
        let target = words(self.tool.target_argument().unwrap_or_default());
        let mut nouns = words(&self.tool.spec.name);
        nouns.retain(|word| !GENERAL_WORDS.contains(&word.as_str()) && !target.contains(word));
        let Some(noun) = nouns.last() else { return false };
        words(name).iter().any(|word| word.strip_prefix(noun).is_some_and(|ending| ENDINGS.contains(&ending)))
    }

    /// Whether one of its targets is a value in `value`.
    pub(super) fn has_target_in(self, value: &Value) -> bool {
        let targets = self.tool.targets(self.call);
        let mut found = false;
        each_leaf(&mut value.clone(), "", &mut |_, leaf| found |= targets.contains(&as_text(leaf)));
        found
    }

    /// The fields in the `result` of the tool `read` that say whether this write has happened.
    fn fields_in<'v>(self, read: &str, result: &'v mut Value) -> Vec<&'v mut Value> {
        let lists_such_writes = self.is_named_in(read);
        match result {
            Value::Array(_) if lists_such_writes => vec![result],
            Value::Object(members) => members
                .iter_mut()
                .filter(|(name, value)| {
                    let is_list =
                        lists_such_writes && value.is_array() && LIST_FIELDS.contains(&name.as_str());
                    is_list || (self.is_named_in(name) && (value.is_array() || value.is_boolean()))
                })
                .map(|(_, value)| value)
                .collect(),
            _ => Vec::new(),
        }
    }

    /// How many such writes the call `read` shows. `None` if it does not say.
    pub(super) fn count_shown_by(self, read: &TracedCall) -> Option<usize> {
        let mut result = read.result().filter(|_| self.has_target_in(&read.recorded.arguments))?.clone();
        let count = |field: &Value| field.as_array().map(Vec::len).or((*field == false).then_some(0));
        self.fields_in(&read.recorded.tool, &mut result).into_iter().filter_map(|field| count(field)).max()
    }

    /// What the `result` of the tool `read` probably becomes through this write. `None` if no field would show it.
    pub(super) fn applied_to(self, read: &str, result: &Value) -> Option<Value> {
        let mut changed = result.clone();
        for field in self.fields_in(read, &mut changed) {
            match field {
                Value::Array(items) => items.push(self.call.result()?.clone()),
                _ => *field = true.into(),
            }
        }
        (changed != *result).then_some(changed)
    }
}
