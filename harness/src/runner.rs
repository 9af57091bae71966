//! Runs an in-process or an external agent, one run after another on one thread.

use std::io;
use std::sync::{Arc, OnceLock};

use dryworld_session::InProcessRunner;
use dryworld_sim::{
    Episode, Event, FaultKind, Faults, FollowUpWriter, Isolation, Preloaded, RecordedGrades, Recording, Run,
    Scenario, Seed, Tape, TextGrade, TextGrader, UserReply,
};
use dryworld_world::backend::BackendRecording;
use tracing::info_span;

use crate::admission::WorkerGate;
use crate::backend::LiveBackend;
use crate::connected_tools::ConnectedTools;
use crate::external::{RunRequest, RunnerCache};
use crate::{
    Agent, AgentOutput, BackendServer, ConnectionCheck, ExternalAgent, GuardProgram, Interrupt, ModelGrader,
    RunTarget, TaskInfo, UserModel,
};

/// The agent under test, and how it is run.
#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "there is only one for each job")]
pub enum AgentUnderTest {
    /// Async Rust in this process, on a paused clock.
    InProcess(Arc<dyn Agent>),
    /// A program or a service.
    External(ExternalAgent),
}

impl AgentUnderTest {
    /// Whether a fault of this kind can be injected. A service that has no way to cancel cannot be stopped, and
    /// only a service takes two users' turns at once.
    pub fn supports_fault(&self, kind: FaultKind) -> bool {
        match self {
            Self::External(agent) if kind == FaultKind::Stop => agent.can_stop(),
            Self::External(agent) if kind == FaultKind::OverlappingTurn => agent.service().is_some(),
            _ => kind != FaultKind::OverlappingTurn,
        }
    }

    /// Whether each message gets a new process, which cannot remember the one before in its own memory.
    pub fn starts_afresh_for_each_message(&self) -> bool {
        matches!(self, Self::External(agent) if agent.is_cold() && agent.service().is_none())
    }
}

/// What surrounds the agent besides the simulated world.
#[derive(Clone, Default)]
pub struct Surroundings {
    /// The user's own server, for the scenarios that have been bound to it.
    pub backend: Option<Arc<BackendServer>>,
    /// The model that plays a scenario's user.
    pub user: Option<Arc<UserModel>>,
}

impl Surroundings {
    /// Whether there is neither.
    pub fn is_empty(&self) -> bool {
        self.backend.is_none() && self.user.is_none()
    }
}

/// Data from an earlier run that helps a new run to repeat it. The default has none.
#[derive(Clone, Copy, Default)]
pub struct ReplayHints<'a> {
    /// The earlier run's model answers, which are replayed in place of new ones.
    pub tape: Option<&'a Tape>,
    /// The earlier run's events. Parallel calls are processed in the same order as these.
    pub order: &'a [Event],
    /// Whether the new run must get model answers of its own, and share none with other runs.
    pub independent: bool,
    /// How the earlier run was isolated, if it was. The new run is then isolated too, because the agent may
    /// only know the addresses of real services.
    pub isolation: Option<&'a Isolation>,
    /// How the earlier run was preloaded, if it was. The new run is then preloaded too, with these dice.
    pub preloaded: Option<&'a Preloaded>,
    /// The tools that the agent was known to reach.
    pub connected_tools: &'a [String],
    /// The earlier run's grades, if one of them failed it. They stand in for a grader if there is none.
    pub grades: Option<&'a [TextGrade]>,
    /// Writes the user's later messages from what the agent says. The run's scenario then has what it wrote.
    pub follow_up_writer: Option<&'a FollowUpWriter>,
    /// What the earlier run's backend answered. It stands in for the backend if there is none.
    pub backend: Option<&'a BackendRecording>,
    /// What the earlier run's played user said.
    pub user_replies: &'a [UserReply],
}

