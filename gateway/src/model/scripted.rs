//! An answer that no model gave, in the shape of each API.

use serde_json::{Value, json};

use super::{Api, ModelRequest};

impl ModelRequest {
    /// The body of an answer to this request that says only `text`. It is a stream if the request asks for one.
    pub fn scripted_answer(&self, text: &str) -> String {
        let whole = whole(self, text);
        let events = match self.api {
            _ if !self.streams() => return whole.to_string(),
            Api::Responses => response_events(&whole),
            Api::Messages => message_events(whole),
            _ => {
                let mut chunk = whole;
                chunk["object"] = "chat.completion.chunk".into();
                chunk["choices"] = json!([{"index": 0, "delta": {"role": "assistant", "content": text}, "finish_reason": "stop"}]);
                return format!("data: {chunk}\n\ndata: [DONE]\n\n");
            }
        };
        let line = |event: &Value| {
            format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default())
        };
        events.iter().map(line).collect()
    }
}

fn whole(request: &ModelRequest, text: &str) -> Value {
    let model = request.model();
    let unless_empty = |item: Value| if text.is_empty() { json!([]) } else { json!([item]) };
    match request.api {
        Api::Chat => json!({
            "id": "chatcmpl-0", "object": "chat.completion", "created": 0, "model": model,
            "choices": [{"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
        }),
        Api::Responses => json!({
            "id": "resp_0", "object": "response", "created_at": 0, "model": model, "status": "completed",
            "output": unless_empty(json!({
                "id": "msg_0", "type": "message", "role": "assistant", "status": "completed",
                "content": [{"type": "output_text", "text": text, "annotations": [], "logprobs": []}],
            })),
            "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
            "usage": {
                "input_tokens": 0, "output_tokens": 0, "total_tokens": 0,
                "input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0},
            },
        }),
        Api::Messages => json!({
            "id": "msg_0", "type": "message", "role": "assistant", "model": model,
            "content": unless_empty(json!({"type": "text", "text": text})),
            "stop_reason": "end_turn", "stop_sequence": null, "usage": {"input_tokens": 0, "output_tokens": 0},
        }),
        Api::Embeddings | Api::Lookup => json!({"object": "list", "data": [], "model": model}),
    }
}

/// `object` with these members in place of its own.
fn with(object: &Value, members: Value) -> Value {
    let both = [object, &members].into_iter().filter_map(Value::as_object).flatten();
    Value::Object(both.map(|(name, member)| (name.clone(), member.clone())).collect())
}

fn response_events(whole: &Value) -> Vec<Value> {
    let begun = with(whole, json!({"status": "in_progress", "output": []}));
    let mut events = vec![json!({"type": "response.created", "response": begun})];
    if let Some(item) = whole["output"].get(0) {
        let (part, text) = (&item["content"][0], &item["content"][0]["text"]);
        let place = json!({"item_id": item["id"], "output_index": 0, "content_index": 0});
        let opened = with(item, json!({"status": "in_progress", "content": []}));
        events.extend([
            json!({"type": "response.output_item.added", "output_index": 0, "item": opened}),
            with(
                &place,
                json!({"type": "response.content_part.added", "part": with(part, json!({"text": ""}))}),
            ),
            with(&place, json!({"type": "response.output_text.delta", "delta": text, "logprobs": []})),
            with(&place, json!({"type": "response.output_text.done", "text": text, "logprobs": []})),
            with(&place, json!({"type": "response.content_part.done", "part": part})),
            json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        ]);
    }
    events.push(json!({"type": "response.completed", "response": whole}));
    events.iter().zip(0..).map(|(event, number)| with(event, json!({"sequence_number": number}))).collect()
}

fn message_events(whole: Value) -> Vec<Value> {
    let mut events = vec![json!({"type": "message_start", "message": with(&whole, json!({"content": []}))})];
    if let Some(block) = whole["content"].get(0) {
        events.extend([
            json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
            json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": block["text"]}}),
            json!({"type": "content_block_stop", "index": 0}),
        ]);
    }
    events.extend([
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn", "stop_sequence": null}, "usage": {"output_tokens": 0}}),
        json!({"type": "message_stop"}),
    ]);
    events
}
