//! Decides what a replay proves: that a recording is faithful, or that an agent has been fixed.

use dryworld_harness::{HarnessError, Runner};
use dryworld_sim::{Faults, FixVerdict, Run, Seed, Verdict};
use dryworld_world::WORLD_VERSION;

use super::source::ReplaySource;
use crate::results::{Divergence, ReplaySummary};
use crate::run_log::{RunLabel, logged_run};
use crate::shrinking::hints_without_order;
use crate::verdict::{passed_if, worse};

/// The result of one replay.
pub struct ReplayResult<'a> {
    /// What was replayed.
    pub source: &'a ReplaySource,
    /// The run that the replay made.
    pub run: Run,
    /// The replay's verdict. It is worse than the run's own if a run that passed proves nothing.
    pub verdict: Verdict,
    /// What the replay shows, in a sentence or two.
    pub finding: String,
    /// Where an agent's run first differs from the recorded one, if it does.
    pub divergence: Option<Divergence>,
    /// How many runs its verdict rests on. More than one if they were needed to prove a fix.
    pub runs: usize,
}

impl<'a> ReplayResult<'a> {
    /// Judges `run`, which was made from the recorded calls of `source`. It must reach the recorded head. If the world
    /// has changed version since then, heads cannot match, so it must have the same violations instead.
    pub(super) fn of_recording(source: &'a ReplaySource, run: Run) -> Self {
        let repro = &source.repro;
        let is_faithful;
        let finding;
        if repro.world_version != WORLD_VERSION {
            is_faithful = run.violations().map(|(name, _)| name).eq(&repro.violations);
            finding = format!(
                "This was recorded in version {} of the world, and this is {WORLD_VERSION}, so violations are compared and not heads. They {}.",
                repro.world_version,
                if is_faithful { "are the same" } else { "differ" }
            );
        } else if run.head == repro.head {
            is_faithful = true;
            finding = format!("The recorded calls reach the recorded head, {}.", run.head);
        } else {
            is_faithful = false;
            finding = format!(
                "The recorded calls reach {}, and not the recorded head {}. The file was changed, or it was saved under a rule that has since been corrected.",
                run.head.short(),
                repro.head.short()
            );
        }
        let verdict = worse(run.verdict, passed_if(is_faithful));
        Self { source, run, verdict, finding, divergence: None, runs: 1 }
    }

    /// Judges `run`, which an agent made under the faults of `source`. That may take one more run on `runner`.
    pub(super) fn of_agent(
        source: &'a ReplaySource,
        run: Run,
        runner: &mut Runner,
    ) -> Result<Self, HarnessError> {
        let recorded = source.repro.recording.replay_quietly(&source.recorded_scenario);
        let run_fault_free = || {
            let no_faults = Faults::Required(Vec::new());
            let hints = hints_without_order(&run.recording);
            logged_run(runner, RunLabel::FaultFree, &run.scenario, Seed(0), &no_faults, hints)
        };
        let FixVerdict { verdict, finding } = FixVerdict::of(&source.repro, &run, &recorded, run_fault_free)?;
        let divergence = Divergence::between(&recorded.trail, &run.trail);
        Ok(Self { source, run, verdict, finding, divergence, runs: 1 })
    }

    /// What the store keeps of it.
    pub(super) fn summary(&self) -> ReplaySummary {
        let Self { source, run, .. } = self;
        ReplaySummary {
            scenario: source.scenario.name().to_owned(),
            guarded: source.scenario.plan().is_some(),
            source_head: source.repro.head.to_string(),
            to_prove: source.repro.invariants_to_prove().to_vec(),
            verdict: self.verdict,
            finding: self.finding.clone(),
            head: run.head.to_string(),
            held: run.scenario.invariants().filter(|name| run.held(name)).map(str::to_owned).collect(),
        }
    }
}
