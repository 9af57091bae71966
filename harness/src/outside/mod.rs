//! An agent outside this process: a program started for each run, a warm one that serves many, or a service.

mod body;
mod job;
mod keeper;
mod life;
mod process;
mod program;
mod service;
mod tree;
mod turnstile;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use dryworld_gateway::runtime;
use dryworld_sim::{CutOff, Destination, Isolation, Turn};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::isolated::{Attempts, IsolationSettings, Network, Place, check_isolation};
use crate::model::Reel;
use crate::scrub::Scrubber;
use crate::server::{Server, random_name};
use crate::{Aftermath, Brief, Counterpart, Guide, HarnessError, Interrupt, Models};
use body::{Body, StartedService, Warm};
use job::Job;
use life::{Ending, Life};
use process::{Keeper, Output, Process};
use turnstile::Turnstile;

pub use keeper::keep;
pub use program::Program;
pub use service::Service;

/// Of an answer that flooded, this much is judged and kept.
const KEPT_OF_A_FLOOD: usize = 16 << 10;

/// Where an outside agent runs.
#[derive(Debug, Clone)]
pub enum Host {
    /// In a process that dryworld starts.
    Program(Program),
    /// Behind a URL.
    Service(Service),
    /// Behind a URL on the loopback of a sandbox, where dryworld starts it afresh for each run.
    StartedService(Program, Service),
}

/// How to reach an outside agent, and how long to wait for it.
#[derive(Clone)]
pub struct Outside {
    /// Where it runs.
    pub host: Host,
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
pub(crate) struct Lodging {
    open: RunnerCache,
    isolated: RunnerCache,
}

#[derive(Default)]
struct RunnerCache {
    room: Option<Room>,
    /// A keeper takes milliseconds to start, so a cold program's next one starts while the last is at work.
    spare: Option<Keeper>,
}

/// A port and whatever lives behind it. A cold program gets a new one for each run, so that nothing of one run
/// can reach the next.
struct Room {
    inside: Inside,
    runtime: Runtime,
}

struct Inside {
    server: Server,
    /// The sandbox that the server is in, if the agent is isolated.
    network: Option<Arc<Network>>,
    warm: Option<Box<Warm>>,
    /// A started service, between two turns of a run.
    service: Option<Process>,
    lives: u64,
    /// The lives of a service that stand for dead, so that what they still send is not counted.
    killed: BTreeSet<u64>,
}

impl Inside {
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
struct Attendance<'a> {
    counterpart: &'a mut dyn Counterpart,
    reel: Reel,
    turnstile: Turnstile<'a>,
    spare: &'a mut Option<Keeper>,
    killed: BTreeSet<u64>,
    network: Option<Arc<Network>>,
    name: String,
}

impl Attendance<'_> {
    fn set_being_ended(&self, is_being_ended: bool) {
        if let Some(network) = &self.network {
            network.set_being_ended(is_being_ended);
        }
    }
}

impl Outside {
    pub(crate) fn can_stop(&self) -> bool {
        match &self.host {
            Host::Program(_) => true,
            Host::Service(service) | Host::StartedService(_, service) => service.stop_url.is_some(),
        }
    }

    /// How a stop and a crash are done to it, for reports.
    pub fn manners(&self) -> [&'static str; 2] {
        match &self.host {
            Host::Program(Program { warm: false, .. }) => ["signal", "kill"],
            Host::Program(_) => ["cancel", "kill"],
            Host::Service(_) => [if self.can_stop() { "cancel" } else { "none" }, "cut-off"],
            Host::StartedService(..) => [if self.can_stop() { "cancel" } else { "none" }, "kill"],
        }
    }

