//! One run of an external agent: its turns, and the instances that each turn takes.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::sync::Arc;

use dryworld_sim::{CutOff, Destination, Isolation, Preloaded, Turn};
use tracing::info;

use super::cache::{RunnerCache, ServerSlot, SlotState};
use super::instance::{AgentInstance, InstanceEnd, InstanceInfo};
use super::job::Job;
use super::output::CapturedOutput;
use super::preload::{Launcher, Life};
use super::process::Supervisor;
use super::sequencer::ReplaySequencer;
use super::service::{Service, ServiceRequest};
use super::{AgentHost, ExternalAgent};
use crate::admission::WorkerGate;
use crate::backend::sqlite::{self, DatabaseReadings};
use crate::call_origin::CallTracker;
use crate::isolated::{ConnectionAttempts, HostPattern, SandboxNetwork};
use crate::log_filter::{LogFilter, PROCESS_LOG};
use crate::model::TapeSession;
use crate::scrub::Scrubber;
use crate::server::random_name;
use crate::{AgentOutput, Endpoint, HarnessError, Interrupt, ReplayHints, RunTarget, TaskInfo};

/// How much of an answer that is over its limit is judged and kept.
const MAX_FLOODED_ANSWER_BYTES: usize = 16 << 10;

/// The inputs of one run.
pub(crate) struct RunRequest<'a> {
    pub(crate) task_info: &'a Arc<dyn TaskInfo>,
    pub(crate) hints: ReplayHints<'a>,
    /// The dice of a preloaded agent, if it is isolated and `hints` has none. With neither, they are random.
    pub(crate) dice: Option<Preloaded>,
    pub(crate) target: &'a mut dyn RunTarget,
    pub(crate) interrupt: &'a Interrupt,
    /// The admission control of an adaptive pool.
    pub(crate) gate: Option<&'a WorkerGate>,
}

/// The state of one run, which all its turns and instances share.
pub(super) struct RunContext<'a> {
    /// The run's random name, as the agent is told it.
    name: String,
    task_info: &'a Arc<dyn TaskInfo>,
    /// `DRYWORLD_STATE`, as the agent sees it.
    state_folder: &'a Path,
    spare_supervisor: &'a mut Option<Supervisor>,
    network: Option<Arc<SandboxNetwork>>,
    /// What starts the agent, if it is preloaded.
    launcher: Option<Arc<Launcher>>,
    /// The folder that the lives of a preloaded agent share, as the agent sees it.
    lives_folder: Option<&'a Path>,
    dice: Preloaded,
    pub(super) interrupt: &'a Interrupt,
    pub(super) gate: Option<&'a WorkerGate>,
    pub(super) target: &'a mut dyn RunTarget,
    pub(super) tape: TapeSession,
    pub(super) sequencer: ReplaySequencer<'a>,
    pub(super) output: CapturedOutput,
    /// [`SlotState::killed_instances`], for the length of the run.
    pub(super) killed_instances: BTreeSet<u64>,
    pub(super) calls: CallTracker,
    /// The id that the model gave to the latest call that it asked for.
    pub(super) last_call_id: Option<String>,
    /// The names of the tools that the agent has offered its model.
    pub(super) offered_tools: BTreeSet<String>,
}

impl RunContext<'_> {
    /// Posts another user's `turn` to `service`, beside the instance that has this `number` and `endpoint`.
    pub(super) fn post_overlapping_turn(
        &self,
        service: &Service,
        turn: &Turn,
        number: u64,
        endpoint: &Endpoint,
    ) -> ServiceRequest {
        let job = Job {
            run: &self.name,
            instance: number,
            turn,
            endpoint,
            state_folder: self.state_folder,
            taped_families: &self.tape.families,
            is_overlapping: true,
        };
        service.post(&job, self.network.clone())
    }

    pub(super) fn is_isolated(&self) -> bool {
        self.network.is_some()
    }

    /// If the agent is preloaded, prepares its life with this `number`.
    fn new_life(&self, slot: &SlotState, number: u64) -> io::Result<Option<Life>> {
        let (Some(launcher), Some(folder)) = (&self.launcher, self.lives_folder) else { return Ok(None) };
        Life::new(launcher, slot, folder, self.dice.seed_of_life(number), self.interrupt).map(Some)
    }

    /// Tells the sandbox, if there is one, whether dryworld is stopping or killing the agent.
    pub(super) fn set_terminating(&self, is_terminating: bool) {
        if let Some(network) = &self.network {
            network.set_terminating(is_terminating);
        }
    }
}

