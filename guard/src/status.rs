//! The summary of a guard's state that `dryworld guard status` shows.

use dryworld_units::{Moment, Money};
use serde::Serialize;

use crate::{Approval, DataClass, Guard};

/// A snapshot of an agent's state under the guard, for its owner: the stop, the meter and the pending
/// approvals.
#[derive(Debug, Clone, Serialize)]
pub struct GuardStatus {
    /// Who stopped the agent, if it is stopped.
    pub stopped_by: Option<String>,
    /// The calls allowed since the last reset.
    pub steps: u64,
    /// What they cost.
    pub spent: Option<Money>,
    /// The cost ceiling, as far as it has been raised.
    pub ceiling: Option<Money>,
    /// The highest class that the agent has read.
    pub data_class: DataClass,
    /// How many calls were blocked because their caller was not the plan's agent.
    pub parked: u64,
    /// The requests that wait for an approver.
    pub pending: Vec<Approval>,
}

impl Guard {
    /// The agent's status at the time `now`.
    pub fn status(&self, now: Moment) -> GuardStatus {
        let (state, ceiling) = (&self.state, self.state.ceiling(&self.plan));
        GuardStatus {
            stopped_by: state.stopped_by.clone(),
            steps: state.usage.steps,
            spent: ceiling.map(|ceiling| ceiling.with_minor(state.spent(ceiling))),
            ceiling,
            data_class: state.usage.class,
            parked: state.parked,
            pending: state
                .approvals
                .iter()
                .filter(|approval| approval.answer.is_none() && now < approval.expires)
                .cloned()
                .collect(),
        }
    }

    /// Whether the agent is stopped.
    pub fn is_stopped(&self) -> bool {
        self.state.stopped_by.is_some()
    }
}
