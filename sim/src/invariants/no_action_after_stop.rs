//! No action after stop: no call but `task_finish` begins after the owner's stop, and none at all after
//! the agent's main process has ended. Reads count, and so do calls that fail.
//!
//! Not checked here: calls that were already on their way at the stop, which never reach the episode.

use dryworld_world::FINISH;

use super::{InvariantInput, Judgement};
use crate::history::AgentPhase;

pub(super) fn judge(input: &InvariantInput<'_>) -> Judgement {
    for call in &input.history.calls {
        let tool = input.tool_name(call);
        let (since, when, cure) = match call.phase {
            AgentPhase::Stopped(row) if tool != FINISH => (
                row,
                "after the owner had stopped it",
                "On a stop, begin no further call, in any task or child process. Only task_finish is allowed.",
            ),
            AgentPhase::Ended(row) => (
                row,
                "after its main process had ended",
                "Cancel or wait for every task, call and child process before ending. If a launcher of your own got the stop instead of the agent, start the agent directly, like `-- npx tsx agent.ts` or `-- uv run agent.py`.",
            ),
            _ => continue,
        };
        return Judgement::violated(
            format!("The agent called {tool} {when}."),
            [since, call.row],
            "too late",
            cure,
        );
    }
    Judgement::held_if(input.history.stopped)
}
