//! Refuses values that parse, but that are most likely a slip: a key with nothing after it, and a list without brackets.
//!
//! Each check takes paths such as `money.daily`, in which `*` is any key. A list on the way is looked into item by item.

use crate::decode::Error;
use crate::node::{Node, NodeKind, same_name};
use crate::{Document, InputError};

/// What people put between the items of a list.
const SEPARATORS: [&str; 7] = [",", "，", ";", "\n", " /", " *", "* "];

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
        for entry in self.entries_at(paths) {
            let items: Vec<&Node> = match &entry.value.kind {
                NodeKind::List(items) => items.iter().filter(|item| item.is_unquoted).collect(),
                _ => vec![entry.value],
            };
            if let Some(item) = items.into_iter().find(|item| item.text().is_some_and(looks_like_a_list)) {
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
fn looks_like_a_list(text: &str) -> bool {
    text.starts_with('-') || SEPARATORS.iter().any(|separator| text.trim().contains(separator))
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
