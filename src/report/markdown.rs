//! Markdown for the checklists' summaries.

use super::terminal::{MAX_FINDING_CHARS, clipped};

/// Text that Markdown and HTML take for nothing but text.
pub(super) fn escaped(text: &str) -> String {
    let escape = |c: char| {
        if c.is_ascii_punctuation() && !",;'\"".contains(c) { format!("\\{c}") } else { c.to_string() }
    };
    clipped(text, MAX_FINDING_CHARS).chars().map(escape).collect()
}

/// A table whose first row is its headings. Whatever is not ours in a cell must have been [`escaped`].
pub(super) fn markdown_table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let line = |(index, cells): (usize, Vec<String>)| {
        let rule = if index == 0 { format!("{}|\n", "|---".repeat(cells.len())) } else { String::new() };
        format!("| {} |\n{rule}", cells.join(" | "))
    };
    rows.into_iter().enumerate().map(line).collect()
}
