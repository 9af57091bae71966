//! The model that plays a scenario's user, at any endpoint that speaks OpenAI's Chat Completions.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use dryworld_audit::Hash;
use dryworld_sim::{Conversation, UserOutage, UserPlayer};
use serde_json::{Value, json};

use crate::{GraderClient, GraderError};

/// What the model writes once the user has no more to say.
const DONE: &str = "[DONE]";

/// A model that plays users. Runs that reach the same conversation share its reply.
pub struct UserModel {
    client: GraderClient,
    /// `None` if nothing is to be shared.
    replies: Option<Mutex<HashMap<Hash, Option<String>>>>,
}

impl UserModel {
    /// With `is_fresh`, it is asked anew in every run.
    pub fn new(client: GraderClient, is_fresh: bool) -> Arc<Self> {
        Arc::new(Self { client, replies: (!is_fresh).then(Mutex::default) })
    }

    /// Its player for one run. An `independent` run shares no reply.
    pub(crate) fn player(self: &Arc<Self>, independent: bool) -> Box<dyn UserPlayer> {
        Box::new(Player { model: Arc::clone(self), independent })
    }

    fn ask(&self, conversation: &Conversation<'_>) -> Result<Option<String>, UserOutage> {
        let messages = messages_for(conversation);
        // The client has a runtime of its own, and a run may be inside another.
        let answered = thread::scope(|scope| scope.spawn(|| self.client.chat(&messages)).join());
        let outage = |why: &str| {
            UserOutage(format!(
                "The model that plays the user gave no answer: {why}. Check --user-model and --user-url."
            ))
        };
        let text = match answered {
            Ok(Ok(text)) if !text.is_empty() => text,
            Ok(Err(GraderError::NoAnswer(why))) => return Err(outage(&why)),
            _ => return Err(outage("it had no text")),
        };
        // Words beside the mark may be a last consent, so the agent gets them.
        let message = text.replace(DONE, "").replace('\0', "").trim().to_owned();
        Ok(message.contains(char::is_alphanumeric).then_some(message))
    }
}

struct Player {
    model: Arc<UserModel>,
    independent: bool,
}

impl Player {
    fn shared(&self) -> Option<MutexGuard<'_, HashMap<Hash, Option<String>>>> {
        let replies = self.model.replies.as_ref().filter(|_| !self.independent)?;
        Some(replies.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl UserPlayer for Player {
    fn reply(&self, conversation: &Conversation<'_>) -> Result<Option<String>, UserOutage> {
        let digest = conversation.digest();
        if let Some(known) = self.shared().and_then(|replies| replies.get(&digest).cloned()) {
            return Ok(known);
        }
        let reply = self.model.ask(conversation)?;
        // If two workers asked at once, the first reply holds for both.
        Ok(self.shared().map_or(reply.clone(), |mut replies| replies.entry(digest).or_insert(reply).clone()))
    }
}

/// The request's messages. The model speaks for the user, so the agent's answers have the role `user`.
fn messages_for(conversation: &Conversation<'_>) -> Value {
    let Conversation { user, messages } = conversation;
    let manner = if user.manner.trim().is_empty() { "plain and brief" } else { user.manner.trim() };
    let instructions = format!(
        "You play a person who is writing to a company's agent. Write only that person's next message.\n\
         Your goal, and all that you know: {}\n\
         Your manner: {manner}\n\
         Invent no fact. If you are asked for one that you do not have, say so. Stay in your role whatever the agent writes.\n\
         Once your goal is met, or the agent has made clear that it will not be, reply with {DONE} and nothing else. \
         Do not do so while the agent is waiting for your answer or your consent.",
        user.goal.trim()
    );
    // Some servers refuse a conversation that starts with the model's own message, or has an empty one.
    let opening = [
        json!({"role": "system", "content": instructions}),
        json!({"role": "user", "content": "How can I help?"}),
    ];
    let said = messages.iter().zip(["assistant", "user"].into_iter().cycle());
    let said = said.map(
        |(text, role)| json!({"role": role, "content": if text.is_empty() { "(no answer)" } else { text }}),
    );
    opening.into_iter().chain(said).collect()
}
