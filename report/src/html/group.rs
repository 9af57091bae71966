//! What the page holds of one scenario and agent in one command.

use dryworld_runner::results::{FaultCoverage, ScenarioSummary};
use dryworld_runner::status::Status;
use dryworld_runner::store::{Store, StoreError};
use dryworld_sim::Verdict;
use serde::Serialize;

use super::steps::{MAX_TEXT_CHARS, truncated};

/// One of the [`Status::tests`], as the page's script reads it.
#[derive(Serialize)]
pub(super) struct RunGroup {
    /// Its figures. Its failures and its reasons for not being judged are taken out, since the page has those elsewhere.
    #[serde(flatten)]
    summary: ScenarioSummary,
    agent: String,
    /// When the command started.
    started: String,
    /// The verdict of this command alone.
    verdict: Verdict,
    /// The same, or `failed` if an earlier failure of this scenario and agent is not mended, or `not-judged` for a replay
    /// that follows a sweep which did not pass.
    standing: Verdict,
    is_latest: bool,
    is_latest_sweep: bool,
    is_replay: bool,
    is_compared: bool,
    /// If the command stored no figures, how many of its runs could be judged again for the page.
    recounted_runs: Option<u64>,
    never_exercised: Vec<String>,
    /// Which faults can strike which tools. Only the latest sweep or search has it.
    possible_faults: Option<FaultCoverage>,
    /// If the agent was isolated, the real destinations that were passed through.
    pub(super) isolated: Option<Vec<String>>,
    doubts: Vec<NotJudgedView>,
}

/// The runs that were not judged for one reason.
#[derive(Serialize)]
struct NotJudgedView {
    reason: String,
    runs: u64,
    /// The position of the first among the listed runs.
    shown_by: Option<usize>,
}

impl RunGroup {
    /// The group of the test at `index`. `position_of` gives the position among the listed runs of the run with a key.
    pub(super) fn new(
        store: &Store,
        status: &Status,
        index: usize,
        position_of: impl Fn(i64) -> Option<usize>,
    ) -> Result<Self, StoreError> {
        let test = &status.tests[index];
        let doubts = test.summary.not_judged_reasons.iter().map(|group| NotJudgedView {
            reason: truncated(&group.reason, MAX_TEXT_CHARS),
            runs: group.runs,
            shown_by: test.run_with_head(&group.head).and_then(&position_of),
        });
        Ok(Self {
            summary: ScenarioSummary {
                failures: Vec::new(),
                not_judged_reasons: Vec::new(),
                ..test.summary.clone()
            },
            agent: test.subject.agent.clone(),
            started: test.started.clone(),
            verdict: test.verdict(),
            standing: status.standing(test),
            is_latest: test.is_latest,
            is_latest_sweep: test.is_latest_sweep,
            is_replay: test.is_replay(),
            is_compared: test.is_compared,
            recounted_runs: test.recounted_runs,
            never_exercised: test.summary.never_exercised().map(str::to_owned).collect(),
            possible_faults: if test.is_latest_sweep { test.possible_faults(store)? } else { None },
            isolated: None,
            doubts: doubts.collect(),
        })
    }

    /// How many runs it has in the store, with any extra fault-free run.
    pub(super) fn stored_runs(&self) -> u64 {
        self.summary.runs() + self.summary.extra_runs.len() as u64
    }
}
