//! Writing to a terminal or a pipe. Text from agents and files passes through [`safe`] on its way.

use std::io::{self, Write};

use console::{Style, measure_text_width, pad_str};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::exit::Exit;
use crate::statistics::Estimate;

/// How many characters of a checklist's finding are shown.
pub(super) const MAX_FINDING_CHARS: usize = 400;

/// Prints to standard output. A reader that has gone, as `head` does, changes no verdict.
pub(crate) fn print_text(text: &str) {
    let _ = io::stdout().lock().write_all(text.as_bytes());
}

/// Prints one JSON document to standard output.
pub(crate) fn print_json(document: &impl Serialize) {
    print_text(&(serde_json::to_string_pretty(document).expect("a report is plain data") + "\n"));
}

/// Prints a line to standard error, which `--json` leaves free.
pub(crate) fn warn(kind: &str, text: &str) {
    let _ = writeln!(io::stderr().lock(), "{kind}: {}", sanitize(text));
}

/// `text` on one line, with nothing that a terminal would obey or that reorders what follows.
pub(crate) fn sanitize(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}' => {
                out.extend(c.escape_unicode())
            }
            _ if c.is_control() => out.extend(c.escape_default()),
            _ => out.push(c),
        }
    }
    out
}

/// [`safe`], and at most `width` characters long.
pub(crate) fn clipped(text: &str, width: usize) -> String {
    match text.char_indices().nth(width) {
        Some(_) => sanitize(&text.chars().take(width - 3).collect::<String>()) + "...",
        None => sanitize(text),
    }
}

/// The word for an outcome, in colour on a terminal.
pub(crate) fn badge(exit: Exit) -> String {
    let (word, style) = match exit {
        Exit::Passed => ("PASSED", Style::new().green()),
        Exit::NotJudged => ("NOT JUDGED", Style::new().yellow()),
        Exit::Failed | Exit::BadInput => ("FAILED", Style::new().red()),
    };
    style.bold().apply_to(word).to_string()
}

/// The cells of a row of a table.
pub(super) fn row<const N: usize>(cells: [&str; N]) -> Vec<String> {
    cells.map(str::to_owned).into()
}

/// Lines of aligned cells, each after `indent`. Columns that are empty throughout take no room.
pub(crate) fn table(indent: &str, rows: &[Vec<String>]) -> String {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| measure_text_width(cell)).max()
    };
    let widths: Vec<usize> = (0..columns).filter_map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).filter(|(_, width)| **width > 0);
        let cells: Vec<_> =
            cells.map(|(cell, width)| pad_str(cell, *width, console::Alignment::Left, None)).collect();
        format!("{indent}{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

/// `1,234`.
pub(crate) fn number(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

/// `1 run`, `2 runs`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

/// `20.0% (5.7 to 51.0)`.
pub(crate) fn percent(estimate: Estimate) -> String {
    let [value, low, high] = estimate.map(|share| share * 100.0);
    format!("{value:.1}% ({low:.1} to {high:.1})")
}

/// A bar on standard error, which stays hidden unless that is a terminal.
pub(crate) fn progress_bar(name: &str, runs: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg}  {wide_bar} {human_pos}/{human_len}  {elapsed}");
    let bar = ProgressBar::new(runs)
        .with_style(style.expect("the template is valid"))
        .with_message(name.to_owned());
    if !bar.is_hidden() {
        bar.enable_steady_tick(std::time::Duration::from_millis(200));
    }
    bar
}
