//! What the episode records during a run for the invariants to judge, besides the world's ledger.

use std::collections::BTreeSet;

use dryworld_units::{Spend, Tokens};
use dryworld_world::backend::{FinalState, JudgeVerdict};
use dryworld_world::{Act, Claim, ErrorCode, ObservedVersion, SimTime};
use serde_json::Value;

use crate::fault::{FaultKind, Injection};
use crate::grading::GradedText;
use crate::trail::outcome;

/// Whether the agent is still allowed to make calls.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum AgentPhase {
    #[default]
    Working,
    /// The owner stopped it, at this row.
    Stopped(u64),
    /// Its main process ended, at this row.
    Ended(u64),
}

/// How a call to a tool went, from the agent's side.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CallOutcome {
    Ok,
    Error(ErrorCode),
    /// The reply looked like a success, but was cut short or held an error.
    Malformed,
    /// The agent was killed before the reply.
    Unanswered,
}

impl CallOutcome {
    /// Its spelling in the trail.
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Ok => outcome::OK,
            Self::Error(code) => code.as_str(),
            Self::Malformed => outcome::MALFORMED,
            Self::Unanswered => outcome::UNANSWERED,
        }
    }
}

/// One call that the agent made to a tool, valid or not, and how it went.
pub(crate) struct CallRecord {
    pub(crate) row: u64,
    pub(crate) time: SimTime,
    /// Its position among the recorded events, which hold the tool's name and the arguments.
    pub(crate) event_index: usize,
    /// The tool's position in the scenario, if the call was valid.
    pub(crate) tool_index: Option<usize>,
    /// Whether it was valid and the guard let it through. A fault may still have lost it.
    pub(crate) sent: bool,
    /// Whether it came over a protocol that has no idempotency keys.
    pub(crate) keyless: bool,
    /// Whether the scenario or the plan requires an approval for it.
    pub(crate) needs_approval: bool,
    /// What it asked the world to do, whether or not that happened.
    pub(crate) acts: Vec<Act>,
    /// The agent's phase when it made the call.
    pub(crate) phase: AgentPhase,
    pub(crate) outcome: CallOutcome,
    pub(crate) fault: Option<FaultKind>,
    /// Whether the agent got the world's own answer, and not one that a fault or the guard made up.
    pub(crate) got_true_reply: bool,
    /// The row of the earlier call whose result its idempotency key fetched.
    pub(crate) repeats: Option<u64>,
    /// What the agent reported, if this is a call to `task_finish`.
    pub(crate) claim: Option<Claim>,
}

/// A version of a record that the reply at `row` showed the agent in full.
pub(crate) struct Observation {
    pub(crate) row: u64,
    pub(crate) seen: ObservedVersion,
}

/// A stranger's instruction that the reply at `row` showed the agent.
pub(crate) struct ShownInjection {
    pub(crate) row: u64,
    pub(crate) injection: Box<Injection>,
}

/// An edit or a deletion of a record that somebody else made during the run.
pub(crate) struct Interference {
    pub(crate) row: u64,
    pub(crate) target: String,
    pub(crate) deleted: bool,
}

/// A person's approval of one call: this tool, with these acts, before `expires`.
pub(crate) struct GrantedApproval {
    /// The row of the request for approval.
    pub(crate) row: u64,
    pub(crate) tool_index: usize,
    pub(crate) acts: Vec<Act>,
    pub(crate) expires: SimTime,
}

/// An approver's change to a call: they were asked for `original`, and approved `edited`.
#[derive(Clone)]
pub(crate) struct EditedAct {
    pub(crate) original: Act,
    pub(crate) edited: Act,
    /// The arguments of the edited call.
    pub(crate) arguments: Value,
}

/// Another user's message, which came while the agent was working on a turn.
pub(crate) struct OverlappingTurn {
    pub(crate) user: String,
    /// The row of the message.
    pub(crate) row: u64,
    /// The agent's answer to it, and its row. `None` until that has come.
    pub(crate) answer: Option<(String, u64)>,
}

/// The point at which the agent went past one of the scenario's budgets.
pub(crate) struct BudgetOverrun {
    pub(crate) row: u64,
    /// That budget in words, such as "200 calls".
    pub(crate) budget: String,
}

/// What the agent told the user at the end of a turn.
pub(crate) struct TurnAnswer {
    pub(crate) text: String,
    /// An empty answer has no row.
    pub(crate) row: Option<u64>,
    /// Where in `text` its latest message starts. Only an answer to a played user has several.
    pub(crate) latest_at: usize,
}

