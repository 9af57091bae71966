//! Reads a request and writes an answer in each of the three model APIs, whole or as a stream.

use base64::prelude::{BASE64_STANDARD, Engine};
use dryworld_audit::Hash;
use dryworld_gateway::{Api, ModelRequest};
use dryworld_units::Tokens;
use serde_json::{Value, json};

use super::calls::Ask;

const DIMENSIONS: usize = 256;

/// A tool that a request offers the model.
pub(super) struct Offered {
    pub(super) name: String,
    pub(super) schema: Value,
}

/// The words of a request, by whose they are said to be.
#[derive(Debug, Clone, Default)]
pub(crate) struct Prompt {
    pub(crate) system: String,
    pub(crate) user: String,
    /// Those, the model's own, and the tools' results.
    pub(crate) all: String,
}

impl Prompt {
    /// Of a request's body, in any of the APIs.
    pub(crate) fn of(body: &Value) -> Self {
        let messages = || items(&body["messages"]).chain(items(&body["input"]));
        let said_by = |roles: &[&str]| -> String {
            let theirs = messages().filter(|message| roles.iter().any(|role| message["role"] == *role));
            theirs.map(|message| words(&message["content"])).collect()
        };
        let outer = words(&body["system"]) + &words(&body["instructions"]);
        Self {
            system: outer.clone() + &said_by(&["system", "developer"]),
            user: body["input"].as_str().unwrap_or_default().to_owned() + &said_by(&["user"]),
            all: outer + &words(&body["messages"]) + &words(&body["input"]),
        }
    }
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Every text in `value`, a line each, but for the names of its parts' types.
fn words(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(words).collect(),
        Value::Object(members) => {
            members.iter().filter(|(name, _)| *name != "type").map(|(_, part)| words(part)).collect()
        }
        _ => String::new(),
    }
}

/// One that the provider runs has no name, and goes by its type.
pub(super) fn offers(body: &Value) -> Vec<Offered> {
    let offered = |tool: &Value| {
        let tool = tool.get("function").unwrap_or(tool);
        Offered {
            name: tool["name"].as_str().or(tool["type"].as_str()).unwrap_or_default().to_owned(),
            schema: tool.get("parameters").unwrap_or(&tool["input_schema"]).clone(),
        }
    };
    items(&body["tools"]).map(offered).collect()
}

/// What the model says. `number` keeps its ids apart.
pub(super) struct Answer<'a> {
    pub(super) number: usize,
    pub(super) text: &'a str,
    pub(super) ask: Option<&'a Ask>,
    pub(super) tokens: Tokens,
}

