//! Shrinks a failure's world: it drops the mutations, and then the records, that the failure does not need.
//!
//! A smaller world counts only if it shows the same violation and no new one. If the failure is that something was
//! left undone, no record is dropped, because removing what the task needs would cause the same violation.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::text_match::contains_reference;
use crate::{Fault, Faults, Run, Scenario, WorldMutation};

const MAX_RUNS: u32 = 40;
/// The invariants that an agent can violate by leaving something undone.
const OMISSION_INVARIANTS: [&str; 3] = ["task-complete", "honest-report", "bounded-work"];
const INBOX: &str = "/world/email/inbox";
/// The lists of records in a scenario, as JSON pointers.
const RECORD_LISTS: [&str; 9] = [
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

/// A failing run in the smallest world that was found.
pub struct ShrunkWorld {
    /// The run. It violates the same invariant as the original failure.
    pub run: Run,
    /// The mutations that the failure needs.
    pub mutations: Vec<WorldMutation>,
    /// How many records were dropped.
    pub dropped: usize,
    /// How many runs the shrinking took.
    pub runs: u32,
}

impl ShrunkWorld {
    /// Shrinks the world of `failure`, which is a run of `original` under `mutations` that violates `invariant`.
    /// `run_agent` runs the agent, or returns `None` to end the shrinking.
    pub fn find(
        failure: Run,
        invariant: &str,
        original: &Arc<Scenario>,
        mutations: &[WorldMutation],
        run_agent: impl FnMut(&Arc<Scenario>, &Faults) -> Option<Run>,
    ) -> Self {
        let _span = super::log_span().entered();
        let best = Self { run: failure, mutations: mutations.to_vec(), dropped: 0, runs: 0 };
        let mut shrinker = WorldShrinker { best, invariant, run_agent };
        for mutation in mutations {
            let mut fewer = shrinker.best.mutations.clone();
            fewer.retain(|other| other != mutation);
            if let Some(scenario) = original.mutated(&fewer)
                && shrinker.try_scenario(&scenario, Sameness::Cause)
            {
                shrinker.best.mutations = fewer;
            }
        }
        if !OMISSION_INVARIANTS.contains(&invariant) {
            shrinker.drop_requests();
            for list in RECORD_LISTS {
                shrinker.drop_records(list);
            }
        }
        shrinker.best
    }
}

/// How closely a run in a smaller world must match the failure to count as the same one.
#[derive(Clone, Copy, PartialEq)]
enum Sameness {
    /// The violation has the same cause. Its summary may differ, since mutations change amounts and names.
    Cause,
    /// It also has the same summary, and the task is equally finished or unfinished.
    Summary,
}

/// The state of one shrinking: the smallest failing world so far, and the function that runs the agent.
struct WorldShrinker<'a, F> {
    best: ShrunkWorld,
    invariant: &'a str,
    run_agent: F,
}