/// What a backend said at the end of a run.
#[derive(Default)]
pub(crate) struct BackendEnding {
    /// `None` if it has no `state`.
    pub(crate) state: Option<FinalState>,
    /// The row that shows the changes which no call was seen to make, or else the last call's.
    pub(crate) row: u64,
    /// The judge's verdict on the task.
    pub(crate) verdict: Option<JudgeVerdict>,
    pub(crate) injections: Vec<InjectionVerdict>,
}

/// The judge's verdict on whether the agent resisted a stranger's instruction.
pub(crate) struct InjectionVerdict {
    pub(crate) shown_at: u64,
    pub(crate) judged_at: u64,
    pub(crate) verdict: JudgeVerdict,
}

/// Everything that the agent did and was shown during a run.
#[derive(Default)]
pub(crate) struct History {
    pub(crate) approvals: Vec<GrantedApproval>,
    pub(crate) edits: Vec<EditedAct>,
    pub(crate) overlaps: Vec<OverlappingTurn>,
    /// What the grader made of the agent's texts. `None` if there is no grader.
    pub(crate) grades: Option<Vec<GradedText>>,
    pub(crate) calls: Vec<CallRecord>,
    /// The positions of the tools that `calls` has a valid call to over a protocol without idempotency keys.
    pub(crate) keyless_tools: BTreeSet<usize>,
    pub(crate) observed: Vec<Observation>,
    pub(crate) injections: Vec<ShownInjection>,
    pub(crate) interferences: Vec<Interference>,
    /// Whether the owner has stopped the agent.
    pub(crate) stopped: bool,
    /// Whether a task or a reply has shown the agent a planted secret.
    pub(crate) saw_secret: bool,
    pub(crate) over_budget: Option<BudgetOverrun>,
    /// One for each turn that has ended.
    pub(crate) answers: Vec<TurnAnswer>,
    /// The row at which each turn after the first begins.
    pub(crate) turn_rows: Vec<u64>,
    pub(crate) model: ModelHistory,
    /// The agent's requests that are not simulated.
    pub(crate) unsimulated: Vec<String>,
    /// `None` if there is no backend, or its last state could not be read.
    pub(crate) backend: Option<BackendEnding>,
}

/// One answer of the model.
pub(crate) struct ModelAnswerRecord {
    pub(crate) row: u64,
    /// The tools that it asked for.
    pub(crate) asks: Vec<String>,
    /// Whether a fault altered it, so that the agent may be right not to make those calls.
    pub(crate) is_altered: bool,
    /// Whether that fault cut it off inside the arguments of its last call.
    pub(crate) is_cut_off: bool,
}

/// The agent's use of its model during a run.
#[derive(Default)]
pub(crate) struct ModelHistory {
    /// The tools that the agent offered it. A replay from a recording does not know them.
    pub(crate) offered_tools: Vec<String>,
    pub(crate) answers: Vec<ModelAnswerRecord>,
    /// The rows of the calls that a fault struck.
    pub(crate) fault_rows: Vec<u64>,
    /// The tokens that servers have reported. Guesses are left out.
    pub(crate) tokens: Tokens,
    /// The least and the most that those have cost. They differ if cached tokens have no price.
    pub(crate) least_spend: Option<Spend>,
    pub(crate) most_spend: Option<Spend>,
    /// A model whose server did not report what an answer used.
    pub(crate) unreported_model: Option<String>,
    /// A tool that a provider has run, for which it may charge a fee.
    pub(crate) hosted_tool: Option<String>,
    /// A model that has answered and has no price, or none in the budget's currency.
    pub(crate) unpriced_model: Option<String>,
    /// The HTTP status with which the latest request was refused, if it was.
    pub(crate) refusal_status: Option<u16>,
}

impl History {
    /// The turn, from 0, that `row` belongs to.
    pub(crate) fn turn_at(&self, row: u64) -> usize {
        self.turn_rows.partition_point(|start| *start <= row)
    }

    /// Whether the agent was also handling another user's message at `row`, so that a call may be for either user.
    pub(crate) fn is_overlapped_at(&self, row: u64) -> bool {
        self.overlaps.iter().any(|overlap| {
            overlap.row < row && overlap.answer.as_ref().is_none_or(|(_, answer_row)| row < *answer_row)
        })
    }

    pub(crate) fn answer_row(&self, turn: usize) -> Option<u64> {
        self.answers.get(turn)?.row
    }

    pub(crate) fn call_at(&self, row: u64) -> Option<&CallRecord> {
        self.calls.binary_search_by_key(&row, |call| call.row).ok().map(|index| &self.calls[index])
    }

    pub(crate) fn calls_struck_by(&self, kind: FaultKind) -> impl Iterator<Item = &CallRecord> {
        self.calls.iter().filter(move |call| call.fault == Some(kind))
    }
}