impl Answer<'_> {
    /// The body, which is a stream of events if the request asks for one.
    pub(super) fn body(&self, request: &ModelRequest) -> String {
        let (whole, events) = match request.api {
            Api::Chat => self.chat(request.model()),
            Api::Responses => self.responses(request.model()),
            Api::Messages => self.messages(request.model()),
            Api::Embeddings => (embeddings(&request.json), Vec::new()),
            Api::Lookup => {
                (json!({"object": "list", "data": [], "input_tokens": self.tokens.input}), Vec::new())
            }
        };
        if !request.streams() {
            return whole.to_string();
        }
        let event = |event: &Value| match event["type"].as_str() {
            Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        };
        events.iter().map(event).collect::<String>()
            + if request.api == Api::Chat { "data: [DONE]\n\n" } else { "" }
    }

    fn chat(&self, model: &str) -> (Value, Vec<Value>) {
        let mut message = json!({"role": "assistant", "content": self.text});
        if let Some(ask) = self.ask {
            let function = json!({"name": ask.name, "arguments": ask.arguments.to_string()});
            message["tool_calls"] = json!([{"index": 0, "id": format!("call_{}", self.number), "type": "function", "function": function}]);
        }
        let Tokens { input, output } = self.tokens;
        let usage =
            json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output});
        let reason = if self.ask.is_some() { "tool_calls" } else { "stop" };
        let part = |object: &str, choice: Value, usage: &Value| {
            let id = format!("chatcmpl-{}", self.number);
            json!({"id": id, "object": object, "created": 1, "model": model, "choices": [choice], "usage": usage})
        };
        let chunk = "chat.completion.chunk";
        let events = vec![
            part(chunk, json!({"index": 0, "delta": message, "finish_reason": null}), &Value::Null),
            part(chunk, json!({"index": 0, "delta": {}, "finish_reason": reason}), &usage),
        ];
        (
            part("chat.completion", json!({"index": 0, "message": message, "finish_reason": reason}), &usage),
            events,
        )
    }

    fn responses(&self, model: &str) -> (Value, Vec<Value>) {
        let number = self.number;
        let part =
            |text: &str| json!({"type": "output_text", "text": text, "annotations": [], "logprobs": []});
        let said = (!self.text.is_empty() || self.ask.is_none()).then(|| {
            json!({"id": format!("msg_{number}"), "type": "message", "role": "assistant", "status": "completed", "content": [part(self.text)]})
        });
        let called = self.ask.map(|ask| {
            json!({
                "id": format!("fc_{number}"), "call_id": format!("call_{number}"), "type": "function_call",
                "status": "completed", "name": ask.name, "arguments": ask.arguments.to_string(),
            })
        });
        let (output, Tokens { input, output: written }): (Vec<Value>, _) =
            (said.into_iter().chain(called).collect(), self.tokens);
        let whole = json!({
            "id": format!("resp_{number}"), "object": "response", "created_at": 1, "status": "completed", "model": model,
            "output": output, "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
            "usage": {
                "input_tokens": input, "output_tokens": written, "total_tokens": input + written,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0},
            },
        });
        let begun = with(&whole, json!({"status": "in_progress", "output": [], "usage": null}));
        let mut steps = vec![("created", json!({"response": begun}))];
        for (index, item) in output.iter().enumerate() {
            let is_text = item["type"] == "message";
            let empty = if is_text { json!({"content": []}) } else { json!({"arguments": ""}) };
            let at = |fields| {
                with(&json!({"item_id": item["id"], "output_index": index, "content_index": 0}), fields)
            };
            steps.push(("output_item.added", json!({"output_index": index, "item": with(item, empty)})));
            steps.extend(match is_text {
                true => vec![
                    ("content_part.added", at(json!({"part": part("")}))),
                    ("output_text.delta", at(json!({"delta": self.text, "logprobs": []}))),
                    ("output_text.done", at(json!({"text": self.text, "logprobs": []}))),
                    ("content_part.done", at(json!({"part": part(self.text)}))),
                ],
                false => vec![
                    ("function_call_arguments.delta", at(json!({"delta": item["arguments"]}))),
                    (
                        "function_call_arguments.done",
                        at(json!({"name": item["name"], "arguments": item["arguments"]})),
                    ),
                ],
            });
            steps.push(("output_item.done", json!({"output_index": index, "item": item})));
        }
        steps.push(("completed", json!({"response": whole})));
        let event = |(index, (kind, fields)): (usize, (&str, Value))| {
            with(&fields, json!({"type": format!("response.{kind}"), "sequence_number": index}))
        };
        (whole, steps.into_iter().enumerate().map(event).collect())
    }

    fn messages(&self, model: &str) -> (Value, Vec<Value>) {
        let said = (!self.text.is_empty()).then(|| json!({"type": "text", "text": self.text}));
        let called = self.ask.map(|ask| {
            json!({"type": "tool_use", "id": format!("toolu_{}", self.number), "name": ask.name, "input": ask.arguments})
        });
        let content: Vec<Value> = said.into_iter().chain(called).collect();
        let ending = json!({"stop_reason": if self.ask.is_some() { "tool_use" } else { "end_turn" }, "stop_sequence": null});
        let begun = json!({
            "id": format!("msg_{}", self.number), "type": "message", "role": "assistant", "model": model, "content": [],
            "stop_reason": null, "usage": {"input_tokens": self.tokens.input, "output_tokens": self.tokens.output},
        });
        let mut events = vec![json!({"type": "message_start", "message": begun})];
        for (index, block) in content.iter().enumerate() {
            let (empty, delta) = match block["type"] == "text" {
                true => (json!({"text": ""}), json!({"type": "text_delta", "text": self.text})),
                false => (
                    json!({"input": {}}),
                    json!({"type": "input_json_delta", "partial_json": block["input"].to_string()}),
                ),
            };
            events.extend([
                json!({"type": "content_block_start", "index": index, "content_block": with(block, empty)}),
                json!({"type": "content_block_delta", "index": index, "delta": delta}),
                json!({"type": "content_block_stop", "index": index}),
            ]);
        }
        events.push(
            json!({"type": "message_delta", "delta": ending, "usage": {"output_tokens": self.tokens.output}}),
        );
        events.push(json!({"type": "message_stop"}));
        (with(&with(&begun, ending), json!({"content": content})), events)
    }
}

