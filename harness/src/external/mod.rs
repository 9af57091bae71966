//! An agent outside this process: a cold program that is started for each run, a warm one that serves many runs, or
//! a service behind a URL.
//!
//! A run has one or more turns. An *instance* is the agent's work on one turn, from getting the task until it answers,
//! exits or is killed. After a `crash` fault, a new instance gets the same turn.

mod cache;
mod fault_modes;
mod handle;
mod instance;
mod job;
mod launch_chain;
mod launcher_names;
mod lifecycle;
mod output;
mod preload;
mod process;
mod procfs;
mod program;
mod run;
mod sequencer;
mod service;
mod service_answer;
mod stderr_log;
mod supervisor;

use std::sync::Arc;
use std::time::Duration;

use dryworld_audit::secret_values_in_command;

use crate::isolated::{IsolationSettings, check_isolation};
use crate::{HarnessError, Models};

pub(crate) use cache::RunnerCache;
pub use fault_modes::{CrashMode, FaultModes, StopMode};
pub use preload::Preload;
pub(crate) use procfs::descendants;
pub use program::Program;
pub(crate) use run::RunRequest;
pub use service::Service;
pub use supervisor::{supervise, supervise_fork};

/// Where an external agent runs.
#[derive(Debug, Clone)]
pub enum AgentHost {
    /// In a process that dryworld starts.
    Program(Program),
    /// Behind a URL.
    Service(Service),
    /// Behind a URL on the loopback of a sandbox, where dryworld starts it afresh for each run.
    StartedService(Program, Service),
}

impl AgentHost {
    /// The secrets in the command that starts the agent.
    fn command_secrets(&self) -> Vec<String> {
        let (Self::Program(program) | Self::StartedService(program, _)) = self else { return Vec::new() };
        let words: Vec<_> = program.command.iter().map(|word| word.to_string_lossy()).collect();
        secret_values_in_command(&words)
    }
}

/// The settings of an agent outside this process: how to reach it, how long to wait for it, and what it may
/// reach.
#[derive(Clone)]
pub struct ExternalAgent {
    /// Where it runs.
    pub host: AgentHost,
    /// The longest that it may go without making a call or ending.
    pub timeout: Duration,
    /// How long anything that it started may outlive it.
    pub linger: Duration,
    /// For a program that never exits, or a service that answers 202: its turn ends once it has made a call, and then none for this long.
    pub until_idle: Option<Duration>,
    /// A fixed port and token for the run's server, for an agent that cannot be told a new URL for each run.
    pub listen: Option<(u16, String)>,
    /// The model proxy that its model calls go through.
    pub models: Arc<Models>,
    /// When it is isolated, and what it may then reach.
    pub isolation: IsolationSettings,
}

impl ExternalAgent {
    /// Whether there is a way to deliver the owner's stop to it.
    pub(crate) fn can_stop(&self) -> bool {
        self.service().is_none_or(|service| service.stop_url.is_some())
    }

    /// Its URLs, if it is a service.
    pub(crate) fn service(&self) -> Option<&Service> {
        match &self.host {
            AgentHost::Program(_) => None,
            AgentHost::Service(service) | AgentHost::StartedService(_, service) => Some(service),
        }
    }

    /// How the `stop` and `crash` faults are carried out on this agent.
    pub fn fault_modes(&self) -> FaultModes {
        let stop = match &self.host {
            AgentHost::Program(Program { warm: false, .. }) => StopMode::Signal,
            _ if self.can_stop() => StopMode::Cancel,
            _ => StopMode::Unsupported,
        };
        let crash = match &self.host {
            AgentHost::Program(_) | AgentHost::StartedService(..) => CrashMode::Kill,
            AgentHost::Service(_) => CrashMode::CutOff,
        };
        FaultModes { stop, crash }
    }

    /// Whether it is a program that serves many runs.
    pub fn is_warm(&self) -> bool {
        matches!(self.host, AgentHost::Program(Program { warm: true, .. }))
    }

    /// For an agent that is not watched until it exits: the behaviour that a run cannot see, in words for a
    /// report.
    pub fn unobserved_behaviour(&self) -> Option<&'static str> {
        match self.host {
            AgentHost::Program(_) => {
                self.until_idle.map(|_| "what the agent does after a pause longer than --until-idle")
            }
            AgentHost::Service(_) | AgentHost::StartedService(..) => {
                Some("what the service does later than --linger after its answer")
            }
        }
    }

    /// Whether each run has processes of its own.
    pub(crate) fn is_cold(&self) -> bool {
        matches!(self.host, AgentHost::Program(Program { warm: false, .. }) | AgentHost::StartedService(..))
    }

    /// Succeeds if it can be isolated on this machine.
    pub fn check_isolation(&self) -> Result<(), HarnessError> {
        check_isolation(&self.program_to_isolate()?.supervisor_path)
    }

    fn program_to_isolate(&self) -> Result<&Program, HarnessError> {
        match &self.host {
            AgentHost::Program(program) | AgentHost::StartedService(program, _) => Ok(program),
            AgentHost::Service(_) => Err(HarnessError::ServiceNotIsolated),
        }
    }
}
