//! A sweep in words: what happened in the user's terms, the rows that show it, the cause, the cure, and
//! the next command.

use std::path::Path;

use dryworld_sim::{CutOff, Fault, KindSet, NotJudgedReason, Run, Seed, Verdict, Violation};

use super::terminal::{badge, counted, number, sanitize, warn};
use super::{Timeline, network};
use crate::exit::Exit;
use crate::sweep::{Failure, ScenarioResult};

const STDERR_LINES: usize = 15;
const LINE_WIDTH: usize = 100;
const LABEL_WIDTH: usize = 17;

/// How the next command names the agent and the store.
pub(crate) struct Invocation {
    /// `--agent NAME` or `-- COMMAND`.
    pub(crate) agent: String,
    /// ` --out DIR`, unless that is the default.
    pub(crate) out: String,
}

/// A word as a shell needs it.
pub(crate) fn shell_quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

pub(crate) fn shell_quoted_path(path: &Path) -> String {
    shell_quoted(&path.to_string_lossy())
}

pub(crate) fn fault_list<'a>(faults: impl Iterator<Item = &'a Fault>) -> String {
    faults.map(Fault::to_string).collect::<Vec<_>>().join(", ")
}

/// What happened, and the rows that show it. It goes on from wherever the line has got to.
pub(crate) fn violation(timeline: &Timeline, violation: &Violation) -> String {
    format!("{}\n\n{}", sanitize(&violation.summary), timeline.excerpt(violation))
}

/// Each violation of `run`, after the name of its invariant.
pub(crate) fn violations(run: &Run) -> String {
    let timeline = Timeline::new(&run.trail);
    run.violations().map(|(name, broken)| format!("  {name}: {}\n", violation(&timeline, broken))).collect()
}

/// The command that gives a failure's faults to the agent again.
pub(super) fn replay_command(failure: &Failure, invocation: &Invocation) -> String {
    let stored = || format!("{}{}", failure.run.head.short(), invocation.out);
    let source = failure.repro.as_deref().map_or_else(stored, shell_quoted_path);
    format!("dryworld replay {source} {}", invocation.agent)
}

/// The end of what the agent wrote to standard error, if anything.
pub(crate) fn stderr_tail(stderr: &str) -> String {
    let lines: Vec<&str> = stderr.trim_end().lines().collect();
    let shown: String = lines[lines.len().saturating_sub(STDERR_LINES)..]
        .iter()
        .map(|line| format!("  | {}\n", sanitize(line)))
        .collect();
    if shown.is_empty() { shown } else { format!("\n  Its standard error ends:\n{shown}") }
}

/// The same on our standard error, where standard output is not for text.
pub(crate) fn warn_of_stderr(text: &str) {
    stderr_tail(text).lines().skip(2).for_each(|line| warn("agent", line));
}

/// All but the heading of a failure.
pub(crate) fn failure(failure: &Failure, invocation: &Invocation) -> String {
    let run = &failure.run;
    let broken = run.violation(&failure.invariant).expect("a failure's run violates its invariant");
    let mut out = format!("  {}\n", violation(&Timeline::new(&run.trail), broken));
    let (faults, struck) = (fault_list(run.faults()), failure.faults_struck);
    out += &match run.faults().len() {
        0 => "  It takes no fault.\n".to_owned(),
        _ if !failure.minimal => format!("  Under these faults, which may not all be needed: {faults}\n"),
        1 if struck == 1 => format!("  Needs the one fault that struck: {faults}\n"),
        needed => format!("  Needs {needed} of the {struck} faults that struck: {faults}\n"),
    };
    if !failure.world.is_empty() {
        out += &format!(
            "  In a varied world: {}\n",
            failure.world.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
        );
    }
    if failure.records_dropped > 0 {
        out += &format!(
            "  The repro file leaves out {} that it does not need.\n",
            counted(failure.records_dropped as u64, "record")
        );
    }
    if !broken.cure.is_empty() {
        out += &format!("  {}\n", sanitize(&broken.cure));
    }
    if let Some(departure) = &failure.unsteady {
        out += &format!(
            "\n  Unsteady: a second run with the same seed did not fail this way.\n{}",
            departure.show(["first", "second"])
        );
    }
    if !run.finished && run.faults().len() == 0 {
        out += &stderr_tail(&run.stderr);
    }
    out + &format!("\n  Replay: {}\n", sanitize(&replay_command(failure, invocation)))
}

