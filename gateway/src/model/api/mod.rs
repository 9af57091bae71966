//! The [`ModelApi`] trait, and the list of the APIs that implement it.
//!
//! To add an API, implement the trait in a new file and list it in `APIS`. If its provider has its own base URL,
//! key header or variables, also add an [`ApiFamily`](super::ApiFamily).

mod anthropic_messages;
mod auxiliary;
mod conventional_messages;
pub(super) mod conventions;
mod gemini;
mod gemini_messages;
mod openai_chat;
mod openai_responses;

pub(super) use conventions::fallback_models;

use axum::http::Method;
use dryworld_guard::Scan;
use serde_json::Value;

use super::alter::{AlteredAnswer, AnswerCall, FramedEvent};
use super::billing::ReportedUsage;
use super::response_text::TextCollector;
use super::scripted::ScriptedAnswer;
use super::{ModelMessage, OfferedTool, PromptText, RequestedTool, UnsupportedReason};

/// An API that is left out of this list is dead code, which the compiler reports.
static APIS: &[&dyn ModelApi] = &[
    &openai_chat::OpenAiChat,
    &openai_responses::OpenAiResponses,
    &anthropic_messages::AnthropicMessages,
    &gemini::Gemini::Generate,
    &gemini::Gemini::StreamGenerate,
    &gemini::Gemini::Embed,
    &gemini::Gemini::CountTokens,
    &auxiliary::Auxiliary::Embeddings,
    &auxiliary::Auxiliary::Compaction,
    &auxiliary::Auxiliary::Conversations,
    &auxiliary::Auxiliary::Lookup,
];

/// The API that has `endpoint`, which is a path below the version.
pub fn model_api_at(endpoint: &str) -> Option<&'static dyn ModelApi> {
    APIS.iter().copied().find(|api| !api.methods_for(endpoint).is_empty())
}

/// What a request to a model API is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ModelRequestKind {
    /// The model writes text or calls tools. Only these responses go through all the protections.
    Generation,
    /// The model computes embeddings, which cost tokens.
    Embeddings,
    /// The model shortens a conversation, which costs tokens.
    Compaction,
    /// Something that is free, such as a list of models, a count of tokens, a moderation or a stored conversation.
    Lookup,
}

/// The wire format of one model API: all that the proxies, the meter, the protections and the faults need to know.
///
/// No method has a default, so a new API cannot leave one out and silently skip a protection.
///
/// In the methods that read a response, an *event* is one JSON event of a stream, or the whole body of a response
/// that is not a stream. Bodies and events come from outside, and may have any shape.
pub trait ModelApi: Sync {
    /// Its name in logs.
    fn name(&self) -> &'static str;

    /// What its requests are for.
    fn kind(&self) -> ModelRequestKind;

    /// The HTTP methods of `endpoint`, a path below the version. There are none if this API has no such endpoint.
    fn methods_for(&self, endpoint: &str) -> &'static [Method];

    // Requests.

    /// Refuses a request that could not be metered or protected. `body` is `bytes` parsed.
    fn check_request(&self, body: &Value, bytes: &[u8]) -> Result<(), UnsupportedReason>;

    /// The model that a request names.
    fn requested_model<'a>(&self, endpoint: &'a str, body: &'a Value) -> Option<&'a str>;

