//! What a replay proves: that the recording is faithful, or that the agent is mended.

use std::sync::Arc;

use dryworld_harness::{ReplayHints, Runner};
use dryworld_sim::{Faults, Repro, Run, Scenario, Seed};
use dryworld_world::WORLD_VERSION;
use serde_json::{Value, json};

use crate::exit::{CliError, Exit};
use crate::report::terminal::sanitize;
use crate::report::{Divergence, network, text};
use crate::sweep::RunSummary;

pub(super) struct ReplaySource {
    pub(super) name: String,
    pub(super) repro: Repro,
    pub(super) scenario: Arc<Scenario>,
}

pub(super) struct ReplayResult {
    pub(super) run: Run,
    pub(super) exit: Exit,
    /// What the replay shows, in a sentence.
    pub(super) finding: String,
    departure: Option<Divergence>,
}

impl ReplaySource {
    /// The recorded calls must lead where they did. Across versions of the world only violations compare.
    pub(super) fn judge_recording(&self, run: Run) -> ReplayResult {
        let (repro, head) = (&self.repro, run.head);
        let (faithful, finding) = if repro.world_version != WORLD_VERSION {
            let same = run.violations().map(|(name, _)| name).eq(&repro.violations);
            let versions = format!(
                "This was recorded in version {} of the world, and this is {WORLD_VERSION}",
                repro.world_version
            );
            (
                same,
                format!(
                    "{versions}, so violations are compared and not heads. They {}.",
                    if same { "are the same" } else { "differ" }
                ),
            )
        } else if head == repro.head {
            (true, format!("The recorded calls reach the recorded head, {head}."))
        } else {
            (
                false,
                format!(
                    "The recorded calls reach {}, and not the recorded head {}. The file was changed.",
                    head.short(),
                    repro.head.short()
                ),
            )
        };
        let exit = Exit::from(run.verdict).max(if faithful { Exit::Passed } else { Exit::NotJudged });
        ReplayResult { run, exit, finding, departure: None }
    }

    /// A fix is proved only if what was violated is now put to the test, and holds.
    pub(super) fn judge_agent(&self, run: Run, recorded: &Run) -> ReplayResult {
        let to_prove = self.repro.invariants_to_prove();
        let unproved = to_prove.iter().find(|invariant| !run.held(invariant));
        let exit =
            Exit::from(run.verdict).max(if unproved.is_some() { Exit::NotJudged } else { Exit::Passed });
        let faults = text::fault_list(run.faults());
        let under = if faults.is_empty() { "with no fault".to_owned() } else { format!("under {faults}") };
        let finding = match unproved {
            Some(invariant) if run.violation(invariant).is_some() => {
                format!("{invariant} is still violated {under}.")
            }
            Some(invariant) => format!("{invariant} was not put to the test, so this proves no fix."),
            None if to_prove.is_empty() => format!("The agent ran {under}."),
            None => format!("{} now holds {under}.", to_prove.join(", ")),
        };
        let finding = match run.head == self.repro.head {
            true => format!("{finding} The run reaches the recorded head, {}.", run.head.short()),
            false => finding,
        };
        ReplayResult { departure: Divergence::between(&recorded.trail, &run.trail), run, exit, finding }
    }

    /// Giving up under a fault is allowed, but a fix that dies or has lost the task is no fix.
    pub(super) fn check_task_completion(
        &self,
        mut replayed: ReplayResult,
        recorded: &Run,
        runner: &mut Runner,
    ) -> Result<ReplayResult, CliError> {
        if replayed.exit != Exit::Passed || replayed.run.finished {
            return Ok(replayed);
        }
        // It may have died on its way to the very call that would have broken the rule.
        if replayed.run.exited_with_error() {
            replayed.exit = Exit::NotJudged;
            replayed.finding += " But the agent exited with an error before it had finished the task, which proves no fix. If it meant to give up, have it say so and exit 0, or as a service answer with a 2xx status.";
            return Ok(replayed);
        }
        let guide = ReplayHints { order: &[], ..ReplayHints::from(&replayed.run.recording) };
        let plain =
            || runner.run_with_hints(&replayed.run.scenario, Seed(0), &Faults::Required(Vec::new()), guide);
        let lost = recorded.finished.then(plain).transpose()?.filter(|plain| !plain.finished);
        replayed.exit = if lost.is_some() { Exit::NotJudged } else { Exit::Passed };
        replayed.finding += &match lost.map(|plain| plain.not_judged_reason) {
            Some(Some(doubt)) => format!(
                " But the agent did not finish the task, and a run with no fault could not be judged: {doubt}"
            ),
            Some(None) => " But the agent no longer finishes the task, even with no fault.".to_owned(),
            None => " The agent did not finish the task.".to_owned(),
        };
        Ok(replayed)
    }
}

impl ReplayResult {
    pub(super) fn account(&self) -> String {
        let mut out = text::violations(&self.run);
        if let Some(doubt) = &self.run.not_judged_reason {
            let cures = network::cures(self.run.recording.refused());
            out += &format!(
                "  {}\n{cures}{}\n",
                sanitize(&doubt.to_string()),
                text::stderr_tail(&self.run.stderr)
            );
        }
        if self.run.exited_with_error() && self.run.not_judged_reason.is_none() {
            out += &format!("  The agent exited with an error.\n{}\n", text::stderr_tail(&self.run.stderr));
        }
        out += &format!("  {}\n", sanitize(&self.finding));
        out + &self
            .departure
            .as_ref()
            .map(|departure| departure.show(["recorded", "now"]))
            .unwrap_or_default()
    }

    pub(super) fn to_json(&self, saved: &ReplaySource) -> Value {
        json!({
            "source": saved.name,
            "scenario": saved.scenario.name(),
            "network": network::name(self.run.recording.isolation.is_some()),
            "invariants": saved.repro.invariants_to_prove(),
            "exit_code": self.exit.code(),
            "finding": self.finding,
            "recorded_head": saved.repro.head,
            "departure": self.departure,
            "result": RunSummary::of(1, &self.run),
        })
    }
}
