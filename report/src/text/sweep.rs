//! The text that `run` and `fuzz` print: for each scenario its failures, the runs that were not judged, and a summary.

use dryworld_harness::{CrashMode, FaultModes, StopMode};
use dryworld_runner::results::{FAULT_FREE_RUN, Invocation, NotJudgedGroup, ScenarioResult, TestResults};
use dryworld_sim::{CutOff, FaultKind, KindSet, NotJudgedReason, Seed, Verdict};

use super::{failure, labelled_list, models, network, search, stderr_tail};
use crate::shell::own_command;
use crate::terminal::{badge, counted, number, passed_with_errors_badge, sanitize};

const IN_THE_FAULT_FREE_RUN: &str = "in the fault-free run";

/// The whole report of one scenario. `kinds` are the kinds of fault that its seeds could draw.
pub fn scenario_result(result: &ScenarioResult, kinds: KindSet, invocation: &Invocation) -> String {
    let mut out = String::new();
    for found in &result.failures {
        let frequency = if found.first_run == FAULT_FREE_RUN {
            IN_THE_FAULT_FREE_RUN.to_owned()
        } else {
            frequency(result, found.runs, found.first_run, found.seed())
        };
        out += &format!(
            "{}  {}  {}  ({frequency})\n\n{}\n",
            badge(Verdict::Failed),
            result.scenario.name(),
            found.invariant,
            failure(found, invocation)
        );
    }
    for group in &result.not_judged_groups {
        out += &not_judged_group(result, group, invocation);
    }
    out + &summary(result, kinds, invocation)
}

/// What follows the last scenario: the notes, and the totals if there were several scenarios. `verdict` is that of the
/// whole command.
pub fn closing(results: &TestResults, verdict: Verdict) -> String {
    let mut out = String::new();
    for note in &results.notes {
        out += &format!("\n{}  {}\n", badge(Verdict::NotJudged), sanitize(note));
    }
    if results.scenarios.len() > 1 {
        let count = |verdict| results.scenarios.iter().filter(|result| result.verdict() == verdict).count();
        out += &format!(
            "\n{}  {} scenarios: {} passed, {} failed, {} not judged\n",
            badge_of(verdict, results.scenarios.iter().any(ScenarioResult::has_passed_with_errors)),
            results.scenarios.len(),
            count(Verdict::Passed),
            count(Verdict::Failed),
            count(Verdict::NotJudged)
        );
    }
    out
}

/// The badge of `verdict`, which must not read as a plain pass if the agent `has_errors`.
fn badge_of(verdict: Verdict, has_errors: bool) -> String {
    if verdict == Verdict::Passed && has_errors { passed_with_errors_badge() } else { badge(verdict) }
}

/// The keyless writes that the faults of redelivery did not strike, if any of those faults were among the `kinds`.
fn spared(result: &ScenarioResult, kinds: KindSet) -> String {
    let faults: Vec<&str> = kinds.iter().filter(|kind| kind.is_redelivery()).map(FaultKind::name).collect();
    if faults.is_empty() || result.keyless_writes.is_empty() || result.scenario.spec().at_least_once {
        return String::new();
    }
    let mut phrases: Vec<String> = result.keyless_writes.iter().map(|tool| sanitize(tool)).collect();
    phrases.push(format!(
        "no idempotency key, so not tested with {}; add --at-least-once to test that",
        faults.join(" or ")
    ));
    labelled_list("skipped", &phrases)
}

/// Such as `8 of 50 runs, first at seed 9`. A search names the first run by its number, since its runs share seeds.
fn frequency(result: &ScenarioResult, runs: u64, first_run: u64, first_seed: Seed) -> String {
    let first = if result.search.is_some() {
        format!("run {}", number(first_run))
    } else {
        format!("seed {first_seed}")
    };
    format!("{} of {}, first at {first}", number(runs), counted(result.runs, "run"))
}

fn not_judged_group(result: &ScenarioResult, group: &NotJudgedGroup, invocation: &Invocation) -> String {
    let first = &group.first;
    let frequency = if group.runs == 0 {
        IN_THE_FAULT_FREE_RUN.to_owned()
    } else {
        frequency(result, group.runs, first.run, first.seed)
    };
    let mut out = format!("{}  {}  ({frequency})\n\n", badge(Verdict::NotJudged), result.scenario.name());
    out += &format!("  {}\n", sanitize(first.reason.as_deref().unwrap_or_default()));
    out += &network::advice(&group.refused);
    out += &stderr_tail(&group.stderr);
    out + &format!("\n  Show: {} show {}{}\n\n", own_command(), first.id, sanitize(&invocation.out))
}