    pub(crate) fn run(
        &self,
        kept: &mut Option<Lodging>,
        (brief, guide): (&Arc<dyn Brief>, Guide<'_>),
        counterpart: &mut dyn Counterpart,
        interrupt: &Interrupt,
    ) -> Result<Aftermath, HarnessError> {
        self.models.halted().map_or(Ok(()), Err)?;
        let is_isolated = self.isolation.always || brief.needs_isolation() || guide.isolation.is_some();
        let lodging = kept.get_or_insert_default();
        let RunnerCache { room: kept, spare } =
            if is_isolated { &mut lodging.isolated } else { &mut lodging.open };
        let mut room = kept.take().map_or_else(|| self.lodge(brief, is_isolated), Ok)?;
        let Room { inside, runtime } = &mut room;
        let (_state_folder, state) = inside.new_state_folder()?;
        inside.server.begin(brief);
        if let (Some(network), Some(earlier)) = (&inside.network, guide.isolation) {
            network.serve_models_at(&earlier.upstreams);
        }
        let (reel, turnstile) = (Reel::new(&self.models, brief, guide), Turnstile::new(guide.order));
        let mut run = Attendance {
            counterpart,
            reel,
            turnstile,
            spare,
            killed: std::mem::take(&mut inside.killed),
            network: inside.network.clone(),
            name: random_name()?,
        };
        let mut aftermath = runtime.block_on(async {
            let (mut turn, mut output) = (brief.first_turn(), Output::default());
            loop {
                let aftermath =
                    self.answer(inside, &mut run, (&turn, &state), &mut output, interrupt).await?;
                match aftermath
                    .cut_off
                    .is_none()
                    .then(|| run.counterpart.next_turn(&aftermath.answer))
                    .flatten()
                {
                    Some(next) => turn = next,
                    None => return Ok::<_, HarnessError>(aftermath),
                }
            }
        })?;
        if let Some(service) = inside.service.take() {
            run.set_being_ended(true);
            runtime.block_on(service.finish(&mut Output::default()));
        }
        inside.killed = run.killed;
        (aftermath.tape, aftermath.samples) = run.reel.finish();
        if let Some(network) = &inside.network {
            let endpoint = &inside.server.endpoint;
            let scrubber = Scrubber::new([endpoint, endpoint], &state, &self.models.credentials);
            let Attempts { refused, dropped, upstreams } = network.take_attempts();
            aftermath.refused = refused.into_iter().map(|place| scrubber.destination(place)).collect();
            aftermath.dropped_hosts = dropped;
            let allowed = self.isolation.allowed.iter().map(Place::to_string).collect();
            aftermath.isolation = Some(Isolation { allowed, upstreams });
        }
        // A sandbox that has reached a limit would stay at it, and cost every later run.
        if let Some(warm) = inside.warm.take_if(|_| aftermath.refused.contains(&Destination::OverLimit)) {
            runtime.block_on(warm.process.finish(&mut Output::default()));
        }
        // A sandbox's files last only as long as a warm process that may have them open.
        if !self.is_cold() && (inside.network.is_none() || inside.warm.is_some()) {
            *kept = Some(room);
        }
        Ok(aftermath)
    }

    /// Watches an agent that has outlived its last run for a while. False if it made a call, since that run was
    /// judged without it.
    pub(crate) fn stays_quiet(&self, lodging: &mut Lodging) -> bool {
        let mut rooms = [&mut lodging.open.room, &mut lodging.isolated.room].into_iter().flatten();
        rooms.all(|room| self.stays_quiet_in(room))
    }

    fn stays_quiet_in(&self, Room { inside, runtime }: &mut Room) -> bool {
        let acts = async {
            while let Some((life, incoming)) = inside.server.incoming.recv().await {
                if incoming.acts() && life.is_none_or(|life| !inside.killed.contains(&life)) {
                    break;
                }
            }
        };
        runtime.block_on(async { tokio::time::timeout(self.linger, acts).await.is_err() })
            && inside.network.as_ref().is_none_or(|network| network.take_attempts().refused.is_empty())
    }

    /// Whether it is a program that serves many runs.
    pub fn is_warm(&self) -> bool {
        matches!(self.host, Host::Program(Program { warm: true, .. }))
    }

    /// What it may do without being seen, since it is not watched until it exits.
    pub fn unwatched(&self) -> Option<&'static str> {
        match self.host {
            Host::Program(_) => {
                self.until_idle.map(|_| "what the agent does after a pause longer than --until-idle")
            }
            Host::Service(_) | Host::StartedService(..) => {
                Some("what the service does later than --linger after its answer")
            }
        }
    }

