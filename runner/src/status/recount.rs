//! Works out a test's summary from its runs. That is needed for a replay, `serve`, the Rust API, a command that was
//! killed, and a store from an earlier release.

use dryworld_sim::{Judgement, Run, Verdict, proof};

use super::ScenarioTest;
use super::failed_run::FailedRun;
use crate::results::{FailureSummary, NotJudgedSummary, ScenarioSummary};
use crate::store::{Store, StoreError};

const MAX_NOT_JUDGED_REASONS: usize = 20;

/// The runs that show one failure, and the simplest of them.
struct FailureGroup<'a> {
    invariant: &'a str,
    example: &'a FailedRun,
    runs: u64,
}

/// Replaces the summary of `test`. `is_stored_by_api` says that no command of ours ran the agent, and so that no
/// `dryworld replay` can.
pub(super) fn recount(
    store: &Store,
    test: &mut ScenarioTest,
    is_stored_by_api: bool,
) -> Result<(), StoreError> {
    let mut summary = ScenarioSummary {
        scenario: test.subject.scenario.clone(),
        guarded: test.subject.guarded,
        passed: test.counts.passed,
        failed: test.counts.failed,
        not_judged: test.counts.not_judged,
        ..ScenarioSummary::default()
    };
    for scenario in test.sweeps.iter().filter_map(|sweep| sweep.scenario.as_ref()) {
        summary.invariants.extend(scenario.invariants().map(|name| (name.to_owned(), Default::default())));
    }
    for (invariant, runs) in &test.counts.violated {
        summary.invariants.entry(invariant.clone()).or_default().violated = *runs;
    }

    let mut failed_runs = Vec::new();
    let mut recounted_runs = 0;
    // Of an earlier result, only the failures still matter.
    let is_current = test.is_latest || test.is_latest_sweep;
    for row in test.runs.iter().filter(|row| is_current || !row.has_passed()) {
        let Some(run) = test.examine(store, row)? else { continue };
        if !run.findings.violations.is_empty() {
            failed_runs.push(FailedRun::of(test, row, &run));
        }
        if row.is_shrunk {
            continue;
        }
        if let Some(reason) = &run.findings.not_judged_reason {
            count_not_judged(&mut summary.not_judged_reasons, reason, &row.head);
        }
        if let Some(replayed) = &run.replayed {
            recounted_runs += 1;
            count_replayed(&mut summary, replayed);
        }
    }

    let passes_needed = if is_stored_by_api { 1 } else { proof::passes_needed(None) };
    let groups = group_failures(test, &failed_runs);
    for group in &groups {
        // Only so many runs are examined, so the exact count is used where it belongs to one failure.
        let is_only_one = groups.iter().filter(|other| other.invariant == group.invariant).count() == 1;
        let exact_runs = test.counts.violated.get(group.invariant).filter(|_| is_only_one);
        summary.failures.push(FailureSummary {
            invariant: group.invariant.to_owned(),
            runs: exact_runs.copied().unwrap_or(group.runs),
            head: group.example.head.clone(),
            minimal: false,
            unsteady: false,
            world: Vec::new(),
            passes_needed,
        });
    }
    test.summary = summary;
    test.recounted_runs = Some(recounted_runs);
    Ok(())
}

fn count_not_judged(groups: &mut Vec<NotJudgedSummary>, reason: &str, head: &str) {
    if let Some(group) = groups.iter_mut().find(|group| group.reason == reason) {
        group.runs += 1;
    } else if groups.len() < MAX_NOT_JUDGED_REASONS {
        groups.push(NotJudgedSummary { reason: reason.to_owned(), runs: 1, head: head.to_owned() });
    }
}

fn count_replayed(summary: &mut ScenarioSummary, run: &Run) {
    summary.finished += u64::from(run.finished);
    summary.errored += u64::from(run.exited_with_error() && run.verdict != Verdict::NotJudged);
    summary.blocked += run.blocks.len() as u64;
    for (invariant, judgement) in run.scenario.invariants().zip(&run.judgements) {
        if *judgement == Judgement::Held {
            summary.invariants.entry(invariant.to_owned()).or_default().held += 1;
        }
    }
}

/// Tells failures apart as their command did: a sweep by invariant, and a search by cause too. A replay's are also told
/// apart by their faults, since each comes from a repro file of its own.
fn group_failures<'a>(test: &ScenarioTest, failed_runs: &'a [FailedRun]) -> Vec<FailureGroup<'a>> {
    let is_sweep = test.sweeps.iter().all(|sweep| sweep.kinds.is_some());
    let is_same_failure = |run: &FailedRun, group: &FailureGroup<'_>| {
        let has_same_faults = || run.conditions.fault_sites() == group.example.conditions.fault_sites();
        is_sweep
            || (run.has_cause_of(group.example, group.invariant) && (!test.is_replay() || has_same_faults()))
    };
    let complexity = |run: &FailedRun| (run.conditions.faults.len(), !run.is_shrunk);

    let mut groups: Vec<FailureGroup<'a>> = Vec::new();
    for run in failed_runs {
        let runs = u64::from(!run.is_shrunk);
        for invariant in run.causes.keys() {
            match groups.iter_mut().find(|group| group.invariant == invariant && is_same_failure(run, group))
            {
                None => groups.push(FailureGroup { invariant, example: run, runs }),
                Some(group) => {
                    group.runs += runs;
                    if complexity(run) < complexity(group.example) {
                        group.example = run;
                    }
                }
            }
        }
    }
    groups
}