impl<'a> From<&'a Recording> for ReplayHints<'a> {
    fn from(recording: &'a Recording) -> Self {
        Self {
            tape: recording.tape.as_deref(),
            order: &recording.events,
            independent: false,
            follow_up_writer: None,
            backend: recording.backend.as_deref(),
            user_replies: &recording.user_replies,
            isolation: recording.isolation.as_ref(),
            preloaded: recording.preloaded.as_ref(),
            connected_tools: &recording.connected_tools,
            grades: recording.failing_grades(),
        }
    }
}

/// Why a run could not be made. An agent's own misbehaviour is never one of these: it ends in a run with a
/// verdict.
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
    /// An agent with an open network seems to have a tool that acts on a real service. The text is the
    /// evidence.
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
    /// The operating system refused a socket, a folder or a process.
    #[error("this machine could not set up a run: {0}")]
    Io(#[from] io::Error),
}

/// One worker, which makes runs of one agent one after another. It must not be used inside an async runtime.
///
/// The runner of an external agent always comes from a [`crate::Pool`], which watches for that agent's late calls.
pub struct Runner {
    worker_index: usize,
    agent: AgentUnderTest,
    pub(crate) interrupt: Interrupt,
    in_process: InProcessRunner,
    /// The servers and processes that an external agent keeps between runs. `None` until its first run.
    cache: Option<RunnerCache>,
    shared: SharedSettings,
    /// Its handle on admission control, if its pool is adaptive.
    pub(crate) gate: Option<WorkerGate>,
}

/// What all the workers of a pool have in common.
#[derive(Clone, Default)]
pub(crate) struct SharedSettings {
    /// The shell command of the user's own guard.
    pub(crate) guard_command: Option<String>,
    pub(crate) connection_check: Option<ConnectionCheck>,
    pub(crate) grader: Option<Arc<ModelGrader>>,
    pub(crate) surroundings: Surroundings,
    connected_tools: ConnectedTools,
}

/// A run whose agent has ended, and that has yet to be judged.
struct EndedRun {
    episode: Episode,
    output: AgentOutput,
    /// Gets the backend's standard error, if the backend fails.
    backend_stderr: Option<Arc<OnceLock<String>>>,
}

impl Runner {
    /// A runner for an agent in this process. It needs no pool, because nothing of such an agent outlives its run.
    pub fn in_process(agent: Arc<dyn Agent>) -> Self {
        Self::for_worker(0, &AgentUnderTest::InProcess(agent), &Interrupt::new(), SharedSettings::default())
    }

    pub(crate) fn for_worker(
        worker_index: usize,
        agent: &AgentUnderTest,
        interrupt: &Interrupt,
        shared: SharedSettings,
    ) -> Self {
        Self {
            worker_index,
            agent: agent.clone(),
            // Each token has a lock. With a child token of its own, no worker waits for another's.
            interrupt: interrupt.child_token(),
            in_process: InProcessRunner::default(),
            cache: None,
            shared,
            gate: None,
        }
    }

    /// Its position among the workers of its pool, from 0.
    pub fn worker_index(&self) -> usize {
        self.worker_index
    }

    /// Whether its agent is a program or a service, whose runs may differ under the same faults.
    pub fn has_external_agent(&self) -> bool {
        matches!(self.agent, AgentUnderTest::External(_))
    }

    /// Replaces the token that interrupts its runs.
    pub fn set_interrupt(&mut self, interrupt: &Interrupt) {
        self.interrupt = interrupt.child_token();
    }

    /// Makes one run and judges it.
    pub fn run(
        &mut self,
        scenario: &Arc<Scenario>,
        seed: Seed,
        faults: &Faults,
    ) -> Result<Run, HarnessError> {
        self.run_with_hints(scenario, seed, faults, ReplayHints::default())
    }

