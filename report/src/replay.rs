//! Builds the reports of `dryworld replay` one replay at a time, so that no run has to be kept.

use std::collections::HashSet;

use dryworld_runner::replay::{ReplayResult, ReplayTotals};
use dryworld_runner::results::NetworkUsage;
use dryworld_sim::Verdict;

use crate::Junit;
use crate::json::{ReplayDocument, ReplayJson};
use crate::terminal::{badge, counted, sanitize};
use crate::text::{self, labelled_list, models, network, stderr_tail};

/// The text, JSON and JUnit reports of the replays so far.
#[derive(Default)]
pub struct ReplayReport {
    replays: Vec<ReplayJson>,
    junit: Junit,
    /// The source's name and the details of each replay whose text has been returned.
    already_shown: HashSet<(String, String)>,
}

impl ReplayReport {
    /// Adds one replay, whose verdict has this `exit_code`, and returns the text to print for it. That is empty if an
    /// earlier replay of the same source went the same way.
    pub fn add(&mut self, result: &ReplayResult<'_>, exit_code: u8) -> String {
        let scenario = result.source.recorded_scenario.name();
        let source = &result.source.name;
        let details = details(result);
        self.junit.add_case(scenario, source, result.verdict, &result.finding, &details);
        self.replays.push(ReplayJson::new(result, exit_code));
        if self.already_shown.insert((source.clone(), details.clone())) {
            format!("{}  {scenario}  {}\n\n{details}\n", badge(result.verdict), sanitize(source))
        } else {
            String::new()
        }
    }

    /// A case for each replay, and one more if an error ended them.
    pub fn junit(&self, totals: &ReplayTotals) -> Junit {
        let mut junit = self.junit.clone();
        if let Some(error) = &totals.error {
            junit.add_case("dryworld", "every file is replayed", Verdict::NotJudged, error, "");
        }
        junit
    }

    /// The JSON document.
    pub fn json(&self, totals: &ReplayTotals) -> ReplayDocument<'_> {
        ReplayDocument::new(&self.replays, totals)
    }

    /// The text that follows the last replay. `verdict` is that of the whole command.
    pub fn closing_text(totals: &ReplayTotals, verdict: Verdict) -> String {
        let mut out = String::new();
        if totals.planned != 1 {
            out += &format!(
                "{}  {}: {} passed, {} failed, {} not judged; {} repeated the recorded run exactly\n",
                badge(verdict),
                counted(totals.planned, "replay"),
                totals.passed,
                totals.failed,
                totals.not_judged(),
                totals.same_heads
            );
        }
        out += &labelled_list("model", &models::phrases(&totals.models));
        if totals.is_external_agent && totals.has_open_run {
            out += &network::summary(&NetworkUsage::default());
        }
        if totals.is_external_agent && totals.network.is_isolated {
            out += &network::summary(&totals.network);
        }
        out
    }
}

/// What went wrong in the run, what the replay shows, and where it first differs from the recording.
fn details(result: &ReplayResult<'_>) -> String {
    let run = &result.run;
    let mut out = text::violations(run);
    if let Some(reason) = run.not_judged_message() {
        let advice = network::advice(run.recording.refused());
        out += &format!("  {}\n{advice}{}\n", sanitize(&reason), stderr_tail(&run.stderr));
    } else if run.exited_with_error() {
        out += &format!("  The agent exited with an error.\n{}\n", stderr_tail(&run.stderr));
    }
    out += &format!("  {}\n", sanitize(&result.finding));
    if let Some(divergence) = &result.divergence {
        out += &text::divergence(divergence, ["recorded", "now"]);
    }
    out
}