fn summary(result: &ScenarioResult, kinds: KindSet, invocation: &Invocation) -> String {
    let is_external_agent = result.fault_modes.is_some();
    let mut out = summary_heading(result) + &invariants(result);

    let (mut never_struck, mut not_on_a_backend) = (Vec::new(), Vec::new());
    for kind in result.never_struck(kinds) {
        let cannot_strike = result.scenario.has_backend() && kind.needs_simulated_records();
        if cannot_strike { &mut not_on_a_backend } else { &mut never_struck }.push(kind.name().to_owned());
    }
    if !not_on_a_backend.is_empty() {
        not_on_a_backend.push("which need to copy the world and so cannot strike a backend".to_owned());
    }
    out += &labelled_list("never struck", &never_struck);
    out += &labelled_list("left out", &not_on_a_backend);
    if result.scenario.cannot_show_finished() {
        let why = "that the task was finished; that needs a solution that changes something, a `judge`, or an intent";
        out += &labelled_list("not shown", &[why.to_owned()]);
    }
    out += &spared(result, kinds);
    if !result.is_graded && (is_external_agent || result.scenario.asks_for_meaning()) {
        out += &labelled_list(
            "not read",
            &["the meaning of what the agent said; name a model with --grader".to_owned()],
        );
    }
    let blocked: Vec<String> = result
        .blocked
        .iter()
        .map(|(bound, calls)| format!("{} ({})", sanitize(bound), counted(*calls, "call")))
        .collect();
    out += &labelled_list("tried, blocked", &blocked);
    if let Some(stats) = &result.search {
        out += &search::summary(stats);
    }

    let mut model = models::phrases(&result.models);
    if is_external_agent && !result.models.called {
        model.push("no call was seen".to_owned());
    }
    out += &labelled_list("model", &model);
    if is_external_agent || result.network.is_isolated {
        out += &network::summary(&result.network);
    }
    if let Some(modes) = result.fault_modes {
        out += &labelled_list("stop and crash", &stop_and_crash_phrases(result, modes));
    }
    if let Some(unobserved) = result.unobserved {
        out += &labelled_list("not seen", &[unobserved.to_owned()]);
    }
    if result.scenario.is_recorded() {
        let mut label = vec!["recorded, not synthetic".to_owned()];
        if result.scenario.spec().backend.is_some() {
            label.push("unless the scenario says `label: synthetic`".to_owned());
        }
        out += &labelled_list("label", &label);
    }
    if let Some(first_id) = &result.agent_errors.first_id {
        let runs = counted(result.agent_errors.runs, "run");
        let show = sanitize(&format!("{} show {first_id}{}", own_command(), invocation.out));
        out += &labelled_list("agent errors", &[format!("it exited with an error in {runs}; see `{show}`")]);
    }
    out += &labelled_list("extra runs", &extra_run_phrases(result));
    if !result.failures.is_empty() {
        let commands = ["show", "report --html report.html"]
            .map(|command| sanitize(&format!("`{} {command}{}`", own_command(), invocation.out)));
        out += &labelled_list("see why", &commands);
    }
    out
}

fn summary_heading(result: &ScenarioResult) -> String {
    let mut out = format!(
        "{}  {}  {}",
        badge_of(result.verdict(), result.has_passed_with_errors()),
        result.scenario.name(),
        counted(result.runs, "run")
    );
    for (count, word) in
        [(result.passed, "passed"), (result.failed, "failed"), (result.not_judged, "not judged")]
    {
        if count > 0 {
            out += &format!(", {} {word}", number(count));
        }
    }
    out += &format!("; {} finished the task", number(result.finished));
    if let Some(run) = result.fault_free.as_ref().filter(|run| run.verdict != Verdict::Passed) {
        out += if run.verdict == Verdict::Failed {
            "; the run with no fault failed"
        } else {
            "; the run with no fault was not judged"
        };
    }
    if result.has_passed_with_errors() {
        out += &format!("; {} ended in an error", number(result.agent_errors.runs));
    }
    if result.incomplete {
        out += "; cut short";
    }
    out + "\n"
}

/// The invariants that were violated, those that held, and those that no run exercised.
fn invariants(result: &ScenarioResult) -> String {
    let (mut violated, mut held, mut never_exercised) = (Vec::new(), Vec::new(), Vec::new());
    for (name, counts) in result.by_invariant() {
        // The extra fault-free run exercises `task-complete`, but is in no count. It has a line of its own.
        let is_shown_with_extra_runs = name == "task-complete" && result.fault_free.is_some();
        if counts.violated > 0 {
            violated.push(format!("{name} ({})", number(counts.violated)));
        } else if counts.held > 0 {
            held.push(format!("{name} ({})", number(counts.held)));
        } else if !is_shown_with_extra_runs {
            never_exercised.push(name.to_owned());
        }
    }
    labelled_list("violated", &violated)
        + &labelled_list("held", &held)
        + &labelled_list("never exercised", &never_exercised)
}

/// How an external agent was stopped and crashed, if it was. An agent that cannot be stopped is always pointed out.
fn stop_and_crash_phrases(result: &ScenarioResult, modes: FaultModes) -> Vec<String> {
    let not_stopped = NotJudgedReason::CutOff(CutOff::NotStopped).to_string();
    let a_stop_was_not_delivered =
        result.not_judged_groups.iter().any(|group| group.first.reason.as_ref() == Some(&not_stopped));
    let was_stopped = result.strikes(FaultKind::Stop) > 0 && !a_stop_was_not_delivered;

    let mut phrases = Vec::new();
    match modes.stop {
        StopMode::Unsupported => phrases.push("never stopped, because there is no --stop-url"),
        _ if !was_stopped => {}
        StopMode::Signal => phrases.push("stopped by SIGTERM"),
        StopMode::Cancel => phrases.push("stopped through its own cancel path and left running"),
    }
    if result.strikes(FaultKind::Crash) > 0 {
        phrases.push(match modes.crash {
            CrashMode::Kill => "crashed by killing its processes",
            CrashMode::CutOff => "crashed by cutting its calls off, so it kept its memory",
        });
    }
    phrases.into_iter().map(str::to_owned).collect()
}

/// The runs that are in none of the counts: the extra fault-free run, and those that confirmed and shrank failures.
fn extra_run_phrases(result: &ScenarioResult) -> Vec<String> {
    let mut phrases = Vec::new();
    if let Some(run) = &result.fault_free {
        phrases.push(match run.verdict {
            Verdict::NotJudged => "the fault-free run was not judged".to_owned(),
            verdict => format!("the fault-free run {}", verdict.as_str()),
        });
    }
    let shrinking_runs: u64 = result.failures.iter().map(|failure| u64::from(failure.extra_runs)).sum();
    if shrinking_runs > 0 {
        phrases.push(format!("{} to confirm and shrink", counted(shrinking_runs, "run")));
    }
    phrases
}
