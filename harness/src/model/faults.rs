//! The HTTP response that an agent gets for each model fault.

use axum::response::Response;
use dryworld_gateway::{ModelRequest, model_response};
use dryworld_sim::{Form, ModelFault};

use crate::listener::hang_up;

/// The response to a request that `fault` has struck.
pub(crate) fn fault_response(fault: ModelFault, request: &ModelRequest) -> Response {
    match fault {
        ModelFault::Hang(Form::Dropped) => hang_up(),
        ModelFault::Hang(_) => request.error_response(504, "timeout_error", "The request timed out.", true),
        ModelFault::Error | ModelFault::FinalError => request.error_response(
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

/// The body of the response, if `fault` is one that comes with a status of success.
pub(crate) fn faulty_body(fault: ModelFault, request: &ModelRequest) -> Option<String> {
    match fault {
        ModelFault::Malformed => Some(request.malformed_answer()),
        ModelFault::Empty => Some(request.scripted_answer("")),
        ModelFault::Hang(_) | ModelFault::Error | ModelFault::FinalError => None,
    }
}
