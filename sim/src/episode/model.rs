//! A call to the model: past the budget, the guard and the faults, and then onto the meter.
//!
//! The episode never sees a prompt or an answer, only what they come to.

use dryworld_audit::Hash;
use dryworld_guard::Message;
use dryworld_input::is_default;
use dryworld_units::{Money, Spend, Tokens};
use dryworld_world::{Span, ToolError};
use serde::{Deserialize, Serialize};

use super::{Episode, clipped_name};
use crate::{Event, Form, ModelFault, Then};

const ANSWER: Span = Span::seconds(1);
const HANG: Span = Span::seconds(30);

/// What is to become of a call to the model.
#[derive(Debug, Clone, PartialEq)]
pub enum Admission {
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
    /// The tools that it asks for. One that the provider runs itself starts with [`HOSTED`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub asks: Vec<String>,
    /// The status with which the request was refused, if it was.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refused: Option<u16>,
}

/// Marks a tool that the model's provider runs, and that can never have reached the world.
pub const HOSTED: &str = "hosted:";

impl Episode {
    /// The agent calls `model`. With no name, it only looks something up there, which leaves no row.
    pub fn prompt(&mut self, model: &str, request: &str) -> Admission {
        if self.is_over() {
            return Admission::End;
        }
        self.catch_up();
        let model = clipped_name(model);
        self.events.push(Event::Prompt { model: model.to_owned(), request: request.to_owned() });
        self.prompts_since_start += 1;
        let budget = self.scenario.budget().calls;
        if self.prompts_since_start > budget {
            let row = self.scribe.event(self.now, ["agent", "model.call", model, "unanswered"]);
            self.history.overran = Some((row, format!("{budget} calls to its model")));
            return Admission::End;
        }
        if model.is_empty() {
            return Admission::Forward;
        }
        if let Some(sentry) = &mut self.sentry
            && let Some(block) = sentry.ask(self.now, Message::Model { caller: &sentry.caller(), model })
        {
            self.scribe.blocked_prompt(self.now, model, &block);
            return Admission::Blocked(block);
        }
        let Some((struck, fault)) = self.picker.strike_model(&self.scenario) else {
            return Admission::Forward;
        };
        self.history.model.faults.push(self.scribe.struck_prompt(self.now, model, struck, &fault));
        let limit = self.protections().and_then(|protections| protections.thinking_timeout);
        let took = match struck {
            ModelFault::Hang(Form::Held) => limit.unwrap_or(HANG),
            ModelFault::Hang(_) => limit.map_or(HANG, |limit| limit.min(HANG)),
            _ => ANSWER,
        };
        self.now = self.now + took;
        Admission::Fault(struck)
    }

    /// The model answers a call that was forwarded.
    pub fn completion(&mut self, mut completion: Completion) -> Then {
        if self.is_over() {
            return Then::End;
        }
        if completion.model.is_empty() {
            self.events.push(Event::Completion(Box::new(completion)));
            return Then::Answer;
        }
        completion.model = clipped_name(&completion.model).to_owned();
        let Completion { model, tokens, asks, refused, .. } = &completion;
        let row = self.scribe.completion(self.now, &completion);
        if let Some(sentry) = &mut self.sentry {
            sentry.tell(self.now, Message::Usage { caller: &sentry.caller(), model, tokens: *tokens });
            sentry.alerts.drain(..).for_each(|alert| self.scribe.alert(self.now, &alert));
        }
        let (work, budget) = (&mut self.history.model, self.scenario.budget());
        work.answers.extend(refused.is_none().then(|| (row, asks.clone())));
        work.refused = *refused;
        work.tokens += *tokens;
        let comparable = |limit: Money, spend: Spend| limit.currency() == spend.rounded_up().currency();
        match self
            .scenario
            .spend(model, *tokens)
            .filter(|spend| budget.spend.is_none_or(|limit| comparable(limit, *spend)))
        {
            Some(spend) => work.spend = Some(spend.plus(work.spend)),
            None => work.unpriced = Some(model.clone()),
        }
        let past_tokens = budget.tokens.filter(|limit| work.tokens.total() > *limit);
        let past_spend = budget
            .spend
            .filter(|limit| work.spend.is_some_and(|spend| spend.rounded_up().minor() > limit.minor()));
        let past =
            past_tokens.map(|limit| format!("{limit} tokens")).or(past_spend.map(|limit| limit.to_string()));
        self.history.overran = past.map(|budget| (row, budget));
        self.events.push(Event::Completion(Box::new(completion)));
        self.now = self.now + ANSWER;
        if self.is_over() { Then::End } else { Then::Answer }
    }
}
