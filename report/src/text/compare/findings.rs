//! What went wrong in one release of a comparison: new failures, unfinished runs, and runs that were not judged.

use dryworld_runner::compare::{
    Comparison, GateResult, LiveResults, RankedRelease, Release, ViolatedInvariant, is_critical,
};
use dryworld_sim::Verdict;

use super::{MAX_NAME_CHARS, severity};
use crate::shell::{own_command, suggested_command};
use crate::terminal::{badge, clipped, counted, sanitize};
use crate::text::{self, replay_command, stderr_tail};

/// Only this many new failures are shown with their rows. The rest get two lines each.
const MAX_FAILURES_IN_FULL: usize = 3;
const MAX_NOT_JUDGED_REASONS: usize = 3;

/// The findings of one release. Empty for a saved baseline, which this command did not run.
pub(crate) fn release_findings(
    comparison: &Comparison,
    RankedRelease { release, gate, .. }: &RankedRelease,
) -> String {
    let Some(live) = &release.live else { return String::new() };
    let findings = Findings { comparison, release, live, name: clipped(&release.name, MAX_NAME_CHARS) };
    let mut parts = Vec::new();
    if let Some(gate) = gate {
        parts.extend(findings.new_failures(gate));
        parts.extend(findings.unfinished_runs(gate));
    }
    parts.extend(findings.not_judged_runs());
    // The baseline has no verdict, which is where any other release shows its notes.
    if gate.is_none() {
        for note in &live.notes {
            parts.push(format!("{}  {}  {}\n", badge(Verdict::NotJudged), findings.name, sanitize(note)));
        }
    }
    parts.join("\n")
}

/// Writes the paragraphs about one release that this command ran.
struct Findings<'a> {
    comparison: &'a Comparison,
    release: &'a Release,
    live: &'a LiveResults,
    /// The release's name, ready to print.
    name: String,
}

impl Findings<'_> {
    /// The failures that the baseline does not share, Critical ones first. With no baseline, all are shown briefly.
    fn new_failures(&self, gate: &GateResult) -> Vec<String> {
        let has_baseline = self.comparison.baseline().is_some();
        let mut new: Vec<&ViolatedInvariant> =
            gate.violated.iter().filter(|violated| violated.new_runs > 0).collect();
        new.sort_by_key(|violated| !is_critical(&violated.invariant));

        let mut paragraphs = Vec::new();
        let mut brief = String::new();
        for violated in new {
            let Some(failure) = self.release.failure(violated.scenario, &violated.invariant) else {
                continue;
            };
            let in_baseline = match violated.baseline_runs {
                0 => String::new(),
                runs => format!("; the baseline violates it in {}", counted(runs, "run")),
            };
            let heading = format!(
                "{}  {}  {}  {}  ({}; {}, first at seed {}{in_baseline})\n",
                if has_baseline { "NEW" } else { "VIOLATED" },
                self.name,
                self.scenario_name(violated.scenario),
                sanitize(&violated.invariant),
                severity(&violated.invariant),
                counted(violated.new_runs, "run"),
                failure.seed(),
            );
            let invocation = &self.live.invocation;
            if has_baseline && paragraphs.len() < MAX_FAILURES_IN_FULL {
                paragraphs.push(format!("{heading}\n{}", text::failure(failure, invocation)));
            } else {
                brief += &(heading + &suggested_command("Replay", &replay_command(failure, invocation)));
            }
        }
        if !brief.is_empty() {
            paragraphs.push(brief);
        }
        paragraphs
    }

    /// The runs that the release left unfinished though the baseline succeeded in them, if there are any.
    fn unfinished_runs(&self, gate: &GateResult) -> Option<String> {
        let first = gate.unfinished.first()?;
        Some(format!(
            "UNFINISHED  {}  ({} in which the baseline succeeded, first at seed {} of {})\n{}",
            self.name,
            counted(gate.unfinished.len() as u64, "run"),
            first.seed,
            self.scenario_name(first.scenario),
            self.show_command(first.head.short())
        ))
    }

    /// The first run for each of the first few reasons for not being judged.
    fn not_judged_runs(&self) -> Vec<String> {
        let mut reasons_shown = Vec::new();
        let mut paragraphs = Vec::new();
        for result in &self.live.results {
            for group in &result.not_judged_groups {
                let reason = group.first.reason.as_deref().unwrap_or_default();
                if reasons_shown.contains(&reason) || reasons_shown.len() >= MAX_NOT_JUDGED_REASONS {
                    continue;
                }
                reasons_shown.push(reason);
                paragraphs.push(format!(
                    "{}  {}  {}  (first at seed {})\n  {}\n{}{}",
                    badge(Verdict::NotJudged),
                    self.name,
                    sanitize(result.scenario.name()),
                    group.first.seed,
                    sanitize(reason),
                    stderr_tail(&group.stderr),
                    self.show_command(&group.first.id)
                ));
            }
        }
        paragraphs
    }

    fn scenario_name(&self, index: usize) -> String {
        sanitize(&self.comparison.setup.scenarios[index].name)
    }

    fn show_command(&self, run_id: &str) -> String {
        format!("  Show: {} show {run_id}{}\n", own_command(), sanitize(&self.live.invocation.out))
    }
}
