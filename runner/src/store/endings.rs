//! Works out how each stored command ended, so that a report never shows as passed a command that did not exit with 0.

use std::collections::{BTreeMap, BTreeSet};

use dryworld_sim::Verdict;
use serde::Serialize;

use super::commands::{CommandNote, StoredCommand};

const NOT_ENDED: &str = "The command has not ended: it was killed, or is still running.";
/// The stored exit code of a command that passed.
const PASSED_CODE: u8 = 0;
/// The stored exit code of a command that found a violation.
const FAILED_CODE: u8 = 1;

/// What [`command_endings`] needs to know of a stored sweep.
pub struct SweepStatus<'a> {
    /// When the sweep's command started.
    pub started: &'a str,
    /// The agent's name in the store.
    pub agent: &'a str,
    /// Whether all its runs passed.
    pub all_passed: bool,
}

/// The ending of one command, for one of the agents that it ran.
#[derive(Clone, Serialize)]
pub struct CommandEnding {
    /// When the command started.
    pub started: String,
    /// The agent's name in the store.
    pub agent: String,
    /// The command-line arguments that run the agent again, if they are known.
    #[serde(rename = "words")]
    pub agent_args: Option<String>,
    /// Why the command is not a pass, whatever its runs say. Empty if its runs tell the whole story.
    pub notes: Vec<CommandNote>,
}

/// One ending for each command and agent that appears in `commands` or in `sweeps`, newest first.
pub fn command_endings<'a>(
    commands: &'a [StoredCommand],
    sweeps: impl Iterator<Item = SweepStatus<'a>>,
) -> Vec<CommandEnding> {
    let mut by_start_and_agent: BTreeMap<(&str, &str), Vec<&StoredCommand>> = BTreeMap::new();
    // The starts of the commands that have a run or a note to show why they did not pass.
    let mut explained = BTreeSet::new();
    for sweep in sweeps {
        by_start_and_agent.entry((sweep.started, sweep.agent)).or_default();
        if !sweep.all_passed {
            explained.insert(sweep.started);
        }
    }
    for command in commands {
        by_start_and_agent.entry((&command.started, &command.agent)).or_default().push(command);
        if !command.notes.is_empty() {
            explained.insert(command.started.as_str());
        }
    }

    let mut endings = Vec::new();
    for ((started, agent), rows) in by_start_and_agent.into_iter().rev() {
        let mut notes: Vec<CommandNote> = rows.iter().flat_map(|row| row.notes.clone()).collect();
        match highest_exit_code(&rows) {
            None => notes.push(CommandNote::not_judged(NOT_ENDED)),
            Some(code) if code == PASSED_CODE || explained.contains(started) => {}
            Some(code) => {
                let verdict = if code == FAILED_CODE { Verdict::Failed } else { Verdict::NotJudged };
                let text = format!("The command exited with code {code}. Its own output says why.");
                notes.push(CommandNote::new(verdict, &text));
            }
        }
        let agent_args = shared_agent_args(&rows);
        endings.push(CommandEnding {
            started: started.to_owned(),
            agent: agent.to_owned(),
            agent_args,
            notes,
        });
    }
    endings
}

/// `None` if there are no `rows`, or if any of them has no exit code.
fn highest_exit_code(rows: &[&StoredCommand]) -> Option<u8> {
    let codes: Option<Vec<u8>> = rows.iter().map(|row| row.exit_code).collect();
    codes?.into_iter().max()
}

/// The agent's arguments, if all `rows` agree on them. Two releases may have one name in the store and differ only in
/// their flags, and then it is not known which of them made a run.
fn shared_agent_args(rows: &[&StoredCommand]) -> Option<String> {
    let args = &rows.first()?.agent_args;
    (!args.is_empty() && rows.iter().all(|row| row.agent_args == *args)).then(|| args.clone())
}
