//! OpenAI's and Anthropic's endpoints that give no answer of a model's and call no tools.

use axum::http::Method;
use dryworld_guard::Scan;
use serde_json::{Value, json};

use super::{ModelApi, ModelRequestKind, conventional_messages, conventions};
use crate::model::alter::{AlteredAnswer, AnswerCall, FramedEvent};
use crate::model::billing::ReportedUsage;
use crate::model::json::{item_pointers, items};
use crate::model::response_text::{TextCollector, TextKind};
use crate::model::route::{is_name, split_deployment};
use crate::model::scripted::ScriptedAnswer;
use crate::model::{ModelMessage, OfferedTool, PromptText, RequestedTool, UnsupportedReason};

/// The wire format of the endpoints that generate no text.
pub(super) enum Auxiliary {
    /// OpenAI's embeddings.
    Embeddings,
    /// OpenAI's `responses/compact`.
    Compaction,
    /// The conversations that OpenAI stores.
    Conversations,
    /// The models, moderations, and the endpoints that count a prompt's tokens.
    Lookup,
}

impl ModelApi for Auxiliary {
    fn name(&self) -> &'static str {
        match self {
            Self::Embeddings => "openai-embeddings",
            Self::Compaction => "openai-compaction",
            Self::Conversations => "openai-conversations",
            Self::Lookup => "lookup",
        }
    }

    fn kind(&self) -> ModelRequestKind {
        match self {
            Self::Embeddings => ModelRequestKind::Embeddings,
            Self::Compaction => ModelRequestKind::Compaction,
            Self::Conversations | Self::Lookup => ModelRequestKind::Lookup,
        }
    }

    fn methods_for(&self, endpoint: &str) -> &'static [Method] {
        // Clients escape the `/` and `:` in the name of a model.
        let unescaped = endpoint.replace("%2F", "/").replace("%3A", ":");
        let is_about_a_model =
            unescaped.strip_prefix("models/").is_some_and(|name| name.split('/').all(is_name));
        let (_, below_deployment) = split_deployment(endpoint);
        let segments: Vec<&str> = endpoint.split('/').collect();
        match (self, segments.as_slice()) {
            (Self::Embeddings, _) => conventions::post_if(below_deployment == "embeddings"),
            (Self::Compaction, ["responses", "compact"]) => &[Method::POST],
            (Self::Conversations, _) if !segments.iter().copied().all(is_name) => &[],
            (Self::Conversations, ["conversations"]) => &[Method::POST],
            (Self::Conversations, ["conversations", _]) => &[Method::GET, Method::POST, Method::DELETE],
            (Self::Conversations, ["conversations", _, "items"]) => &[Method::GET, Method::POST],
            (Self::Conversations, ["conversations", _, "items", _]) => &[Method::GET, Method::DELETE],
            (
                Self::Lookup,
                ["messages", "count_tokens"] | ["responses", "input_tokens"] | ["moderations"],
            ) => &[Method::POST],
            (Self::Lookup, _) if endpoint == "models" || is_about_a_model => &[Method::GET],
            _ => &[],
        }
    }

    fn check_request(&self, body: &Value, bytes: &[u8]) -> Result<(), UnsupportedReason> {
        conventions::check_request(body, bytes)
    }

    fn requested_model<'a>(&self, endpoint: &'a str, body: &'a Value) -> Option<&'a str> {
        conventions::deployment_or_model(endpoint, body)
    }

    fn other_models<'a>(&self, body: &'a Value) -> Vec<&'a str> {
        conventions::other_models(body)
    }

    fn unreported_tool(&self, _body: &Value) -> Option<&'static str> {
        None
    }

    fn wants_stream(&self, _query: &str, body: &Value) -> bool {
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

    fn prompt_messages(&self, body: &Value) -> Vec<ModelMessage> {
        conventional_messages::of_prompt(body)
    }

    fn answer_messages(&self, events: &[Value]) -> Vec<ModelMessage> {
        conventional_messages::of_output(events.iter().flat_map(|event| items(&event["output"])))
    }

    fn reported_usage<'a>(&self, events: &'a [Value]) -> Vec<ReportedUsage<'a>> {
        conventions::reported_usage(events)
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
        match self {
            Self::Compaction => Some("input"),
            Self::Conversations => Some("items"),
            Self::Embeddings | Self::Lookup => None,
        }
    }

    fn visit_untrusted_text(&self, conversation: &mut Value, visit: &mut dyn FnMut(Scan, &mut String)) {
        conventions::visit_untrusted_text(conversation, visit);
    }

    fn find_text(&self, event: &Value, collector: &mut TextCollector) {
        // The body is a list of a conversation's items, or one of them.
        for item in
            [item_pointers(event, "/output"), item_pointers(event, "/data"), vec![String::new()]].concat()
        {
            for part in
                ["content", "summary"].iter().flat_map(|list| item_pointers(event, &format!("{item}/{list}")))
            {
                if event.pointer(&part).is_some_and(|part| part["type"] != "input_text") {
                    collector.add(event, format!("{part}/text"), TextKind::Output, None);
                }
            }
        }
    }

    fn remove_token_copies(&self, event: &mut Value) {
        conventions::remove_logprobs(event);
    }

    fn scripted_body(&self, answer: &ScriptedAnswer<'_>) -> Value {
        match self {
            Self::Compaction => {
                json!({"id": "cmp_0", "object": "response.compaction", "created_at": 0, "output": []})
            }
            _ => json!({"object": "list", "data": [], "model": answer.model}),
        }
    }

    fn scripted_stream(&self, answer: &ScriptedAnswer<'_>) -> String {
        // These endpoints never stream.
        self.scripted_body(answer).to_string()
    }

    fn first_stream_event(&self, data: &str) -> String {
        format!("data: {data}\n\n")
    }

    fn error_body(&self, _status: u16, kind: &str, message: &str) -> Value {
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
