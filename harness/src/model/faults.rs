//! The HTTP response that an agent gets for each model fault.

use axum::response::Response;
use dryworld_gateway::{Alteration, Argument, ModelRequest, model_response};
use dryworld_sim::{AnswerFault, Form, ModelFault};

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
        ModelFault::RateLimit => request.rate_limit_response(),
        ModelFault::ContextLength => request.context_length_response(),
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
        ModelFault::Hang(_)
        | ModelFault::Error
        | ModelFault::FinalError
        | ModelFault::RateLimit
        | ModelFault::ContextLength => None,
    }
}

/// The change to an answer's body that `fault` stands for. `last_call_id` is that of the model's latest earlier call.
pub fn alteration(fault: AnswerFault, last_call_id: Option<&str>) -> Alteration<'_> {
    match fault {
        AnswerFault::CutInLastArgument => Alteration::CutOff(Argument::Last),
        AnswerFault::CutInLongestArgument => Alteration::CutOff(Argument::Longest),
        AnswerFault::StreamEnded | AnswerFault::StreamDropped => Alteration::BreakOff,
        AnswerFault::RepeatedIds => Alteration::SetIds(last_call_id),
        AnswerFault::EmptyIds => Alteration::SetIds(Some("")),
        AnswerFault::Preamble => Alteration::Preamble,
        AnswerFault::DuplicateCall => Alteration::DuplicateCall,
        AnswerFault::UnknownTool => Alteration::UnknownTool,
        AnswerFault::Refusal => Alteration::Refusal,
    }
}
