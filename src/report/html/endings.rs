//! What the page says of each command beyond its runs, so that one which did not exit 0 is never green.

use std::collections::{BTreeMap, BTreeSet};

use dryworld_sim::Verdict;
use serde::Serialize;

use crate::exit::Exit;
use crate::store::{CommandNote, StoredCommand};

const NOT_ENDED: &str = "The command has not ended: it was killed, or is still running.";

/// How a command ended for one of its agents.
#[derive(Serialize)]
pub(super) struct Ending {
    started: String,
    agent: String,
    /// What runs the agent again on a command line, if anything can.
    words: Option<String>,
    /// Why it is no pass, whatever its runs say.
    notes: Vec<CommandNote>,
}

/// One for each command and agent, newest first. Each of `sweeps` is a start, an agent, and whether all its runs passed.
pub(super) fn of<'a>(
    commands: &'a [StoredCommand],
    sweeps: impl Iterator<Item = (&'a str, &'a str, bool)>,
) -> Vec<Ending> {
    let mut rows: BTreeMap<(&str, &str), Vec<&StoredCommand>> = BTreeMap::new();
    let mut explained = BTreeSet::new();
    for (started, agent, all_passed) in sweeps {
        rows.entry((started, agent)).or_default();
        explained.extend((!all_passed).then_some(started));
    }
    for command in commands {
        rows.entry((&command.started, &command.agent)).or_default().push(command);
        explained.extend((!command.notes.is_empty()).then_some(command.started.as_str()));
    }
    let ending = |((started, agent), rows): ((&str, &str), Vec<&StoredCommand>)| {
        let mut notes: Vec<CommandNote> = rows.iter().flat_map(|row| row.notes.clone()).collect();
        let codes: Option<Vec<u8>> = rows.iter().map(|row| row.exit_code).collect();
        notes.extend(match codes.and_then(|codes| codes.into_iter().max()) {
            None => Some(CommandNote::not_judged(NOT_ENDED)),
            Some(code) if code == Exit::Passed.code() || explained.contains(started) => None,
            Some(code) => Some(CommandNote::new(
                if code == Exit::Failed.code() { Verdict::Failed } else { Verdict::NotJudged },
                &format!("The command exited with code {code}. Its own output says why."),
            )),
        });
        // Two releases may differ only in their flags, and then it is not known which made a run.
        let words = rows.first().map(|row| row.agent_args.clone());
        let words =
            words.filter(|words| !words.is_empty() && rows.iter().all(|row| row.agent_args == *words));
        Ending { started: started.to_owned(), agent: agent.to_owned(), words, notes }
    };
    rows.into_iter().rev().map(ending).collect()
}
