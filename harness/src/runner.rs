//! Runs an agent of either kind, one run after another on one thread.

use std::io;
use std::sync::Arc;

use dryworld_sim::{
    CutOff, Episode, Event, FaultKind, Faults, Isolation, NotJudgedReason, Recording, Run, Scenario, Seed,
    Tape,
};

use crate::in_process::InProcessRunner;
use crate::outside::RunnerCache;
use crate::{
    Agent, AgentOutput, ConnectionCheck, ExternalAgent, GuardProgram, Interrupt, RunTarget, TaskInfo,
};

/// The agent under test.
#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "there is only one for each job")]
pub enum AgentUnderTest {
    /// Async Rust, on a paused clock.
    InProcess(Arc<dyn Agent>),
    /// A program or a service.
    External(ExternalAgent),
}

impl AgentUnderTest {
    /// Whether a fault of this kind can be done to it.
    pub fn supports_fault(&self, kind: FaultKind) -> bool {
        kind.name() != "stop" || !matches!(self, Self::External(outside) if !outside.can_stop())
    }
}

/// What an earlier run lends to a new one.
#[derive(Clone, Copy, Default)]
pub struct ReplayHints<'a> {
    /// The answers of its model.
    pub tape: Option<&'a Tape>,
    /// Its events, whose order parallel calls are held to.
    pub order: &'a [Event],
    /// Whether the new run must share no answer of the model with any other.
    pub independent: bool,
    /// How it was isolated, if it was. The new run then is too, since the agent may know only real services.
    pub isolation: Option<&'a Isolation>,
}

impl<'a> From<&'a Recording> for ReplayHints<'a> {
    fn from(recording: &'a Recording) -> Self {
        Self {
            tape: recording.tape.as_deref(),
            order: &recording.events,
            independent: false,
            isolation: recording.isolation.as_ref(),
        }
    }
}

/// Why there is no run. Whatever the agent itself does ends in a run, not in one of these.
#[derive(Debug, thiserror::Error)]
pub enum HarnessError {
    /// The user interrupted it.
    #[error("interrupted")]
    Interrupted,
    /// A cap on model calls is spent.
    #[error("{0}")]
    BudgetSpent(String),
    /// The model's server is down, or its use cannot be metered.
    #[error("{0}")]
    Halted(String),
    /// An agent with an open network seems to have a tool that acts on a real service. This was the sign.
    #[error(
        "{0}. Its tool for that may be acting on a real service, so no more runs were made. With --isolate, nothing gets out."
    )]
    Unconnected(String),
    /// Isolation was asked for, and this machine cannot give it, for this reason.
    #[error(
        "this machine cannot isolate an agent ({0}). That needs user namespaces, on Linux 5.14 or later."
    )]
    NoNamespaces(String),
    /// Isolation was asked for, and the agent is a service that is already running.
    #[error(
        "a service that is already running cannot be isolated. Have dryworld start it: add its command after `--`."
    )]
    ServiceNotIsolated,
    /// This machine refused a socket, a folder or a process.
    #[error("this machine could not set up a run: {0}")]
    Io(#[from] io::Error),
}

/// Makes runs of one agent. Each thread needs its own, and it must not be used inside an async runtime.
pub struct Runner {
    agent: AgentUnderTest,
    interrupt: Interrupt,
    in_process: InProcessRunner,
    /// What a warm agent or a service keeps from run to run.
    cache: Option<RunnerCache>,
    guard: Option<String>,
    connection_check: Option<ConnectionCheck>,
}

impl Runner {
    /// A runner that gives up once `interrupt` is cancelled.
    pub fn new(subject: &AgentUnderTest, interrupt: &Interrupt) -> Self {
        // A token has a lock, and with a child of its own no thread waits for another's.
        Self {
            agent: subject.clone(),
            interrupt: interrupt.child_token(),
            in_process: InProcessRunner::default(),
            cache: None,
            guard: None,
            connection_check: None,
        }
    }

    /// From now on it gives up once this is cancelled instead.
    pub fn set_interrupt(&mut self, interrupt: &Interrupt) {
        self.interrupt = interrupt.child_token();
    }

