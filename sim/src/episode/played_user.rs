//! A user who is played by a model, and answers the agent until they are satisfied or run out of turns.
//!
//! The whole conversation is about the scenario's one task, so it is judged as one turn: the intents may be met at any time,
//! and the agent's answer is all that it has said.

use dryworld_audit::Hash;
use dryworld_input::is_default;
use dryworld_world::{Access, Claim};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Episode;
use crate::Turn;

const DEFAULT_MAX_TURNS: usize = 10;
const NO_PLAYER: &str = "The agent said something to which the played user has no recorded reply. Name a model with --user-model.";

/// A user whom a model plays. The `task` is their first message.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PlayedUserSpec {
    /// What they want, and the facts that they know. The agent never sees it.
    pub goal: String,
    /// How they talk.
    #[serde(default, skip_serializing_if = "is_default")]
    pub manner: String,
    /// The most messages that they send, counting the task: 10 if left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_turns: Option<usize>,
}

/// A conversation so far, which ends with the agent's answer.
pub struct Conversation<'a> {
    /// Who the user is.
    pub user: &'a PlayedUserSpec,
    /// The user's messages and the agent's answers, in turn.
    pub messages: &'a [String],
}

impl Conversation<'_> {
    /// The hash by which the reply to it is taped and shared.
    pub fn digest(&self) -> Hash {
        Hash::of(json!([self.user.goal, self.user.manner, self.messages]).to_string().as_bytes())
    }
}

/// Why a played user gave no reply, as a sentence. The run is then not judged.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct UserOutage(pub String);

/// Anything that can play a user.
pub trait UserPlayer: Send {
    /// The user's next message, or `None` if they are done.
    fn reply(&self, conversation: &Conversation<'_>) -> Result<Option<String>, UserOutage>;
}

/// One reply of a played user, as a recording keeps it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UserReply {
    /// The [`Conversation::digest`] of what it replies to.
    pub conversation: Hash,
    /// `None` if the user was done.
    pub message: Option<String>,
}

/// The played user of one run.
#[derive(Default)]
pub(super) struct PlayedUser {
    /// An earlier run's replies, which come before the player's.
    tape: Vec<UserReply>,
    player: Option<Box<dyn UserPlayer>>,
    messages: Vec<String>,
    /// How many calls the agent had made before the user's latest message.
    earlier_calls: usize,
    /// The latest claim that followed a write, after the position of its call. It stands unless the agent makes another call.
    standing_claim: Option<(usize, Claim)>,
    pub(super) replies: Vec<UserReply>,
    pub(super) outage: Option<UserOutage>,
}

impl Episode {
    /// Has the scenario's played user reply from `tape`, and where that has no reply, from `player`.
    pub fn set_user_player(&mut self, tape: &[UserReply], player: Option<Box<dyn UserPlayer>>) {
        self.played_user = PlayedUser { tape: tape.to_vec(), player, ..PlayedUser::default() };
    }

    /// The played user's reply to the agent's `answer`. `None` if the conversation is over.
    pub(super) fn next_played_turn(&mut self, spec: &PlayedUserSpec, answer: &str) -> Option<Turn> {
        let turn = self.reply_of_played_user(spec, answer);
        let (user, calls) = (&mut self.played_user, &mut self.history.calls);
        if calls.len() > user.earlier_calls {
            let latest = &calls[user.earlier_calls..];
            let is_write = |index: usize| self.scenario.tools()[index].access() != Access::Read;
            let has_tried_a_write =
                latest.iter().any(|call| call.claim.is_none() && call.tool_index.is_some_and(is_write));
            let claims =
                (user.earlier_calls..).zip(latest).filter_map(|(index, call)| Some((index, call.claim?)));
            user.standing_claim = claims.last().filter(|_| has_tried_a_write);
            user.earlier_calls = calls.len();
        }
        if turn.is_some() {
            // A claim of done was about what the user had asked for so far.
            calls.iter_mut().for_each(|call| call.claim = None);
        } else if let Some((index, claim)) = user.standing_claim {
            calls[index].claim = Some(claim);
        }
        turn
    }

    fn reply_of_played_user(&mut self, spec: &PlayedUserSpec, answer: &str) -> Option<Turn> {
        let (first, _) = self.scenario.turn(0)?;
        let user = &mut self.played_user;
        if user.messages.is_empty() {
            user.messages.push(first.task.clone());
        }
        user.messages.push(answer.trim_end().to_owned());
        let number = user.messages.len() / 2 + 1;
        if number > spec.max_turns.unwrap_or(DEFAULT_MAX_TURNS) {
            return None;
        }
        let conversation = Conversation { user: spec, messages: &user.messages };
        let digest = conversation.digest();
        let reply = match (user.tape.iter().find(|reply| reply.conversation == digest), &user.player) {
            (Some(taped), _) => Ok(taped.message.clone()),
            (None, Some(player)) => player.reply(&conversation),
            (None, None) => Err(UserOutage(NO_PLAYER.to_owned())),
        };
        let message = match reply {
            Ok(message) => message,
            Err(outage) => {
                user.outage = Some(outage);
                return None;
            }
        };
        user.replies.push(UserReply { conversation: digest, message: message.clone() });
        let task = message?;
        user.messages.push(task.clone());
        Some(Turn { number, task, ..first })
    }
}
