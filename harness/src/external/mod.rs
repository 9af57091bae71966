//! An agent outside this process: a program started for each run, a warm one that serves many, or a service.

mod fault_modes;
mod handle;
mod instance;
mod job;
mod process;
mod procfs;
mod program;
mod sequencer;
mod service;
mod supervisor;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use dryworld_gateway::runtime;
use dryworld_sim::{CutOff, Destination, Isolation, Turn};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::isolated::{ConnectionAttempts, HostPattern, IsolationSettings, SandboxNetwork, check_isolation};
use crate::model::TapeSession;
use crate::scrub::Scrubber;
use crate::server::{Server, random_name};
use crate::{AgentOutput, HarnessError, Interrupt, Models, ReplayHints, RunTarget, TaskInfo};
use handle::{AgentHandle, StartedService, WarmProcess};
use instance::{AgentInstance, InstanceEnd};
use job::Job;
use process::{CapturedOutput, ProcessTree, Supervisor};
use sequencer::ReplaySequencer;

pub use fault_modes::{CrashMode, FaultModes, StopMode};
pub use program::Program;
pub use service::Service;
pub use supervisor::supervise;

/// Of an answer that flooded, this much is judged and kept.
const MAX_FLOODED_ANSWER_BYTES: usize = 16 << 10;

/// Where an outside agent runs.
#[derive(Debug, Clone)]
pub enum AgentHost {
    /// In a process that dryworld starts.
    Program(Program),
    /// Behind a URL.
    Service(Service),
    /// Behind a URL on the loopback of a sandbox, where dryworld starts it afresh for each run.
    StartedService(Program, Service),
}

/// How to reach an outside agent, and how long to wait for it.
#[derive(Clone)]
pub struct ExternalAgent {
    /// Where it runs.
    pub host: AgentHost,
    /// The longest that it may go without making a call or ending.
    pub timeout: Duration,
    /// How long anything that it started may outlive it.
    pub linger: Duration,
    /// For a program that never exits: its turn ends once it has made a call, and then none for this long.
    pub until_idle: Option<Duration>,
    /// The port and the token at which it expects its world, if it cannot be told them.
    pub listen: Option<(u16, String)>,
    /// The way to its models.
    pub models: Arc<Models>,
    /// When it is isolated, and what it may then reach.
    pub isolation: IsolationSettings,
}

/// What one run leaves to the next. Isolated runs and others cannot share a process.
#[derive(Default)]
pub(crate) struct RunnerCache {
    open: ModeCache,
    isolated: ModeCache,
}

#[derive(Default)]
struct ModeCache {
    slot: Option<ServerSlot>,
    /// A keeper takes milliseconds to start, so a cold program's next one starts while the last is at work.
    spare_supervisor: Option<Supervisor>,
}

/// A port and whatever lives behind it. A cold program gets a new one for each run, so that nothing of one run
/// can reach the next.
struct ServerSlot {
    state: SlotState,
    runtime: Runtime,
}

struct SlotState {
    server: Server,
    /// The sandbox that the server is in, if the agent is isolated.
    network: Option<Arc<SandboxNetwork>>,
    warm: Option<Box<WarmProcess>>,
    /// A started service, between two turns of a run.
    service: Option<ProcessTree>,
    instance_count: u64,
    /// The lives of a service that stand for dead, so that what they still send is not counted.
    killed_instances: BTreeSet<u64>,
}

impl SlotState {
    /// The folder for `DRYWORLD_STATE`, which lasts as long as the `TempDir`, and its path as the agent sees it.
    fn new_state_folder(&self) -> io::Result<(TempDir, PathBuf)> {
        let prefix = "dryworld-state-";
        if let Some(network) = &self.network {
            return network.new_folder(prefix);
        }
        let folder = tempfile::Builder::new().prefix(prefix).tempdir()?;
        let path = folder.path().to_owned();
        Ok((folder, path))
    }
}

/// What lasts through all the lives of one run.
struct RunContext<'a> {
    target: &'a mut dyn RunTarget,
    tape: TapeSession,
    sequencer: ReplaySequencer<'a>,
    spare_supervisor: &'a mut Option<Supervisor>,
    killed_instances: BTreeSet<u64>,
    network: Option<Arc<SandboxNetwork>>,
    name: String,
}

impl RunContext<'_> {
    fn set_terminating(&self, is_being_ended: bool) {
        if let Some(network) = &self.network {
            network.set_terminating(is_being_ended);
        }
    }
}

