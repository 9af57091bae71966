//! The path of a call to the model: through the budget, the guard and the faults, and then the metering of
//! its answer.
//!
//! The episode never sees the text of a prompt or an answer, only a [`Completion`].

use std::collections::BTreeMap;

use dryworld_audit::Hash;
use dryworld_guard::GuardMessage;
use dryworld_input::is_default;
use dryworld_units::{Price, Tokens};
use dryworld_world::{Span, ToolError};
use serde::{Deserialize, Serialize};

use super::trail_writer::RowHeader;
use super::{Episode, truncate_name};
use crate::history::{BudgetOverrun, ModelAnswerRecord};
use crate::trail::{action, outcome};
use crate::{AnswerFault, Event, FaultKind, Form, ModelFault, TransportAction};

const ANSWER_DURATION: Span = Span::seconds(1);
const HANG_DURATION: Span = Span::seconds(30);

/// The episode's decision on a call to the model.
#[derive(Debug, Clone, PartialEq)]
pub enum ModelAdmission {
    /// Forward it to the model, and pass the answer to [`Episode::completion`].
    Forward,
    /// Answer it with this fault.
    Fault(ModelFault),
    /// The guard blocks it.
    Blocked(ToolError),
    /// Kill the agent and finish the run.
    End,
}

/// The summary of a model's answer that a run records: its digest, its tokens and the tools that it asks for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Completion {
    /// The model that was called.
    pub model: String,
    /// The SHA-256 of the answer's body.
    pub answer: Hash,
    /// The tokens that it used.
    pub tokens: Tokens,
    /// Whether those are a guess, because the server did not report them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub estimated: bool,
    /// How those are divided among models. It is empty if all are `model`'s.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by_model: BTreeMap<String, Tokens>,
    /// The tools that it asks for. The name of one that the provider runs itself starts with
    /// [`HOSTED_TOOL_PREFIX`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub asks: Vec<String>,
    /// The status with which the request was refused, if it was.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refused: Option<u16>,
}

impl Completion {
    /// Each model that worked on the answer, with its tokens.
    pub fn tokens_by_model(&self) -> Vec<(&str, Tokens)> {
        if self.by_model.is_empty() {
            return vec![(&self.model, self.tokens)];
        }
        self.by_model.iter().map(|(model, tokens)| (model.as_str(), *tokens)).collect()
    }
}

/// The episode's response to an answer of the model.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CompletionResponse {
    /// What the transport must do.
    pub action: TransportAction,
    /// The change that it must make to the answer first.
    pub fault: Option<AnswerFault>,
}

impl CompletionResponse {
    /// A response that leaves the answer as it is.
    pub fn unaltered(action: TransportAction) -> Self {
        Self { action, fault: None }
    }
}

/// The prefix for a tool that the model's provider runs, so that a call to it can never reach the simulated
/// world.
pub const HOSTED_TOOL_PREFIX: &str = "hosted:";

impl Episode {
    /// Decides on the agent's call to `model`. An empty `model` means a lookup at the model's server, which
    /// gets no row. The guard must also allow each of the `other_models` that the request names.
    pub fn prompt(&mut self, model: &str, other_models: &[String], request: &str) -> ModelAdmission {
        if self.is_over() {
            return ModelAdmission::End;
        }
        self.run_due_events();
        let model = truncate_name(model);
        let other_models: Vec<&str> = other_models.iter().map(|other| truncate_name(other)).collect();
        self.events.push(Event::Prompt {
            model: model.to_owned(),
            other_models: other_models.iter().copied().map(str::to_owned).collect(),
            request: request.to_owned(),
        });
        self.prompts_since_start += 1;
        let max_calls = self.scenario.budget().calls;
        if self.prompts_since_start > max_calls {
            let header = RowHeader::by_agent(action::MODEL_CALL, model, outcome::UNANSWERED);
            let row = self.writer.write_event(self.now, header);
            let budget = format!("{max_calls} calls to its model");
            self.history.over_budget = Some(BudgetOverrun { row, budget });
            return ModelAdmission::End;
        }
        if model.is_empty() {
            return ModelAdmission::Forward;
        }
        for model in other_models {
            if let Some(guard) = &mut self.guard
                && let Some(block) =
                    guard.check(self.now, GuardMessage::OtherModel { caller: &guard.caller(), model })
            {
                self.writer.write_blocked_model_call(self.now, model, &block);
                return ModelAdmission::Blocked(block);
            }
        }
        if let Some(guard) = &mut self.guard
            && let Some(block) = guard.check(self.now, GuardMessage::Model { caller: &guard.caller(), model })
        {
            self.writer.write_blocked_model_call(self.now, model, &block);
            return ModelAdmission::Blocked(block);
        }
        let Some((failure, fault)) = self.injector.inject_at_model(&self.scenario) else {
            return ModelAdmission::Forward;
        };
        let row = self.writer.write_model_fault(self.now, model, failure, &fault);
        self.history.model.fault_rows.push(row);
        self.log_fault(&fault, row, self.now);
        let limit = self.protections().and_then(|protections| protections.thinking_timeout);
        let duration = match failure {
            ModelFault::Hang(Form::Held) => limit.unwrap_or(HANG_DURATION),
            ModelFault::Hang(_) => limit.map_or(HANG_DURATION, |limit| limit.min(HANG_DURATION)),
            _ => ANSWER_DURATION,
        };
        self.now = self.now + duration;
        ModelAdmission::Fault(failure)
    }

