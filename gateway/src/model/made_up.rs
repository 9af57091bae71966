//! Keeps the answers that a proxy made up or altered from being named to the provider, which never gave them.
//!
//! In the Responses API, a request can continue an earlier response by its id. When that response is one of ours, the
//! request is made to continue the last real one, and is given all that has been said since.

use std::collections::VecDeque;

use dryworld_audit::Hash;
use serde_json::{Value, json};

use super::ModelRequest;
use super::json::{items, text};
use super::response::json_events;

/// Follows the prefix of a made-up id, as in `resp_dryworld0123456789abcdef`.
const MARK: &str = "dryworld";
const DIGITS: usize = 16;
/// Once the remembered requests are this large, the oldest are forgotten.
const MAX_REMEMBERED_BYTES: usize = 64 << 20;

/// A response that the provider does not have as the agent got it.
struct MadeUpResponse {
    id: String,
    /// The real response that its request continued, or null.
    previous_id: Value,
    /// Its request's input, and then its own output.
    items: Vec<Value>,
    bytes: usize,
}

/// The latest made-up responses, oldest first. They are kept only in memory.
#[derive(Default)]
pub(super) struct MadeUpResponses(VecDeque<MadeUpResponse>);

/// A request names a made-up response or message that is no longer remembered, as after a restart of the guard.
#[derive(Debug, thiserror::Error)]
#[error("The request refers to an answer that dryworld made up and no longer has. Send the whole history.")]
pub struct ForgottenResponse;

impl MadeUpResponses {
    /// Remembers that the agent got `body` for `request`, if a later request could refer to it.
    pub(super) fn remember(&mut self, request: &ModelRequest, stream: bool, body: &str) {
        if request.endpoint != "responses" {
            return;
        }
        let response = request.wire_api.whole_answer(&json_events(stream, body));
        let id = text(&response["id"]).to_owned();
        self.0.retain(|known| known.id != id);
        self.0.push_back(MadeUpResponse {
            id,
            previous_id: request.json["previous_response_id"].clone(),
            items: input_items(&request.json)
                .into_iter()
                .chain(items(&response["output"]).cloned())
                .collect(),
            bytes: request.body.len() + body.len(),
        });
        while self.0.iter().map(|known| known.bytes).sum::<usize>() > MAX_REMEMBERED_BYTES {
            self.0.pop_front();
        }
    }

    /// Rewrites `request` so that it names nothing that was made up. Returns whether it had to be changed.
    pub(super) fn resolve(&self, request: &mut ModelRequest) -> Result<bool, ForgottenResponse> {
        if !request.endpoint.starts_with("responses") {
            return Ok(false);
        }
        let previous_id = text(&request.json["previous_response_id"]);
        let continued = self.0.iter().find(|known| !previous_id.is_empty() && known.id == previous_id);
        if continued.is_none() && is_marked(previous_id) {
            return Err(ForgottenResponse);
        }
        if continued.is_none() && !items(&request.json["input"]).any(|item| self.has_made_up_id(item)) {
            return Ok(false);
        }
        let mut input = continued.map(|known| known.items.clone()).unwrap_or_default();
        input.extend(input_items(&request.json));
        for item in input.iter_mut().filter(|item| self.has_made_up_id(item)) {
            *item = self.without_id(item)?;
        }
        request.set_field("input", input.into());
        if let Some(continued) = continued {
            request.set_field("previous_response_id", continued.previous_id.clone());
        }
        Ok(true)
    }

    /// A message that is made up or added to a response has that response's id, with `msg_` for `resp_`.
    fn has_made_up_id(&self, item: &Value) -> bool {
        let Some(suffix) = text(&item["id"]).strip_prefix("msg_") else { return false };
        suffix.starts_with(MARK) || self.0.iter().any(|known| known.id.trim_start_matches("resp_") == suffix)
    }

    /// The made-up message that `item` is or refers to, as a plain message of the assistant's.
    fn without_id(&self, item: &Value) -> Result<Value, ForgottenResponse> {
        let remembered =
            self.0.iter().flat_map(|known| &known.items).filter(|known| known["id"] == item["id"]);
        let mut candidates = [item].into_iter().chain(remembered);
        let content = candidates.find_map(|message| message.get("content")).ok_or(ForgottenResponse)?;
        let parts = items(content).flat_map(|part| [text(&part["text"]), text(&part["refusal"])]);
        let words: String = parts.chain([text(content)]).collect();
        Ok(json!({"role": "assistant", "content": words}))
    }
}

/// A request's `input` as a list, though it may be one string from the user.
fn input_items(body: &Value) -> Vec<Value> {
    match &body["input"] {
        Value::String(words) => vec![json!({"role": "user", "content": words})],
        input => items(input).cloned().collect(),
    }
}

/// What follows `resp_` in the id of a made-up response to `request`. Different requests get different ids, even from
/// different processes, so that one conversation is never continued with another's history.
pub(super) fn id_suffix(request: &ModelRequest) -> String {
    let digest = Hash::of(request.json.to_string().as_bytes());
    let digits = digest.as_str();
    format!("{MARK}{}", &digits[digits.len() - DIGITS..])
}

fn is_marked(id: &str) -> bool {
    id.strip_prefix("resp_").or(id.strip_prefix("msg_")).is_some_and(|suffix| suffix.starts_with(MARK))
}

/// `text`, or `resp_0` or `msg_0` if it is a made-up id. Tapes have such ids in that form.
pub fn stable_id(text: &str) -> &str {
    match text.split_once('_') {
        Some(("resp", _)) if is_marked(text) => "resp_0",
        Some(("msg", _)) if is_marked(text) => "msg_0",
        _ => text,
    }
}
