//! The live guard's counters, and their text for Prometheus. No label holds text that an agent chose.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use dryworld_guard::{GuardRow, GuardStatus};
use serde_json::json;

/// What this process has counted since it started.
#[derive(Default)]
pub(crate) struct Metrics {
    /// The rows that it has written, by their labels.
    rows: Mutex<BTreeMap<String, u64>>,
    reconnections: AtomicU64,
    trail_errors: AtomicU64,
}

impl Metrics {
    pub(crate) fn count_row(&self, row: &GuardRow) {
        let labels = format!(
            "{{step={},outcome={},bound={}}}",
            json!(row.step),
            json!(row.outcome),
            json!(row.bound.as_deref().unwrap_or_default())
        );
        *self.rows.lock().unwrap_or_else(PoisonError::into_inner).entry(labels).or_default() += 1;
    }

    pub(crate) fn count_reconnection(&self) {
        self.reconnections.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn count_trail_error(&self) {
        self.trail_errors.fetch_add(1, Ordering::Relaxed);
    }

    /// Everything in Prometheus's text format. `status` is `None` if the trail cannot be read.
    pub(crate) fn text(&self, is_healthy: bool, in_flight: usize, status: Option<&GuardStatus>) -> String {
        let mut text = Exposition::default();
        text.gauge("healthy", "1 if calls can pass, as /health says.", u8::from(is_healthy));
        text.gauge("requests_in_flight", "Requests that have not been answered yet.", in_flight);
        text.describe("rows_total", "counter", "Rows that this process has written to the trail.");
        for (labels, count) in self.rows.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            text.sample("rows_total", labels, count);
        }
        text.counter(
            "reconnections_total",
            "New sessions with the MCP server, and restarts of it.",
            &self.reconnections,
        );
        text.counter("trail_errors_total", "Decisions that could not be written.", &self.trail_errors);
        let Some(status) = status else { return text.0 };
        text.gauge("stopped", "1 if the agent is stopped.", u8::from(status.stopped_by.is_some()));
        text.gauge("pending_approvals", "Requests that wait for an approver.", status.pending.len());
        if let (Some(spent), Some(ceiling)) = (status.spent, status.ceiling) {
            let labels = format!("{{currency={}}}", json!(ceiling.currency()));
            for (name, help, amount) in
                [("spent", "The meter.", spent), ("ceiling", "The cost ceiling.", ceiling)]
            {
                text.describe(name, "gauge", help);
                text.sample(name, &labels, amount.decimal());
            }
        }
        text.0
    }
}

/// Text in Prometheus's exposition format, whose names all start with `dryworld_guard_`.
#[derive(Default)]
struct Exposition(String);

impl Exposition {
    fn gauge(&mut self, name: &str, help: &str, value: impl Display) {
        self.describe(name, "gauge", help);
        self.sample(name, "", value);
    }

    fn counter(&mut self, name: &str, help: &str, value: &AtomicU64) {
        self.describe(name, "counter", help);
        self.sample(name, "", value.load(Ordering::Relaxed));
    }

    fn describe(&mut self, name: &str, kind: &str, help: &str) {
        let _ = writeln!(self.0, "# HELP dryworld_guard_{name} {help}\n# TYPE dryworld_guard_{name} {kind}");
    }

    fn sample(&mut self, name: &str, labels: &str, value: impl Display) {
        let _ = writeln!(self.0, "dryworld_guard_{name}{labels} {value}");
    }
}