/// The failures, the runs that were not judged, and the summary. `kinds` are those that seeds drew from.
pub(crate) fn sweep(tally: &ScenarioResult, kinds: KindSet, invocation: &Invocation) -> String {
    let name = tally.scenario.name();
    let share = |runs: u64, apart: bool, (run, seed): (u64, Seed)| {
        let first =
            if tally.search.is_some() { format!("run {}", number(run)) } else { format!("seed {seed}") };
        if apart {
            "in the fault-free run".to_owned()
        } else {
            format!("{} of {}, first at {first}", number(runs), counted(tally.runs, "run"))
        }
    };
    let mut out = String::new();
    for found in &tally.failures {
        let share = share(found.runs, found.first_run == 0, (found.first_run, found.seed()));
        out += &format!(
            "{}  {name}  {}  ({share})\n\n{}\n",
            badge(Exit::Failed),
            found.invariant,
            failure(found, invocation)
        );
    }
    for unjudged in &tally.not_judged_groups {
        let (first, reason) = (&unjudged.first, unjudged.first.reason.as_deref().unwrap_or_default());
        out += &format!(
            "{}  {name}  ({})\n\n",
            badge(Exit::NotJudged),
            share(unjudged.runs, unjudged.runs == 0, (first.run, first.seed))
        );
        out += &format!(
            "  {}\n{}{}\n  Show: dryworld show {}{}\n\n",
            sanitize(reason),
            network::cures(&unjudged.refused),
            stderr_tail(&unjudged.stderr),
            first.id,
            sanitize(&invocation.out)
        );
    }
    out + &summary(tally, kinds, invocation)
}

/// What follows the last of the sweeps: the `notes`, and if there were several, their sum.
pub(crate) fn ending(tallies: &[ScenarioResult], notes: &[String], exit: Exit) -> String {
    let mut out: String =
        notes.iter().map(|note| format!("\n{}  {}\n", badge(Exit::NotJudged), sanitize(note))).collect();
    if tallies.len() > 1 {
        let count = |exit: Exit| tallies.iter().filter(|tally| tally.exit() == exit).count();
        let (passed, failed, unjudged) = (count(Exit::Passed), count(Exit::Failed), count(Exit::NotJudged));
        out += &format!(
            "\n{}  {} scenarios: {passed} passed, {failed} failed, {unjudged} not judged\n",
            badge(exit),
            tallies.len()
        );
    }
    out
}

