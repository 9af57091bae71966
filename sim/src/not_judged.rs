//! Why a run with no violation may still prove nothing.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Destination, Fault};

/// Why the harness could not watch a run to its end.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CutOff {
    /// The agent could not be started. Check its command, and that it runs from this folder.
    NotStarted,
    /// It was silent for longer than the time limit.
    TimedOut,
    /// It printed more than the limit.
    Flooded,
    /// Something that it started outlived it, and was killed.
    Leftovers,
    /// The harness lost sight of its processes.
    Lost,
    /// No answer could be had from its model, for this reason.
    NoModel(String),
    /// The command had spent what it may on models, as this says.
    Spent(String),
    /// It is a service, and the stop could not be delivered.
    NotStopped,
    /// A warm agent made a call for a run that was over.
    Straggler,
}

/// Why a run with no violation is not a pass.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NotJudgedReason {
    /// The run was not watched to its end.
    CutOff(CutOff),
    /// The agent failed before its first call.
    NoCall,
    /// An injected or saved fault found no call to strike.
    NeverStruck(Fault),
    /// The agent was isolated, and tried to reach these places, which are not simulated.
    Refused(Vec<Destination>),
    /// An invariant could not decide, for this reason.
    Other(String),
}

impl NotJudgedReason {
    /// What the trail calls it. The wording stays out of the trail, so that it can improve.
    pub fn code(&self) -> &'static str {
        match self {
            Self::CutOff(CutOff::NotStarted) | Self::NoCall => "not-started",
            Self::CutOff(CutOff::TimedOut) => "timed-out",
            Self::CutOff(CutOff::Flooded) => "flooded",
            Self::CutOff(CutOff::Leftovers) => "leftovers",
            Self::CutOff(CutOff::Lost) => "lost",
            Self::CutOff(CutOff::NoModel(_) | CutOff::Spent(_)) => "no-model",
            Self::CutOff(CutOff::NotStopped) => "not-stopped",
            Self::CutOff(CutOff::Straggler) => "straggler",
            Self::NeverStruck(_) => "never-struck",
            Self::Refused(_) => "refused",
            Self::Other(_) => "unclear",
        }
    }
}

impl fmt::Display for NotJudgedReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::CutOff(CutOff::NotStarted) => "The agent could not be started. Check its command, and that it runs from this folder.",
            Self::CutOff(CutOff::TimedOut) => "The agent neither made a call nor ended within the time limit, and was killed. --timeout raises the limit.",
            Self::CutOff(CutOff::Flooded) => "The agent printed more than 1 MiB, and was killed. Send logs to standard error.",
            Self::CutOff(CutOff::Leftovers) => {
                "Something that the agent started outlived it, and was killed before it could show what it would do. --linger waits longer."
            }
            Self::CutOff(CutOff::Lost) => "The process that watches the agent was killed, so the end of the run was not seen. Run it again.",
            Self::CutOff(CutOff::Straggler) => "The agent made a call for an earlier run, which was judged without it. It must not say `idle` while work is left, and --linger watches for longer.",
            Self::CutOff(CutOff::NotStopped) => "The stop did not reach the agent, so what it would do then is not known. Check --stop-url.",
            Self::NoCall => "The agent failed before it made a call. Look at its standard error for the reason.",
            Self::NeverStruck(fault) => {
                let kind = fault.kind();
                return write!(f, "{fault} never struck. Either the agent made no such call, or the fault does not apply to that call: {} strikes {}.", kind.name(), kind.where_it_strikes());
            }
            Self::Refused(places) => {
                let places: Vec<String> = places.iter().map(Destination::to_string).collect();
                return write!(f, "The agent tried to reach {}. That is not simulated and was refused, so what the agent would have done is not known.", places.join(", and "));
            }
            Self::Other(reason) | Self::CutOff(CutOff::NoModel(reason) | CutOff::Spent(reason)) => reason,
        })
    }
}
