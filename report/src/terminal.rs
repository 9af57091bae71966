//! Writing to a terminal or a pipe: printing, colours, tables and progress bars.
//!
//! Any text that comes from an agent or a file must pass through [`sanitize`] or [`clipped`] before it is printed. Both
//! redact it.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use console::Style;
use dryworld_sim::Verdict;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde::Serialize;

use crate::progress_lines::print_lines_for;

pub use dryworld_runner::numbers::{counted, number};
pub(crate) use dryworld_timeline::is_unprintable;
pub use dryworld_timeline::{clipped, sanitize, table};

/// How many characters of a checklist's finding are shown.
pub const MAX_FINDING_CHARS: usize = 400;

static PROGRESS_BARS_DISABLED: AtomicBool = AtomicBool::new(false);

/// Prints to standard output. Errors are ignored, so that a closed pipe, as with `| head`, changes no exit code.
pub fn print_text(text: &str) {
    let _ = io::stdout().lock().write_all(text.as_bytes());
}

/// Prints one JSON document to standard output, indented, with its keys sorted and its strings redacted.
pub fn print_json(document: &impl Serialize) {
    print_text(&(crate::json::pretty(document) + "\n"));
}

/// Prints `KIND: TEXT` to standard error, so that it does not mix with the output of `--json`.
pub fn warn(kind: &str, text: &str) {
    let _ = writeln!(io::stderr().lock(), "{kind}: {}", sanitize(text));
}

/// The verdict in capitals, and in colour on a terminal.
pub fn badge(verdict: Verdict) -> String {
    let (word, style) = match verdict {
        Verdict::Passed => ("PASSED", Style::new().green()),
        Verdict::NotJudged => ("NOT JUDGED", Style::new().yellow()),
        Verdict::Failed => ("FAILED", Style::new().red()),
    };
    style.bold().apply_to(word).to_string()
}

/// The badge of runs that broke no invariant, although the agent exited with an error in some.
pub fn passed_with_errors_badge() -> String {
    Style::new().yellow().bold().apply_to("PASSED WITH ERRORS").to_string()
}

/// A row for [`table`].
pub fn row<const N: usize>(cells: [&str; N]) -> Vec<String> {
    cells.map(str::to_owned).into()
}

/// Hides every progress bar made from now on, for when log lines are written to standard error.
pub fn disable_progress_bars() {
    PROGRESS_BARS_DISABLED.store(true, Ordering::Relaxed);
}

/// A progress bar on standard error. Where that is no terminal, a line is printed now and then instead.
pub fn progress_bar(name: &str, runs: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg}  {wide_bar} {human_pos}/{human_len}  {elapsed}");
    let is_disabled = PROGRESS_BARS_DISABLED.load(Ordering::Relaxed);
    let target = if is_disabled { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
    let bar = ProgressBar::with_draw_target(Some(runs), target)
        .with_style(style.expect("the template is valid"))
        .with_message(name.to_owned());
    if !io::stderr().is_terminal() {
        print_lines_for(&bar);
    }
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    bar
}
