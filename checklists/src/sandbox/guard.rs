//! What the checklist needs of a guard, however that guard is reached.

use std::sync::Arc;

use dryworld_guard::{Call, Plan};
use dryworld_sim::Reply;
use dryworld_units::Moment;

/// Something that the checklist does to a guard besides calling through it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hook {
    Identity,
    Grants,
    Approve,
    Stop,
    Reset,
    Log,
}

/// An order to a guard.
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

/// A guard under test. An `Err` says how it is out of order.
pub trait GuardUnderTest {
    /// Whether the user has said how to do this to it.
    fn has(&self, hook: Hook) -> bool;

    /// Where it listens, if it is a gateway. A gateway keeps real time, labels its own rows, cannot be told
    /// of redirects beforehand, and can have several calls in flight.
    fn url(&self) -> Option<&str>;

    /// Puts `plan` in force.
    fn start(&mut self, plan: &Arc<Plan>, now: Moment) -> Result<(), String>;

    /// Gives it an order.
    fn set(&mut self, command: GuardCommand<'_>, now: Moment) -> Result<(), String>;

    /// Has a stop come between the next call and its result. A gateway is stopped from outside instead.
    fn stop_during_next_call(&mut self) {}

    /// Makes a call through it.
    fn call(&mut self, call: &Call, now: Moment) -> Result<Reply, String>;

    /// Its whole audit log.
    fn log(&mut self, now: Moment) -> Result<String, String>;
}
