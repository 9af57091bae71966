//! Makes an agent's or a file's text safe to print, and aligns it in columns.

use console::{Alignment, measure_text_width, pad_str};
use dryworld_audit::redacted;

/// `text` redacted and on one line, with each [unprintable](is_unprintable) or invisible character escaped.
pub fn sanitize(text: &str) -> String {
    escaped(&redacted(text))
}

/// Like [`sanitize`], but cut to at most `width` characters, and ending in `...` if it was longer.
pub fn clipped(text: &str, width: usize) -> String {
    // A secret that was cut first might no longer be recognised.
    let text = redacted(text);
    match text.char_indices().nth(width) {
        Some(_) => escaped(&text.chars().take(width - 3).collect::<String>()) + "...",
        None => escaped(&text),
    }
}

/// Whether `c` is a control character, a line separator, a bidirectional override or one of the two that XML forbids.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// Whether `c` takes no room, and so can hide text or change its direction unseen.
fn is_invisible(c: char) -> bool {
    matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2060}'..='\u{2064}' | '\u{e0000}'..='\u{e007f}')
}

fn escaped(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unprintable(c) || is_invisible(c) {
            out.extend(c.escape_default());
        } else {
            out.push(c);
        }
    }
    out
}

/// One line for each of `rows`, starting with `indent`, with the columns aligned. An empty column takes no room.
pub fn table(indent: &str, rows: &[Vec<String>]) -> String {
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = measure_text_width(cell).max(*width);
        }
    }
    let mut out = String::new();
    for row in rows {
        let padded: Vec<_> = row
            .iter()
            .zip(&widths)
            .filter(|(_, width)| **width > 0)
            .map(|(cell, width)| pad_str(cell, *width, Alignment::Left, None))
            .collect();
        out += &format!("{indent}{}\n", padded.join("  ").trim_end());
    }
    out
}
