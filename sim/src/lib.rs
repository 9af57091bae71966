//! The simulation: scenarios, faults, the episode that every transport drives, and the invariants.
//!
//! A run is a pure function of a scenario, a list of faults, and what the agent does. Nothing here has a
//! socket, a thread, a wall clock or OS randomness.

// Some facts about a run are read only by rules.
#![cfg_attr(not(feature = "rules"), allow(dead_code))]

mod backend;
mod episode;
mod fault;
mod fix;
mod grading;
mod history;
mod invariants;
mod isolation;
mod not_judged;
mod preloaded;
pub mod proof;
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

pub use backend::{
    BackendSpec, Goal, GoalError, Learned, SolutionCall, SolutionError, SolutionKeys, SolutionRun,
    has_current_time,
};
pub use episode::{
    Arguments, CallResponse, Completion, CompletionResponse, Conversation, Episode, FollowUpWriter,
    HOSTED_TOOL_PREFIX, MAX_ARGUMENT_DEPTH, ModelAdmission, PlayedUserSpec, PreviousTurn, Reply,
    TransportAction, UserOutage, UserPlayer, UserReply, blocked_error, is_deeper_than,
};
pub use fault::{
    AnswerFault, DRAW_VERSION, Fault, FaultError, FaultKind, Faults, Form, InjectionSpec, KindSet,
    MODEL_TARGET, ModelFault, SavedFault, Schedule, Seed,
};
pub use fix::FixVerdict;
pub use grading::{GraderReply, Question, QuestionKind, RecordedGrades, TextGrade, TextGrader};
pub use invariants::{Judgement, RECOVERS, Violation, built_in_invariants, optional_invariants};
pub use isolation::{Destination, Isolation};
pub use not_judged::{CutOff, NotJudgedReason};
pub use preloaded::Preloaded;
pub use recording::{Event, Recording};
pub use repro::{Recurrence, Repro};
pub use run::{Run, UnconnectedTool, Verdict};
pub use scenario::{
    Alternatives, Check, DraftGaps, Evidence, Family, HIDDEN_VALUE, SCENARIO_SLIPS, Scenario, ScenarioSpec,
    SeenCall, SeenEffect, TemplateError, TemplateValues, Turn, UnknownTool, WorldMutation, offered_tools,
};
pub use search::{Corpus, PlannedRun, RunReason, Search, SearchOptions, SingleFaultProgress, Trial};
pub use shrink::{ShrunkFaults, ShrunkWorld, shrink};
pub use tape::{Exchange, ModelAnswer, RequestLists, Tape, TapeRecorder};
