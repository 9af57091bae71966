//! The guard: it holds an agent to a plan.
//!
//! It knows nothing of simulation, sockets or the wall clock, so the same code runs in tests and in
//! production. Deciding changes nothing: it returns rows for the trail, and the guard's whole state is those
//! rows, applied in order. The program that hosts the guard writes the rows before it acts on them, and
//! applies them again after a restart.

mod action;
mod approvals;
mod arguments;
mod authorize;
mod block;
mod bounds;
mod built_in;
mod call;
mod decide;
mod egress;
mod enforcer;
mod mcp_reads;
mod model_calls;
mod orders;
mod plan;
mod protections;
mod row;
mod state;
mod status;
mod user;
mod written_numbers;

use std::sync::Arc;

pub use action::{Action, Gate, RAISE_CEILING};
pub use approvals::Approval;
pub use arguments::differs_only_in_case;
pub use block::Bound;
pub use built_in::BuiltInGuard;
pub use call::{Call, Caller};
pub use enforcer::{Enforcer, EnforcerError, GuardAnswer, GuardMessage};
pub use mcp_reads::McpRead;
pub use orders::{ApprovalSubject, CONFIRM, GuardOrder};
pub use plan::{Capability, DataClass, Freeze, Grant, Person, Plan, PlanSpec, ToolRule};
pub use protections::{
    Finding, Intervention, LoopDetector, Protections, Scan, Silence, SimilarReasoning, redact,
};
pub use row::{GuardRow, GuardRowKind, RowHeader, append_opening_row};
pub use state::GuardState;
pub use status::GuardStatus;
pub use user::User;

/// The policy engine: a plan, and the state of one agent under it. Its `decide_` methods return rows and
/// change nothing. Only [`Guard::apply`] changes the state.
#[derive(Clone)]
pub struct Guard {
    plan: Arc<Plan>,
    state: GuardState,
}

impl Guard {
    /// A guard under which nothing has happened yet.
    pub fn new(plan: &Arc<Plan>) -> Self {
        Self::with_state(plan, GuardState::default())
    }

    /// A guard that goes on from a `state` that was saved.
    pub fn with_state(plan: &Arc<Plan>, state: GuardState) -> Self {
        Self { plan: Arc::clone(plan), state }
    }

    /// Its state, to be saved.
    pub fn state(&self) -> &GuardState {
        &self.state
    }

    /// False once another guard has adopted a different plan for the agent.
    pub fn is_plan_current(&self) -> bool {
        self.state.plan.is_none_or(|latest| latest == self.plan.digest())
    }

    /// The plan in force.
    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    /// Updates the state with a row that is safely in the trail, whether this guard made it or another that
    /// shares the trail.
    pub fn apply(&mut self, row: &GuardRow) {
        self.state.apply(row, &self.plan);
    }
}
