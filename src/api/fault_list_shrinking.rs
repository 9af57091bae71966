//! How proptest shrinks a [`FaultList`].
//!
//! Shrinking a generated fault's numbers would move it to another tool. So once the list has been run, its faults are shrunk
//! by name: each is left out, or made an earlier call, a plainer variant or a simpler kind at the same tool.

use dryworld_sim::{Fault, Scenario, Schedule};
use proptest::prelude::{BoxedStrategy, Strategy};
use proptest::strategy::{NewTree, ValueTree};
use proptest::test_runner::TestRunner;

use super::FaultList;
use super::fault_list::ListedFault;

/// A strategy that generates what the inner one does, and shrinks it by name.
#[derive(Debug)]
pub(super) struct ShrinkingByName(pub(super) BoxedStrategy<FaultList>);

impl Strategy for ShrinkingByName {
    type Tree = FaultListTree;
    type Value = FaultList;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        Ok(FaultListTree { failing: self.0.new_tree(runner)?.current(), candidate: None, untried: None })
    }
}

/// The state of shrinking one list.
pub(super) struct FaultListTree {
    /// The simplest list that is known to fail.
    failing: FaultList,
    /// The simpler list that is being tested, if any.
    candidate: Option<FaultList>,
    /// The other lists that are simpler than `failing`. They are made only when they are first needed.
    untried: Option<std::vec::IntoIter<FaultList>>,
}

impl ValueTree for FaultListTree {
    type Value = FaultList;

    fn current(&self) -> FaultList {
        self.candidate.as_ref().unwrap_or(&self.failing).clone()
    }

    /// The current list has failed.
    fn simplify(&mut self) -> bool {
        if let Some(failed) = self.candidate.take() {
            self.failing = failed;
            self.untried = None;
        }
        self.candidate = self.untried.get_or_insert_with(|| simpler_lists(&self.failing).into_iter()).next();
        self.candidate.is_some()
    }

    /// The current list has passed. After the last candidate, this goes back to the list that failed.
    fn complicate(&mut self) -> bool {
        let had_candidate = self.candidate.is_some();
        self.candidate = self.untried.as_mut().and_then(Iterator::next);
        had_candidate
    }
}

fn simpler_lists(list: &FaultList) -> Vec<FaultList> {
    let mut simpler = Vec::new();
    for index in 0..list.faults.len() {
        let mut faults = list.faults.clone();
        faults.remove(index);
        simpler.push(list.with_faults(faults));
    }
    let Some(scenario) = list.last_scenario() else { return simpler };
    let named: Vec<Fault> = list.faults.iter().filter_map(|fault| fault.in_scenario(&scenario)).collect();
    let as_list = |faults: Vec<Fault>| list.with_faults(faults.into_iter().map(ListedFault::Named).collect());
    for (index, fault) in named.iter().enumerate() {
        // A fault at a later call may need the earlier ones only to be reached.
        if named.len() > 1 {
            simpler.push(as_list(vec![at_call(fault, 1)]));
        }
        for replacement in simpler_faults(fault, &scenario) {
            let mut faults = named.clone();
            faults[index] = replacement;
            simpler.push(as_list(faults));
        }
    }
    simpler
}

fn simpler_faults(fault: &Fault, scenario: &Scenario) -> Vec<Fault> {
    let mut simpler: Vec<Fault> = (1..fault.nth()).map(|nth| at_call(fault, nth)).collect();
    for kind in Schedule::V1.kinds().iter() {
        let is_simpler = kind < fault.kind() || (kind == fault.kind() && fault.variant().is_some());
        if is_simpler && kind.likely_targets(scenario).contains(&fault.tool()) {
            simpler.push(Fault::new(kind, fault.tool(), fault.nth(), None));
        }
    }
    simpler
}

fn at_call(fault: &Fault, nth: u32) -> Fault {
    Fault::new(fault.kind(), fault.tool(), nth, fault.variant().map(str::to_owned))
}
