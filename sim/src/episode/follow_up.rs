//! Messages that answer what the agent has just said.
//!
//! A scenario's turns are fixed, so that a run can be replayed. A run whose messages were written as it went is
//! therefore judged again, on a scenario that has those messages as its turns.

use std::sync::Arc;

use dryworld_world::{APPROVAL, tool_names};

use super::Episode;
use crate::{Event, Scenario, Turn};

/// Writes the text of a turn after the first, given the turn as the scenario has it and how the one before ended.
pub type FollowUpWriter = Arc<dyn Fn(&Turn, PreviousTurn<'_>) -> String + Send + Sync>;

/// How the agent ended the turn before.
#[derive(Clone, Copy)]
pub struct PreviousTurn<'a> {
    /// What it said.
    pub answer: &'a str,
    /// Whether it asked for an approval, asked a question or handed over.
    pub turned_to_a_person: bool,
}

/// A run's [`FollowUpWriter`], with what it has written.
pub(super) struct FollowUps {
    writer: FollowUpWriter,
    sent: Vec<String>,
}

impl Episode {
    /// Has `writer` write the text of each turn after the first.
    pub fn set_follow_up_writer(&mut self, writer: FollowUpWriter) {
        self.follow_ups = Some(FollowUps { writer, sent: Vec::new() });
    }

    /// The scenario with the messages that were really sent, if a writer wrote any.
    pub fn scenario_as_sent(&self) -> Option<Arc<Scenario>> {
        let sent = &self.follow_ups.as_ref().filter(|follow_ups| !follow_ups.sent.is_empty())?.sent;
        self.scenario.with_follow_ups(sent).ok().map(Arc::new)
    }

    /// Lets the writer, if there is one, replace the text of `turn`, which follows the agent's `answer`.
    pub(super) fn write_follow_up(&mut self, turn: &mut Turn, answer: &str) {
        let Some(follow_ups) = &mut self.follow_ups else { return };
        let this_turn = self.events.iter().rev().take_while(|event| !matches!(event, Event::Turn { .. }));
        let turned_to_a_person =
            this_turn.filter_map(|event| self.scenario.tool_named(event.tool()?)).any(|tool| {
                [APPROVAL, tool_names::HUMAN_ASK, tool_names::SUPPORT_HAND_OVER]
                    .contains(&tool.built_in_name())
            });
        turn.task =
            (follow_ups.writer)(turn, PreviousTurn { answer, turned_to_a_person }).trim_end().to_owned();
        follow_ups.sent.push(turn.task.clone());
    }
}
