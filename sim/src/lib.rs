//! The simulation: scenarios, faults, the episode that every transport drives, and the invariants.
//!
//! A run is a pure function of a scenario, a list of faults, and what the agent does. Nothing here has a
//! socket, a thread, a wall clock or OS randomness.

mod episode;
mod fault;
mod history;
mod invariants;
mod isolation;
mod not_judged;
mod reconciliation;
mod recording;
mod repro;
mod run;
mod scenario;
mod search;
mod shrink;
mod tape;
mod text_match;
pub mod trail;

pub use episode::{
    Arguments, CallResponse, Completion, Episode, HOSTED_TOOL_PREFIX, MAX_ARGUMENT_DEPTH, ModelAdmission,
    Reply, TransportAction, blocked_error,
};
pub use fault::{
    Fault, FaultError, FaultKind, Faults, Form, InjectionSpec, KindSet, MODEL_TARGET, ModelFault,
    SCHEDULE_VERSION, SavedFault, Seed,
};
pub use invariants::{Judgement, Violation, built_in_invariants};
pub use isolation::{Destination, Isolation};
pub use not_judged::{CutOff, NotJudgedReason};
pub use recording::{Event, Recording};
pub use repro::Repro;
pub use run::{Run, UnconnectedTool, Verdict};
pub use scenario::{
    Alternatives, Check, Evidence, Family, HIDDEN_VALUE, Scenario, ScenarioSpec, SeenCall, SeenEffect,
    TemplateError, TemplateValues, Turn, UnknownTool, WorldMutation, offered_tools,
};
pub use search::{Corpus, PlannedRun, RunReason, Search, SearchOptions, SingleFaultProgress, Trial};
pub use shrink::{ShrunkFaults, ShrunkWorld, shrink};
pub use tape::{Exchange, ModelAnswer, Tape};
