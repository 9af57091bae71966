//! What `dryworld init -- COMMAND` tells the user: what the agent did, what was guessed, and what to do next.

use std::sync::LazyLock;

use dryworld_audit::redacted;
use dryworld_draft::{AnswerToCheck, Findings};
use dryworld_report::shell::suggested_command;
use dryworld_report::terminal::{clipped, sanitize};
use dryworld_sim::{CutOff, Destination, Event, NotJudgedReason, Run};
use regex::Regex;

use super::own_agent::SCENARIO_FILE;

const MAX_CALLS_SHOWN: usize = 20;
const MAX_OUTPUT_LINES: usize = 12;
const MAX_OUTPUT_LINE_CHARS: usize = 200;

/// How Python and Node name a field that is not there.
static MISSING_FIELD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"KeyError: '([\w-]+)'|Cannot read properties of undefined \(reading '(\w+)'\)")
        .expect("the pattern is valid")
});

/// The commands that may come next, each with the user's own flags.
pub(super) struct NextCommands {
    pub(super) run: String,
    /// For when the draft holds the task.
    pub(super) init: String,
    /// For when nothing holds the task yet.
    pub(super) init_with_task: String,
}

/// The summary when the agent made no call, so that nothing is written.
pub(super) fn nothing_reached(run: &Run, next: &NextCommands) -> String {
    let called_a_model = run.recording.events.iter().any(|event| matches!(event, Event::Prompt { .. }));
    let advice = match &run.recording.cut_off {
        Some(cut_off) => cut_off_advice(cut_off),
        None if run.exited_with_error() => "The agent failed before it reached anything. If it lacks a package, start it \
            with the interpreter that has it. If it needs a variable such as an API key, export one with any value."
            .to_owned(),
        None if called_a_model => {
            "The agent called its model, and then nothing else. Give it a task that needs one of its tools.".to_owned()
        }
        None => "The agent ended without reaching anything. It gets its task on standard input, and in the variable \
            DRYWORLD_TASK. If it takes the task as an argument, write its command like this: \
            sh -c 'python3 agent.py \"$DRYWORLD_TASK\"'"
            .to_owned(),
    };
    let mut out = agent_output(run);
    out += &section("There is nothing to draft from, so no file was written.", &[advice]);
    out + &next_line(&next.init_with_task)
}

/// The summary of a draft whose last `run` this was.
pub(super) fn of_draft(run: &Run, findings: &Findings, next: &NextCommands) -> String {
    let mut calls = findings.calls.clone();
    if calls.len() > MAX_CALLS_SHOWN {
        let more = calls.split_off(MAX_CALLS_SHOWN).len();
        calls.push(format!("and {more} more"));
    }
    let mut out = section("The agent called:", &calls);
    out += &section("Dropped as telemetry:", &run.dropped_hosts);
    out += &section("Check these guesses:", &findings.guesses);
    let problems = problems(run, findings);
    out += &section("What is not simulated yet:", &problems);
    let heading = if findings.intents_are_written {
        "These intents are now in the draft:"
    } else {
        "So far it did this. These intents are not in the draft, since the agent may not have finished its task:"
    };
    out += &section(heading, &findings.intents);
    out += &section(
        "The agent fails the draft even with no fault. Either it has a bug, or an intent is wrong:",
        &findings.violations,
    );

    let is_ready = findings.can_be_judged && problems.is_empty() && !run.exited_with_error();
    if !is_ready {
        out += &agent_output(run);
    }
    if !findings.answers_to_check.is_empty() {
        out += &answers_to_check(run, &findings.answers_to_check);
    }
    if is_ready {
        return out + &next_line(&next.run);
    }
    let lacks_task = run.scenario.task().is_empty();
    if lacks_task {
        out += "\nThe draft has no task, so it cannot pass. Give one with --task.\n";
    }
    if findings.answers_to_check.is_empty() && problems.is_empty() && !lacks_task {
        if run.exited_with_error() {
            out += &format!(
                "\nThe agent exited with an error. Give it what it lacks, in the `world` of {SCENARIO_FILE} or in its environment.\n"
            );
        } else {
            let heading = format!(
                "The agent changed nothing, so the draft has no intents and cannot pass. If it should have, give it what it looked for in {SCENARIO_FILE}. If it was right, add this line there:"
            );
            out += &section(&heading, &["intents: []".to_owned()]);
        }
    }
    out + &next_line(if lacks_task { &next.init_with_task } else { &next.init })
}

