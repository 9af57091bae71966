//! What a model fault looks like in each API.

use axum::response::Response;
use dryworld_gateway::{ModelApi, ModelRequest, model_error, model_response};
use dryworld_sim::{Form, ModelFault};

use crate::listener::hang_up;

/// The response to a request that `fault` has struck.
pub(crate) fn fault_response(fault: ModelFault, request: &ModelRequest) -> Response {
    match fault {
        ModelFault::Hang(Form::Dropped) => hang_up(),
        ModelFault::Hang(_) => model_error(504, "timeout_error", "The request timed out.", true),
        ModelFault::Error | ModelFault::FinalError => model_error(
            500,
            "api_error",
            "The server had an error while processing the request.",
            fault == ModelFault::Error,
        ),
        ModelFault::Malformed | ModelFault::Empty => {
            model_response(200, request.streams(), faulty_body(fault, request).unwrap_or_default())
        }
    }
}

/// The body, if `fault` is one that passes for a successful answer.
pub(crate) fn faulty_body(fault: ModelFault, request: &ModelRequest) -> Option<String> {
    match fault {
        ModelFault::Malformed if request.streams() => {
            let event = if request.api == ModelApi::Messages { "event: message_start\n" } else { "" };
            Some(format!("{event}data: {{\"id\":\n\n"))
        }
        ModelFault::Malformed => Some(r#"{"id":"#.to_owned()),
        ModelFault::Empty => Some(request.scripted_answer("")),
        ModelFault::Hang(_) | ModelFault::Error | ModelFault::FinalError => None,
    }
}