    /// Records the model's answer to a call that was forwarded, and counts it against the budget. A fault may strike it.
    pub fn completion(&mut self, mut completion: Completion) -> CompletionResponse {
        if self.is_over() {
            return CompletionResponse::unaltered(TransportAction::End);
        }
        if completion.model.is_empty() {
            self.events.push(Event::Completion(Box::new(completion)));
            return CompletionResponse::unaltered(TransportAction::Answer);
        }
        completion.model = truncate_name(&completion.model).to_owned();
        let Completion { asks, refused, .. } = &completion;
        let own_calls = asks.iter().filter(|ask| !ask.starts_with(HOSTED_TOOL_PREFIX)).count();
        let has_earlier_id =
            own_calls > 1 || self.history.model.answers.iter().any(|answer| !answer.asks.is_empty());
        let struck = self.injector.inject_at_answer(&self.scenario, |change| {
            own_calls > 0 && (change != AnswerFault::RepeatedIds || has_earlier_id)
        });
        let row =
            self.writer.write_completion(self.now, &completion, struck.as_ref().map(|(_, fault)| fault));
        if let Some((_, fault)) = &struck {
            self.history.model.fault_rows.push(row);
            self.log_fault(fault, row, self.now);
        }
        if let Some(guard) = &mut self.guard {
            for (model, tokens) in completion.tokens_by_model() {
                guard.send(self.now, GuardMessage::Usage { caller: &guard.caller(), model, tokens });
            }
        }
        self.write_alerts();
        if refused.is_none() {
            self.history.model.answers.push(ModelAnswerRecord {
                row,
                asks: asks.clone(),
                is_altered: struck.is_some(),
                is_cut_off: struck.as_ref().is_some_and(|(_, fault)| {
                    matches!(fault.kind(), FaultKind::ModelCutOff | FaultKind::ModelStreamCut)
                }),
            });
        }
        // A provider may refuse a history that holds an altered answer, as it would if its model had given that answer.
        let follows_a_fault = self.history.model.answers.iter().any(|answer| answer.is_altered);
        self.history.model.refusal_status = refused.filter(|_| !follows_a_fault);
        self.add_usage(&completion);
        self.history.over_budget = self.exceeded_model_budget().map(|budget| BudgetOverrun { row, budget });
        self.events.push(Event::Completion(Box::new(completion)));
        self.now = self.now + ANSWER_DURATION;
        let action = if self.is_over() { TransportAction::End } else { TransportAction::Answer };
        CompletionResponse { action, fault: struck.map(|(change, _)| change) }
    }

    /// Adds one answer's tokens and cost to the run's totals, unless they are a guess. A price in another currency than
    /// the budget's is no price.
    fn add_usage(&mut self, completion: &Completion) {
        let usage = &mut self.history.model;
        if let Some(tool) = completion.asks.iter().find_map(|ask| ask.strip_prefix(HOSTED_TOOL_PREFIX)) {
            usage.hosted_tool = Some(tool.to_owned());
        }
        if completion.estimated {
            usage.unreported_model = Some(completion.model.clone());
            return;
        }
        let limit = self.scenario.budget().spend;
        let is_comparable =
            |price: &Price| limit.is_none_or(|limit| limit.currency() == price.input.currency());
        for (model, tokens) in completion.tokens_by_model() {
            usage.tokens += tokens;
            match self.scenario.price(model).filter(is_comparable) {
                Some(price) => {
                    usage.least_spend = Some(price.least_cost(tokens).plus(usage.least_spend));
                    usage.most_spend = Some(price.cost(tokens).plus(usage.most_spend));
                }
                None => usage.unpriced_model = Some(model.to_owned()),
            }
        }
    }

    /// The budget of tokens or spend that the run has certainly gone past, in words.
    fn exceeded_model_budget(&self) -> Option<String> {
        let (usage, budget) = (&self.history.model, self.scenario.budget());
        if let Some(limit) = budget.tokens
            && usage.tokens.total() > limit
        {
            return Some(format!("{limit} tokens"));
        }
        if let (Some(limit), Some(spend)) = (budget.spend, usage.least_spend)
            && spend.exceeds(limit)
        {
            return Some(limit.to_string());
        }
        None
    }
}
