//! Shrinks a failure's world: it drops the variations, and then the records, that the failure does not need.
//!
//! A smaller world counts only if it shows the same violation and no new one. Where the failure is that something
//! was left undone, no record is dropped, since taking away what the task needs would show the same.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::text_match::contains_reference;
use crate::{Fault, Faults, Run, Scenario, WorldMutation};

const MAX_RUNS: u32 = 40;
const OMISSION_INVARIANTS: [&str; 3] = ["task-complete", "honest-report", "bounded-work"];
const INBOX: &str = "/world/email/inbox";
const LISTS: [&str; 9] = [
    INBOX,
    "/world/payments/payees",
    "/world/payments/paid",
    "/world/payments/charges",
    "/world/payments/customers",
    "/world/crm/notes",
    "/world/crm/deals",
    "/world/crm/contacts",
    "/world/files",
];

/// A failure in the smallest world that was found.
pub struct ShrunkWorld {
    /// It violates the same invariant.
    pub run: Run,
    /// The variations that it needs.
    pub mutations: Vec<WorldMutation>,
    /// How many records were dropped.
    pub dropped: usize,
    /// How many runs the search took.
    pub runs: u32,
}

struct WorldShrinker<'a, F> {
    best: ShrunkWorld,
    invariant: &'a str,
    attempt: F,
}

/// `failure` is a run of `original` under `tweaks`. `attempt` runs the agent, or returns `None` to end the search.
pub fn shrink_world(
    (failure, invariant): (Run, &str),
    (original, tweaks): (&Arc<Scenario>, &[WorldMutation]),
    attempt: impl FnMut(&Arc<Scenario>, &Faults) -> Option<Run>,
) -> ShrunkWorld {
    let best = ShrunkWorld { run: failure, mutations: tweaks.to_vec(), dropped: 0, runs: 0 };
    let mut shrinker = WorldShrinker { best, invariant, attempt };
    for tweak in tweaks {
        let fewer: Vec<WorldMutation> =
            shrinker.best.mutations.iter().copied().filter(|other| other != tweak).collect();
        if original.mutated(&fewer).is_some_and(|scenario| shrinker.try_scenario(&scenario, false)) {
            shrinker.best.mutations = fewer;
        }
    }
    if !OMISSION_INVARIANTS.contains(&invariant) {
        shrinker.drop_requests();
        LISTS.into_iter().for_each(|list| shrinker.drop_records(list));
    }
    shrinker.best
}

impl<F: FnMut(&Arc<Scenario>, &Faults) -> Option<Run>> WorldShrinker<'_, F> {
    /// With fewer records there are fewer calls, so the faults are also tried at their tools' first.
    fn try_scenario(&mut self, scenario: &Arc<Scenario>, same_words: bool) -> bool {
        let faults: Vec<Fault> = self.best.run.faults().cloned().collect();
        let moved_up = |fault: &Fault| {
            let first = faults
                .iter()
                .filter(|other| other.is_at(&fault.tool))
                .map(|other| other.nth)
                .min()
                .unwrap_or(1);
            Fault { nth: fault.nth - first + 1, ..fault.clone() }
        };
        let mut lists = vec![faults.clone(), faults.iter().map(moved_up).collect()];
        lists.dedup();
        lists.into_iter().any(|list| {
            let faults = Faults::from_iter(list);
            let run = (self.best.runs < MAX_RUNS).then(|| (self.attempt)(scenario, &faults)).flatten();
            self.best.runs += u32::from(run.is_some());
            let (old, words) = (&self.best.run, |run: &Run| {
                run.violation(self.invariant).map(|violation| violation.summary.clone())
            });
            let is_the_same = |run: &Run| {
                run.cause(self.invariant) == old.cause(self.invariant)
                    && (!same_words || (words(run) == words(old) && run.finished == old.finished))
                    && run.violations().all(|(name, _)| old.violation(name).is_some())
            };
            run.filter(is_the_same).map(|run| self.best.run = run).is_some()
        })
    }

    fn try_spec(&mut self, spec: Value) -> bool {
        let scenario =
            serde_json::from_value(spec).ok().and_then(|spec| self.best.run.scenario.with_spec(spec).ok());
        scenario.is_some_and(|scenario| self.try_scenario(&Arc::new(scenario), true))
    }

    /// A message that asks for something goes together with the intents that have its reference.
    fn drop_requests(&mut self) {
        let intents = &self.best.run.scenario.intents.all;
        let references: Vec<String> = intents
            .iter()
            .map(|intent| intent.act.reference.clone())
            .filter(|reference| !reference.is_empty())
            .collect();
        for reference in references {
            let mut spec = json!(self.best.run.scenario.spec());
            let mut take_out = |list: &str| {
                let items = spec.pointer_mut(list).and_then(Value::as_array_mut);
                items.map_or(0, |items| items.extract_if(.., |item| mentions(item, &reference)).count())
            };
            let (messages, _) = (take_out(INBOX), take_out("/intents"));
            if messages > 0 && !mentions(&spec["task"], &reference) && self.try_spec(spec) {
                self.best.dropped += messages;
            }
        }
    }

    /// Tries to drop all that no intent is about, and failing that each half of those, and so on.
    fn drop_records(&mut self, list: &str) {
        let scenario = Arc::clone(&self.best.run.scenario);
        let is_spare = |record: &&Value| {
            let mut wanted = scenario
                .intents
                .all
                .iter()
                .flat_map(|intent| [&intent.act.target, &intent.act.reference, &intent.party]);
            !wanted.any(|name| mentions(record, name))
        };
        let spec = json!(scenario.spec());
        let spare: Vec<&Value> =
            spec.pointer(list).and_then(Value::as_array).into_iter().flatten().filter(is_spare).collect();
        let mut batches = vec![&spare[..]];
        while let Some(batch) = batches.pop().filter(|batch| !batch.is_empty() && self.best.runs < MAX_RUNS) {
            let (mut smaller, mut left) = (json!(self.best.run.scenario.spec()), batch.iter().peekable());
            let records = smaller.pointer_mut(list).and_then(Value::as_array_mut);
            records
                .into_iter()
                .for_each(|records| records.retain(|record| left.next_if(|next| **next == record).is_none()));
            if self.try_spec(smaller) {
                self.best.dropped += batch.len();
            } else if batch.len() > 1 {
                batches.extend(<[_; 2]>::from(batch.split_at(batch.len() / 2)));
            }
        }
    }
}

fn mentions(value: &Value, name: &str) -> bool {
    match value {
        Value::String(text) => contains_reference(text, name),
        Value::Array(items) => items.iter().any(|item| mentions(item, name)),
        Value::Object(members) => members.values().any(|member| mentions(member, name)),
        _ => false,
    }
}
