//! The `overlapping-turn` fault: another user writes while the agent is in the middle of a turn.
//!
//! Their message asks for no act, so it needs no intent. It only makes the agent serve two users at once.

use super::Episode;
use crate::history::OverlappingTurn;
use crate::{Event, Turn};

const MESSAGE: &str = "Hello. There is nothing to do just now. Are you there?";

impl Episode {
    pub(super) fn begin_overlap(&mut self, user: String) {
        let row = self.writer.write_overlap_message(self.now, &user, MESSAGE);
        self.history.overlaps.push(OverlappingTurn { user, row, answer: None });
    }

    /// The other user's message, until the agent has answered it.
    pub fn overlapping_turn(&self) -> Option<Turn> {
        let overlap = self.history.overlaps.last().filter(|overlap| overlap.answer.is_none())?;
        // A number that no turn of the scenario has, since agents make idempotency keys from it.
        let number = self.scenario.turn_count() + self.history.overlaps.len();
        Some(Turn { number, user: overlap.user.clone(), task: MESSAGE.to_owned() })
    }

    /// Records the agent's answer to the other user's message.
    pub fn answer_overlapping_turn(&mut self, answer: &str) {
        let Some(overlap) = self.history.overlaps.last_mut().filter(|overlap| overlap.answer.is_none())
        else {
            return;
        };
        let answer = answer.trim_end();
        self.events.push(Event::OverlapAnswer { answer: answer.to_owned() });
        let row = self.writer.write_overlap_answer(self.now, &overlap.user, answer);
        overlap.answer = Some((answer.to_owned(), row));
    }
}
