//! Applies a plan's protections to model traffic. Both model proxies, the live one and the simulated one, ask a
//! [`ModelFilter`] what to do.

use std::time::Duration;

use axum::response::Response;
use dryworld_guard::{Finding, LoopDetector, Protections};
use serde_json::Value;

use super::made_up::{ForgottenResponse, MadeUpResponses};
use super::response_text::ResponseText;
use super::{ModelRequest, ModelRequestKind, ParsedResponse, RequestedTool, model_response};

/// What a proxy must do with a model's response.
pub enum FilterDecision {
    /// Give it to the agent, with this body.
    Pass(String),
    /// Give the agent this instead.
    Replace(Box<Response>),
    /// Send the request once more.
    Retry,
    /// Give the agent the guard's block for the findings.
    Withhold,
}

/// The protections for one agent's model traffic, with what they remember of its earlier turns.
pub struct ModelFilter {
    protections: Protections,
    loop_detector: LoopDetector,
    made_up: MadeUpResponses,
}

impl ModelFilter {
    /// A filter that has seen no traffic yet.
    pub fn new(protections: Protections) -> Self {
        Self { protections, loop_detector: LoopDetector::default(), made_up: MadeUpResponses::default() }
    }

    /// Removes directives and hidden text from `request`, if the plan scans for them.
    pub fn filter_request(&self, request: &mut ModelRequest) -> Vec<Finding> {
        if self.protections.scan.is_empty() { Vec::new() } else { request.scan(&self.protections.scan) }
    }

    /// Rewrites `request` so that it names no answer that the proxy made up. Returns whether it had to be changed.
    pub fn resolve_made_up_ids(&self, request: &mut ModelRequest) -> Result<bool, ForgottenResponse> {
        self.made_up.resolve(request)
    }

    /// Notes that the agent gets `body` for `request`, though the model did not answer so.
    pub fn note_made_up(&mut self, request: &ModelRequest, stream: bool, body: &str) {
        self.made_up.remember(request, stream, body);
    }

    /// Whether the whole response to `request` must go through [`Self::filter_response`] before the agent gets any of it.
    pub(crate) fn buffers_response(&self, request: &ModelRequest) -> bool {
        if request.kind == ModelRequestKind::Generation {
            return self.protections.buffers_responses();
        }
        // A stored or compacted conversation repeats what the model has said.
        self.protections.redact_output && request.wire_api.conversation_field().is_some()
    }

    /// How long the response to `request` may take, if the plan limits that.
    pub fn timeout(&self, request: &ModelRequest) -> Option<Duration> {
        self.protections.response_timeout().filter(|_| request.kind == ModelRequestKind::Generation)
    }

    /// What to do when no response comes, if the plan has a thinking timeout.
    pub fn on_timeout(&mut self, request: &ModelRequest) -> Option<(Vec<Finding>, FilterDecision)> {
        if request.kind != ModelRequestKind::Generation {
            return None;
        }
        let message = self.protections.timeout_message()?;
        Some((vec![Finding::TimedOut], self.replace_with_text(request, &message)))
    }

    /// What the protections find in the `body` of a successful response, and what to do with it.
    pub fn filter_response(
        &mut self,
        request: &ModelRequest,
        stream: bool,
        body: String,
    ) -> (Vec<Finding>, FilterDecision) {
        if !self.buffers_response(request) {
            return (Vec::new(), FilterDecision::Pass(body));
        }
        let ParsedResponse { complete, tool_calls, .. } = ParsedResponse::parse(request, stream, &body);
        if !complete {
            let message = "The model's answer broke off or cannot be read, so the guard withholds it.";
            let error = request.error_response(502, "api_error", message, true);
            return (Vec::new(), FilterDecision::Replace(Box::new(error)));
        }

        let response_text = ResponseText::parse(request.wire_api, stream, &body);
        if request.kind != ModelRequestKind::Generation {
            return self.pass_redacted(Vec::new(), response_text, body);
        }
        let is_empty = tool_calls.is_empty() && !response_text.has_output();
        if is_empty && let Some(silence) = &self.protections.silence {
            return match silence.on_empty_response(request.is_retry) {
                Finding::Retried => (vec![Finding::Retried], FilterDecision::Retry),
                finding => {
                    let fallback = silence.fallback.clone();
                    (vec![finding], self.replace_with_text(request, &fallback))
                }
            };
        }

        let text = response_text.joined();
        if let Some(finding) = self.detect_loop(request, &text, &tool_calls) {
            return (vec![finding], FilterDecision::Withhold);
        }

        let calls: Vec<(&str, Value)> = tool_calls
            .iter()
            .map(|call| (call.name.as_str(), serde_json::from_str(&call.arguments).unwrap_or_default()))
            .collect();
        let findings = Vec::from_iter(self.protections.check_confidence(&text, &calls));
        self.pass_redacted(findings, response_text, body)
    }

    /// Passes `body` on, without its secrets if the plan asks for that.
    fn pass_redacted(
        &self,
        mut findings: Vec<Finding>,
        response_text: ResponseText,
        mut body: String,
    ) -> (Vec<Finding>, FilterDecision) {
        if self.protections.redact_output
            && let Some(redacted) = response_text.redacted()
        {
            findings.push(Finding::Redacted(redacted.count));
            body = redacted.body;
        }
        (findings, FilterDecision::Pass(body))
    }

    fn detect_loop(
        &mut self,
        request: &ModelRequest,
        text: &str,
        calls: &[RequestedTool],
    ) -> Option<Finding> {
        let rule = self.protections.similar_reasoning?;
        // A side request that offers no tools, such as for a summary, is not a turn of the work and does not end it.
        if calls.is_empty() && request.offered_tools().is_empty() {
            return None;
        }
        self.loop_detector.observe_turn(rule, text, !calls.is_empty())
    }

    /// Replaces the response with one in which the model seems to say only `text`.
    fn replace_with_text(&mut self, request: &ModelRequest, text: &str) -> FilterDecision {
        let body = request.scripted_answer(text);
        self.note_made_up(request, request.streams(), &body);
        FilterDecision::Replace(Box::new(model_response(200, request.streams(), body)))
    }
}
