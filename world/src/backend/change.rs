//! One difference between two states, and the patterns by which a scenario names fields of a state.

use std::fmt;

use dryworld_input::is_default;
use dryworld_units::glob_matches;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const MAX_SHOWN_CHARS: usize = 200;

/// One difference between two states. It displays as `orders[id=42].status: "open" -> "closed"`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StateChange {
    /// Where it is, from the top of the state.
    pub path: Vec<PathStep>,
    /// What happened there.
    pub kind: ChangeKind,
    /// What was there. Null if something was added.
    #[serde(default, skip_serializing_if = "is_default")]
    pub before: Value,
    /// What is there now. Null if something was removed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub after: Value,
}

/// What happened at a [`StateChange`]'s path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    /// A field or a list's item is new.
    Added,
    /// A field or a list's item is gone.
    Removed,
    /// A value took another's place.
    Replaced,
}

/// One step of a path into a state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum PathStep {
    /// A member of an object.
    Field(String),
    /// An item that is in a list both before and after.
    Item {
        /// Its position before, from 0.
        position: usize,
        /// What identifies it, if anything does.
        id: Option<ItemId>,
    },
    /// Anywhere in a list. This ends the path of an item that was added or removed.
    List,
}

/// The field by which a list's item is known, and its value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ItemId {
    /// Such as `id`.
    pub field: String,
    /// A text or a number.
    pub value: Value,
}

impl StateChange {
    /// The names in its path, without the steps into lists.
    pub fn fields(&self) -> Vec<&str> {
        let names = self.path.iter().filter_map(|step| match step {
            PathStep::Field(name) => Some(name.as_str()),
            PathStep::Item { .. } | PathStep::List => None,
        });
        names.collect()
    }

    /// Its path, such as `orders[id=42].status`.
    pub fn place(&self) -> String {
        let mut place = String::new();
        for step in &self.path {
            match step {
                PathStep::Field(name) if place.is_empty() => place += name,
                PathStep::Field(name) => place += &format!(".{name}"),
                PathStep::Item { id: Some(ItemId { field, value }), .. } => {
                    place += &format!(
                        "[{field}={}]",
                        value.as_str().map_or_else(|| value.to_string(), str::to_owned)
                    );
                }
                PathStep::Item { position, id: None } => place += &format!("[{position}]"),
                PathStep::List => {}
            }
        }
        if place.is_empty() { "the state".to_owned() } else { place }
    }
}

impl fmt::Display for StateChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (place, before, after) = (self.place(), abridged_json(&self.before), abridged_json(&self.after));
        match self.kind {
            ChangeKind::Added => write!(f, "{place}: added {after}"),
            ChangeKind::Removed => write!(f, "{place}: removed {before}"),
            ChangeKind::Replaced => write!(f, "{place}: {before} -> {after}"),
        }
    }
}

/// `value` as JSON on one line, which ends in `...` if it is long.
pub fn abridged_json(value: &Value) -> String {
    let text = value.to_string();
    match text.char_indices().nth(MAX_SHOWN_CHARS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

/// Patterns of fields. `reason` is any field of that name, `refunds.reason` is one in `refunds`, and `*` stands for any
/// text within a name. A pattern also covers everything inside the fields that it names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FieldPatterns(Vec<FieldPattern>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct FieldPattern {
    names: Vec<String>,
    /// Whether the first name is at the top of the state. Otherwise it may be at any depth.
    from_top: bool,
}

impl FieldPattern {
    fn covers(&self, names: &[&str]) -> bool {
        let fits = |stretch: &[&str]| {
            self.names.iter().zip(stretch).all(|(wanted, name)| glob_matches(wanted, name))
        };
        let mut stretches = names.windows(self.names.len().max(1));
        if self.from_top { stretches.next().is_some_and(fits) } else { stretches.any(fits) }
    }
}

impl FieldPatterns {
    /// Reads `patterns`, in which dots separate the names.
    pub fn parse(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let parse = |text: &str| FieldPattern {
            names: text.trim().split('.').map(str::to_owned).collect(),
            from_top: false,
        };
        Self(patterns.into_iter().map(|text| parse(text.as_ref())).collect())
    }

    /// Adds the one field that these `names` lead to from the top of the state, unless there are none or it is covered already.
    pub fn add(&mut self, names: &[&str]) {
        if !names.is_empty() && !self.covers(names) {
            self.0.push(FieldPattern {
                names: names.iter().map(|name| (*name).to_owned()).collect(),
                from_top: true,
            });
        }
    }

    /// These patterns and `other`.
    pub fn and(mut self, other: &Self) -> Self {
        self.0.extend(other.0.iter().cloned());
        self
    }

    /// Whether some pattern covers the field that these `names` lead to.
    pub fn covers(&self, names: &[&str]) -> bool {
        self.0.iter().any(|pattern| pattern.covers(names))
    }
}
