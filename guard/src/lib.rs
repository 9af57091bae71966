//! The guard: it holds an agent to a plan.
//!
//! It knows nothing of simulation, sockets or the wall clock, so the same code runs in tests and in
//! production. Deciding changes nothing: it yields entries for the trail, and the guard's whole state is
//! those entries, applied in order. A host writes them before it acts, and after a restart applies them again.

mod action;
mod block;
mod bounds;
mod call;
mod decide;
mod egress;
mod enforcer;
mod entry;
mod models;
mod orders;
mod plan;
mod protections;
mod standing;
mod state;

use std::sync::Arc;

pub use action::{Action, Gate, RAISE_CEILING};
pub use block::Bound;
pub use call::{Call, Caller};
pub use enforcer::{BuiltInGuard, Enforcer, GuardAnswer, GuardMessage};
pub use entry::{GuardRow, GuardRowKind};
pub use orders::{ApprovalSubject, CONFIRM, GuardOrder};
pub use plan::{Capability, DataClass, Grant, Person, Plan, PlanSpec, ToolRule};
pub use protections::{
    Finding, Intervention, LoopDetector, Protections, Scan, Silence, SimilarReasoning, redact,
};
pub use state::{Approval, GuardStatus};

/// One plan, and all that has happened under it.
#[derive(Clone)]
pub struct Guard {
    plan: Arc<Plan>,
    state: state::GuardState,
}

impl Guard {
    /// A guard under which nothing has happened yet.
    pub fn new(plan: &Arc<Plan>) -> Self {
        Self { plan: Arc::clone(plan), state: state::GuardState::default() }
    }

    /// The plan in force.
    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    /// Takes in an entry that is safely in the trail, whether this guard made it or another that shares the trail.
    pub fn apply(&mut self, entry: &GuardRow) {
        self.state.apply(entry, &self.plan);
    }
}
