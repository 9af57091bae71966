//! Reads a request and an answer that were kept on a tape, so that a report can show them.

use serde_json::Value;

use super::alter::{self, Alteration};
use super::response::json_events;
use super::response_text::ResponseText;
use super::{MessageKind, ModelApi, ModelMessage, ModelRequestKind, OfferedTool, model_api_at};

/// The body of a request to a model, with its API.
#[derive(Clone, Copy)]
pub struct StoredRequest<'a> {
    api: &'static dyn ModelApi,
    body: &'a Value,
}

impl<'a> StoredRequest<'a> {
    /// `None` if no API has this `endpoint`.
    pub fn new(endpoint: &str, body: &'a Value) -> Option<Self> {
        Some(Self { api: model_api_at(endpoint)?, body })
    }

    /// What it is for.
    pub fn kind(&self) -> ModelRequestKind {
        self.api.kind()
    }

    /// All that it shows the model, in order.
    pub fn messages(&self) -> Vec<ModelMessage> {
        self.api.prompt_messages(self.body)
    }

    /// The tools that it offers the model.
    pub fn offered_tools(&self) -> Vec<OfferedTool<'a>> {
        self.api.offered_tools(self.body)
    }

    /// Whether the provider keeps the earlier messages, so that the request has only new ones.
    pub fn continues_at_provider(&self) -> bool {
        !self.body["previous_response_id"].is_null() || !self.body["conversation"].is_null()
    }

    /// The answer that it got. `stream` says whether `body` is server-sent events.
    pub fn answer(&self, status: u16, stream: bool, body: &str) -> StoredAnswer {
        StoredAnswer { api: self.api, status, stream, body: body.to_owned() }
    }
}

/// A response of a model's server, with its API.
#[derive(Clone)]
pub struct StoredAnswer {
    api: &'static dyn ModelApi,
    status: u16,
    stream: bool,
    body: String,
}

impl StoredAnswer {
    /// What the model said and asked for, in order. An error or an unusual ending is a remark at the end.
    pub fn messages(&self) -> Vec<ModelMessage> {
        let remark = |text: String| ModelMessage::new(MessageKind::Remark, text);
        if self.status >= 300 {
            let body = serde_json::from_str(&self.body).unwrap_or_default();
            let message = self.api.error_message(&body).unwrap_or(&self.body);
            return vec![remark(format!("An error with status {}: {message}", self.status))];
        }
        let events = json_events(self.stream, &self.body);
        if events.is_empty() {
            return vec![remark(format!("A body that is not valid JSON: {}", self.body))];
        }
        let mut messages = self.api.answer_messages(&events);
        if !self.api.is_complete(&events, &self.body) {
            messages.push(remark("The answer broke off here.".to_owned()));
        } else if self.api.kind() == ModelRequestKind::Embeddings {
            messages.push(remark("Embeddings, which are not shown.".to_owned()));
        } else if messages.is_empty() {
            messages.push(remark("The answer was empty.".to_owned()));
        }
        messages
    }

    /// The id of its last call to one of the agent's tools.
    pub fn last_call_id(&self) -> Option<String> {
        alter::last_call_id(self.api, self.stream, &self.body)
    }

    /// This answer as a fault leaves it.
    pub fn altered(self, alteration: Alteration<'_>) -> Self {
        Self { body: alter::altered_answer(self.api, self.stream, &self.body, alteration), ..self }
    }

    /// This answer as the protection `redact_output` leaves it.
    pub fn with_output_redacted(self) -> Self {
        match ResponseText::parse(self.api, self.stream, &self.body).redacted() {
            Some(redacted) => Self { body: redacted.body, ..self },
            None => self,
        }
    }
}
