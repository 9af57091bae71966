//! Markdown for the checklists' summaries.

use crate::terminal::{MAX_FINDING_CHARS, clipped};

/// `text` clipped to the length of a finding, and escaped so that nothing in it is read as Markdown or HTML.
pub fn escaped(text: &str) -> String {
    let mut out = String::new();
    for c in clipped(text, MAX_FINDING_CHARS).chars() {
        if c.is_ascii_punctuation() && !",;'\"".contains(c) {
            out.push('\\');
        }
        out.push(c);
    }
    out
}

/// A table whose first row is its headings. Text from an agent or a file must already be [`escaped`].
pub fn markdown_table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut out = String::new();
    for (index, cells) in rows.into_iter().enumerate() {
        out += &format!("| {} |\n", cells.join(" | "));
        if index == 0 {
            out += &format!("{}|\n", "|---".repeat(cells.len()));
        }
    }
    out
}
