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
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use dryworld_gateway::runtime;
use dryworld_sim::{CutOff, Turn};
use tokio::runtime::Runtime;

use crate::model::Reel;
use crate::scrub::Scrubber;
use crate::server::{Server, random_name};
use crate::{Aftermath, Brief, Counterpart, Guide, HarnessError, Interrupt, Models};
use body::{Body, Warm};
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
    /// The port and the token at which it expects its world, if it cannot be told them.
    pub listen: Option<(u16, String)>,
    /// The way to its models.
    pub models: Arc<Models>,
}

/// What one run leaves to the next.
#[derive(Default)]
pub(crate) struct Lodging {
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
    warm: Option<Box<Warm>>,
    lives: u64,
    /// The lives of a service that stand for dead, so that what they still send is not counted.
    killed: BTreeSet<u64>,
}

/// What lasts through all the lives of one run.
struct Attendance<'a> {
    counterpart: &'a mut dyn Counterpart,
    reel: Reel,
    turnstile: Turnstile<'a>,
    spare: &'a mut Option<Keeper>,
    killed: BTreeSet<u64>,
    name: String,
}

impl Outside {
    pub(crate) fn can_stop(&self) -> bool {
        !matches!(&self.host, Host::Service(Service { stop_url: None, .. }))
    }

    /// How a stop and a crash are done to it, for reports.
    pub fn manners(&self) -> [&'static str; 2] {
        match &self.host {
            Host::Program(Program { warm: false, .. }) => ["signal", "kill"],
            Host::Program(_) => ["cancel", "kill"],
            Host::Service(_) => [if self.can_stop() { "cancel" } else { "none" }, "cut-off"],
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
        let state = tempfile::Builder::new().prefix("dryworld-state-").tempdir()?;
        let Lodging { room: kept, spare } = kept.get_or_insert_default();
        let mut room = kept.take().map_or_else(|| self.lodge(brief), Ok)?;
        let Room { inside, runtime } = &mut room;
        inside.server.begin(brief);
        let (reel, turnstile) = (Reel::new(&self.models, brief, guide), Turnstile::new(guide.order));
        let mut run = Attendance {
            counterpart,
            reel,
            turnstile,
            spare,
            killed: std::mem::take(&mut inside.killed),
            name: random_name()?,
        };
        let mut aftermath = runtime.block_on(async {
            let (mut turn, mut output) = (brief.first_turn(), Output::default());
            loop {
                let aftermath =
                    self.answer(inside, &mut run, (&turn, state.path()), &mut output, interrupt).await?;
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
        inside.killed = run.killed;
        (aftermath.tape, aftermath.samples) = run.reel.finish();
        *kept = Some(room).filter(|_| !self.is_cold());
        Ok(aftermath)
    }

    /// Watches an agent that has outlived its last run for a while. False if it made a call, since that run was
    /// judged without it.
    pub(crate) fn stays_quiet(&self, lodging: &mut Lodging) -> bool {
        let Some(Room { inside, runtime }) = &mut lodging.room else { return true };
        let acts = async {
            while let Some((life, incoming)) = inside.server.incoming.recv().await {
                if incoming.acts() && life.is_none_or(|life| !inside.killed.contains(&life)) {
                    break;
                }
            }
        };
        runtime.block_on(async { tokio::time::timeout(self.linger, acts).await.is_err() })
    }

    fn is_cold(&self) -> bool {
        matches!(self.host, Host::Program(Program { warm: false, .. }))
    }

    fn lodge(&self, brief: &Arc<dyn Brief>) -> Result<Room, HarnessError> {
        let runtime = runtime()?;
        let (port, token) =
            self.listen.as_ref().map_or((0, None), |(port, token)| (*port, Some(token.as_str())));
        let server = runtime.block_on(async { Server::open(brief, port, token) })?;
        Ok(Room { inside: Inside { server, warm: None, lives: 0, killed: BTreeSet::new() }, runtime })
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
            let mut body = self.begin(inside, run.spare, &job).await?;
            run.reel.begin_life(&turn.task);

            let mut living = Life::new(self, run, (&scrubber, output), (&mut body, life));
            let ending = interrupt.run_until_cancelled(living.live(&mut inside.server)).await;
            let unanswered = std::mem::take(&mut living.unanswered);
            drop(living);
            let killed = !matches!(ending, Some(Ending::Done));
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
        let credentials = &self.models.credentials;
        Ok(match &self.host {
            Host::Service(service) => Body::Service(service.post(job)),
            Host::Program(program) if program.warm => {
                let mut warm = match inside.warm.take() {
                    Some(warm) => warm,
                    None => {
                        let variables = inside.server.endpoint.variables();
                        Box::new(Warm::new(Process::start(program.keeper(credentials)?, variables).await?))
                    }
                };
                warm.give(job).await;
                Body::Warm(warm)
            }
            Host::Program(program) => {
                let keeper = spare.take().map_or_else(|| program.keeper(credentials), Ok)?;
                let mut process = Process::start(keeper, job.variables()).await?;
                process.order(&keeper::Order::Input { line: job.turn.task.clone(), last: true }).await;
                // If this fails, the next life tries again and says why.
                *spare = program.keeper(credentials).ok();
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
