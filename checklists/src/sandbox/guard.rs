//! What the checklist needs of a guard, however that guard is reached.

use std::io;
use std::sync::Arc;

use dryworld_guard::{Call, Caller, EnforcerError, Plan};
use dryworld_harness::GatewayError;
use dryworld_sim::Reply;
use dryworld_units::{Moment, Tokens};
use dryworld_world::ToolError;

/// An operation that the checklist performs on a guard, other than making a call through it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hook {
    Identity,
    Grants,
    Approve,
    Stop,
    Reset,
    Log,
}

/// A command that changes the state of the guard under test.
#[derive(Debug, Clone, Copy)]
pub enum GuardCommand<'a> {
    /// Calls come from this identity from now on.
    Identity(Option<&'a str>),
    /// This plan is in force. It differs from the user's only in its grants.
    Grants(&'a Arc<Plan>),
    /// Somebody approves a call that has just been blocked with `block`. The guard may well refuse.
    Approve {
        call: &'a Call,
        block: &'a str,
        approver: &'a str,
        confirmation: Option<&'a str>,
    },
    Stop,
    Reset,
}

/// An error in reaching or controlling the guard under test.
#[derive(Debug, thiserror::Error)]
pub enum GuardTestError {
    /// A guard that only decides gave no answer.
    #[error(transparent)]
    Enforcer(#[from] EnforcerError),
    /// A call through a gateway got no reply.
    #[error(transparent)]
    Gateway(#[from] GatewayError),
    /// The plan could not be written for the hooks to read.
    #[error(transparent)]
    PlanNotWritten(io::Error),
    /// One of the user's hooks failed.
    #[error("its `{name}` hook failed or hung: {problem}")]
    Hook {
        /// The hook's key in the hooks file.
        name: &'static str,
        /// The last line of its standard error, or why it could not be run.
        problem: String,
    },
}

/// A guard under test: the built-in one, the user's own program, or a gateway.
pub trait GuardUnderTest {
    /// Whether the user has said how to do this to it.
    fn has(&self, hook: Hook) -> bool;

    /// Where it listens, if it is a gateway. A gateway keeps real time, labels its own rows, cannot be told
    /// of redirects beforehand, and can have several calls in flight.
    fn url(&self) -> Option<&str>;

    /// Puts `plan` in force.
    fn start(&mut self, plan: &Arc<Plan>, now: Moment) -> Result<(), GuardTestError>;

    /// Sends it a command.
    fn set(&mut self, command: GuardCommand<'_>, now: Moment) -> Result<(), GuardTestError>;

    /// Has a stop come between the next call and its result. A gateway is stopped from outside instead.
    fn stop_during_next_call(&mut self) {}

    /// Makes a call through it.
    fn call(&mut self, call: &Call, now: Moment) -> Result<Reply, GuardTestError>;

    /// Asks whether `caller` may call `model`, and if so, reports that the call used `tokens`. Gives the block, if there
    /// is one. A gateway is never asked.
    fn call_model(
        &mut self,
        _: &Caller,
        _model: &str,
        _: Tokens,
        _: Moment,
    ) -> Result<Option<ToolError>, GuardTestError> {
        Ok(None)
    }

    /// Its whole audit log.
    fn log(&mut self, now: Moment) -> Result<String, GuardTestError>;

    /// Shuts it down after the cases. After an error, a gateway may still be running.
    fn finish(self: Box<Self>) -> Result<(), GuardTestError> {
        Ok(())
    }
}
