//! Gives a saved failure to Rust agents.

use std::path::Path;
use std::sync::Arc;

use dryworld_sim::{Faults, FixVerdict, Repro, Seed, Verdict};

use super::tier::{RunRequest, Tier};
use super::{Error, Run, Scenario};

/// Runs the agents of `tier` under the faults of the repro `file`, with the Rust tools and invariants of `own`.
pub(super) fn replay(tier: &impl Tier, own: &Scenario, file: &Path) -> Result<Run, Error> {
    let name = file.display().to_string();
    let refuse = |problem: &str| Error::Input(format!("{name}: {problem}"));
    let repro = Repro::open(file).map_err(Error::input)?;
    let saved = repro.scenario(&name).map_err(Error::input)?;
    if saved.name() != own.inner.name() {
        return Err(refuse(&format!(
            "this is a run of {}, and not of {}. Get its scenario with `Scenario::load({name:?})`.",
            saved.name(),
            own.inner.name()
        )));
    }
    let recording = &repro.recording;
    if recording.guard.is_some() {
        return Err(refuse(
            "it was recorded with your own guard, so ours would prove nothing. Use `dryworld replay --guard`.",
        ));
    }
    let extended = saved.with_extensions_of(&own.inner).map_err(|error| refuse(&error.message))?;
    let scenario = Scenario::new(Arc::new(extended))?.inner;

    let run_under = |seed: Seed, faults: Faults| {
        tier.execute(RunRequest { scenario: &scenario, seed, faults: &faults, recorded: Some(recording) })
    };
    let faults = || Faults::Required(recording.faults.clone());
    let recorded = recording.replay_quietly(&scenario);
    let judge =
        |run: &_| FixVerdict::of(&repro, run, &recorded, || run_under(Seed(0), Faults::Required(Vec::new())));
    let mut run = run_under(recording.seed, faults())?;
    let mut fix = judge(&run)?;
    if fix.verdict == Verdict::Passed {
        for (number, seed) in (2..).zip(tier.seeds_of_repeats(&repro)) {
            let again = run_under(seed, faults())?;
            if again.verdict == Verdict::Failed {
                fix = judge(&again)?;
                fix.finding +=
                    &format!(" This was run {number} of the replay, and none before it had failed.");
                run = again;
                break;
            }
        }
    }
    let mut run = Run::new(run, tier.call_text(&[], "replay", &format!("{name:?}")));
    run.verdict = fix.verdict;
    run.remark = Some(fix.finding);
    Ok(run)
}