fn summary(tally: &ScenarioResult, kinds: KindSet, invocation: &Invocation) -> String {
    let verdicts = [(tally.passed, "passed"), (tally.failed, "failed"), (tally.not_judged, "not judged")];
    let verdicts = verdicts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, word)| format!(", {} {word}", number(*count)));
    let mut out = format!(
        "{}  {}  {}{}; {} finished the task{}\n",
        badge(tally.exit()),
        tally.scenario.name(),
        counted(tally.runs, "run"),
        verdicts.collect::<String>(),
        number(tally.finished),
        if tally.incomplete { "; cut short" } else { "" },
    );
    let (mut violated, mut held, mut idle) = (Vec::new(), Vec::new(), Vec::new());
    for (name, counts) in tally.by_invariant() {
        match (counts.violated, counts.held) {
            (0, 0) if name == "task-complete" && tally.fault_free.is_some() => {}
            (0, 0) => idle.push(name.to_owned()),
            (0, times) => held.push(format!("{name} ({})", number(times))),
            (times, _) => violated.push(format!("{name} ({})", number(times))),
        }
    }
    out += &[
        labelled_list("violated", &violated),
        labelled_list("held", &held),
        labelled_list("never exercised", &idle),
    ]
    .concat();
    out += &labelled_list(
        "never struck",
        &tally.never_struck(kinds).map(|kind| kind.name().to_owned()).collect::<Vec<_>>(),
    );
    let tried: Vec<String> = tally
        .blocked
        .iter()
        .map(|(bound, calls)| format!("{} ({})", sanitize(bound), counted(*calls, "call")))
        .collect();
    out += &labelled_list("tried, blocked", &tried);
    out.extend(tally.search.as_ref().map(super::search::summary));
    let unseen = (tally.fault_modes.is_some() && !tally.models.called).then(|| "no call was seen".to_owned());
    out += &labelled_list("model", &tally.models.phrases().into_iter().chain(unseen).collect::<Vec<_>>());
    if tally.fault_modes.is_some() || tally.network.is_isolated {
        out += &network::summary(&tally.network);
    }
    out += &labelled_list("stop and crash", &stop_and_crash_phrases(tally));
    if let Some(unwatched) = tally.unwatched {
        out += &labelled_list("not seen", &[unwatched.to_owned()]);
    }
    if tally.scenario.is_recorded() {
        out += &labelled_list("label", &["recorded, not synthetic".to_owned()]);
    }
    if let (runs, Some(first)) = &tally.errored {
        let (runs, show) =
            (counted(*runs, "run"), sanitize(&format!("dryworld show {first}{}", invocation.out)));
        out += &labelled_list("agent errors", &[format!("it exited with an error in {runs}; see `{show}`")]);
    }
    let mut apart = Vec::new();
    apart.extend(tally.fault_free.iter().map(|run| match run.verdict {
        Verdict::NotJudged => "the fault-free run was not judged".to_owned(),
        verdict => format!("the fault-free run {}", verdict.as_str()),
    }));
    let extra: u64 = tally.failures.iter().map(|failure| u64::from(failure.extra_runs)).sum();
    apart.extend((extra > 0).then(|| format!("{} to confirm and shrink", counted(extra, "run"))));
    out + &labelled_list("counted apart", &apart)
}

/// How an outside agent was stopped and crashed, where either was done or a stop could not be.
fn stop_and_crash_phrases(tally: &ScenarioResult) -> Vec<String> {
    let undelivered = NotJudgedReason::CutOff(CutOff::NotStopped).to_string();
    let undelivered =
        tally.not_judged_groups.iter().any(|runs| runs.first.reason.as_ref() == Some(&undelivered));
    let struck = |name: &str| {
        name.parse().is_ok_and(|kind| tally.strikes(kind) > 0) && !(name == "stop" && undelivered)
    };
    let phrase = |(kind, manner): (&str, &str)| {
        let phrase = match manner {
            "signal" => "stopped by SIGTERM",
            "cancel" => "stopped through its own cancel path and left running",
            "kill" => "crashed by killing its processes",
            "cut-off" => "crashed by cutting its calls off, with its memory left whole",
            _ => return Some("never stopped, for want of --stop-url".to_owned()),
        };
        struck(kind).then(|| phrase.to_owned())
    };
    ["stop", "crash"].into_iter().zip(tally.fault_modes.into_iter().flatten()).filter_map(phrase).collect()
}

/// A label and a list that flows over as many lines as it needs.
pub(crate) fn labelled_list(label: &str, items: &[String]) -> String {
    let mut lines: Vec<String> = Vec::new();
    for item in items {
        match lines.last_mut() {
            Some(line) if line.len() + item.len() + 2 <= LINE_WIDTH => line.extend([", ", item]),
            Some(line) => {
                line.push(',');
                lines.push(format!("  {:LABEL_WIDTH$}{item}", ""));
            }
            None => lines.push(format!("  {label:LABEL_WIDTH$}{item}")),
        }
    }
    lines.iter().map(|line| format!("{line}\n")).collect()
}
