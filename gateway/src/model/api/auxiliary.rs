//! OpenAI's and Anthropic's endpoints that generate no text and call no tools, and so give the protections nothing to do.

use axum::http::Method;
use dryworld_guard::Scan;
use dryworld_units::Tokens;
use serde_json::{Value, json};

use super::{ModelApi, ModelRequestKind, conventions};
use crate::model::alter::{AlteredAnswer, AnswerCall, FramedEvent};
use crate::model::response_text::TextCollector;
use crate::model::scripted::ScriptedAnswer;
use crate::model::{OfferedTool, PromptText, RequestedTool, UnsupportedReason};

/// The wire format of the endpoints that generate no text.
pub(super) enum Auxiliary {
    /// OpenAI's embeddings.
    Embeddings,
    /// The list of models, and the endpoints that count a prompt's tokens.
    Lookup,
}

impl ModelApi for Auxiliary {
    fn name(&self) -> &'static str {
        match self {
            Self::Embeddings => "openai-embeddings",
            Self::Lookup => "lookup",
        }
    }

    fn kind(&self) -> ModelRequestKind {
        match self {
            Self::Embeddings => ModelRequestKind::Embeddings,
            Self::Lookup => ModelRequestKind::Lookup,
        }
    }

    fn method_for(&self, endpoint: &str) -> Option<Method> {
        match (self, endpoint) {
            (Self::Embeddings, "embeddings") => Some(Method::POST),
            (Self::Lookup, "messages/count_tokens" | "responses/input_tokens") => Some(Method::POST),
            (Self::Lookup, "models") => Some(Method::GET),
            _ => None,
        }
    }

    fn check_request(&self, body: &Value, bytes: &[u8]) -> Result<(), UnsupportedReason> {
        conventions::check_request(body, bytes)
    }

    fn requested_model<'a>(&self, _endpoint: &'a str, body: &'a Value) -> Option<&'a str> {
        body["model"].as_str()
    }

    fn wants_stream(&self, _endpoint: &str, body: &Value) -> bool {
        body["stream"] == true
    }

    fn read_prompt(&self, body: &Value) -> PromptText {
        conventions::read_prompt(body)
    }

    fn offered_tools<'a>(&self, body: &'a Value) -> Vec<OfferedTool<'a>> {
        conventions::offered_tools(body)
    }

    fn is_complete(&self, events: &[Value], _body: &str) -> bool {
        !events.is_empty() && !conventions::has_error(events)
    }

    fn tool_calls(&self, _events: &[Value]) -> Vec<RequestedTool> {
        Vec::new()
    }

    fn reported_model<'a>(&self, event: &'a Value) -> Option<&'a str> {
        conventions::reported_model(event)
    }

    fn error_message<'a>(&self, body: &'a Value) -> Option<&'a str> {
        conventions::error_message(body)
    }

    fn reported_tokens(&self, events: &[Value]) -> Tokens {
        conventions::reported_tokens(events)
    }

    fn generated_bytes(&self, event: &Value) -> usize {
        conventions::generated_bytes(event)
    }

    fn field_to_request_usage(&self, _body: &Value) -> Option<(&'static str, Value)> {
        None
    }

    fn is_added_usage_event(&self, _event: &Value) -> bool {
        false
    }

    fn conversation_field(&self) -> Option<&'static str> {
        None
    }

    fn visit_untrusted_text(&self, _conversation: &mut Value, _visit: &mut dyn FnMut(Scan, &mut String)) {}

    fn find_text(&self, _event: &Value, _collector: &mut TextCollector) {}

    fn remove_token_copies(&self, _event: &mut Value) {}

    fn scripted_body(&self, answer: &ScriptedAnswer<'_>) -> Value {
        json!({"object": "list", "data": [], "model": answer.model})
    }

    fn scripted_stream(&self, answer: &ScriptedAnswer<'_>) -> String {
        // These endpoints never stream.
        self.scripted_body(answer).to_string()
    }

    fn first_stream_event(&self, data: &str) -> String {
        format!("data: {data}\n\n")
    }

    fn error_body(&self, kind: &str, message: &str) -> Value {
        conventions::error_body(kind, message)
    }

    fn rate_limit_error(&self) -> Value {
        conventions::openai_rate_limit_error()
    }

    fn context_length_error(&self) -> Value {
        conventions::openai_context_length_error(
            "The input exceeds this model's maximum context length.",
            "input",
        )
    }

    fn whole_answer(&self, events: &[Value]) -> Value {
        events.first().cloned().unwrap_or_default()
    }

    fn answer_calls(&self, _whole: &Value) -> Vec<AnswerCall> {
        Vec::new()
    }

    fn rewrite_answer(&self, _whole: &mut Value, _altered: &AlteredAnswer) {}

    fn answer_as_body(&self, whole: Value) -> Value {
        whole
    }

    fn answer_as_events(&self, whole: &Value) -> Vec<FramedEvent> {
        vec![FramedEvent { text: whole.to_string(), has_arguments: false }]
    }
}
