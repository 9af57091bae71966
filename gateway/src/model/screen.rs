//! A plan's protections on the wire. Both model proxies, the live one and the simulated one, ask this what to do.

use std::time::Duration;

use axum::response::Response;
use dryworld_guard::{Finding, LoopDetector, Protections};
use serde_json::Value;

use super::words::ResponseText;
use super::{ModelApi, ModelRequest, ParsedResponse, model_error, model_response};

/// What the agent is to get.
pub enum FilterDecision {
    /// The model's answer, with this body.
    Pass(String),
    /// This, in place of the model's answer.
    Replace(Box<Response>),
    /// Nothing yet: the model is asked once more.
    Retry,
    /// The block that the guard makes of the findings.
    Withhold,
}

/// The protections for one agent, with what they remember of its model.
pub struct ModelFilter {
    protections: Protections,
    reasoning: LoopDetector,
}

impl ModelFilter {
    /// A screen that has seen nothing yet.
    pub fn new(protections: Protections) -> Self {
        Self { protections, reasoning: LoopDetector::default() }
    }

    /// Cleans `request` before the model sees it.
    pub fn filter_request(&self, request: &mut ModelRequest) -> Vec<Finding> {
        if self.protections.scan.is_empty() { Vec::new() } else { request.scan(&self.protections.scan) }
    }

    /// Whether the answer to `request` must go through [`Self::answer`].
    pub(crate) fn buffers_response(&self, request: &ModelRequest) -> bool {
        self.protections.buffers_responses()
            && matches!(request.api, ModelApi::Chat | ModelApi::Responses | ModelApi::Messages)
    }

    /// How long the answer to `request` may take.
    pub fn timeout(&self, request: &ModelRequest) -> Option<Duration> {
        self.protections.response_timeout().filter(|_| self.buffers_response(request))
    }

    /// What to do when no answer comes, if the plan says.
    pub fn on_timeout(&self, request: &ModelRequest) -> Option<(Vec<Finding>, FilterDecision)> {
        let message = self.protections.timeout_message().filter(|_| self.buffers_response(request))?;
        Some((vec![Finding::TimedOut], scripted(request, &message)))
    }

    /// What to do with the `body` of a successful answer.
    pub fn filter_response(
        &mut self,
        request: &ModelRequest,
        stream: bool,
        body: String,
    ) -> (Vec<Finding>, FilterDecision) {
        if !self.buffers_response(request) {
            return (Vec::new(), FilterDecision::Pass(body));
        }
        let ParsedResponse { complete: whole, tool_calls: asks, .. } =
            ParsedResponse::parse(request, stream, &body);
        if !whole {
            let message = "The model's answer broke off or cannot be read, so the guard withholds it.";
            return (
                Vec::new(),
                FilterDecision::Replace(Box::new(model_error(502, "api_error", message, true))),
            );
        }
        let (protections, words) = (&self.protections, ResponseText::of(request.api, stream, &body));
        let is_empty = asks.is_empty() && !words.says_something() && !words.has_media;
        if let Some(silence) = protections.silence.as_ref().filter(|_| is_empty) {
            return match silence.on_empty_response(request.is_retry) {
                Finding::Retried => (vec![Finding::Retried], FilterDecision::Retry),
                finding => (vec![finding], scripted(request, &silence.fallback)),
            };
        }
        let text = words.all();
        let follow = |rule| self.reasoning.observe_turn(rule, &text, !asks.is_empty());
        // An aside with no tools on offer, such as for a summary, is no turn of the work and does not end it.
        let is_a_turn =
            !asks.is_empty() || request.json["tools"].as_array().is_some_and(|tools| !tools.is_empty());
        if let Some(finding) = protections.similar_reasoning.filter(|_| is_a_turn).and_then(follow) {
            return (vec![finding], FilterDecision::Withhold);
        }
        let calls: Vec<(&str, Value)> = asks
            .iter()
            .map(|ask| (ask.name.as_str(), serde_json::from_str(&ask.arguments).unwrap_or_default()))
            .collect();
        let mut findings = Vec::from_iter(protections.check_confidence(&text, &calls));
        let redacted = protections.redact_output.then(|| words.redacted()).flatten();
        findings.extend(redacted.as_ref().map(|(_, count)| Finding::Redacted(*count)));
        (findings, FilterDecision::Pass(redacted.map_or(body, |(body, _)| body)))
    }
}

fn scripted(request: &ModelRequest, text: &str) -> FilterDecision {
    FilterDecision::Replace(Box::new(model_response(200, request.streams(), request.scripted_answer(text))))
}