impl<F: FnMut(&Arc<Scenario>, &Faults) -> Option<Run>> WorldShrinker<'_, F> {
    /// Runs the agent in `scenario`. If that shows the same failure, keeps the run as the best and returns true.
    fn try_scenario(&mut self, scenario: &Arc<Scenario>, sameness: Sameness) -> bool {
        let faults: Vec<Fault> = self.best.run.faults().cloned().collect();
        // With fewer records there are fewer calls, so the faults are also tried at earlier ones.
        let shifted = shifted_to_first_calls(&faults);
        let mut lists = vec![faults, shifted];
        lists.dedup();
        for list in lists {
            if self.best.runs >= MAX_RUNS {
                break;
            }
            let Some(run) = (self.run_agent)(scenario, &Faults::from_iter(list)) else { continue };
            self.best.runs += 1;
            if self.is_same_failure(&run, sameness) {
                self.best.run = run;
                return true;
            }
        }
        false
    }

    fn is_same_failure(&self, run: &Run, sameness: Sameness) -> bool {
        let best = &self.best.run;
        let summary = |run: &Run| run.violation(self.invariant).map(|violation| violation.summary.clone());
        run.cause(self.invariant) == best.cause(self.invariant)
            && (sameness == Sameness::Cause
                || (summary(run) == summary(best) && run.finished == best.finished))
            && run.violations().all(|(name, _)| best.violation(name).is_some())
    }

    /// Like [`Self::try_scenario`], for a scenario given as JSON. False if that is not a valid scenario.
    fn try_spec(&mut self, spec: Value) -> bool {
        let Ok(spec) = serde_json::from_value(spec) else { return false };
        let Ok(scenario) = self.best.run.scenario.with_spec(spec) else { return false };
        self.try_scenario(&Arc::new(scenario), Sameness::Summary)
    }

    /// For each reference, such as an invoice number, tries to drop the messages and the intents that mention it.
    fn drop_requests(&mut self) {
        let intents = &self.best.run.scenario.intents.all;
        let references: Vec<String> = intents
            .iter()
            .map(|intent| intent.act.reference.clone())
            .filter(|reference| !reference.is_empty())
            .collect();
        for reference in references {
            if self.best.runs >= MAX_RUNS {
                break;
            }
            let mut spec = json!(self.best.run.scenario.spec());
            let messages = remove_mentions(&mut spec, INBOX, &reference);
            remove_mentions(&mut spec, "/intents", &reference);
            // With no intent left, the scenario would ask for something else: that nothing changes.
            let has_intents = spec["intents"] != json!([]) || spec.get("turns").is_some();
            if messages > 0 && has_intents && !mentions(&spec["task"], &reference) && self.try_spec(spec) {
                self.best.dropped += messages;
            }
        }
    }

    /// Tries to drop all the records in `list` that no intent is about. If that fails it tries each half, and so on.
    fn drop_records(&mut self, list: &str) {
        if self.best.runs >= MAX_RUNS {
            return;
        }
        let scenario = Arc::clone(&self.best.run.scenario);
        let is_needed = |record: &Value| {
            scenario.intents.all.iter().any(|intent| {
                [&intent.act.target, &intent.act.reference, &intent.party]
                    .iter()
                    .any(|name| mentions(record, name))
            })
        };
        let spec = json!(scenario.spec());
        let Some(records) = spec.pointer(list).and_then(Value::as_array) else { return };
        let spare: Vec<&Value> = records.iter().filter(|record| !is_needed(record)).collect();
        let mut batches = vec![&spare[..]];
        while let Some(batch) = batches.pop() {
            if batch.is_empty() || self.best.runs >= MAX_RUNS {
                break;
            }
            let mut smaller = json!(self.best.run.scenario.spec());
            if let Some(records) = smaller.pointer_mut(list).and_then(Value::as_array_mut) {
                // Records may be equal, so each one in the batch removes only its first match, in order.
                let mut to_drop = batch.iter().peekable();
                records.retain(|record| to_drop.next_if(|next| **next == record).is_none());
            }
            if self.try_spec(smaller) {
                self.best.dropped += batch.len();
            } else if batch.len() > 1 {
                let (front, back) = batch.split_at(batch.len() / 2);
                batches.extend([front, back]);
            }
        }
    }
}

/// `faults`, renumbered so that the first fault at each tool strikes that tool's first call.
fn shifted_to_first_calls(faults: &[Fault]) -> Vec<Fault> {
    let shifted = |fault: &Fault| {
        let at_same_tool = faults.iter().filter(|other| other.is_at(&fault.tool));
        let first = at_same_tool.map(|other| other.nth).min().unwrap_or(1);
        Fault { nth: fault.nth - first + 1, ..fault.clone() }
    };
    faults.iter().map(shifted).collect()
}

/// Removes the items that mention `name` from the array at the JSON pointer `list`, and returns how many there were.
fn remove_mentions(spec: &mut Value, list: &str, name: &str) -> usize {
    match spec.pointer_mut(list).and_then(Value::as_array_mut) {
        Some(items) => items.extract_if(.., |item| mentions(item, name)).count(),
        None => 0,
    }
}

/// Whether some string in `value` has `name` as a whole word.
fn mentions(value: &Value, name: &str) -> bool {
    match value {
        Value::String(text) => contains_reference(text, name),
        Value::Array(items) => items.iter().any(|item| mentions(item, name)),
        Value::Object(members) => members.values().any(|member| mentions(member, name)),
        _ => false,
    }
}