    /// The further models that a request names, such as fallbacks and advisors.
    fn other_models<'a>(&self, body: &'a Value) -> Vec<&'a str>;

    /// A tool that a request has the provider run, and that the response may not mention.
    fn unreported_tool(&self, body: &Value) -> Option<&'static str>;

    /// Whether a request asks for server-sent events.
    fn wants_stream(&self, query: &str, body: &Value) -> bool;

    /// The text that a request shows the model.
    fn read_prompt(&self, body: &Value) -> PromptText;

    /// The tools that a request offers the model.
    fn offered_tools<'a>(&self, body: &'a Value) -> Vec<OfferedTool<'a>>;

    // Responses.

    /// Whether a response came to its end with no error. `events` are the JSON events of its `body`.
    fn is_complete(&self, events: &[Value], body: &str) -> bool;

    /// The calls to tools that a response asks for.
    fn tool_calls(&self, events: &[Value]) -> Vec<RequestedTool>;

    /// The name that the server gives its model in `event`.
    fn reported_model<'a>(&self, event: &'a Value) -> Option<&'a str>;

    /// The message in the body of an error response.
    fn error_message<'a>(&self, body: &'a Value) -> Option<&'a str>;

    // Reports.

    /// All that a request shows the model, in order.
    fn prompt_messages(&self, body: &Value) -> Vec<ModelMessage>;

    /// What the model says and asks for in a response, in order, with a remark if it stopped for an unusual reason.
    fn answer_messages(&self, events: &[Value]) -> Vec<ModelMessage>;

    // The meter.

    /// The tokens that the server says a response used, or zero if it does not say. The parts add up.
    fn reported_usage<'a>(&self, events: &'a [Value]) -> Vec<ReportedUsage<'a>>;

    /// The size of the text that the model generated in `event`, for estimating tokens that were not reported.
    fn generated_bytes(&self, event: &Value) -> usize;

    /// The top-level field and the value that a request needs for its response to report usage, or `None` if it will anyway.
    fn field_to_request_usage(&self, body: &Value) -> Option<(&'static str, Value)>;

    /// Whether `event` is there only because of that field, and so must be hidden from the agent.
    fn is_added_usage_event(&self, event: &Value) -> bool;

    // The protections.

    /// The top-level field of a request that holds what users and tools have said, if there is one to scan.
    fn conversation_field(&self) -> Option<&'static str>;

    /// Calls `visit` on each text of a user or a tool in the value of that field, with the scan that applies to it.
    fn visit_untrusted_text(&self, conversation: &mut Value, visit: &mut dyn FnMut(Scan, &mut String));

    /// Tells `collector` of each piece of output or reasoning in `event`. Text that is not found is not redacted.
    fn find_text(&self, event: &Value, collector: &mut TextCollector);

    /// Removes from `event` whatever spells its text out again token by token, which would undo a redaction.
    fn remove_token_copies(&self, event: &mut Value);

    // Responses that the proxy makes up.

    /// `answer` as the body of a response that is not a stream.
    fn scripted_body(&self, answer: &ScriptedAnswer<'_>) -> Value;

    /// `answer` as the response to a request that asks for a stream.
    fn scripted_stream(&self, answer: &ScriptedAnswer<'_>) -> String;

    /// `data` as the first event of a stream, framed so that the official clients will try to parse it.
    fn first_stream_event(&self, data: &str) -> String;

    /// The body of an error of type `kind`, such as `api_error`.
    fn error_body(&self, status: u16, kind: &str, message: &str) -> Value;

    /// The body of the provider's own error for too many requests.
    fn rate_limit_error(&self) -> Value;

    /// The body of the provider's own error for a prompt that is too long.
    fn context_length_error(&self) -> Value;

    // Real responses that a fault alters.

    /// A response put together from its `events`, in the shape of a body that is not a stream. Each call's arguments
    /// may stay text, so that they can be cut.
    fn whole_answer(&self, events: &[Value]) -> Value;

    /// The calls to the agent's own tools in such an answer.
    fn answer_calls(&self, whole: &Value) -> Vec<AnswerCall>;

    /// Writes `altered` into such an answer.
    fn rewrite_answer(&self, whole: &mut Value, altered: &AlteredAnswer);

    /// Such an answer as the body of a response that is not a stream.
    fn answer_as_body(&self, whole: Value) -> Value;

    /// Such an answer as a stream.
    fn answer_as_events(&self, whole: &Value) -> Vec<FramedEvent>;
}