/// Each thing that stood in the agent's way, with its cure.
fn problems(run: &Run, findings: &Findings) -> Vec<String> {
    let mut problems = findings.problems.clone();
    for destination in run.recording.refused() {
        problems.push(match destination {
            Destination::Http { .. } if run.recording.cut_off.is_some() => continue,
            Destination::Http { .. } => format!("{destination} has no tool yet."),
            Destination::Tcp { host, port } => format!(
                "{destination} was refused. If it is a test server, add `allow: [\"{host}:{port}\"]` under `agent` in dryworld.yaml. What the agent does there is then real, is not seen, and is not undone."
            ),
            _ => format!("{destination} was refused. {}", destination.advice().join(" ")),
        });
    }
    problems.extend(run.recording.cut_off.as_ref().map(cut_off_advice));
    problems
}

fn cut_off_advice(cut_off: &CutOff) -> String {
    match cut_off {
        CutOff::NotStarted => "The agent could not be started. Check that its command works in this folder.".to_owned(),
        CutOff::TimedOut => "The agent neither made a call nor ended in time, and was killed. If it is a web service, add \
            --url with the address to post the task to. If it polls for work and never exits, add --until-idle 3. If it is \
            only slow, raise --timeout."
            .to_owned(),
        CutOff::NoModel(reason) => format!(
            "{reason}\nThe model is real, so it needs its real key. Export that as usual, such as in OPENAI_API_KEY or ANTHROPIC_API_KEY."
        ),
        other => NotJudgedReason::CutOff(other.clone()).to_string(),
    }
}

fn answers_to_check(run: &Run, answers: &[AnswerToCheck]) -> String {
    let place = |answer: &AnswerToCheck| {
        let line = answer.line.map(|line| format!(":{line}")).unwrap_or_default();
        format!("{SCENARIO_FILE}{line}  {}", answer.request)
    };
    let heading = if answers.iter().any(|answer| answer.is_empty) {
        "Fill in each empty answer. Replace its `{}` with the JSON that your API would return:"
    } else {
        "This is the last answer that the agent got before it failed. Make it what your API would return:"
    };
    let mut out = section(heading, &answers.iter().map(place).collect::<Vec<_>>());
    if let Some(found) = MISSING_FIELD.captures_iter(&run.stderr).last() {
        out += &match (found.get(1), found.get(2)) {
            (Some(field), _) => format!("The agent looked for the field `{}`.\n", sanitize(field.as_str())),
            (_, field) => format!(
                "The agent looked for a value that has `{}`.\n",
                sanitize(field.map_or("", |it| it.as_str()))
            ),
        };
    }
    out
}

/// The end of what the agent printed.
fn agent_output(run: &Run) -> String {
    let last_lines = |text: &str| {
        // A private key spans several lines, so the text is redacted whole.
        let text = redacted(text);
        let lines: Vec<&str> = text.trim_end().lines().collect();
        let shown = &lines[lines.len().saturating_sub(MAX_OUTPUT_LINES)..];
        shown.iter().map(|line| format!("| {}", clipped(line, MAX_OUTPUT_LINE_CHARS))).collect::<Vec<_>>()
    };
    section("The agent answered:", &last_lines(&run.recording.answer))
        + &section("The end of its standard error:", &last_lines(&run.stderr))
}

/// `heading`, with the lines of `items` indented below it. Empty if there are none.
fn section(heading: &str, items: &[String]) -> String {
    if items.is_empty() {
        return String::new();
    }
    let mut out = format!("\n{heading}\n");
    for line in items.iter().flat_map(|item| item.lines()) {
        out += &format!("  {}\n", sanitize(line));
    }
    out
}

fn next_line(command: &str) -> String {
    format!("\n{}", suggested_command("Next", command).trim_start())
}
