//! Reports as plain text. This file has the pieces that several of them share.

mod compare;
mod conversation;
mod failure;
mod guard;
mod merge;
pub(crate) mod models;
pub mod network;
mod search;
mod show;
mod sweep;

use dryworld_audit::redacted;
use dryworld_runner::statistics::Estimate;
use dryworld_sim::Run;

use crate::Timeline;
use crate::terminal::{sanitize, warn};

pub use crate::shell::{shell_quoted, shell_quoted_path};
pub use compare::comparison;
pub(crate) use compare::release_findings;
pub use failure::failure;
pub(crate) use failure::{divergence, replay_command};
pub use guard::guard_status;
pub use merge::merge_result;
pub use models::cost_forecast;
pub use show::stored_run;
pub use sweep::{closing, scenario_result};

const MAX_STDERR_LINES: usize = 15;
const LINE_WIDTH: usize = 100;
const LABEL_WIDTH: usize = 17;

/// Each violation of `run`, after the name of its invariant.
pub fn violations(run: &Run) -> String {
    let timeline = Timeline::new(&run.trail);
    run.violations().map(|(name, found)| format!("  {name}: {}\n", timeline.violation(found))).collect()
}

/// The last lines that the agent wrote to standard error, under a heading. Empty if it wrote nothing.
pub fn stderr_tail(stderr: &str) -> String {
    let lines: String = last_stderr_lines(stderr).into_iter().map(|line| line + "\n").collect();
    if lines.is_empty() { lines } else { format!("\n  Its standard error ends:\n{lines}") }
}

/// Prints the same lines to our own standard error, for when standard output is reserved for JSON.
pub fn warn_of_stderr(stderr: &str) {
    warn_of_stderr_from("agent", stderr);
}

/// Like [`warn_of_stderr`], for the standard error of another `program`, such as a backend.
pub fn warn_of_stderr_from(program: &str, stderr: &str) {
    for line in last_stderr_lines(stderr) {
        warn(program, &line);
    }
}

fn last_stderr_lines(stderr: &str) -> Vec<String> {
    // A private key spans several lines, so the text is redacted whole.
    let stderr = redacted(stderr);
    let lines: Vec<&str> = stderr.trim_end().lines().collect();
    let first_shown = lines.len().saturating_sub(MAX_STDERR_LINES);
    lines[first_shown..].iter().map(|line| format!("  | {}", sanitize(line))).collect()
}

/// `label`, then `items` with commas between, wrapped over as many lines as they need. Empty if there are no items.
pub fn labelled_list(label: &str, items: &[String]) -> String {
    let mut lines: Vec<String> = Vec::new();
    for item in items {
        match lines.last_mut() {
            Some(line) if line.len() + item.len() + 2 <= LINE_WIDTH => line.extend([", ", item]),
            Some(line) => {
                line.push(',');
                lines.push(format!("  {:LABEL_WIDTH$}{item}", ""));
            }
            None => lines.push(format!("  {label:LABEL_WIDTH$}{item}")),
        }
    }
    lines.iter().map(|line| format!("{line}\n")).collect()
}

/// A share and its interval as percentages: `20.0% (5.7 to 51.0)`.
fn percent(Estimate { value, low, high }: Estimate) -> String {
    format!("{:.1}% ({:.1} to {:.1})", value * 100.0, low * 100.0, high * 100.0)
}
