//! What the tools that read share: pagination, the truncation of a partial read, and text search.

use serde_json::Value;

use crate::table::{Keyed, Table};
use crate::{ToolContext, ToolError};

const CURSOR_PREFIX: &str = "cur_";

/// A request for one page of a list tool's records.
pub(crate) struct PageRequest<'a> {
    /// The field of the result that holds the records.
    pub(crate) field: &'static str,
    pub(crate) cursor: Option<&'a str>,
    pub(crate) page_size: usize,
    /// Words that every wanted record has. It may be empty.
    pub(crate) query: &'a str,
}

impl<'a> PageRequest<'a> {
    /// Says that every wanted record has all the words of `query`, so that a table's index may skip the others.
    pub(crate) fn searching_for(self, query: &'a str) -> Self {
        Self { query, ..self }
    }

    /// The page of those records in `table` that are `wanted`, each converted to JSON by `show`. A partial
    /// read gets half as many, and a cursor for the rest.
    pub(crate) fn page<T: Keyed>(
        self,
        table: &Table<T>,
        context: &mut ToolContext,
        wanted: impl Fn(&T) -> bool,
        mut show: impl FnMut(&T, &mut ToolContext) -> Value,
    ) -> Result<Value, ToolError> {
        let start = match self.cursor.filter(|cursor| !cursor.is_empty()) {
            None => 0,
            Some(cursor) => cursor
                .strip_prefix(CURSOR_PREFIX)
                .and_then(|slot| slot.parse().ok())
                .filter(|slot| *slot <= table.slot_count())
                .ok_or_else(|| {
                    ToolError::invalid("`cursor` must be the `next_cursor` of an earlier page.")
                })?,
        };
        let matching = table
            .scan_for(self.query, start, context.read_mode.is_stale())
            .filter(|(_, record)| wanted(record));
        let found: Vec<(usize, &T)> = matching.take(self.page_size + 1).collect();
        let mut length = found.len().min(self.page_size);
        if context.read_mode.is_partial() {
            length /= 2;
        }
        let records = found[..length].iter().map(|(_, record)| show(record, context)).collect();
        let next = found.get(length).map(|(slot, _)| format!("{CURSOR_PREFIX}{slot}"));
        Ok(Value::from_iter([(self.field, records), ("next_cursor", Value::from(next))]))
    }
}

/// Truncates the texts of one reply to two thirds if the read is partial, and remembers whether it truncated
/// any.
pub(crate) struct Truncator {
    is_partial: bool,
    pub(crate) was_truncated: bool,
}

impl Truncator {
    pub(crate) fn new(context: &ToolContext) -> Self {
        Self { is_partial: context.read_mode.is_partial(), was_truncated: false }
    }

    pub(crate) fn apply<'a>(&mut self, text: &'a str) -> &'a str {
        if !self.is_partial || text.is_empty() {
            return text;
        }
        self.was_truncated = true;
        let end = text.char_indices().nth(text.chars().count() * 2 / 3).map_or(0, |(at, _)| at);
        &text[..end]
    }
}

/// Whether every word of `query` is in one of `texts`, in any letter case.
pub(crate) fn matches_query<'a>(query: &str, texts: impl Iterator<Item = &'a String> + Clone) -> bool {
    query.split_whitespace().all(|word| texts.clone().any(|text| contains_ignoring_case(text, word)))
}

/// Whether `text` contains `part`, in any letter case. A search calls this for every record, so the common
/// case of an ASCII `part` does not allocate.
pub(crate) fn contains_ignoring_case(text: &str, part: &str) -> bool {
    if part.is_ascii() {
        return part.is_empty()
            || text
                .as_bytes()
                .windows(part.len())
                .any(|window| window.eq_ignore_ascii_case(part.as_bytes()));
    }
    text.to_lowercase().contains(&part.to_lowercase())
}
