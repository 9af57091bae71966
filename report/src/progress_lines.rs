//! Stands in for a progress bar where standard error is a pipe or a file, with one line now and then.

use std::sync::{LazyLock, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::ProgressBar;

use crate::terminal::{counted, number, warn};

const LINE_INTERVAL: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// One schedule serves all the bars of a command, so that many short scenarios get their lines too.
static SCHEDULE: LazyLock<Mutex<LineSchedule>> =
    LazyLock::new(|| Mutex::new(LineSchedule::new(Instant::now())));

/// When lines are due.
struct LineSchedule {
    began: Instant,
    last_line: Instant,
}

impl LineSchedule {
    fn new(began: Instant) -> Self {
        Self { began, last_line: began }
    }

    /// The line about `bar`, if one is due at `now`.
    fn line_due(&mut self, bar: &ProgressBar, now: Instant) -> Option<String> {
        if now - self.last_line < LINE_INTERVAL {
            return None;
        }
        self.last_line = now;
        let runs = match bar.length() {
            // A search that is bounded only by time has no total.
            None | Some(u64::MAX) => counted(bar.position(), "run"),
            Some(total) => format!("{} of {}", number(bar.position()), counted(total, "run")),
        };
        let seconds = (now - self.began).as_secs();
        Some(format!("{}, {runs}, after {}m {:02}s", bar.message(), seconds / 60, seconds % 60))
    }
}

/// Prints lines about `bar` until it is finished or dropped.
pub(crate) fn print_lines_for(bar: &ProgressBar) {
    let bar = bar.downgrade();
    LazyLock::force(&SCHEDULE);
    thread::spawn(move || {
        while let Some(bar) = bar.upgrade().filter(|bar| !bar.is_finished()) {
            let line = SCHEDULE.lock().unwrap_or_else(PoisonError::into_inner).line_due(&bar, Instant::now());
            if let Some(line) = line {
                warn("progress", &line);
            }
            drop(bar);
            thread::sleep(POLL_INTERVAL);
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_due_every_half_minute() {
        let began = Instant::now();
        let mut schedule = LineSchedule::new(began);
        let bar = ProgressBar::hidden().with_message("pay-invoice");
        bar.set_length(2_000);
        bar.inc(12);
        let mut line_at = |seconds| schedule.line_due(&bar, began + Duration::from_secs(seconds));
        assert_eq!(line_at(29), None);
        assert_eq!(line_at(30).as_deref(), Some("pay-invoice, 12 of 2,000 runs, after 0m 30s"));
        assert_eq!(line_at(59), None);
        bar.set_length(u64::MAX);
        assert_eq!(line_at(65).as_deref(), Some("pay-invoice, 12 runs, after 1m 05s"));
    }
}
