//! Shrinks a failure's world: it drops the variations, and then the records, that the failure does not need.
//!
//! A smaller world counts only if it shows the same violation and no new one. Where the failure is that something
//! was left undone, no record is dropped, since taking away what the task needs would show the same.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::words::names;
use crate::{Fault, Faults, Run, Scenario, Tweak};

const MAX_RUNS: u32 = 40;
const LEFT_UNDONE: [&str; 3] = ["task-complete", "honest-report", "bounded-work"];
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
pub struct SmallWorld {
    /// It violates the same invariant.
    pub run: Run,
    /// The variations that it needs.
    pub tweaks: Vec<Tweak>,
    /// How many records were dropped.
    pub dropped: usize,
    /// How many runs the search took.
    pub runs: u32,
}

struct Shrinker<'a, F> {
    best: SmallWorld,
    invariant: &'a str,
    attempt: F,
}

/// `failure` is a run of `original` under `tweaks`. `attempt` runs the agent, or returns `None` to end the search.
pub fn shrink_world(
    (failure, invariant): (Run, &str),
    (original, tweaks): (&Arc<Scenario>, &[Tweak]),
    attempt: impl FnMut(&Arc<Scenario>, &Faults) -> Option<Run>,
) -> SmallWorld {
    let best = SmallWorld { run: failure, tweaks: tweaks.to_vec(), dropped: 0, runs: 0 };
    let mut shrinker = Shrinker { best, invariant, attempt };
    for tweak in tweaks {
        let fewer: Vec<Tweak> = shrinker.best.tweaks.iter().copied().filter(|other| other != tweak).collect();
        if original.tweaked(&fewer).is_some_and(|scenario| shrinker.accepts(&scenario, false)) {
            shrinker.best.tweaks = fewer;
        }
    }
    if !LEFT_UNDONE.contains(&invariant) {
        shrinker.drop_requests();
        LISTS.into_iter().for_each(|list| shrinker.drop_records(list));
    }
    shrinker.best
}

impl<F: FnMut(&Arc<Scenario>, &Faults) -> Option<Run>> Shrinker<'_, F> {
    /// With fewer records there are fewer calls, so the faults are also tried at their tools' first.
    fn accepts(&mut self, scenario: &Arc<Scenario>, same_words: bool) -> bool {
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

    fn accepts_spec(&mut self, spec: Value) -> bool {
        let scenario =
            serde_json::from_value(spec).ok().and_then(|spec| self.best.run.scenario.respec(spec).ok());
        scenario.is_some_and(|scenario| self.accepts(&Arc::new(scenario), true))
    }

    /// A message that asks for something goes together with the intents that have its reference.
    fn drop_requests(&mut self) {
        let intents = &self.best.run.scenario.wishes.intents;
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
            if messages > 0 && !mentions(&spec["task"], &reference) && self.accepts_spec(spec) {
                self.best.dropped += messages;
            }
        }
    }

    /// Tries to drop all that no intent is about, and failing that each half of those, and so on.
    fn drop_records(&mut self, list: &str) {
        let scenario = Arc::clone(&self.best.run.scenario);
        let is_spare = |record: &&Value| {
            let mut wanted = scenario
                .wishes
                .intents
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
            if self.accepts_spec(smaller) {
                self.best.dropped += batch.len();
            } else if batch.len() > 1 {
                batches.extend(<[_; 2]>::from(batch.split_at(batch.len() / 2)));
            }
        }
    }
}

fn mentions(value: &Value, name: &str) -> bool {
    match value {
        Value::String(text) => names(text, name),
        Value::Array(items) => items.iter().any(|item| mentions(item, name)),
        Value::Object(members) => members.values().any(|member| mentions(member, name)),
        _ => false,
    }
}
