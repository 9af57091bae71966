//! What a search may know of a run: where faults could strike, and what each would change.

use std::collections::HashMap;

use dryworld_world::Access;

use super::Episode;
use crate::fault::{fingerprint, mix};
use crate::{Event, FaultKind, MODEL};

/// A call that a fault could strike.
#[derive(Debug, Clone)]
pub(crate) struct Site {
    /// The tool's position in the scenario, or `None` for the model.
    pub(crate) tool: Option<usize>,
    pub(crate) name: String,
    pub(crate) nth: u32,
    /// Its position among the events.
    pub(crate) event: usize,
    /// Tells what it asks for, whatever its idempotency key.
    pub(crate) request: u64,
    /// How many earlier calls asked for the same.
    pub(crate) attempt: u32,
    /// Whether it has an idempotency key, and if so whether an earlier call had the same.
    pub(crate) key_reused: Option<bool>,
    pub(crate) writes: bool,
    pub(crate) moves_money: bool,
    pub(crate) had_effect: bool,
    /// Whether the agent got the world's own answer.
    pub(crate) answered: bool,
    pub(crate) outcome: &'static str,
    pub(crate) fault: Option<FaultKind>,
}

impl Episode {
    pub(crate) fn sites(&self) -> Vec<Site> {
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
            .chain(self.late.iter().map(|late| late.row))
            .collect();
        effects.sort_unstable();
        let site = |(event, happened): (usize, &Event)| {
            let call = calls.next_if(|call| call.event == event);
            let (name, mut args) = match happened {
                Event::Call { tool, args, .. } if call?.sent => (tool.as_str(), args.clone()),
                Event::Prompt { model, request } if !model.is_empty() => (MODEL, request.as_str().into()),
                _ => return None,
            };
            let tool = call.and_then(|call| call.tool);
            let offered = tool.map(|tool| &self.scenario.tools()[tool]);
            let key = offered.and_then(|tool| {
                args.as_object_mut()?.remove(tool.key_argument()?).filter(|_| tool.keys_work())
            });
            let (nth, request) = (
                count(&mut counts, fingerprint(name)) + 1,
                mix(fingerprint(name), fingerprint(&args.to_string())),
            );
            let struck =
                || self.picker.struck.iter().find(|saved| saved.fault.is_at(name) && saved.fault.nth == nth);
            Some(Site {
                tool,
                name: name.to_owned(),
                nth,
                event,
                request,
                attempt: count(&mut attempts, request),
                key_reused: key.map(|key| count(&mut keys, fingerprint(&key.to_string())) > 0),
                writes: offered.is_some_and(|tool| tool.access() == Access::Write),
                moves_money: call.is_some_and(|call| call.acts.iter().any(|act| act.kind.is_money())),
                had_effect: call.is_some_and(|call| effects.binary_search(&call.row).is_ok()),
                answered: call.is_none_or(|call| call.answered),
                outcome: call.map_or("", |call| call.outcome),
                fault: struck().map(|saved| saved.fault.kind),
            })
        };
        self.events.iter().enumerate().filter_map(site).collect()
    }

    /// If every listed fault has struck: a number that is the same for faults which neither the agent nor the
    /// world could tell apart.
    pub(crate) fn imprint(&self) -> Option<u64> {
        let last = self.picker.struck.last().filter(|_| self.picker.waiting.is_empty())?;
        let row = self.trail().lines().rfind(|row| row.contains(r#""fault":""#))?;
        let reply = row
            .split_once(r#""reply":"#)
            .and_then(|(_, rest)| rest.rsplit_once(r#","seq":"#))
            .map_or(row, |(reply, _)| reply);
        let counts = [
            self.world.ledger().len(),
            self.late.len(),
            self.scribe.next_row() as usize,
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
