//! Decides whether a run under a saved failure's faults proves that the agent has been fixed.

use crate::{Fault, Repro, Run, Verdict};

/// What an agent's run under the faults of a repro file proves.
pub struct FixVerdict {
    /// It is worse than the run's own if a run that passed proves nothing.
    pub verdict: Verdict,
    /// What the run shows, in a sentence or two.
    pub finding: String,
}

impl FixVerdict {
    /// Judges `run`, which an agent made under the faults of `repro`. `recorded` is the run that `repro` holds. A fix is
    /// proved only if each invariant that was violated is now exercised, and holds.
    ///
    /// An agent may give up under a fault. But it is not fixed if it crashed, or if it can no longer do the task even with no
    /// fault. `run_fault_free` is called if that must be found out.
    pub fn of<E>(
        repro: &Repro,
        run: &Run,
        recorded: &Run,
        run_fault_free: impl FnOnce() -> Result<Run, E>,
    ) -> Result<Self, E> {
        let fix = Self::of_invariants(repro, run);
        if fix.verdict != Verdict::Passed {
            return Ok(fix);
        }
        let not_judged =
            |reason: &str| Self { verdict: Verdict::NotJudged, finding: format!("{} {reason}", fix.finding) };
        let (before, now) = (&repro.recording, &run.recording);
        if let Some(tool) = before.rust_tools.iter().find(|tool| !now.rust_tools.contains(tool)) {
            return Ok(not_judged(&format!(
                "But Rust code answered `{tool}` in the saved run, and did not in this one, so this proves no fix. Replay it from Rust, on a scenario with that `with_tool`."
            )));
        }
        if before.hosts > now.hosts.max(1) {
            return Ok(not_judged(&format!(
                "But the saved run had {} agents on a network, and this one had fewer, so this proves no fix. Replay it on a `Network` with all its hosts.",
                before.hosts
            )));
        }
        if run.finished {
            return Ok(fix);
        }
        // It may have crashed on its way to the very call that would have violated the invariant.
        if run.exited_with_error() {
            return Ok(not_judged(
                "But the agent exited with an error before it had finished the task, which proves no fix. If it meant to give up, have it say so and exit 0, or as a service answer with a 2xx status.",
            ));
        }
        if recorded.finished {
            let fault_free = run_fault_free()?;
            if !fault_free.finished {
                return Ok(match fault_free.not_judged_reason {
                    Some(reason) => not_judged(&format!(
                        "But the agent did not finish the task, and a run with no fault could not be judged: {reason}"
                    )),
                    None => not_judged("But the agent no longer finishes the task, even with no fault."),
                });
            }
        }
        Ok(Self { finding: fix.finding + " The agent did not finish the task.", ..fix })
    }

    fn of_invariants(repro: &Repro, run: &Run) -> Self {
        let to_prove = repro.invariants_to_prove();
        let unproved = to_prove.iter().find(|invariant| !run.held(invariant));
        let verdict = match run.verdict {
            Verdict::Passed if unproved.is_some() => Verdict::NotJudged,
            verdict => verdict,
        };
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
            // The reason for which the run was not judged says what to do next.
            Some(invariant) if run.verdict == Verdict::NotJudged => {
                format!("{invariant} was not put to the test, so this proves no fix.")
            }
            Some(invariant) => format!(
                "{invariant} was not put to the test, so this proves no fix. Use `dryworld run` to test the agent afresh."
            ),
            None if to_prove.is_empty() => format!("The agent ran {under}."),
            None => format!("{} now holds {under}.", to_prove.join(", ")),
        };
        if run.head == repro.head {
            finding += &format!(" The run reaches the recorded head, {}.", run.head.short());
        }
        Self { verdict, finding }
    }
}
