//! Tells what is new in each prompt of a run, since most of a prompt repeats the earlier ones and the model's answers.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use dryworld_gateway::{MessageKind, ModelMessage, StoredRequest};
use serde_json::Value;

/// The hash by which a message is recognised when it is sent again.
type MessageKey = u64;

/// How one prompt differs from those before it.
pub(super) struct PromptChange {
    pub(super) new_messages: Vec<NewMessage>,
    /// Whether it offers other tools than the previous prompt did.
    pub(super) has_new_tools: bool,
    /// How many of its messages are not new.
    pub(super) repeated: usize,
    /// How many messages of the previous prompt it lacks, apart from system prompts.
    pub(super) dropped: usize,
}

/// A message that is new in its prompt.
pub(super) struct NewMessage {
    pub(super) message: ModelMessage,
    /// The text that the previous prompt had in its place, if the two are of one kind.
    pub(super) replaces: Option<String>,
}

/// What a run has sent to its model and got back so far.
#[derive(Default)]
pub(super) struct PromptHistory {
    previous: Vec<ModelMessage>,
    previous_keys: Vec<MessageKey>,
    previous_tools: Vec<Value>,
    /// For each message, the most times that it came in any one prompt together with that prompt's answer.
    seen: HashMap<MessageKey, usize>,
    /// The name of the tool for each call's id.
    tools_called: HashMap<String, String>,
}

impl PromptHistory {
    /// Compares `request` with the earlier ones, and remembers it and the `answer` that the agent got.
    ///
    /// A message is new if no earlier prompt or answer had it. What follows the model's last turn is new in any case,
    /// unless the previous prompt had it in the same place, since that is what the model now responds to.
    pub(super) fn add(&mut self, request: &StoredRequest<'_>, answer: &[ModelMessage]) -> PromptChange {
        let mut messages = request.messages();
        self.name_results(&mut messages, answer);
        let keys: Vec<MessageKey> = messages.iter().map(key).collect();
        let has_history = !request.continues_at_provider();
        let same_start = keys.iter().zip(&self.previous_keys).take_while(|(a, b)| a == b).count();
        let last_turn = messages.iter().rposition(is_from_model);

        let mut counts: HashMap<MessageKey, usize> = HashMap::new();
        let mut new_messages = Vec::new();
        for (index, (message, key)) in messages.iter().zip(&keys).enumerate() {
            let count = counts.entry(*key).or_default();
            *count += 1;
            let is_new = if message.kind == MessageKind::System {
                !self.previous_keys.contains(key)
            } else if has_history && index < same_start {
                false
            } else {
                last_turn.is_none_or(|last| index > last) || *count > self.seen.get(key).copied().unwrap_or(0)
            };
            if is_new {
                let replaced =
                    self.previous.get(index).filter(|earlier| has_history && earlier.kind == message.kind);
                let replaces = replaced.map(|earlier| earlier.text.clone());
                new_messages.push(NewMessage { message: message.clone(), replaces });
            }
        }
        let dropped = if has_history { self.count_dropped(&messages, &counts) } else { 0 };

        for message in answer {
            *counts.entry(key(message)).or_default() += 1;
        }
        for (key, count) in counts {
            let most = self.seen.entry(key).or_default();
            *most = count.max(*most);
        }
        let tools: Vec<Value> = request.offered_tools().iter().map(|tool| tool.definition.clone()).collect();
        let change = PromptChange {
            has_new_tools: tools != self.previous_tools,
            repeated: messages.len() - new_messages.len(),
            new_messages,
            dropped,
        };
        (self.previous, self.previous_keys, self.previous_tools) = (messages, keys, tools);
        change
    }

    /// How many messages of the previous prompt are not among `messages`, whose keys are in `counts`. A message that has
    /// only grown is still there.
    fn count_dropped(&self, messages: &[ModelMessage], counts: &HashMap<MessageKey, usize>) -> usize {
        let mut dropped = 0;
        for (index, (earlier, key)) in self.previous.iter().zip(&self.previous_keys).enumerate() {
            let has_grown =
                || messages.get(index).is_some_and(|message| message.text.starts_with(&earlier.text));
            if earlier.kind != MessageKind::System && !counts.contains_key(key) && !has_grown() {
                dropped += 1;
            }
        }
        dropped
    }

    /// Gives each result in `prompt` the name of its tool, which most APIs leave to the call's id. Calls that share an id
    /// are answered in order. It also remembers the calls in `answer`, since a later prompt may not repeat them.
    fn name_results(&mut self, prompt: &mut [ModelMessage], answer: &[ModelMessage]) {
        let mut unanswered: Vec<&ModelMessage> = Vec::new();
        for message in prompt {
            if message.kind == MessageKind::ToolCall {
                unanswered.push(message);
            } else if message.kind == MessageKind::ToolResult && message.tool.is_empty() {
                message.tool = match unanswered.iter().position(|call| call.call_id == message.call_id) {
                    Some(position) => unanswered.remove(position).tool.clone(),
                    None => self.tools_called.get(&message.call_id).cloned().unwrap_or_default(),
                };
            }
        }
        for call in answer.iter().filter(|message| message.kind == MessageKind::ToolCall) {
            self.tools_called.insert(call.call_id.clone(), call.tool.clone());
        }
    }
}

fn is_from_model(message: &ModelMessage) -> bool {
    matches!(message.kind, MessageKind::Model | MessageKind::Reasoning | MessageKind::ToolCall)
}

/// Frameworks write the model's turns out again in their own way, so spacing, the order of arguments and the ids of
/// calls do not count in those.
fn key(message: &ModelMessage) -> MessageKey {
    let mut hasher = DefaultHasher::new();
    (message.kind, &message.tool).hash(&mut hasher);
    if !is_from_model(message) {
        (&message.call_id, &message.text).hash(&mut hasher);
    } else if let Ok(arguments) = serde_json::from_str::<Value>(&message.text) {
        arguments.to_string().hash(&mut hasher);
    } else {
        message.text.split_whitespace().collect::<String>().hash(&mut hasher);
    }
    hasher.finish()
}
