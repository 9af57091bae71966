//! Tries a scenario's `solution` on a fresh backend, with no agent and no fault.

use std::collections::BTreeSet;

use dryworld_input::{FieldError, Json};
use dryworld_world::backend::{Backend, BackendFailure, OriginalCall, StateChange};
use dryworld_world::{Act, ReadMode, Service, Tool, ToolContext};
use serde_json::{Value, json};

use super::SolutionCall;
use crate::Scenario;

/// Which idempotency keys a try of the solution sends. The two tries differ in this, so that whatever the backend
/// stores about a key is not taken for part of the goal.
#[derive(Clone, Copy, PartialEq)]
pub enum SolutionKeys {
    /// One with each call that takes one: the solution's own, or else a new one.
    First,
    /// Other keys than in the first try.
    Second,
    /// Other keys, and only where a tool's schema requires one.
    OnlyRequired,
}

/// What one try of the solution did.
pub struct SolutionRun {
    pub(super) steps: Vec<SolvedStep>,
    /// How the last state differs from the first.
    pub(super) changes: Vec<StateChange>,
    /// Null if the backend has no `state`.
    pub(super) first_state: Value,
    /// The idempotency keys that it sent.
    pub(super) keys: Vec<String>,
    /// Whether it left out a key that the first try had.
    pub(super) has_fewer_keys: bool,
}

/// One call of the solution that had an effect.
pub(super) struct SolvedStep {
    /// Its position in the solution.
    pub(super) index: usize,
    pub(super) tool: String,
    /// Without the idempotency key.
    pub(super) arguments: Value,
    pub(super) changes: Vec<StateChange>,
    /// What its tool's `effect` declares.
    pub(super) declared: Vec<Act>,
}

/// Why a solution could not be tried to its end.
#[derive(Debug, thiserror::Error)]
pub enum SolutionError {
    /// The scenario is at fault.
    #[error(transparent)]
    Mistake(#[from] FieldError),
    /// The backend broke down.
    #[error(transparent)]
    Backend(#[from] BackendFailure),
}

impl Scenario {
    /// Makes `calls`, which are the solution with each request named as a tool, on `backend`.
    pub fn try_solution(
        &self,
        calls: &[SolutionCall],
        backend: Box<dyn Backend>,
        which_keys: SolutionKeys,
    ) -> Result<SolutionRun, SolutionError> {
        let mut world = self.world.clone();
        world.connect_backend(backend, BTreeSet::new());
        let mut steps = Vec::new();
        let mut keys = Vec::new();
        let mut has_fewer_keys = false;
        for (index, call) in calls.iter().enumerate() {
            let mistake = |message: String| FieldError::new(format!("solution.{index}"), message);
            let tool =
                &self.tools()[self.find_tool(&call.tool).map_err(|error| mistake(error.to_string()))?];
            if tool.service() != Service::Backend {
                return Err(mistake(format!(
                    "{} is not the backend's. Ask for it under `intents`.",
                    call.tool
                ))
                .into());
            }
            let mut arguments = call.arguments.clone().map_or_else(|| json!({}), |Json(arguments)| arguments);
            let key = set_key(tool, &mut arguments, which_keys, index);
            keys.extend(key.clone());
            has_fewer_keys |= key.is_none() && tool.honours_keys();
            let request = tool.request(&arguments).map_err(|error| mistake(error.message))?;

            let row = index as u64;
            world.backend()?.set_original(row, OriginalCall { key, http: None });
            let earlier_effects = world.ledger().len();
            let reply = world.perform(&request, &mut ToolContext::new(row, self.start(), ReadMode::Normal));
            if let Some(reason) = world.not_judged_reason() {
                return Err(BackendFailure(reason.to_owned()).into());
            }
            if let Err(refusal) = reply {
                let reason: String = refusal.message.trim().chars().take(300).collect();
                return Err(mistake(format!(
                    "the backend refuses this call to {} ({reason}). Mend the solution.",
                    call.tool
                ))
                .into());
            }
            let effects = &world.ledger()[earlier_effects..];
            let Some(write) = effects.first().and_then(|effect| effect.backend.as_ref()) else { continue };
            steps.push(SolvedStep {
                index,
                tool: call.tool.clone(),
                arguments: write.arguments.clone(),
                changes: write.changes.clone(),
                declared: effects
                    .iter()
                    .filter(|_| tool.declared_effect().is_some())
                    .map(|effect| effect.act.clone())
                    .collect(),
            });
        }
        if !self.has_backend_state() {
            let changes = steps.iter().flat_map(|step| step.changes.clone()).collect();
            return Ok(SolutionRun { steps, changes, first_state: Value::Null, keys, has_fewer_keys });
        }
        let state = world.backend()?.final_state(true)?;
        let first_state = state.whole.map(|whole| whole.first).unwrap_or_default();
        Ok(SolutionRun { steps, changes: state.changes, first_state, keys, has_fewer_keys })
    }
}

/// Sets or removes the idempotency key in `arguments`, and returns it.
fn set_key(tool: &Tool, arguments: &mut Value, keys: SolutionKeys, index: usize) -> Option<String> {
    let name = tool.key_argument().filter(|_| tool.honours_keys())?;
    let arguments = arguments.as_object_mut()?;
    let given = arguments.remove(name).and_then(|key| key.as_str().map(str::to_owned));
    let is_required = || {
        let listing = tool.listing();
        listing["input_schema"]["required"].as_array().is_some_and(|required| required.contains(&name.into()))
    };
    // Some servers accept only a UUID.
    let new_key = |attempt: u8| format!("0000000{attempt}-0000-4000-8000-{index:012}");
    let key = match keys {
        SolutionKeys::First => given.unwrap_or_else(|| new_key(1)),
        SolutionKeys::OnlyRequired if !is_required() => return None,
        SolutionKeys::Second | SolutionKeys::OnlyRequired => new_key(2),
    };
    arguments.insert(name.to_owned(), key.as_str().into());
    Some(key)
}