impl ExternalAgent {
    /// Makes one run, with the server and the process in `cache` if there are any.
    pub(crate) fn run(
        &self,
        cache: &mut RunnerCache,
        request: RunRequest<'_>,
    ) -> Result<AgentOutput, HarnessError> {
        let RunRequest { task_info, hints, dice, target, interrupt, gate } = request;
        if let Some(error) = self.models.halted() {
            return Err(error);
        }
        let is_isolated = self.isolation.always || task_info.needs_isolation() || hints.isolation.is_some();
        let cache = if is_isolated { &mut cache.isolated } else { &mut cache.open };
        let launcher = match &self.host {
            AgentHost::Program(program) => {
                self.launcher(program, hints.preloaded.is_some(), is_isolated, interrupt)?
            }
            AgentHost::Service(_) | AgentHost::StartedService(..) => None,
        };
        // What an agent that is not isolated names with a random id, such as a folder, is still there in the next sweep.
        let seeded_dice = if is_isolated { dice } else { None };
        let dice = match hints.preloaded.cloned().or(seeded_dice) {
            Some(dice) => dice,
            None => Preloaded { dice: random_name()? },
        };
        let mut server_slot = match cache.slot.take() {
            Some(cached) => cached,
            None => ServerSlot::open(
                self,
                task_info,
                is_isolated,
                launcher.as_deref().and_then(Launcher::sandbox),
            )?,
        };
        let ServerSlot { state: slot, runtime } = &mut server_slot;
        let (_folder_guard, state_folder) = slot.new_folder("state")?;
        let lives_folder = if launcher.is_some() { Some(slot.new_folder("lives")?) } else { None };
        slot.server.begin_run(task_info);
        if let (Some(network), Some(earlier)) = (&slot.network, hints.isolation) {
            network.serve_models_at(&earlier.upstreams);
        }
        let mut run = RunContext {
            name: random_name()?,
            calls: CallTracker::default(),
            last_call_id: None,
            offered_tools: BTreeSet::new(),
            task_info,
            state_folder: &state_folder,
            spare_supervisor: &mut cache.spare_supervisor,
            network: slot.network.clone(),
            launcher,
            lives_folder: lives_folder.as_ref().map(|(_guard, path)| path.as_path()),
            dice,
            interrupt,
            gate,
            target,
            tape: TapeSession::new(&self.models, task_info, hints),
            sequencer: ReplaySequencer::new(hints.order),
            output: CapturedOutput::default(),
            killed_instances: std::mem::take(&mut slot.killed_instances),
        };

        let database = slot.network.as_ref().zip(task_info.agents_database());
        let database = database.map(|(network, path)| network.path_from_outside(path)).transpose()?;
        let first_reading = database.as_deref().map(sqlite::read);

        let mut output = runtime.block_on(self.run_turns(slot, &mut run))?;

        if let Some(service) = slot.service.take() {
            run.set_terminating(true);
            runtime.block_on(service.kill_and_wait(&mut CapturedOutput::default()));
        }
        output.database = first_reading
            .zip(database)
            .map(|(first, path)| DatabaseReadings { first, last: sqlite::read(&path) });
        output.preloaded = run.launcher.is_some().then_some(run.dice);
        output.offered_tools = run.offered_tools.into_iter().collect();
        slot.killed_instances = run.killed_instances;
        (output.tape, output.model_answer_ids) = run.tape.finish();
        self.add_connection_attempts(&mut output, slot, &state_folder);
        // A sandbox that has reached a limit would stay at it, and leave every later run not judged.
        if output.refused.contains(&Destination::OverLimit)
            && let Some(warm) = slot.warm.take()
        {
            runtime.block_on(warm.process.kill_and_wait(&mut CapturedOutput::default()));
        }
        // A sandbox, with its files, is kept only for a warm process that may have them open.
        if !self.is_cold() && (slot.network.is_none() || slot.warm.is_some()) {
            cache.slot = Some(server_slot);
        }
        Ok(output)
    }

    /// Runs turns until there is none left or one is cut off, and returns the output of the last.
    async fn run_turns(
        &self,
        slot: &mut SlotState,
        run: &mut RunContext<'_>,
    ) -> Result<AgentOutput, HarnessError> {
        let mut turn = run.task_info.first_turn();
        loop {
            let output = self.run_turn(slot, run, &turn).await?;
            if output.cut_off.is_some() {
                return Ok(output);
            }
            match run.target.next_turn(&output.answer) {
                Some(next) => turn = next,
                None => return Ok(output),
            }
        }
    }

