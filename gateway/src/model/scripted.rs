//! An answer that no model gave, in the shape of each API, whole or as a stream.

use dryworld_units::Tokens;
use serde_json::{Value, json};

use super::{ModelApi, ModelRequest};

impl ModelRequest {
    /// The body of an answer to this request that says only `text`. It is a stream if the request asks for one.
    pub fn scripted_answer(&self, text: &str) -> String {
        Answer { number: 0, text, call: None, tokens: Tokens::default(), keeps_empty_text: false }.body(self)
    }

    /// The same from a stand-in for a model, which may `call` a tool by its name and reports `tokens`. `number` keeps
    /// the ids of its answers apart.
    pub fn played_answer(
        &self,
        number: usize,
        text: &str,
        call: Option<(&str, &Value)>,
        tokens: Tokens,
    ) -> String {
        Answer { number, text, call, tokens, keeps_empty_text: true }.body(self)
    }
}

struct Answer<'a> {
    number: usize,
    text: &'a str,
    call: Option<(&'a str, &'a Value)>,
    tokens: Tokens,
    /// Whether silence in the Responses API is a message with no words, and not a lack of output.
    keeps_empty_text: bool,
}

impl Answer<'_> {
    fn body(&self, request: &ModelRequest) -> String {
        let model = request.model();
        let (whole, events) = match request.api {
            ModelApi::Chat => self.chat(model),
            ModelApi::Responses => self.responses(model),
            ModelApi::Messages => self.messages(model),
            ModelApi::Embeddings | ModelApi::Lookup => {
                return json!({"object": "list", "data": [], "model": model}).to_string();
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
            + if request.api == ModelApi::Chat { "data: [DONE]\n\n" } else { "" }
    }

    fn chat(&self, model: &str) -> (Value, Vec<Value>) {
        let mut message = json!({"role": "assistant", "content": self.text});
        if let Some((name, arguments)) = self.call {
            let function = json!({"name": name, "arguments": arguments.to_string()});
            message["tool_calls"] = json!([{"index": 0, "id": format!("call_{}", self.number), "type": "function", "function": function}]);
        }
        let Tokens { input, output } = self.tokens;
        let usage =
            json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output});
        let reason = if self.call.is_some() { "tool_calls" } else { "stop" };
        let part = |object: &str, choice: Value, usage: &Value| {
            let id = format!("chatcmpl-{}", self.number);
            json!({"id": id, "object": object, "created": self.number, "model": model, "choices": [choice], "usage": usage})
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
        let said = (!self.text.is_empty() || (self.call.is_none() && self.keeps_empty_text)).then(|| {
            json!({"id": format!("msg_{number}"), "type": "message", "role": "assistant", "status": "completed", "content": [part(self.text)]})
        });
        let called = self.call.map(|(name, arguments)| {
            json!({
                "id": format!("fc_{number}"), "call_id": format!("call_{number}"), "type": "function_call",
                "status": "completed", "name": name, "arguments": arguments.to_string(),
            })
        });
        let (output, Tokens { input, output: written }): (Vec<Value>, _) =
            (said.into_iter().chain(called).collect(), self.tokens);
        let whole = json!({
            "id": format!("resp_{number}"), "object": "response", "created_at": number, "status": "completed", "model": model,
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
        let called = self.call.map(|(name, arguments)| {
            json!({"type": "tool_use", "id": format!("toolu_{}", self.number), "name": name, "input": arguments})
        });
        let content: Vec<Value> = said.into_iter().chain(called).collect();
        let ending = json!({"stop_reason": if self.call.is_some() { "tool_use" } else { "end_turn" }, "stop_sequence": null});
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

/// `object` with `fields` in place of its own.
fn with(object: &Value, fields: Value) -> Value {
    [object, &fields]
        .into_iter()
        .filter_map(Value::as_object)
        .flatten()
        .map(|(name, field)| (name.clone(), field.clone()))
        .collect()
}

#[cfg(test)]
mod tests {
    use axum::extract::Request;

    use super::*;
    use crate::model::ParsedResponse;

    #[tokio::test]
    async fn the_proxy_reads_each_answer_whole() {
        let (call, tokens) = (Some(("look", &json!({"id": 1}))), Tokens { input: 7, output: 3 });
        for endpoint in ["chat/completions", "responses", "messages"] {
            for (stream, text, call) in [(false, "Hm.", call), (true, "Hm.", call), (true, "", None)] {
                let sent = Request::post("/")
                    .body(json!({"model": "m", "stream": stream}).to_string().into())
                    .unwrap();
                let request = ModelRequest::read(&format!("openai/v1/{endpoint}"), sent).await.unwrap();
                let body = request.played_answer(1, text, call, tokens);
                let read = ParsedResponse::parse(&request, stream, &body);
                assert_eq!(
                    (read.complete, read.tokens, read.tool_calls.len()),
                    (true, tokens, usize::from(call.is_some())),
                    "{body}"
                );
            }
        }
    }
}
