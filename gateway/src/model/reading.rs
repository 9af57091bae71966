//! What a model's answer comes to: its tokens, the tools that it asks for, and whether it is whole.

use std::collections::HashMap;

use dryworld_units::Tokens;
use serde_json::Value;

use super::{ModelApi, ModelRequest};

/// For a server that reports no usage. English has about four bytes to a token, so this errs high.
const BYTES_A_TOKEN: u64 = 3;

/// A tool that a model asks for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RequestedTool {
    /// Its name.
    pub name: String,
    /// Whether it is one of the provider's own, which no function of the agent's stands behind.
    pub hosted: bool,
    /// Its arguments, as the model wrote them.
    pub(crate) arguments: String,
}

/// An answer, read.
#[derive(Debug, Clone, Default)]
pub struct ParsedResponse {
    /// What it used.
    pub tokens: Tokens,
    /// Whether those are a guess from its size, because the server gave none.
    pub estimated: bool,
    /// The tools that it asks for.
    pub tool_calls: Vec<RequestedTool>,
    /// Whether it came to its end, with no error on the way.
    pub complete: bool,
}

pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl ParsedResponse {
    /// Reads the `body` of a successful answer to `request`.
    pub fn parse(request: &ModelRequest, stream: bool, body: &str) -> Self {
        let data = || body.lines().filter_map(|line| Some(line.strip_prefix("data:")?.trim()));
        let parts: Vec<Value> = match stream {
            true => data().filter_map(|data| serde_json::from_str(data).ok()).collect(),
            false => serde_json::from_str(body).into_iter().collect(),
        };
        let mut reading = Self::default();
        match request.api {
            ModelApi::Chat => reading.chat(&parts, data().any(|data| data == "[DONE]")),
            ModelApi::Responses => reading.responses(&parts),
            ModelApi::Messages => reading.messages(&parts),
            ModelApi::Embeddings | ModelApi::Lookup => reading.complete = !parts.is_empty(),
        }
        let failed = |part: &Value| !part["error"].is_null() || part["type"] == "error";
        reading.complete &= !parts.iter().any(failed);
        for usage in parts
            .iter()
            .flat_map(|part| [&part["usage"], &part["response"]["usage"], &part["message"]["usage"]])
        {
            let sum = |names: &[&str]| {
                names.iter().filter_map(|name| usage[name].as_u64()).fold(0, u64::saturating_add)
            };
            let input = sum(&["prompt_tokens"]).max(sum(&[
                "input_tokens",
                "cache_creation_input_tokens",
                "cache_read_input_tokens",
            ]));
            // What a total has beyond the input, such as hidden reasoning, is priced as output.
            reading.tokens.output = reading.tokens.output.max(sum(&["total_tokens"]).saturating_sub(input));
            // A stream's counts are totals so far.
            reading.tokens.input = reading.tokens.input.max(input);
            reading.tokens.output =
                reading.tokens.output.max(sum(&["completion_tokens"]).max(sum(&["output_tokens"])));
        }
        if request.api != ModelApi::Lookup && (reading.tokens.total() == 0 || !reading.complete) {
            let guess = |bytes: usize| (bytes as u64).div_ceil(BYTES_A_TOKEN);
            let output = reading.tokens.output.max(guess(parts.iter().map(said_bytes).sum()));
            reading.tokens = Tokens { input: reading.tokens.input.max(guess(request.body.len())), output };
            reading.estimated = true;
        }
        reading
    }

    fn ask(&mut self, name: &str, hosted: bool, arguments: String) {
        self.tool_calls.push(RequestedTool { name: name.to_owned(), hosted, arguments });
    }

    fn chat(&mut self, parts: &[Value], done: bool) {
        // A streamed call comes in pieces under one index. Some servers give every call index 0, and a new id.
        let mut calls: Vec<([&Value; 2], &Value, String, String)> = Vec::new();
        self.complete = done;
        for choice in parts.iter().flat_map(|part| items(&part["choices"])) {
            self.complete |= choice["message"].is_object() || !choice["finish_reason"].is_null();
            let name_in = |call: &Value| {
                [&call["function"]["name"], &call["custom"]["name"], &call["name"]].map(text).concat()
            };
            let listed = |part: &'static str| {
                items(&choice[part]["tool_calls"]).chain(choice[part].get("function_call"))
            };
            listed("message")
                .filter(|call| call.is_object())
                .for_each(|call| self.ask(&name_in(call), false, arguments_in(call)));
            for piece in listed("delta").filter(|call| call.is_object()) {
                let (place, id, name) = ([&choice["index"], &piece["index"]], &piece["id"], name_in(piece));
                match calls
                    .iter_mut()
                    .rfind(|(at, known, ..)| *at == place && (text(id).is_empty() || *known == id))
                {
                    Some((_, _, so_far, arguments)) => {
                        if *so_far != name {
                            so_far.push_str(&name);
                        }
                        arguments.push_str(&arguments_in(piece));
                    }
                    None => calls.push((place, id, name, arguments_in(piece))),
                }
            }
        }
        calls.into_iter().for_each(|(_, _, name, arguments)| self.ask(&name, false, arguments));
    }

    fn responses(&mut self, parts: &[Value]) {
        let mut responses = parts.iter().map(|part| part.get("response").unwrap_or(part));
        let Some(last) = responses.rfind(|response| response["output"].is_array()) else { return };
        self.complete = last["error"].is_null()
            && !matches!(text(&last["status"]), "failed" | "in_progress" | "queued" | "cancelled");
        // Some servers leave the last event's list empty, having sent each item by itself.
        let sent =
            parts.iter().filter(|part| part["type"] == "response.output_item.done").map(|part| &part["item"]);
        let output: Vec<&Value> =
            if last["output"][0].is_null() { sent.collect() } else { items(&last["output"]).collect() };
        for item in output {
            match text(&item["type"]) {
                "function_call" | "custom_tool_call" => {
                    self.ask(text(&item["name"]), false, arguments_in(item))
                }
                kind if kind.ends_with("_call") => self.ask(
                    item["name"].as_str().unwrap_or(kind.trim_end_matches("_call")),
                    true,
                    arguments_in(item),
                ),
                _ => {}
            }
        }
    }

    fn messages(&mut self, parts: &[Value]) {
        self.complete = parts.iter().any(|part| part["type"] == "message_stop" || part["content"].is_array());
        let mut streamed: HashMap<Option<u64>, String> = HashMap::new();
        for part in parts {
            *streamed.entry(part["index"].as_u64()).or_default() += text(&part["delta"]["partial_json"]);
        }
        for part in parts {
            for block in items(&part["content"]).chain(part.get("content_block")) {
                if let Some(whose) = text(&block["type"]).strip_suffix("tool_use") {
                    let pieces = streamed.remove(&part["index"].as_u64()).filter(|pieces| !pieces.is_empty());
                    let arguments = pieces.unwrap_or_else(|| block["input"].to_string());
                    self.ask(text(&block["name"]), !whose.is_empty(), arguments);
                }
            }
        }
    }
}

/// OpenAI sends a call's arguments as text, and some other servers as an object.
fn arguments_in(call: &Value) -> String {
    let arguments = &call.get("function").unwrap_or(call)["arguments"];
    if arguments.is_object() { arguments.to_string() } else { text(arguments).to_owned() }
}

/// The size of the words in `part`, without what every piece of a stream repeats.
fn said_bytes(part: &Value) -> usize {
    const WORDS: [&str; 8] = [
        "content",
        "text",
        "delta",
        "arguments",
        "partial_json",
        "thinking",
        "reasoning",
        "reasoning_content",
    ];
    match part {
        Value::Array(items) => items.iter().map(said_bytes).sum(),
        Value::Object(members) => members
            .iter()
            .map(|(name, member)| if WORDS.contains(&name.as_str()) { text(member).len() } else { 0 } + said_bytes(member))
            .sum(),
        _ => 0,
    }
}