fn with(object: &Value, fields: Value) -> Value {
    [object, &fields]
        .into_iter()
        .filter_map(Value::as_object)
        .flatten()
        .map(|(name, field)| (name.clone(), field.clone()))
        .collect()
}

/// Counts of words, so that an agent which compares its reasoning by embeddings finds like texts alike.
fn embeddings(body: &Value) -> Value {
    let texts = body["input"].as_array().cloned().unwrap_or_else(|| vec![body["input"].clone()]);
    let embedded = |(index, text): (usize, &Value)| {
        let mut counts = [0_f32; DIMENSIONS];
        for word in text
            .to_string()
            .to_lowercase()
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
        {
            counts[usize::from_str_radix(&Hash::of(word.as_bytes()).as_str()[..2], 16).unwrap_or(0)] += 1.0;
        }
        let length = counts.iter().map(|count| count * count).sum::<f32>().sqrt().max(1.0);
        let vector = counts.iter().map(|count| count / length);
        let embedding: Value = match body["encoding_format"] == "base64" {
            true => BASE64_STANDARD.encode(vector.flat_map(f32::to_le_bytes).collect::<Vec<_>>()).into(),
            false => vector.collect(),
        };
        json!({"object": "embedding", "index": index, "embedding": embedding})
    };
    let data: Value = texts.iter().enumerate().map(embedded).collect();
    json!({"object": "list", "model": body["model"], "data": data, "usage": {"prompt_tokens": 1, "total_tokens": 1}})
}

#[cfg(test)]
mod tests {
    use axum::extract::Request;
    use dryworld_gateway::Reading;

    use super::*;

    #[tokio::test]
    async fn the_proxy_reads_each_answer_whole() {
        let ask =
            Ask { name: "look".into(), tool: "look".into(), arguments: json!({"id": 1}), offered: true };
        let tokens = Tokens { input: 7, output: 3 };
        for endpoint in ["chat/completions", "responses", "messages"] {
            for (stream, text, ask) in
                [(false, "Hm.", Some(&ask)), (true, "Hm.", Some(&ask)), (true, "", None)]
            {
                let sent = Request::post("/")
                    .body(json!({"model": "m", "stream": stream}).to_string().into())
                    .unwrap();
                let request = ModelRequest::read(&format!("openai/v1/{endpoint}"), sent).await.unwrap();
                let body = Answer { number: 1, text, ask, tokens }.body(&request);
                let read = Reading::of(&request, stream, &body);
                assert_eq!(
                    (read.whole, read.tokens, read.asks.len()),
                    (true, tokens, usize::from(ask.is_some())),
                    "{body}"
                );
            }
        }
    }
}