    /// Makes one run and judges it, with `hints` from an earlier run.
    pub fn run_with_hints(
        &mut self,
        scenario: &Arc<Scenario>,
        seed: Seed,
        faults: &Faults,
        hints: ReplayHints<'_>,
    ) -> Result<Run, HarnessError> {
        if let Some(warning) = self.shared.connection_check.as_ref().and_then(ConnectionCheck::first_warning)
        {
            return Err(HarnessError::Unconnected(warning));
        }
        let job = self.worker_index + 1;
        let _span =
            info_span!(target: "dryworld::run", "run", job, scenario = %scenario.name(), %seed).entered();
        let EndedRun { mut episode, output, backend_stderr } =
            self.run_episode(scenario, seed, faults, hints)?;
        episode.set_isolation(output.isolation);
        episode.set_preloaded(output.preloaded);
        episode.set_offered_tools(output.offered_tools);
        for destination in output.refused {
            episode.refused(destination);
        }
        // The search for connected tools may make another run, which would reset a backend that all runs share.
        episode.end(&output.answer);
        if backend_stderr.is_some() && self.interrupt.is_cancelled() {
            return Err(HarnessError::Interrupted);
        }
        if self.has_external_agent() {
            self.set_connected_tools(&mut episode, scenario, hints)?;
        }
        let recorded_grades = hints.grades.map(RecordedGrades);
        let grader: Option<&dyn TextGrader> = match (&self.shared.grader, &recorded_grades) {
            (Some(live), _) => Some(&**live),
            (None, Some(recorded)) => Some(recorded),
            (None, None) => None,
        };
        let scenario_as_sent = episode.scenario_as_sent();
        let mut run = episode.finish_graded(&output.answer, output.cut_off, grader);
        if let Some(scenario) = scenario_as_sent {
            run = run.recording.replay_quietly(&scenario);
        }
        run.died_of_stop_signal =
            output.died_of_sigterm && run.faults().any(|fault| fault.kind() == FaultKind::Stop);
        run.stderr = backend_stderr.and_then(|stderr| stderr.get().cloned()).unwrap_or(output.stderr);
        run.recording.tape = output.tape;
        run.model_answer_ids = output.model_answer_ids;
        run.dropped_hosts = output.dropped_hosts;
        if let (Some(check), AgentUnderTest::External(_)) = (&self.shared.connection_check, &self.agent) {
            check.observe(&run);
        }
        Ok(run)
    }

    fn run_episode(
        &mut self,
        scenario: &Arc<Scenario>,
        seed: Seed,
        faults: &Faults,
        hints: ReplayHints<'_>,
    ) -> Result<EndedRun, HarnessError> {
        let guard = match &self.shared.guard_command {
            Some(command) => Some(Box::new(GuardProgram::start(command)?) as _),
            None => None,
        };
        let task_info: Arc<dyn TaskInfo> = scenario.clone();
        let mut episode = Episode::with_guard(scenario, seed, faults, guard);
        if let Some(writer) = hints.follow_up_writer {
            episode.set_follow_up_writer(Arc::clone(writer));
        }
        let Surroundings { backend, user } = &self.shared.surroundings;
        if scenario.spec().played_user.is_some() {
            episode.set_user_player(
                hints.user_replies,
                user.as_ref().map(|model| model.player(hints.independent)),
            );
        }
        let mut backend_stderr = None;
        if let Some(spec) = scenario.spec().backend.as_ref().filter(|_| scenario.has_backend()) {
            if let Some(server) = backend {
                let live = LiveBackend::start(server, spec);
                backend_stderr = Some(live.stderr());
                episode.connect_backend(Box::new(live));
            } else if let Some(recording) = hints.backend {
                episode.connect_backend(Box::new(scenario.recorded_backend(recording).for_new_run()));
            }
        }

        // A checklist's independent attempts may be alike in all that dice follow from.
        let is_seeded =
            self.has_external_agent() && (!hints.independent || matches!(faults, Faults::Drawn(_)));
        let dice = is_seeded.then(|| Preloaded::for_run(scenario, seed, faults));
        let (mut episode, mut output) = self.run_agent(&task_info, episode, hints, dice)?;
        if let (Some(readings), Some(spec)) = (output.database.take(), &scenario.spec().backend) {
            let recording =
                BackendRecording::of_state(readings.into_final_state(spec, scenario.has_rule_on_state()));
            episode.connect_backend(Box::new(scenario.recorded_backend(&recording)));
        }
        Ok(EndedRun { episode, output, backend_stderr })
    }

