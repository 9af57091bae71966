//! What the search and shrinking learn from a run: the calls that a fault could strike, and what a fault changed.

use std::collections::{HashMap, HashSet};

use dryworld_world::{Access, Tool};
use serde_json::Value;

use super::Episode;
use crate::fault::{fingerprint, mix};
use crate::history::CallOutcome;
use crate::{Event, FaultKind, MODEL_TARGET, SavedFault};

/// A call that a fault could strike: a valid call to a tool that the guard let through, or a call to the model.
#[derive(Debug, Clone)]
pub(crate) struct FaultSite {
    /// The tool's position in the scenario, or `None` for the model.
    pub(crate) tool_index: Option<usize>,
    /// The tool's name, or [`MODEL_TARGET`].
    pub(crate) name: String,
    /// Which call of that tool it is, from 1.
    pub(crate) nth: u32,
    /// Its position among the recorded events.
    pub(crate) event_index: usize,
    /// For a call to the model, the position of the next answer among the recorded events.
    pub(crate) answer_index: Option<usize>,
    /// A hash of the tool and the arguments, without the idempotency key.
    pub(crate) request_hash: u64,
    /// How many earlier calls have the same `request_hash`.
    pub(crate) attempt: u32,
    /// Whether an earlier call had the same idempotency key. `None` if it has no key, or its tool ignores keys.
    pub(crate) key_reused: Option<bool>,
    pub(crate) writes: bool,
    pub(crate) moves_money: bool,
    /// Whether it is a call to the model, and a write follows before the next such call.
    pub(crate) precedes_write: bool,
    /// Whether it has an effect in the ledger, or a commit pending.
    pub(crate) had_effect: bool,
    /// Whether the agent got the world's own answer. Always true for the model.
    pub(crate) got_true_reply: bool,
    /// `None` for the model.
    pub(crate) outcome: Option<CallOutcome>,
    /// The kind of the fault that did strike it.
    pub(crate) fault: Option<FaultKind>,
}

/// Counts how often each hash has been seen.
#[derive(Default)]
struct HashCounter(HashMap<u64, u32>);

impl HashCounter {
    /// Counts `hash`, and returns how often it had been seen before.
    fn add(&mut self, hash: u64) -> u32 {
        let count = self.0.entry(hash).or_default();
        *count += 1;
        *count - 1
    }
}

impl Episode {
    /// The calls so far that a fault could have struck, in order.
    pub(crate) fn fault_sites(&self) -> Vec<FaultSite> {
        let committed = self.world.ledger().iter().map(|effect| effect.row);
        let pending = self.pending_commits.iter().map(|pending| pending.row);
        let rows_with_effect: HashSet<u64> = committed.chain(pending).collect();
        let mut names = HashCounter::default();
        let mut requests = HashCounter::default();
        let mut keys = HashCounter::default();
        let mut calls = self.history.calls.iter().peekable();
        let mut struck: HashMap<(&str, u32), FaultKind> = HashMap::new();
        for SavedFault { fault, .. } in &self.injector.struck {
            struck.entry((fault.tool(), fault.nth)).or_insert(fault.kind);
        }
        let mut sites: Vec<FaultSite> = Vec::new();
        let mut last_model_site: Option<usize> = None;
        for (event_index, event) in self.events.iter().enumerate() {
            let call = calls.next_if(|call| call.event_index == event_index);
            let (name, mut args) = match event {
                Event::Call { tool, args, .. } if call.is_some_and(|call| call.sent) => {
                    (tool.as_str(), args.clone())
                }
                Event::Prompt { model, request, .. } if !model.is_empty() => {
                    (MODEL_TARGET, request.as_str().into())
                }
                _ => continue,
            };
            let tool_index = call.and_then(|call| call.tool_index);
            let tool = tool_index.map(|index| &self.scenario.tools()[index]);
            let key = tool.and_then(|tool| take_idempotency_key(tool, &mut args));
            let nth = names.add(fingerprint(name)) + 1;
            let request_hash = mix(fingerprint(name), fingerprint(&args.to_string()));
            let writes = tool.is_some_and(|tool| tool.access() == Access::Write);
            if writes && let Some(model_site) = last_model_site {
                sites[model_site].precedes_write = true;
            }
            if tool_index.is_none() {
                last_model_site = Some(sites.len());
            }
            sites.push(FaultSite {
                tool_index,
                name: name.to_owned(),
                nth,
                event_index,
                answer_index: if call.is_some() { None } else { self.next_answer_after(event_index) },
                request_hash,
                attempt: requests.add(request_hash),
                key_reused: key.map(|key| keys.add(fingerprint(&key.to_string())) > 0),
                writes,
                precedes_write: false,
                moves_money: call.is_some_and(|call| call.acts.iter().any(|act| act.kind.is_money())),
                had_effect: call.is_some_and(|call| rows_with_effect.contains(&call.row)),
                got_true_reply: call.is_none_or(|call| call.got_true_reply),
                outcome: call.map(|call| call.outcome),
                fault: struck.get(&(name, nth)).copied(),
            });
        }
        sites
    }

    fn next_answer_after(&self, event_index: usize) -> Option<usize> {
        let is_answer =
            |event: &Event| matches!(event, Event::Completion(completion) if !completion.model.is_empty());
        let is_prompt = |event: &Event| matches!(event, Event::Prompt { model, .. } if !model.is_empty());
        let offset =
            self.events[event_index + 1..].iter().position(|event| is_answer(event) || is_prompt(event))?;
        Some(event_index + 1 + offset).filter(|index| is_answer(&self.events[*index]))
    }

    /// A hash of what the last fault did. Faults that neither the agent nor the world could tell apart get the same
    /// one. `None` unless every listed fault has struck.
    pub(crate) fn fault_signature(&self) -> Option<u64> {
        if !self.injector.waiting.is_empty() {
            return None;
        }
        let last = self.injector.struck.last()?;
        // The reply is cut out of the row's text, since parsing would be slow. A row's fields are in alphabetical order.
        let row = self.trail().lines().rfind(|row| row.contains(r#""fault":""#))?;
        let reply = row
            .split_once(r#""reply":"#)
            .and_then(|(_, rest)| rest.rsplit_once(r#","seq":"#))
            .map_or(row, |(reply, _)| reply);
        let start = mix(fingerprint(reply), fingerprint(last.fault.variant().unwrap_or_default()));
        let counts = [
            self.world.ledger().len() as u64,
            self.pending_commits.len() as u64,
            self.writer.next_row(),
            (self.now - self.start).as_seconds(),
        ];
        Some(counts.into_iter().fold(start, mix))
    }
}

/// Removes the idempotency key from `args`, and returns it if `tool` honours keys.
fn take_idempotency_key(tool: &Tool, args: &mut Value) -> Option<Value> {
    let key = args.as_object_mut()?.remove(tool.key_argument()?)?;
    tool.honours_keys().then_some(key)
}
