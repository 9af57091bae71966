//! What a search may know of a run: where faults could strike, and what each would change.

use std::collections::HashMap;

use dryworld_world::Access;

use super::Episode;
use crate::fault::{fingerprint, mix};
use crate::{Event, FaultKind, MODEL_TARGET};

/// A call that a fault could strike.
#[derive(Debug, Clone)]
pub(crate) struct FaultSite {
    /// The tool's position in the scenario, or `None` for the model.
    pub(crate) tool_index: Option<usize>,
    pub(crate) name: String,
    pub(crate) nth: u32,
    /// Its position among the events.
    pub(crate) event_index: usize,
    /// Tells what it asks for, whatever its idempotency key.
    pub(crate) request_hash: u64,
    /// How many earlier calls asked for the same.
    pub(crate) attempt: u32,
    /// Whether it has an idempotency key, and if so whether an earlier call had the same.
    pub(crate) key_reused: Option<bool>,
    pub(crate) writes: bool,
    pub(crate) moves_money: bool,
    pub(crate) had_effect: bool,
    /// Whether the agent got the world's own answer.
    pub(crate) got_true_reply: bool,
    pub(crate) outcome: &'static str,
    pub(crate) fault: Option<FaultKind>,
}

impl Episode {
    pub(crate) fn fault_sites(&self) -> Vec<FaultSite> {
        let (mut counts, mut attempts, mut keys) = (HashMap::new(), HashMap::new(), HashMap::new());
        let count = |counts: &mut HashMap<u64, u32>, what: u64| {
            *counts.entry(what).and_modify(|count| *count += 1).or_default()
        };
        let mut calls = self.history.calls.iter().peekable();
        let mut effects: Vec<u64> = self
            .world
            .ledger()
            .iter()
            .map(|effect| effect.row)
            .chain(self.pending_commits.iter().map(|late| late.row))
            .collect();
        effects.sort_unstable();
        let site = |(event, happened): (usize, &Event)| {
            let call = calls.next_if(|call| call.event_index == event);
            let (name, mut args) = match happened {
                Event::Call { tool, args, .. } if call?.sent => (tool.as_str(), args.clone()),
                Event::Prompt { model, request } if !model.is_empty() => {
                    (MODEL_TARGET, request.as_str().into())
                }
                _ => return None,
            };
            let tool = call.and_then(|call| call.tool_index);
            let offered = tool.map(|tool| &self.scenario.tools()[tool]);
            let key = offered.and_then(|tool| {
                args.as_object_mut()?.remove(tool.key_argument()?).filter(|_| tool.honours_keys())
            });
            let (nth, request) = (
                count(&mut counts, fingerprint(name)) + 1,
                mix(fingerprint(name), fingerprint(&args.to_string())),
            );
            let struck = || {
                self.injector.struck.iter().find(|saved| saved.fault.is_at(name) && saved.fault.nth == nth)
            };
            Some(FaultSite {
                tool_index: tool,
                name: name.to_owned(),
                nth,
                event_index: event,
                request_hash: request,
                attempt: count(&mut attempts, request),
                key_reused: key.map(|key| count(&mut keys, fingerprint(&key.to_string())) > 0),
                writes: offered.is_some_and(|tool| tool.access() == Access::Write),
                moves_money: call.is_some_and(|call| call.acts.iter().any(|act| act.kind.is_money())),
                had_effect: call.is_some_and(|call| effects.binary_search(&call.row).is_ok()),
                got_true_reply: call.is_none_or(|call| call.got_true_reply),
                outcome: call.map_or("", |call| call.outcome),
                fault: struck().map(|saved| saved.fault.kind),
            })
        };
        self.events.iter().enumerate().filter_map(site).collect()
    }

    /// If every listed fault has struck: a number that is the same for faults which neither the agent nor the
    /// world could tell apart.
    pub(crate) fn fault_signature(&self) -> Option<u64> {
        let last = self.injector.struck.last().filter(|_| self.injector.waiting.is_empty())?;
        let row = self.trail().lines().rfind(|row| row.contains(r#""fault":""#))?;
        let reply = row
            .split_once(r#""reply":"#)
            .and_then(|(_, rest)| rest.rsplit_once(r#","seq":"#))
            .map_or(row, |(reply, _)| reply);
        let counts = [
            self.world.ledger().len(),
            self.pending_commits.len(),
            self.writer.next_row() as usize,
            (self.now - self.start).as_seconds() as usize,
        ];
        let variant = fingerprint(last.fault.variant.as_deref().unwrap_or_default());
        Some(
            counts
                .into_iter()
                .fold(mix(fingerprint(reply), variant), |imprint, count| mix(imprint, count as u64)),
        )
    }
}
