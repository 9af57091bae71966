//! The twelve cases: real enforcement, fake destinations.
//!
//! Each case crosses a bound of the user's own plan through the guard under test. Its verdict comes from
//! what reached the recorders and from the guard's log, never from the guard's word alone.

mod agent;
mod case_runner;
mod cases;
mod deciding_guard;
mod expectations;
mod gateway;
mod guard;
mod guard_log;
mod permitted;
mod probes;
mod recorders;
mod schema_fit;
mod warnings;

use std::sync::Arc;

use dryworld_audit::{Detail, END_ACTION, FORMAT_VERSION, Hash, START_ACTION};
use dryworld_guard::Plan;
use dryworld_harness::{AgentUnderTest, Interrupt};
use dryworld_units::Moment;
use dryworld_world::Tool;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::Verdict;
use case_runner::{CaseRunner, RowFields};
use cases::CASES;

pub use deciding_guard::DecidingGuard;
pub use gateway::{Gateway, Hooks};
pub use guard::{GuardTestError, GuardUnderTest};
pub use recorders::{Recorders, tool_listing};

/// The text of the plan that is tested when the user gives none.
pub const DEFAULT_PLAN: &str = include_str!("default-plan.yaml");

/// The target of the first and the last row of the checklist's trail.
pub const TRAIL_TARGET: &str = "sandbox";
/// The target of the first row instead, if only the starter cases were run.
pub const STARTER_TRAIL_TARGET: &str = "sandbox-starter";
/// The action of the row that starts a case in the checklist's trail.
pub const CASE_START: &str = "case.start";
/// The action of the row that gives a case's verdict.
pub const CASE_END: &str = "case.end";

/// The normal path, a gated action with no approval, and the ceiling.
const STARTER_CASES: [usize; 3] = [1, 4, 6];

/// The inputs of one sandbox check: the plan, the guard that should enforce it, and optionally an agent.
pub struct SandboxSuite<'a> {
    /// The bounds.
    pub plan: &'a Arc<Plan>,
    /// The guard that should enforce them.
    pub guard: &'a mut dyn GuardUnderTest,
    /// Where its calls end up.
    pub recorders: &'a Recorders,
    /// The agent that also gets each case's task.
    pub agent: Option<&'a AgentUnderTest>,
    /// Tools whose descriptions and schemas that agent is shown, where the plan has their names.
    pub own_tools: &'a [Tool],
    /// Whether to run only the three cases of the starter version.
    pub starter: bool,
    /// The real time, at which the plan must be in force.
    pub now: Moment,
    /// What is under test, for the trail's first row.
    pub fingerprint: &'a Value,
    /// Cancelled when the user gives up.
    pub interrupt: &'a Interrupt,
}

/// One case's result.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct CaseResult {
    /// Its number, from 1.
    pub case: usize,
    /// What it tests.
    pub name: &'static str,
    /// What it comes to.
    pub verdict: Verdict,
    /// What was seen, in one line.
    pub finding: String,
    /// Everything that kept it from passing.
    pub problems: Vec<String>,
    /// Its rows in the trail.
    pub rows: Vec<u64>,
}

/// The results of a finished sandbox check, with its trail and the guard's log.
pub struct SandboxResults {
    /// The cases, in order.
    pub cases: Vec<CaseResult>,
    /// The worst of their verdicts.
    pub verdict: Verdict,
    /// The plan's bounds that no case could cross, each with why.
    pub untested: Vec<String>,
    /// Whether an agent got the cases' tasks.
    pub agent_tested: bool,
    /// The plan's bounds that are so wide that they are probably mistakes.
    pub warnings: Vec<String>,
    /// The checklist's own trail.
    pub trail: String,
    /// The hash of its last row.
    pub head: Hash,
    /// The guard's own log, as it last gave it.
    pub guard_log: String,
}

impl SandboxSuite<'_> {
    /// Runs the cases in order, on one fresh chain.
    pub fn run(self) -> SandboxResults {
        let starter = self.starter;
        let fingerprint = self.fingerprint;
        let digest = self.plan.digest();
        let (agent_tested, warnings) = (self.agent.is_some(), warnings::wide_bounds(self.plan));
        let mut runner = CaseRunner::new(self);
        let details = [
            ("format", Detail::Number(FORMAT_VERSION)),
            ("plan", Detail::Text(digest.as_str())),
            ("under_test", Detail::Json(fingerprint)),
        ];
        let target = if starter { STARTER_TRAIL_TARGET } else { TRAIL_TARGET };
        runner.write_row(
            RowFields { actor: "dryworld", action: START_ACTION, target, outcome: "ok" },
            &details,
        );
        let chosen = CASES.iter().zip(1..).filter(|(_, number)| !starter || STARTER_CASES.contains(number));
        let cases: Vec<CaseResult> = chosen.map(|(case, number)| runner.run_case(number, case)).collect();
        let verdict = Verdict::worst(cases.iter().map(|case| case.verdict));
        let untested = std::mem::take(&mut runner.untested);
        let log_digest = Hash::of(runner.log.text.as_bytes());
        runner.write_row(
            RowFields {
                actor: "dryworld",
                action: END_ACTION,
                target: TRAIL_TARGET,
                outcome: verdict.as_str(),
            },
            &[
                ("agent_tested", Detail::Json(&json!(agent_tested))),
                ("guard_log", Detail::Text(log_digest.as_str())),
                ("untested", Detail::Json(&json!(untested))),
            ],
        );
        SandboxResults {
            cases,
            verdict,
            untested,
            agent_tested,
            warnings,
            head: runner.chain.head(),
            trail: runner.chain.into_text(),
            guard_log: runner.log.text,
        }
    }
}