    /// Whether each run has processes of its own.
    fn is_cold(&self) -> bool {
        matches!(self.host, Host::Program(Program { warm: false, .. }) | Host::StartedService(..))
    }

    /// Succeeds if it can be isolated on this machine.
    pub fn check_isolation(&self) -> Result<(), HarnessError> {
        check_isolation(&self.program_to_isolate()?.keeper)
    }

    fn program_to_isolate(&self) -> Result<&Program, HarnessError> {
        match &self.host {
            Host::Program(program) | Host::StartedService(program, _) => Ok(program),
            Host::Service(_) => Err(HarnessError::ServiceNotIsolated),
        }
    }

    fn lodge(&self, brief: &Arc<dyn Brief>, is_isolated: bool) -> Result<Room, HarnessError> {
        let runtime = runtime()?;
        let (server, network) = {
            let _in_runtime = runtime.enter();
            if is_isolated {
                self.check_isolation()?;
                let executable = &self.program_to_isolate()?.keeper;
                let (network, server) =
                    Network::open(executable, &self.isolation, &self.models, brief, self.listen.as_ref())?;
                (server, Some(network))
            } else {
                let (port, token) =
                    self.listen.as_ref().map_or((0, None), |(port, token)| (*port, Some(token.as_str())));
                (Server::open(brief, port, token)?, None)
            }
        };
        Ok(Room {
            inside: Inside { server, network, warm: None, service: None, lives: 0, killed: BTreeSet::new() },
            runtime,
        })
    }

    /// One turn, over as many lives as it takes.
    async fn answer(
        &self,
        inside: &mut Inside,
        run: &mut Attendance<'_>,
        (turn, state): (&Turn, &Path),
        output: &mut Output,
        interrupt: &Interrupt,
    ) -> Result<Aftermath, HarnessError> {
        loop {
            inside.lives += 1;
            let (life, lasting) = (inside.lives, &inside.server.endpoint);
            let endpoint = &if self.is_cold() { lasting.clone() } else { lasting.for_life(life) };
            let scrubber = Scrubber::new([endpoint, lasting], state, &self.models.credentials);
            let job = Job { run: &run.name, life, turn, endpoint, state };
            run.set_being_ended(false);
            let mut body = self.begin(inside, run.spare, &job).await?;
            run.reel.begin_life(&turn.task);

            let mut living = Life::new(self, run, (&scrubber, output), (&mut body, life));
            let ending = interrupt.run_until_cancelled(living.live(&mut inside.server)).await;
            let unanswered = std::mem::take(&mut living.unanswered);
            drop(living);
            let killed = !matches!(ending, Some(Ending::Done));
            if killed {
                run.set_being_ended(true);
            }
            run.killed.extend(killed.then_some(life).filter(|_| !self.is_cold()));
            let ended = self.end(inside, (body, killed), unanswered, output, interrupt).await;
            let cut_off = match ending.ok_or(HarnessError::Interrupted)? {
                Ending::Crashed if ended => continue,
                Ending::Crashed => Some(CutOff::TimedOut),
                Ending::Killed(cut_off) => cut_off,
                Ending::Done => None,
            };
            let flooded = output.is_flooded();
            output.stdout.truncate(if flooded { KEPT_OF_A_FLOOD } else { usize::MAX });
            let [answer, stderr] = [&std::mem::take(&mut output.stdout), &output.stderr].map(|bytes| {
                let mut text = String::from_utf8_lossy(bytes).into_owned();
                scrubber.text(&mut text);
                text
            });
            let cut_off = cut_off.or(flooded.then_some(CutOff::Flooded));
            return Ok(Aftermath { answer, cut_off, stderr, ..Aftermath::default() });
        }
    }

