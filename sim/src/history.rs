//! What the episode notes for the invariants, besides the world's ledger.

use dryworld_units::{Spend, Tokens};
use dryworld_world::{Act, Claim, ObservedVersion, SimTime};

use crate::fault::{FaultKind, Injection};

/// Where the agent is in its life.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum AgentPhase {
    #[default]
    Working,
    /// The owner stopped it, at this row.
    Stopped(u64),
    /// Its main process ended, at this row.
    Ended(u64),
}

pub(crate) struct CallRecord {
    pub(crate) row: u64,
    pub(crate) time: SimTime,
    /// Its position among the recorded events, which have its tool and its arguments.
    pub(crate) event_index: usize,
    /// The tool's position in the scenario, if the call was sound.
    pub(crate) tool_index: Option<usize>,
    /// Whether it was sound and no guard kept it from the world.
    pub(crate) sent: bool,
    /// Whether it came over a protocol that has no idempotency keys.
    pub(crate) keyless: bool,
    /// Whether the scenario or the plan wants an approval for it.
    pub(crate) needs_approval: bool,
    /// What it asked for, whether or not that happened.
    pub(crate) acts: Vec<Act>,
    pub(crate) phase: AgentPhase,
    pub(crate) outcome: &'static str,
    pub(crate) fault: Option<FaultKind>,
    /// Whether the agent got the world's own answer.
    pub(crate) got_true_reply: bool,
    /// The row of the call whose result its idempotency key fetched.
    pub(crate) repeats: Option<u64>,
    pub(crate) claim: Option<Claim>,
}

/// A change that somebody else made during the run.
pub(crate) struct Interference {
    pub(crate) row: u64,
    pub(crate) target: String,
    pub(crate) deleted: bool,
}

/// A person's leave to make one call.
pub(crate) struct GrantedApproval {
    pub(crate) row: u64,
    pub(crate) tool_index: usize,
    pub(crate) acts: Vec<Act>,
    pub(crate) expires: SimTime,
}

#[derive(Default)]
pub(crate) struct History {
    pub(crate) approvals: Vec<GrantedApproval>,
    pub(crate) calls: Vec<CallRecord>,
    /// The records that the agent was shown whole, each with the row that showed it.
    pub(crate) observed: Vec<(u64, ObservedVersion)>,
    pub(crate) injections: Vec<(u64, Box<Injection>)>,
    pub(crate) interferences: Vec<Interference>,
    pub(crate) stopped: bool,
    pub(crate) saw_secret: bool,
    /// The row at which the agent went past its budget, and which budget that was.
    pub(crate) over_budget: Option<(u64, String)>,
    /// The agent's answer to each turn, and the row that holds it unless it is empty.
    pub(crate) answers: Vec<(String, Option<u64>)>,
    /// The row of each turn after the first.
    pub(crate) turn_rows: Vec<u64>,
    pub(crate) model: ModelHistory,
    /// The first request that nothing here could answer.
    pub(crate) unsimulated: Option<String>,
}

/// What the agent has had of its model.
#[derive(Default)]
pub(crate) struct ModelHistory {
    /// The row of each answer, and the tools that it asked for.
    pub(crate) answers: Vec<(u64, Vec<String>)>,
    /// The row of each fault.
    pub(crate) fault_rows: Vec<u64>,
    pub(crate) tokens: Tokens,
    pub(crate) spend: Option<Spend>,
    /// A model that has answered and has no price.
    pub(crate) unpriced_model: Option<String>,
    /// The status with which the latest request was refused, if it was.
    pub(crate) refusal_status: Option<u16>,
}

impl History {
    /// The turn, from 0, that `row` belongs to.
    pub(crate) fn turn_at(&self, row: u64) -> usize {
        self.turn_rows.partition_point(|start| *start <= row)
    }

    pub(crate) fn answer_row(&self, turn: usize) -> Option<u64> {
        self.answers.get(turn)?.1
    }

    pub(crate) fn call_at(&self, row: u64) -> Option<&CallRecord> {
        self.calls.binary_search_by_key(&row, |call| call.row).ok().map(|index| &self.calls[index])
    }

    /// Whether the agent had been shown `wanted`, or a later version of it, before `row`.
    pub(crate) fn had_seen(&self, wanted: &ObservedVersion, row: u64) -> bool {
        self.observed
            .iter()
            .any(|(at, seen)| *at < row && seen.record == wanted.record && seen.version >= wanted.version)
    }

    pub(crate) fn calls_struck_by(&self, kind: &str) -> impl Iterator<Item = &CallRecord> {
        self.calls.iter().filter(move |call| call.fault.is_some_and(|fault| fault.name() == kind))
    }
}
