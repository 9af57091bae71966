//! Writing to a terminal or a pipe. Text from agents and files passes through [`safe`] on its way.

use console::Style;
pub(crate) use dryworld_report::terminal::*; // SHIM

use crate::exit::Exit;
use crate::statistics::Estimate;

/// The word for an outcome, in colour on a terminal.
pub(crate) fn badge(exit: Exit) -> String {
    let (word, style) = match exit {
        Exit::Passed => ("PASSED", Style::new().green()),
        Exit::NotJudged => ("NOT JUDGED", Style::new().yellow()),
        Exit::Failed | Exit::BadInput => ("FAILED", Style::new().red()),
    };
    style.bold().apply_to(word).to_string()
}

/// `20.0% (5.7 to 51.0)`.
pub(crate) fn percent(estimate: Estimate) -> String {
    let [value, low, high] = estimate.map(|share| share * 100.0);
    format!("{value:.1}% ({low:.1} to {high:.1})")
}