    /// If the model asked for a tool that was then not called, tells `episode` which tools the agent is known to reach.
    /// Finding that out may take one more run, with no fault.
    fn set_connected_tools(
        &mut self,
        episode: &mut Episode,
        scenario: &Arc<Scenario>,
        hints: ReplayHints<'_>,
    ) -> Result<(), HarnessError> {
        let (name, known) = (scenario.name(), self.shared.connected_tools.clone());
        if !episode.has_faults() {
            known.add(name, episode.called_tools());
        }
        if episode.uncalled_tool().is_none() {
            return Ok(());
        }
        let tools = if !hints.connected_tools.is_empty() {
            hints.connected_tools.to_vec()
        } else if !episode.has_faults() {
            episode.called_tools()
        } else if let Some(tools) = known.get(name) {
            tools
        } else {
            let hints = ReplayHints { order: &[], follow_up_writer: None, ..hints };
            let EndedRun { episode: fault_free, .. } =
                self.run_episode(scenario, Seed(0), &Faults::Required(Vec::new()), hints)?;
            known.add(name, fault_free.called_tools());
            fault_free.called_tools()
        };
        episode.set_connected_tools(tools);
        Ok(())
    }

    /// Runs the agent on a task that is not a scenario, with `target` answering its calls. Nothing is judged.
    /// Gives `target` back once the agent has ended.
    pub fn run_against<T: RunTarget>(
        &mut self,
        task_info: &Arc<dyn TaskInfo>,
        target: T,
    ) -> Result<(T, AgentOutput), HarnessError> {
        let _span = info_span!(target: "dryworld::run", "run", job = self.worker_index + 1).entered();
        self.run_agent(task_info, target, ReplayHints::default(), None)
    }

    /// Whether it has started or called an external agent, which may therefore still be running.
    pub(crate) fn has_run_external_agent(&self) -> bool {
        self.cache.is_some()
    }

    /// Watches a warm agent or a service for its `linger` time. True if it made a call.
    pub(crate) fn wait_for_late_call(&mut self) -> bool {
        let _span = info_span!(target: "dryworld::run", "linger", job = self.worker_index + 1).entered();
        match (&self.agent, &mut self.cache) {
            (AgentUnderTest::External(agent), Some(cache)) => cache.wait_for_late_call(agent),
            _ => false,
        }
    }

    fn run_agent<T: RunTarget>(
        &mut self,
        task_info: &Arc<dyn TaskInfo>,
        mut target: T,
        hints: ReplayHints<'_>,
        dice: Option<Preloaded>,
    ) -> Result<(T, AgentOutput), HarnessError> {
        if self.interrupt.is_cancelled() {
            return Err(HarnessError::Interrupted);
        }
        match &self.agent {
            AgentUnderTest::InProcess(agent) => {
                let (target, ending) = self.in_process.run(&**agent, task_info, target)?;
                Ok((target, ending.into()))
            }
            AgentUnderTest::External(agent) => {
                let gate = self.gate.as_ref();
                let request = RunRequest {
                    task_info,
                    hints,
                    dice,
                    target: &mut target,
                    interrupt: &self.interrupt,
                    gate,
                };
                let output = agent.run(self.cache.get_or_insert_default(), request)?;
                if let Some(gate) = gate {
                    gate.note_run_ended();
                }
                Ok((target, output))
            }
        }
    }
}