    /// The same runner, with the user's own guard, started by this shell command for each run, in place of ours.
    pub fn with_guard(self, command: Option<&str>) -> Self {
        Self { guard: command.map(str::to_owned), ..self }
    }

    /// The same runner, which makes no run once `check` has found a tool that is not connected to the world.
    pub fn with_connection_check(self, check: Option<&ConnectionCheck>) -> Self {
        Self { connection_check: check.cloned(), ..self }
    }

    /// One whole run.
    pub fn run(
        &mut self,
        scenario: &Arc<Scenario>,
        seed: Seed,
        faults: &Faults,
    ) -> Result<Run, HarnessError> {
        self.run_with_hints(scenario, seed, faults, ReplayHints::default())
    }

    /// One whole run, with what `guide` has of an earlier one.
    pub fn run_with_hints(
        &mut self,
        scenario: &Arc<Scenario>,
        seed: Seed,
        faults: &Faults,
        guide: ReplayHints<'_>,
    ) -> Result<Run, HarnessError> {
        if let Some(sign) = self.connection_check.as_ref().and_then(ConnectionCheck::first_warning) {
            return Err(HarnessError::Unconnected(sign));
        }
        let guard = self.guard.as_deref().map(GuardProgram::start).transpose()?;
        let episode = Episode::with_guard(scenario, seed, faults, guard.map(|guard| Box::new(guard) as _));
        let (mut episode, aftermath) = self.run_agent(&(Arc::clone(scenario) as _), episode, guide)?;
        episode.set_isolation(aftermath.isolation);
        aftermath.refused.into_iter().for_each(|place| episode.refused(place));
        let mut run = episode.finish(&aftermath.answer, aftermath.cut_off);
        (run.stderr, run.recording.tape, run.model_answer_ids) =
            (aftermath.stderr, aftermath.tape, aftermath.samples);
        run.dropped_hosts = aftermath.dropped_hosts;
        if let (Some(check), AgentUnderTest::External(_)) = (&self.connection_check, &self.agent) {
            check.observe(&run);
        }
        Ok(run)
    }

    /// Once these runners have made all their runs: why their verdicts cannot be trusted, if a warm agent or a
    /// service then acts.
    pub fn watch_after(runners: &mut [Self]) -> Option<String> {
        let acts = |Self { agent: subject, cache: lodging, .. }: &mut Self| match (subject, lodging) {
            (AgentUnderTest::External(outside), Some(lodging)) => !outside.stays_quiet(lodging),
            _ => false,
        };
        let acted = std::thread::scope(|scope| {
            let watched = runners.iter_mut().filter(|runner| runner.cache.is_some());
            let watches: Vec<_> = watched.map(|runner| scope.spawn(move || acts(runner))).collect();
            watches.into_iter().any(|watch| watch.join().unwrap_or(true))
        });
        acted.then(|| NotJudgedReason::CutOff(CutOff::Straggler).to_string())
    }

    /// Has the agent work on `brief` until it is gone, with `counterpart` answering its calls.
    pub fn run_against<C: RunTarget>(
        &mut self,
        brief: &Arc<dyn TaskInfo>,
        counterpart: C,
    ) -> Result<(C, AgentOutput), HarnessError> {
        self.run_agent(brief, counterpart, ReplayHints::default())
    }

    fn run_agent<C: RunTarget>(
        &mut self,
        brief: &Arc<dyn TaskInfo>,
        mut counterpart: C,
        guide: ReplayHints<'_>,
    ) -> Result<(C, AgentOutput), HarnessError> {
        if self.interrupt.is_cancelled() {
            return Err(HarnessError::Interrupted);
        }
        match &self.agent {
            AgentUnderTest::InProcess(agent) => Ok(self.in_process.run(&**agent, brief, counterpart)?),
            AgentUnderTest::External(outside) => outside
                .run(&mut self.cache, (brief, guide), &mut counterpart, &self.interrupt)
                .map(|aftermath| (counterpart, aftermath)),
        }
    }
}
