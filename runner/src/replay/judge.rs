//! Decides what a replay proves: that a recording is faithful, or that an agent has been fixed.

use dryworld_harness::{HarnessError, Runner};
use dryworld_sim::{Fault, Faults, Run, Seed, Verdict};
use dryworld_world::WORLD_VERSION;

use super::source::ReplaySource;
use crate::results::Divergence;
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

    /// Judges `run`, which an agent made under the faults of `recorded`. A fix is proved only if each invariant that was
    /// violated is now exercised, and holds.
    pub(super) fn of_agent(source: &'a ReplaySource, run: Run, recorded: &Run) -> Self {
        let to_prove = source.repro.invariants_to_prove();
        let unproved = to_prove.iter().find(|invariant| !run.held(invariant));
        let verdict = worse(run.verdict, passed_if(unproved.is_none()));
        let faults: Vec<String> = run.faults().map(Fault::to_string).collect();
        let under = if faults.is_empty() {
            "with no fault".to_owned()
        } else {
            format!("under {}", faults.join(", "))
        };
        let mut finding = match unproved {
            Some(invariant) if run.violation(invariant).is_some() => {
                format!("{invariant} is still violated {under}.")
            }
            Some(invariant) => format!("{invariant} was not put to the test, so this proves no fix."),
            None if to_prove.is_empty() => format!("The agent ran {under}."),
            None => format!("{} now holds {under}.", to_prove.join(", ")),
        };
        if run.head == source.repro.head {
            finding += &format!(" The run reaches the recorded head, {}.", run.head.short());
        }
        let divergence = Divergence::between(&recorded.trail, &run.trail);
        Self { source, run, verdict, finding, divergence, runs: 1 }
    }

    /// Looks again at a replay that passed without finishing the task. An agent may give up under a fault. But it is not
    /// fixed if it crashed, or if it can no longer do the task even with no fault, which takes one more run to find out.
    pub(super) fn check_task_completion(
        &mut self,
        recorded: &Run,
        runner: &mut Runner,
    ) -> Result<(), HarnessError> {
        if self.verdict != Verdict::Passed || self.run.finished {
            return Ok(());
        }
        // It may have crashed on its way to the very call that would have violated the invariant.
        if self.run.exited_with_error() {
            self.verdict = Verdict::NotJudged;
            self.finding += " But the agent exited with an error before it had finished the task, which proves no fix. If it meant to give up, have it say so and exit 0, or as a service answer with a 2xx status.";
            return Ok(());
        }
        if recorded.finished {
            let no_faults = Faults::Required(Vec::new());
            let hints = hints_without_order(&self.run.recording);
            let fault_free =
                logged_run(runner, RunLabel::FaultFree, &self.run.scenario, Seed(0), &no_faults, hints)?;
            if !fault_free.finished {
                self.verdict = Verdict::NotJudged;
                self.finding += &match fault_free.not_judged_reason {
                    Some(reason) => format!(
                        " But the agent did not finish the task, and a run with no fault could not be judged: {reason}"
                    ),
                    None => " But the agent no longer finishes the task, even with no fault.".to_owned(),
                };
                return Ok(());
            }
        }
        self.finding += " The agent did not finish the task.";
        Ok(())
    }
}