impl ExternalAgent {
    pub(crate) fn can_stop(&self) -> bool {
        match &self.host {
            AgentHost::Program(_) => true,
            AgentHost::Service(service) | AgentHost::StartedService(_, service) => service.stop_url.is_some(),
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

    /// The names of the two modes.
    #[deprecated(note = "use fault_modes")] // SHIM
    pub fn stop_and_crash_modes(&self) -> [&'static str; 2] {
        [self.fault_modes().stop.name(), self.fault_modes().crash.name()]
    }

    pub(crate) fn run(
        &self,
        kept: &mut Option<RunnerCache>,
        (brief, guide): (&Arc<dyn TaskInfo>, ReplayHints<'_>),
        counterpart: &mut dyn RunTarget,
        interrupt: &Interrupt,
    ) -> Result<AgentOutput, HarnessError> {
        self.models.halted().map_or(Ok(()), Err)?;
        let is_isolated = self.isolation.always || brief.needs_isolation() || guide.isolation.is_some();
        let lodging = kept.get_or_insert_default();
        let ModeCache { slot: kept, spare_supervisor: spare } =
            if is_isolated { &mut lodging.isolated } else { &mut lodging.open };
        let mut room = kept.take().map_or_else(|| self.open_slot(brief, is_isolated), Ok)?;
        let ServerSlot { state: inside, runtime } = &mut room;
        let (_state_folder, state) = inside.new_state_folder()?;
        inside.server.begin_run(brief);
        if let (Some(network), Some(earlier)) = (&inside.network, guide.isolation) {
            network.serve_models_at(&earlier.upstreams);
        }
        let (reel, turnstile) =
            (TapeSession::new(&self.models, brief, guide), ReplaySequencer::new(guide.order));
        let mut run = RunContext {
            target: counterpart,
            tape: reel,
            sequencer: turnstile,
            spare_supervisor: spare,
            killed_instances: std::mem::take(&mut inside.killed_instances),
            network: inside.network.clone(),
            name: random_name()?,
        };
        let mut aftermath = runtime.block_on(async {
            let (mut turn, mut output) = (brief.first_turn(), CapturedOutput::default());
            loop {
                let aftermath =
                    self.run_turn(inside, &mut run, (&turn, &state), &mut output, interrupt).await?;
                match aftermath.cut_off.is_none().then(|| run.target.next_turn(&aftermath.answer)).flatten() {
                    Some(next) => turn = next,
                    None => return Ok::<_, HarnessError>(aftermath),
                }
            }
        })?;
        if let Some(service) = inside.service.take() {
            run.set_terminating(true);
            runtime.block_on(service.kill_and_wait(&mut CapturedOutput::default()));
        }
        inside.killed_instances = run.killed_instances;
        (aftermath.tape, aftermath.model_answer_ids) = run.tape.finish();
        if let Some(network) = &inside.network {
            let endpoint = &inside.server.endpoint;
            let scrubber = Scrubber::new([endpoint, endpoint], &state, &self.models.credentials);
            let ConnectionAttempts { refused, dropped, upstreams } = network.take_attempts();
            aftermath.refused = refused.into_iter().map(|place| scrubber.scrub_destination(place)).collect();
            aftermath.dropped_hosts = dropped;
            let allowed = self.isolation.allowed.iter().map(HostPattern::to_string).collect();
            aftermath.isolation = Some(Isolation { allowed, upstreams });
        }
        // A sandbox that has reached a limit would stay at it, and cost every later run.
        if let Some(warm) = inside.warm.take_if(|_| aftermath.refused.contains(&Destination::OverLimit)) {
            runtime.block_on(warm.process.kill_and_wait(&mut CapturedOutput::default()));
        }
        // A sandbox's files last only as long as a warm process that may have them open.
        if !self.is_cold() && (inside.network.is_none() || inside.warm.is_some()) {
            *kept = Some(room);
        }
        Ok(aftermath)
    }

    /// Watches an agent that has outlived its last run for a while. False if it made a call, since that run was
    /// judged without it.
    pub(crate) fn stays_quiet(&self, lodging: &mut RunnerCache) -> bool {
        let mut rooms = [&mut lodging.open.slot, &mut lodging.isolated.slot].into_iter().flatten();
        rooms.all(|room| self.stays_quiet_in(room))
    }

    fn stays_quiet_in(&self, ServerSlot { state: inside, runtime }: &mut ServerSlot) -> bool {
        let acts = async {
            while let Some((life, incoming)) = inside.server.requests.recv().await {
                if incoming.has_side_effects()
                    && life.is_none_or(|life| !inside.killed_instances.contains(&life))
                {
                    break;
                }
            }
        };
        runtime.block_on(async { tokio::time::timeout(self.linger, acts).await.is_err() })
            && inside.network.as_ref().is_none_or(|network| network.take_attempts().refused.is_empty())
    }

    /// Whether it is a program that serves many runs.
    pub fn is_warm(&self) -> bool {
        matches!(self.host, AgentHost::Program(Program { warm: true, .. }))
    }

    /// What it may do without being seen, since it is not watched until it exits.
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
    fn is_cold(&self) -> bool {
        matches!(self.host, AgentHost::Program(Program { warm: false, .. }) | AgentHost::StartedService(..))
    }

    /// Succeeds if it can be isolated on this machine.
    pub fn check_isolation(&self) -> Result<(), HarnessError> {
        check_isolation(&self.program_to_isolate()?.keeper)
    }

    fn program_to_isolate(&self) -> Result<&Program, HarnessError> {
        match &self.host {
            AgentHost::Program(program) | AgentHost::StartedService(program, _) => Ok(program),
            AgentHost::Service(_) => Err(HarnessError::ServiceNotIsolated),
        }
    }

    fn open_slot(&self, brief: &Arc<dyn TaskInfo>, is_isolated: bool) -> Result<ServerSlot, HarnessError> {
        let runtime = runtime()?;
        let (server, network) = {
            let _in_runtime = runtime.enter();
            if is_isolated {
                self.check_isolation()?;
                let executable = &self.program_to_isolate()?.keeper;
                let (network, server) = SandboxNetwork::open(
                    executable,
                    &self.isolation,
                    &self.models,
                    brief,
                    self.listen.as_ref(),
                )?;
                (server, Some(network))
            } else {
                let (port, token) =
                    self.listen.as_ref().map_or((0, None), |(port, token)| (*port, Some(token.as_str())));
                (Server::open(brief, port, token)?, None)
            }
        };
        Ok(ServerSlot {
            state: SlotState {
                server,
                network,
                warm: None,
                service: None,
                instance_count: 0,
                killed_instances: BTreeSet::new(),
            },
            runtime,
        })
    }

    /// One turn, over as many lives as it takes.
    async fn run_turn(
        &self,
        inside: &mut SlotState,
        run: &mut RunContext<'_>,
        (turn, state): (&Turn, &Path),
        output: &mut CapturedOutput,
        interrupt: &Interrupt,
    ) -> Result<AgentOutput, HarnessError> {
        loop {
            inside.instance_count += 1;
            let (life, lasting) = (inside.instance_count, &inside.server.endpoint);
            let endpoint = &if self.is_cold() { lasting.clone() } else { lasting.for_instance(life) };
            let scrubber = Scrubber::new([endpoint, lasting], state, &self.models.credentials);
            let job = Job { run: &run.name, instance: life, turn, endpoint, state };
            run.set_terminating(false);
            let mut body = self.start_instance(inside, run.spare_supervisor, &job).await?;
            run.tape.on_agent_start(&turn.task);

            let mut living = AgentInstance::new(self, run, (&scrubber, output), (&mut body, life));
            let ending = interrupt.run_until_cancelled(living.run_to_end(&mut inside.server)).await;
            let unanswered = std::mem::take(&mut living.unanswered);
            drop(living);
            let killed = !matches!(ending, Some(InstanceEnd::Done));
            if killed {
                run.set_terminating(true);
            }
            run.killed_instances.extend(killed.then_some(life).filter(|_| !self.is_cold()));
            let ended = self.end_instance(inside, (body, killed), unanswered, output, interrupt).await;
            let cut_off = match ending.ok_or(HarnessError::Interrupted)? {
                InstanceEnd::Crashed if ended => continue,
                InstanceEnd::Crashed => Some(CutOff::TimedOut),
                InstanceEnd::Killed(cut_off) => cut_off,
                InstanceEnd::Done => None,
            };
            let flooded = output.is_flooded();
            output.stdout.truncate(if flooded { MAX_FLOODED_ANSWER_BYTES } else { usize::MAX });
            let [answer, stderr] = [&std::mem::take(&mut output.stdout), &output.stderr].map(|bytes| {
                let mut text = String::from_utf8_lossy(bytes).into_owned();
                scrubber.scrub_text(&mut text);
                text
            });
            let cut_off = cut_off.or(flooded.then_some(CutOff::Flooded));
            return Ok(AgentOutput { answer, cut_off, stderr, ..AgentOutput::default() });
        }
    }

    async fn start_instance(
        &self,
        inside: &mut SlotState,
        spare: &mut Option<Supervisor>,
        job: &Job<'_>,
    ) -> Result<AgentHandle, HarnessError> {
        let network = inside.network.as_ref();
        let new_keeper = |program: &Program| program.keeper(&self.models.credentials, network.is_some());
        Ok(match &self.host {
            AgentHost::Service(service) => AgentHandle::Service(service.post(job, None)),
            AgentHost::StartedService(program, service) => {
                let process = match inside.service.take() {
                    Some(process) => process,
                    None => ProcessTree::start(new_keeper(program)?, job.variables(), network).await?,
                };
                let request = service.post(job, network.cloned());
                AgentHandle::StartedService(Box::new(StartedService {
                    process,
                    alive: true,
                    request,
                    printed: CapturedOutput::default(),
                }))
            }
            AgentHost::Program(program) if program.warm => {
                let mut warm = match inside.warm.take() {
                    Some(warm) => warm,
                    None => {
                        let variables = inside.server.endpoint.variables();
                        Box::new(WarmProcess::new(
                            ProcessTree::start(new_keeper(program)?, variables, network).await?,
                        ))
                    }
                };
                warm.send_job(job).await;
                AgentHandle::Warm(warm)
            }
            AgentHost::Program(program) => {
                let keeper = spare.take().map_or_else(|| new_keeper(program), Ok)?;
                let mut process = ProcessTree::start(keeper, job.variables(), network).await?;
                process
                    .send(&supervisor::SupervisorCommand::Input { line: job.turn.task.clone(), last: true })
                    .await;
                // If this fails, the next life tries again and says why.
                *spare = new_keeper(program).ok();
                AgentHandle::Cold(Box::new(process))
            }
        })
    }

    /// Makes sure that nothing of a life is still at work. False if a service would not give it up.
    async fn end_instance(
        &self,
        inside: &mut SlotState,
        (body, killed): (AgentHandle, bool),
        unanswered: Vec<Box<dyn Send>>,
        output: &mut CapturedOutput,
        interrupt: &Interrupt,
    ) -> bool {
        let process = match body {
            AgentHandle::Cold(process) => *process,
            AgentHandle::Warm(mut warm) => {
                warm.collect_log(output).await;
                if warm.alive && !killed {
                    inside.warm = Some(warm);
                    return true;
                }
                let mut rest = CapturedOutput::default();
                warm.process.kill_and_wait(&mut rest).await;
                output.log(&rest.stderr);
                discard_pending_requests(&mut inside.server, unanswered).await;
                return true;
            }
            AgentHandle::StartedService(service) => {
                let StartedService { process, alive, request, mut printed } = *service;
                output.log(request.wrong_port_message().unwrap_or_default().as_bytes());
                request.abandon();
                if alive && !killed {
                    inside.service = Some(process);
                } else {
                    process.kill_and_wait(&mut printed).await;
                    discard_pending_requests(&mut inside.server, unanswered).await;
                }
                output.log_all(printed);
                return true;
            }
            // A service cannot be killed. It is told to stop, and refused everything, until it gives the turn up.
            AgentHandle::Service(mut request) => {
                drop(unanswered);
                let giving_up = async {
                    let mut unheard = CapturedOutput::default();
                    if !request.is_answered() {
                        request.stop();
                    }
                    while !request.is_answered() {
                        tokio::select! {
                            _ = inside.server.requests.recv() => {}
                            _ = request.next_event(&mut unheard) => {}
                        }
                    }
                };
                return interrupt
                    .run_until_cancelled(tokio::time::timeout(self.timeout, giving_up))
                    .await
                    .is_some_and(|done| done.is_ok());
            }
        };
        process.kill_and_wait(output).await;
        if killed {
            discard_pending_requests(&mut inside.server, unanswered).await;
        }
        true
    }
}

/// Calls that died with the agent never arrived.
async fn discard_pending_requests(server: &mut Server, unanswered: Vec<Box<dyn Send>>) {
    drop(unanswered);
    while server.next_unread_request().await.is_some() {}
}
