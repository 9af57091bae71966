//! Refuses values that parse, but that are most likely a slip: a key with nothing after it, and a list without brackets.
//!
//! Each check takes paths such as `money.daily`, in which `*` is any key. A list on the way is looked into item by item.

use serde::de::DeserializeOwned;

use crate::decode::Error;
use crate::node::{Node, NodeKind, same_name};
use crate::{Document, InputError};

/// What people put between the items of a list.
const SEPARATORS: [&str; 7] = [",", "，", ";", "\n", " /", " *", "* "];

/// What people put between items that may hold spaces and slashes themselves.
const PHRASE_SEPARATORS: [&str; 4] = [",", "，", ";", "\n"];

/// How one kind of file is checked for slips. Any key with nothing after it is refused, unless it is listed here.
#[derive(Clone, Copy)]
pub struct SlipRules {
    /// The keys that may be blank, though those under them may not.
    pub may_be_blank: &'static [&'static str],
    /// The keys that may be blank, with everything under them, because that loses no bound and no check.
    pub never_bounds: &'static [&'static str],
    /// The keys that may be neither blank nor an empty text, even under a key that may be blank.
    pub needs_text: &'static [&'static str],
    /// The lists whose items are names or patterns.
    pub lists_of_names: &'static [&'static str],
    /// The lists whose items may be several words, but no sentence.
    pub lists_of_phrases: &'static [&'static str],
}

impl SlipRules {
    /// The rules for a file that has no list of text, and no key that may be blank.
    pub const NO_BLANKS: Self = Self {
        may_be_blank: &[],
        never_bounds: &[],
        needs_text: &[],
        lists_of_names: &[],
        lists_of_phrases: &[],
    };
}

/// One key of a map, with its value.
struct Entry<'a> {
    key: &'a Node,
    value: &'a Node,
}

impl Entry<'_> {
    fn name(&self) -> &str {
        self.key.text().unwrap_or_default()
    }
}

impl Document {
    /// Deserializes the document, and refuses it if it has a slip.
    pub fn read_without_slips<T: DeserializeOwned>(&self, rules: &SlipRules) -> Result<T, InputError> {
        let value = self.read()?;
        self.refuse_slips(rules).map(|()| value)
    }

    /// Refuses the first slip that `rules` find. The word `null` is taken as meant.
    pub fn refuse_slips(&self, rules: &SlipRules) -> Result<(), InputError> {
        let blank = first_blank(&self.root, &mut Vec::new(), rules);
        let empty = || self.entries_at(rules.needs_text).into_iter().find(|entry| lacks_text(entry.value));
        if let Some(entry) = blank.or_else(empty) {
            let message = format!(
                "`{}` has no value, which would leave out what it sets or checks. Give it one, or remove the key. A value that starts with `#` needs quotes.",
                entry.name()
            );
            return Err(Error::at(entry.key.line, message).in_file(&self.file));
        }
        self.refuse_joined_items(rules.lists_of_names)?;
        self.refuse_items_joined_by(&PHRASE_SEPARATORS, rules.lists_of_phrases)
    }

    /// Refuses a key at one of the `paths` that has nothing after it. The word `null` is taken as meant.
    pub fn refuse_blank_values(&self, paths: &[&str]) -> Result<(), InputError> {
        match self.entries_at(paths).into_iter().find(|entry| entry.value.is_blank) {
            Some(entry) => {
                let message = format!(
                    "`{}` has no value, which would leave out its bound. Give it one, or remove the key.",
                    entry.name()
                );
                Err(Error::at(entry.key.line, message).in_file(&self.file))
            }
            None => Ok(()),
        }
    }

    /// Refuses a value at one of the `paths` that reads as one item, and looks like several. In a list, an item in quotes is
    /// taken as meant.
    pub fn refuse_joined_items(&self, paths: &[&str]) -> Result<(), InputError> {
        self.refuse_items_joined_by(&SEPARATORS, paths)
    }

    fn refuse_items_joined_by(&self, separators: &[&str], paths: &[&str]) -> Result<(), InputError> {
        let is_joined = |item: &&Node| item.text().is_some_and(|text| looks_like_a_list(text, separators));
        for entry in self.entries_at(paths) {
            let items: Vec<&Node> = match &entry.value.kind {
                NodeKind::List(items) => items.iter().filter(|item| item.is_unquoted).collect(),
                _ => vec![entry.value],
            };
            if let Some(item) = items.into_iter().find(is_joined) {
                let message = format!(
                    "`{name}` has several items in one value, so it would match none of them. Write `{name}: [\"a\", \"b\"]`. If it is one item, put it in quotes and brackets.",
                    name = entry.name()
                );
                return Err(Error::at(item.line, message).in_file(&self.file));
            }
        }
        Ok(())
    }

    fn entries_at(&self, paths: &[&str]) -> Vec<Entry<'_>> {
        let mut found = Vec::new();
        for path in paths {
            collect_entries(&self.root, &path.split('.').collect::<Vec<_>>(), &mut found);
        }
        found
    }
}

/// A dash at the start is a list's dash with no space after it.
fn looks_like_a_list(text: &str, separators: &[&str]) -> bool {
    text.starts_with('-') || separators.iter().any(|separator| text.trim().contains(separator))
}

/// Whether `value`, or an item of it, is blank or has only white space.
fn lacks_text(value: &Node) -> bool {
    match &value.kind {
        NodeKind::List(items) => items.iter().any(lacks_text),
        NodeKind::Text(text) => text.trim().is_empty(),
        NodeKind::Null | NodeKind::Map(_) => value.is_blank,
    }
}

/// The first key under `node` that has nothing after it, and that `rules` do not excuse. `path` has the
/// keys that lead to `node`.
fn first_blank<'a>(node: &'a Node, path: &mut Vec<&'a str>, rules: &SlipRules) -> Option<Entry<'a>> {
    let entries = match &node.kind {
        NodeKind::List(items) => return items.iter().find_map(|item| first_blank(item, path, rules)),
        NodeKind::Map(entries) => entries,
        NodeKind::Null | NodeKind::Text(_) => return None,
    };
    for (key, value) in entries.iter() {
        path.push(key.text().unwrap_or_default());
        let is_listed = |patterns: &[&str]| patterns.iter().any(|pattern| is_path(pattern, path));
        let found = if is_listed(rules.never_bounds) {
            None
        } else if value.is_blank && !is_listed(rules.may_be_blank) {
            Some(Entry { key, value })
        } else {
            first_blank(value, path, rules)
        };
        path.pop();
        if found.is_some() {
            return found;
        }
    }
    None
}

fn is_path(pattern: &str, keys: &[&str]) -> bool {
    pattern.split('.').count() == keys.len()
        && pattern.split('.').zip(keys).all(|(wanted, key)| wanted == "*" || same_name(key, wanted))
}

fn collect_entries<'a>(node: &'a Node, path: &[&str], found: &mut Vec<Entry<'a>>) {
    let Some((wanted, rest)) = path.split_first() else { return };
    match &node.kind {
        NodeKind::List(items) => items.iter().for_each(|item| collect_entries(item, path, found)),
        NodeKind::Map(entries) => {
            for (key, value) in entries.iter() {
                if *wanted != "*" && !key.text().is_some_and(|name| same_name(name, wanted)) {
                    continue;
                }
                if rest.is_empty() {
                    found.push(Entry { key, value });
                } else {
                    collect_entries(value, rest, found);
                }
            }
        }
        NodeKind::Null | NodeKind::Text(_) => {}
    }
}
