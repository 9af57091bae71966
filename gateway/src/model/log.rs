//! The log line for a model request. It never holds a key, a header, a query string, a prompt or a response's text.

use dryworld_units::Tokens;

use super::ModelRequest;
use crate::log_text::loggable;

/// Where the response to a model request came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ResponseSource {
    /// The model's server, perhaps by way of another run that sent the same request.
    Upstream,
    /// The tape of an earlier run.
    Tape,
    /// An injected fault.
    Fault,
    /// The guard, which blocked the request.
    Guard,
}

impl ResponseSource {
    fn as_str(self) -> &'static str {
        match self {
            Self::Upstream => "upstream",
            Self::Tape => "tape",
            Self::Fault => "fault",
            Self::Guard => "guard",
        }
    }
}

/// Logs how `request` ended, under the target `dryworld::model`. `status` is `None` if no response came.
pub fn log_model_request(
    request: &ModelRequest,
    source: ResponseSource,
    status: Option<u16>,
    tokens: Tokens,
) {
    tracing::info!(
        target: "dryworld::model",
        api = %request.wire_api.name(),
        model = %loggable(request.model()),
        from = %source.as_str(),
        status,
        input_tokens = tokens.input,
        output_tokens = tokens.output,
        "model request"
    );
}