    /// Runs one turn. After each `crash` fault, a new instance gets the same turn.
    async fn run_turn(
        &self,
        slot: &mut SlotState,
        run: &mut RunContext<'_>,
        turn: &Turn,
    ) -> Result<AgentOutput, HarnessError> {
        let mut is_restart = false;
        let taped_families = run.tape.families.clone();
        loop {
            // A service that lives on between turns must be served, and needs no start.
            if let (Some(gate), None) = (run.gate, &slot.service) {
                gate.wait_for_core(run.interrupt);
            }
            slot.instance_count += 1;
            let number = slot.instance_count;
            let base = &slot.server.endpoint;
            let endpoint = if self.is_cold() { base.clone() } else { base.for_instance(number) };
            let scrubber = Scrubber::new(&endpoint, base, run.state_folder, &self.models.credentials)
                .with_command_secrets(self.host.command_secrets());
            let log_filter = LogFilter::if_logging(&scrubber, run.task_info);
            if let (Some(network), Some(filter)) = (&run.network, &log_filter) {
                network.set_log_filter(filter.clone());
            }

            run.set_terminating(false);
            let job = Job {
                run: &run.name,
                instance: number,
                turn,
                endpoint: &endpoint,
                state_folder: run.state_folder,
                taped_families: &taped_families,
                is_overlapping: false,
            };
            let life = run.new_life(slot, number)?;
            let clock =
                life.as_ref().zip(run.target.now()).map(|(life, now)| life.open_clock(now)).transpose()?;
            let started = self.start_instance(slot, run.spare_supervisor, &job, life.as_ref()).await;
            if started.is_err() && run.interrupt.is_cancelled() {
                return Err(HarnessError::Interrupted);
            }
            let mut handle = started?;
            if let (Some(process), Some(filter)) = (handle.process(), log_filter) {
                process.log_stderr(filter);
            }
            run.tape.on_agent_start(&turn.task);

            let interrupt = run.interrupt;
            let mut instance = AgentInstance::new(
                self,
                run,
                &scrubber,
                &mut handle,
                InstanceInfo { number, endpoint: &endpoint, is_restart },
                clock,
            );
            let end = interrupt.run_until_cancelled(instance.run_to_end(&mut slot.server)).await;
            let unanswered = instance.into_unanswered();

            let is_killed = !matches!(end, Some(InstanceEnd::Done));
            if is_killed {
                run.set_terminating(true);
                if !self.is_cold() {
                    run.killed_instances.insert(number);
                }
            }
            let has_ended = self.end_instance(slot, run, handle, is_killed, unanswered).await;
            if let Some(life) = life {
                life.end();
            }
            let cut_off = match end.ok_or(HarnessError::Interrupted)? {
                InstanceEnd::Crashed if has_ended => {
                    info!(target: PROCESS_LOG, "agent restarted after a crash");
                    is_restart = true;
                    continue;
                }
                InstanceEnd::Crashed => Some(CutOff::TimedOut),
                InstanceEnd::Killed(cut_off) => cut_off,
                InstanceEnd::Done => None,
            };
            return Ok(take_turn_output(&mut run.output, &scrubber, cut_off));
        }
    }

    /// Adds to `output` what an isolated agent has tried to reach, and how it was isolated.
    fn add_connection_attempts(&self, output: &mut AgentOutput, slot: &SlotState, state_folder: &Path) {
        let Some(network) = &slot.network else { return };
        let endpoint = &slot.server.endpoint;
        let scrubber = Scrubber::new(endpoint, endpoint, state_folder, &self.models.credentials);
        let ConnectionAttempts { refused, dropped, upstreams } = network.take_attempts();
        output.refused = refused.into_iter().map(|refused| scrubber.scrub_destination(refused)).collect();
        output.dropped_hosts = dropped;
        let allowed = self.isolation.allowed.iter().map(HostPattern::to_string).collect();
        output.isolation = Some(Isolation { allowed, upstreams });
    }
}

/// Takes the turn's answer out of `captured`. Standard error stays there, so that it spans all the turns.
fn take_turn_output(
    captured: &mut CapturedOutput,
    scrubber: &Scrubber,
    mut cut_off: Option<CutOff>,
) -> AgentOutput {
    if captured.is_flooded() {
        captured.stdout.truncate(MAX_FLOODED_ANSWER_BYTES);
        cut_off.get_or_insert(CutOff::Flooded);
    }
    let scrubbed = |bytes: &[u8]| {
        let mut text = String::from_utf8_lossy(bytes).into_owned();
        scrubber.scrub_text(&mut text);
        text
    };
    let answer = scrubbed(&std::mem::take(&mut captured.stdout));
    AgentOutput {
        answer,
        cut_off,
        stderr: scrubber.redacted(&scrubbed(&captured.stderr)),
        died_of_sigterm: captured.died_of_sigterm,
        ..AgentOutput::default()
    }
}
