//! Adds up the replays of one command.

use dryworld_sim::Verdict;

use super::judge::ReplayResult;
use crate::results::{ModelUsage, NetworkUsage};
use crate::store::CommandNote;
use crate::verdict::passed_if;

/// The totals of all the replays that one command made.
#[derive(Default)]
pub struct ReplayTotals {
    /// How many replays were asked for. Fewer are made if there is an error.
    pub planned: u64,
    /// How many passed.
    pub passed: u64,
    /// How many failed.
    pub failed: u64,
    /// How many reached the recorded head.
    pub same_heads: u64,
    /// Their use of language models.
    pub models: ModelUsage,
    /// The network use of those that were isolated.
    pub network: NetworkUsage,
    /// Whether a program or a service made the runs, so that there is a network to report on.
    pub is_external_agent: bool,
    /// Whether any run was not isolated.
    pub has_open_run: bool,
    /// Why the replays are not a pass, whatever their own verdicts: an error ended them, or the agent made a late call.
    pub error: Option<String>,
    /// For each replay whose verdict is worse than its run's, the reason.
    downgrades: Vec<CommandNote>,
}

impl ReplayTotals {
    pub(super) fn new(planned: usize) -> Self {
        Self { planned: planned as u64, ..Self::default() }
    }

    pub(super) fn count(&mut self, result: &ReplayResult<'_>) {
        let run = &result.run;
        self.passed += u64::from(result.verdict == Verdict::Passed);
        self.failed += u64::from(result.verdict == Verdict::Failed);
        self.same_heads += u64::from(run.head == result.source.repro.head);
        self.models.count(run, true);
        self.network.count(run);
        self.has_open_run |= run.recording.isolation.is_none();
        if result.verdict != run.verdict {
            let text = format!("{}: {}", result.source.name, result.finding);
            self.downgrades.push(CommandNote::new(result.verdict, &text));
        }
    }

    /// How many replays could not be judged, or were never made.
    pub fn not_judged(&self) -> u64 {
        self.planned - self.passed - self.failed
    }

    /// `Failed` if any replay failed. Otherwise `Passed` only if all passed and there was no error.
    pub fn verdict(&self) -> Verdict {
        if self.failed > 0 {
            Verdict::Failed
        } else {
            passed_if(self.not_judged() == 0 && self.error.is_none())
        }
    }

    /// The reasons for the verdict that the stored runs do not show.
    pub fn notes_for_store(&self) -> Vec<CommandNote> {
        let mut notes = self.downgrades.clone();
        notes.extend(self.error.as_deref().map(CommandNote::not_judged));
        notes
    }
}
