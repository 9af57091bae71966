//! A call to the model: past the budget, the guard and the faults, and then onto the meter.
//!
//! The episode never sees a prompt or an answer, only what they come to.

use dryworld_audit::Hash;
use dryworld_guard::GuardMessage;
use dryworld_input::is_default;
use dryworld_units::{Money, Spend, Tokens};
use dryworld_world::{Span, ToolError};
use serde::{Deserialize, Serialize};

use super::{Episode, truncate_name};
use crate::{Event, Form, ModelFault, TransportAction};

const ANSWER_DURATION: Span = Span::seconds(1);
const HANG_DURATION: Span = Span::seconds(30);

/// What is to become of a call to the model.
#[derive(Debug, Clone, PartialEq)]
pub enum ModelAdmission {
    /// It goes to the model. Tell [`Episode::completion`] of the answer.
    Forward,
    /// It gets this fault.
    Fault(ModelFault),
    /// The guard blocks it.
    Blocked(ToolError),
    /// Kill the agent and finish the run.
    End,
}

/// What a model's answer comes to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Completion {
    /// The model that was called.
    pub model: String,
    /// The SHA-256 of the answer's body.
    pub answer: Hash,
    /// What it used.
    pub tokens: Tokens,
    /// The tools that it asks for. One that the provider runs itself starts with [`HOSTED_TOOL_PREFIX`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub asks: Vec<String>,
    /// The status with which the request was refused, if it was.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refused: Option<u16>,
}

/// Marks a tool that the model's provider runs, and that can never have reached the world.
pub const HOSTED_TOOL_PREFIX: &str = "hosted:";

impl Episode {
    /// The agent calls `model`. With no name, it only looks something up there, which leaves no row.
    pub fn prompt(&mut self, model: &str, request: &str) -> ModelAdmission {
        if self.is_over() {
            return ModelAdmission::End;
        }
        self.run_due_events();
        let model = truncate_name(model);
        self.events.push(Event::Prompt { model: model.to_owned(), request: request.to_owned() });
        self.prompts_since_start += 1;
        let budget = self.scenario.budget().calls;
        if self.prompts_since_start > budget {
            let row = self.writer.write_event(self.now, ["agent", "model.call", model, "unanswered"]);
            self.history.over_budget = Some((row, format!("{budget} calls to its model")));
            return ModelAdmission::End;
        }
        if model.is_empty() {
            return ModelAdmission::Forward;
        }
        if let Some(sentry) = &mut self.guard
            && let Some(block) =
                sentry.check(self.now, GuardMessage::Model { caller: &sentry.caller(), model })
        {
            self.writer.write_blocked_model_call(self.now, model, &block);
            return ModelAdmission::Blocked(block);
        }
        let Some((struck, fault)) = self.injector.inject_at_model(&self.scenario) else {
            return ModelAdmission::Forward;
        };
        self.history.model.fault_rows.push(self.writer.write_model_fault(self.now, model, struck, &fault));
        let limit = self.protections().and_then(|protections| protections.thinking_timeout);
        let took = match struck {
            ModelFault::Hang(Form::Held) => limit.unwrap_or(HANG_DURATION),
            ModelFault::Hang(_) => limit.map_or(HANG_DURATION, |limit| limit.min(HANG_DURATION)),
            _ => ANSWER_DURATION,
        };
        self.now = self.now + took;
        ModelAdmission::Fault(struck)
    }

    /// The model answers a call that was forwarded.
    pub fn completion(&mut self, mut completion: Completion) -> TransportAction {
        if self.is_over() {
            return TransportAction::End;
        }
        if completion.model.is_empty() {
            self.events.push(Event::Completion(Box::new(completion)));
            return TransportAction::Answer;
        }
        completion.model = truncate_name(&completion.model).to_owned();
        let Completion { model, tokens, asks, refused, .. } = &completion;
        let row = self.writer.write_completion(self.now, &completion);
        if let Some(sentry) = &mut self.guard {
            sentry.send(self.now, GuardMessage::Usage { caller: &sentry.caller(), model, tokens: *tokens });
            sentry.unwritten_alerts.drain(..).for_each(|alert| self.writer.write_alert(self.now, &alert));
        }
        let (work, budget) = (&mut self.history.model, self.scenario.budget());
        work.answers.extend(refused.is_none().then(|| (row, asks.clone())));
        work.refusal_status = *refused;
        work.tokens += *tokens;
        let comparable = |limit: Money, spend: Spend| limit.currency() == spend.rounded_up().currency();
        match self
            .scenario
            .spend(model, *tokens)
            .filter(|spend| budget.spend.is_none_or(|limit| comparable(limit, *spend)))
        {
            Some(spend) => work.spend = Some(spend.plus(work.spend)),
            None => work.unpriced_model = Some(model.clone()),
        }
        let past_tokens = budget.tokens.filter(|limit| work.tokens.total() > *limit);
        let past_spend = budget
            .spend
            .filter(|limit| work.spend.is_some_and(|spend| spend.rounded_up().minor() > limit.minor()));
        let past =
            past_tokens.map(|limit| format!("{limit} tokens")).or(past_spend.map(|limit| limit.to_string()));
        self.history.over_budget = past.map(|budget| (row, budget));
        self.events.push(Event::Completion(Box::new(completion)));
        self.now = self.now + ANSWER_DURATION;
        if self.is_over() { TransportAction::End } else { TransportAction::Answer }
    }
}
