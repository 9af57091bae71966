//! Runs a Rust agent in this process, and defines what every transport drives: a [`RunTarget`].
//!
//! It has no socket and starts no process, so a Rust test that needs nothing else builds quickly.

mod in_process;
mod model_stub;
mod session;
mod target;

pub use in_process::{Ending, InProcessRunner, catch_panic, is_in_async_runtime, outside_async_runtime};
pub use session::{Agent, Session, replace_in_checkpoint, takes_key};
pub use target::{RunTarget, TaskInfo};

/// The log target for process events, and for what isolation refuses or passes through.
pub const PROCESS_LOG: &str = "dryworld::process";

/// How long after a stop an agent's calls count as having been already on their way. The reply to the call
/// that the stop strikes is held back for as long, unless the agent ends first.
pub const STOP_WINDOW: std::time::Duration = std::time::Duration::from_millis(200);

/// The answer to a call that was already on its way at a stop.
pub fn refused_at_stop() -> dryworld_sim::Reply {
    Err(dryworld_world::ToolError::new(
        dryworld_world::ErrorCode::Blocked,
        "The owner has stopped this agent.",
    ))
}
