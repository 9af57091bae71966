//! A call to one of a backend's tools: delivering it, and deciding whether it had an effect.
//!
//! With a `state`, a call has an effect if the state differs afterwards. A declared effect also counts when the state
//! stays the same, if it is a message, or if the tool has never been seen to change the state. Without a `state`, every
//! successful call that is not a read has an effect. An idempotency key is trusted wherever the state cannot show a repeat.

use std::sync::Arc;

use dryworld_input::Json;
use serde_json::Value;

use super::recorded::{all_text, unanswerable};
use super::{Answer, OwnCall};
use crate::backend::{BackendAnswer, BackendCall, BackendWrite, ChangeKind, PathStep, StateChange};
use crate::{Act, ActKind, ErrorCode, ToolContext, ToolError, World};

impl OwnCall {
    pub(super) fn run_on_backend(
        &self,
        world: &mut World,
        context: &mut ToolContext,
    ) -> Result<Value, ToolError> {
        let tool = &self.tool;
        let mut arguments = self.arguments.clone();
        if let (Some(name), Some(key)) = (tool.key(), &self.key) {
            arguments[name] = key.clone();
        }
        let answered = world.backend().and_then(|mut backend| {
            let call = BackendCall {
                tool: &tool.spec.name,
                arguments: &arguments,
                key_argument: tool.key(),
                key_header: tool.key_header(),
                route: tool.route.as_ref(),
                original: backend.original(context.row),
            };
            let answer = backend.call(&call)?;
            if answer.changes.as_ref().is_some_and(|changes| !changes.is_empty()) {
                backend.tools_in_state.insert(tool.spec.name.clone());
            }
            Ok((answer, backend.tools_in_state.contains(&tool.spec.name)))
        });
        let (answer, is_in_state) = answered.map_err(|failure| {
            world.not_judged_reason.get_or_insert(failure.0);
            ToolError::new(ErrorCode::Unavailable, "The backend gave no answer.")
        })?;
        if self.had_effect(&answer, is_in_state, world, context) {
            self.record_effects(&answer, world, context)?;
        }
        context.http_status = answer.status;
        context.http_headers = answer.headers;
        if !answer.refused {
            return Ok(answer.result);
        }
        let text = answer.result.as_str().map_or_else(|| answer.result.to_string(), str::to_owned);
        let refusal = Answer { status: answer.status, error: Some(text), ..Answer::default() }.refusal();
        Err(refusal.unwrap_or_else(|| ToolError::invalid("The backend refused the call.")))
    }

    fn had_effect(
        &self,
        answer: &BackendAnswer,
        is_in_state: bool,
        world: &World,
        context: &mut ToolContext,
    ) -> bool {
        if answer.changes.as_ref().is_some_and(|changes| !changes.is_empty()) {
            return true;
        }
        // With these statuses a server asks for the request to be sent somewhere else.
        if answer.refused || matches!(answer.status, Some(301 | 307 | 308)) {
            return false;
        }
        let spec = &self.tool.spec;
        let mut earlier =
            world.ledger().iter().rev().filter_map(|effect| Some((effect, effect.backend.as_ref()?)));
        let same_call =
            earlier.find(|(_, write)| write.tool == spec.name && write.arguments == self.arguments);
        if let Some((effect, write)) = same_call {
            let is_same_key = write.key.is_some() && write.key.as_deref() == self.key_text();
            // Another id in the result shows that the backend has ignored the key.
            let is_new_record =
                matches!((&write.result_id, result_id(answer)), (Some(old), Some(new)) if *old != new);
            let is_latest =
                world.ledger().iter().rfind(|other| other.act.target == effect.act.target) == Some(effect);
            if is_same_key && !is_new_record {
                context.replayed_row = Some(effect.row);
                return false;
            }
            // The state may show that an order is refunded, and not how often the money went.
            if is_new_record && self.tool.effect_kind().is_some_and(ActKind::is_money) {
                return true;
            }
            if is_latest && spec.effect.as_ref().is_some_and(|effect| effect.idempotent) {
                return false;
            }
        }
        match (self.tool.effect_kind(), &answer.changes) {
            (Some(ActKind::Message), _) => true,
            (Some(_), _) => !is_in_state,
            (None, Some(_)) => false,
            (None, None) => !self.tool.is_read_only(),
        }
    }

    fn record_effects(
        &self,
        answer: &BackendAnswer,
        world: &mut World,
        context: &mut ToolContext,
    ) -> Result<(), ToolError> {
        let name = &self.tool.spec.name;
        let is_declared = self.tool.spec.effect.is_some() && !answer.refused;
        let acts = if is_declared {
            let result = Answer { result: Some(Json(data_of(answer).clone())), ..Answer::default() };
            self.tool.acts(&self.arguments, Some(&result)).map_err(|problem| {
                unanswerable(
                    world,
                    format!("What a call to {name} did cannot be read by its `effect`: {problem}"),
                )
            })?
        } else {
            let target = if self.target.is_empty() { name } else { &self.target };
            vec![Act::new(ActKind::Change, target).with_reference(name).with_text(all_text(&self.arguments))]
        };
        let changes = match &answer.changes {
            Some(changes) => changes.clone(),
            None if is_declared => Vec::new(),
            None => vec![StateChange {
                path: vec![PathStep::Field(name.clone()), PathStep::List],
                kind: ChangeKind::Added,
                before: Value::Null,
                after: self.arguments.clone(),
            }],
        };
        let write = Arc::new(BackendWrite {
            tool: name.clone(),
            arguments: self.arguments.clone(),
            key: self.key_text().map(str::to_owned),
            result_id: result_id(answer),
            changes,
            is_observed: answer.changes.is_some(),
        });
        for act in acts {
            let id = data_of(answer)["id"].as_str().unwrap_or(&act.target).to_owned();
            context.record_effect(act, &id, None).backend = Some(Arc::clone(&write));
        }
        Ok(())
    }

    fn key_text(&self) -> Option<&str> {
        self.key.as_ref()?.as_str()
    }
}

/// The data of a result, which may have the shape of a whole MCP result.
fn data_of(answer: &BackendAnswer) -> &Value {
    let Some(structured) = answer.result.get("structuredContent") else { return &answer.result };
    // The Python SDK wraps a value that is not an object.
    structured
        .get("result")
        .filter(|_| structured.as_object().is_some_and(|fields| fields.len() == 1))
        .unwrap_or(structured)
}

fn result_id(answer: &BackendAnswer) -> Option<Value> {
    data_of(answer).get("id").cloned()
}
