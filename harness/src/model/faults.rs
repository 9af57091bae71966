//! What a model fault looks like in each API.

use axum::response::Response;
use dryworld_gateway::{Api, ModelRequest, model_error, model_response};
use dryworld_sim::{Form, ModelFault};
use serde_json::{Value, json};

use crate::listener::hang_up;

/// The response to a request that `fault` has struck.
pub(crate) fn struck(fault: ModelFault, request: &ModelRequest) -> Response {
    let stream = request.streams();
    match fault {
        ModelFault::Hang(Form::Dropped) => hang_up(),
        ModelFault::Hang(_) => model_error(504, "timeout_error", "The request timed out.", true),
        ModelFault::Error | ModelFault::FinalError => model_error(
            500,
            "api_error",
            "The server had an error while processing the request.",
            fault == ModelFault::Error,
        ),
        ModelFault::Malformed if stream => {
            let event = if request.api == Api::Messages { "event: message_start\n" } else { "" };
            model_response(200, true, format!("{event}data: {{\"id\":\n\n"))
        }
        ModelFault::Malformed => model_response(200, false, r#"{"id":"#),
        ModelFault::Empty if stream => model_response(200, true, empty_stream(request)),
        ModelFault::Empty => model_response(200, false, empty(request).to_string()),
    }
}

fn empty(request: &ModelRequest) -> Value {
    let model = request.model();
    match request.api {
        Api::Chat => json!({
            "id": "chatcmpl-0", "object": "chat.completion", "created": 0, "model": model,
            "choices": [{"index": 0, "message": {"role": "assistant", "content": ""}, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
        }),
        Api::Responses => json!({
            "id": "resp_0", "object": "response", "created_at": 0, "model": model, "status": "completed", "output": [],
            "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
            "usage": {
                "input_tokens": 0, "output_tokens": 0, "total_tokens": 0,
                "input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0},
            },
        }),
        Api::Messages => json!({
            "id": "msg_0", "type": "message", "role": "assistant", "model": model, "content": [],
            "stop_reason": "end_turn", "stop_sequence": null, "usage": {"input_tokens": 0, "output_tokens": 0},
        }),
        Api::Embeddings | Api::Lookup => json!({"object": "list", "data": [], "model": model}),
    }
}

fn empty_stream(request: &ModelRequest) -> String {
    let mut whole = empty(request);
    let events = match request.api {
        Api::Responses => {
            let mut begun = whole.clone();
            begun["status"] = "in_progress".into();
            vec![
                json!({"type": "response.created", "sequence_number": 0, "response": begun}),
                json!({"type": "response.completed", "sequence_number": 1, "response": whole}),
            ]
        }
        Api::Messages => vec![
            json!({"type": "message_start", "message": whole}),
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn", "stop_sequence": null}, "usage": {"output_tokens": 0}}),
            json!({"type": "message_stop"}),
        ],
        _ => {
            whole["object"] = "chat.completion.chunk".into();
            whole["choices"] =
                json!([{"index": 0, "delta": {"role": "assistant", "content": ""}, "finish_reason": "stop"}]);
            return format!("data: {whole}\n\ndata: [DONE]\n\n");
        }
    };
    events
        .iter()
        .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default()))
        .collect()
}