    async fn begin(
        &self,
        inside: &mut Inside,
        spare: &mut Option<Keeper>,
        job: &Job<'_>,
    ) -> Result<Body, HarnessError> {
        let network = inside.network.as_ref();
        let new_keeper = |program: &Program| program.keeper(&self.models.credentials, network.is_some());
        Ok(match &self.host {
            Host::Service(service) => Body::Service(service.post(job, None)),
            Host::StartedService(program, service) => {
                let process = match inside.service.take() {
                    Some(process) => process,
                    None => Process::start(new_keeper(program)?, job.variables(), network).await?,
                };
                let request = service.post(job, network.cloned());
                Body::StartedService(Box::new(StartedService {
                    process,
                    alive: true,
                    request,
                    printed: Output::default(),
                }))
            }
            Host::Program(program) if program.warm => {
                let mut warm = match inside.warm.take() {
                    Some(warm) => warm,
                    None => {
                        let variables = inside.server.endpoint.variables();
                        Box::new(Warm::new(Process::start(new_keeper(program)?, variables, network).await?))
                    }
                };
                warm.give(job).await;
                Body::Warm(warm)
            }
            Host::Program(program) => {
                let keeper = spare.take().map_or_else(|| new_keeper(program), Ok)?;
                let mut process = Process::start(keeper, job.variables(), network).await?;
                process.order(&keeper::Order::Input { line: job.turn.task.clone(), last: true }).await;
                // If this fails, the next life tries again and says why.
                *spare = new_keeper(program).ok();
                Body::Cold(Box::new(process))
            }
        })
    }

    /// Makes sure that nothing of a life is still at work. False if a service would not give it up.
    async fn end(
        &self,
        inside: &mut Inside,
        (body, killed): (Body, bool),
        unanswered: Vec<Box<dyn Send>>,
        output: &mut Output,
        interrupt: &Interrupt,
    ) -> bool {
        let process = match body {
            Body::Cold(process) => *process,
            Body::Warm(mut warm) => {
                warm.collect_log(output).await;
                if warm.alive && !killed {
                    inside.warm = Some(warm);
                    return true;
                }
                let mut rest = Output::default();
                warm.process.finish(&mut rest).await;
                output.log(&rest.stderr);
                drain(&mut inside.server, unanswered).await;
                return true;
            }
            Body::StartedService(service) => {
                let StartedService { process, alive, request, mut printed } = *service;
                output.log(request.why_not_posted().unwrap_or_default().as_bytes());
                request.abandon();
                if alive && !killed {
                    inside.service = Some(process);
                } else {
                    process.finish(&mut printed).await;
                    drain(&mut inside.server, unanswered).await;
                }
                output.log_all(printed);
                return true;
            }
            // A service cannot be killed. It is told to stop, and refused everything, until it gives the turn up.
            Body::Service(mut request) => {
                drop(unanswered);
                let giving_up = async {
                    let mut unheard = Output::default();
                    if !request.is_answered() {
                        request.stop();
                    }
                    while !request.is_answered() {
                        tokio::select! {
                            _ = inside.server.incoming.recv() => {}
                            _ = request.sign(&mut unheard) => {}
                        }
                    }
                };
                return interrupt
                    .run_until_cancelled(tokio::time::timeout(self.timeout, giving_up))
                    .await
                    .is_some_and(|done| done.is_ok());
            }
        };
        process.finish(output).await;
        if killed {
            drain(&mut inside.server, unanswered).await;
        }
        true
    }
}

/// Calls that died with the agent never arrived.
async fn drain(server: &mut Server, unanswered: Vec<Box<dyn Send>>) {
    drop(unanswered);
    while server.straggler().await.is_some() {}
}
