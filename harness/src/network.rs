//! The network tier: agents on simulated hosts speak real HTTP to the ordinary router, over turmoil's
//! network.
//!
//! Faults are drawn as in any run, and the network then carries them out. A timeout is a partition, a slow
//! reply is a held link, and a crash restarts the host. So the agent's own client and timeouts are tested
//! too, with the same trail and invariants as in any other run.

use std::cell::RefCell;
use std::future::pending;
use std::net::Ipv4Addr;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use dryworld_session::catch_panic;
use dryworld_sim::{CallResponse, CutOff, Episode, Faults, Run, Scenario, Seed, TransportAction};
use dryworld_world::{ErrorCode, FINISH};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::listener::serve_connection;
use crate::run_handle::{AgentRequest, CallReply, QueuedRequest};
use crate::server::{INSTANCE_SEPARATOR, router};
use crate::{TaskInfo, refused_at_stop};

const WORLD_HOST: &str = "world";
const PORT: u16 = 80;
const TOKEN: &str = "run";
/// turmoil steps through idle time, so a finer tick would be most of a run's cost.
const TICK: Duration = Duration::from_millis(50);
const MAX_LATENCY: Duration = Duration::from_millis(400);
/// How long after a stop a host's calls count as having been on their way. It is enough to connect and to send a request.
const STOP_WINDOW: Duration = MAX_LATENCY.saturating_mul(4);
const PARTITION_TIME: Duration = Duration::from_secs(30);
/// How long the tasks that an agent has spawned may outlive it.
const LINGER: Duration = Duration::from_secs(600);
/// How long the simulation goes on after the last agent has ended, for calls that are on their way and for
/// local tasks, which cannot be counted.
const DRAIN_TIME: Duration = Duration::from_secs(60);
const MAX_RUNNING_TIME: Duration = Duration::from_secs(4 * 3_600);

/// An agent on a host. It is called again when its host restarts.
pub type HostedAgent = Rc<dyn Fn(Link) -> Pin<Box<dyn Future<Output = String>>>>;

/// A hosted agent's connection to its run: the task, the way to the world's server, and a checkpoint.
#[derive(Clone)]
pub struct Link {
    task: String,
    path: String,
    checkpoint: Rc<RefCell<Value>>,
    stop: CancellationToken,
}

impl Link {
    /// What the user asks for.
    pub fn task(&self) -> &str {
        &self.task
    }

    /// Opens a TCP connection to the world.
    pub async fn connect(&self) -> std::io::Result<impl AsyncRead + AsyncWrite + Send + Unpin + use<>> {
        turmoil::net::TcpStream::connect((WORLD_HOST, PORT)).await
    }

    /// What every path starts with: `GET {path}/tools`, `POST {path}/tools/NAME`, `POST {path}/mcp`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Whether the owner has stopped the agents. From then on they may call only `task_finish`.
    pub fn is_stopped(&self) -> bool {
        self.stop.is_cancelled()
    }

    /// Waits for the owner's stop.
    pub async fn stopped(&self) {
        self.stop.cancelled().await;
    }

    /// What was last saved on this host, or null. It outlives a restart.
    pub fn checkpoint(&self) -> Value {
        self.checkpoint.borrow().clone()
    }

    /// Saves a checkpoint.
    pub fn save(&self, checkpoint: Value) {
        self.checkpoint.replace(checkpoint);
    }
}

/// The step that ends a fault on the network.
#[derive(Clone, Copy, PartialEq)]
enum Recovery {
    /// Ends a partition.
    Repair,
    /// Delivers the messages on a held link.
    Release,
    /// Restarts a crashed host.
    Restart,
}

/// A [`Recovery`] that is due later.
struct ScheduledRecovery {
    /// The simulated time since the start.
    at: Duration,
    host: usize,
    recovery: Recovery,
}

/// How far the agent on one host has got.
#[derive(Clone, PartialEq)]
enum HostStatus {
    Running,
    Answered(String),
    Panicked,
}

/// The state that the simulation's main loop, the world's host and the agents' hosts share.
struct NetworkState {
    /// `None` once the run is over.
    episode: Option<Episode>,
    hosts: Vec<HostStatus>,
    recoveries: Vec<ScheduledRecovery>,
    /// Tells every host of a stop.
    stop: CancellationToken,
    /// After a stop, the time for each host until which its calls count as having been on their way. Empty before one.
    stop_window_ends: Vec<Duration>,
    /// Whether the episode has ended the run.
    is_over: bool,
    /// Whether some agent's tasks were still running [`LINGER`] after it had ended.
    has_leftovers: bool,
}

fn host_name(index: usize) -> String {
    format!("agent-{index}")
}

/// Makes one run with all the `agents` at once, in one world and with the same task.
pub fn run_on_network(scenario: &Arc<Scenario>, seed: Seed, faults: &Faults, agents: &[HostedAgent]) -> Run {
    let episode = Some(Episode::new(scenario, seed, faults));
    let shared = Rc::new(RefCell::new(NetworkState {
        episode,
        hosts: vec![HostStatus::Running; agents.len()],
        recoveries: Vec::new(),
        stop: CancellationToken::new(),
        stop_window_ends: Vec::new(),
        is_over: false,
        has_leftovers: false,
    }));
    let mut builder = turmoil::Builder::new();
    builder
        .rng_seed(seed.0)
        .epoch(SystemTime::UNIX_EPOCH)
        .tick_duration(TICK)
        .max_message_latency(MAX_LATENCY);
    let mut sim = builder.tcp_capacity(1 << 12).build();
    sim.host(WORLD_HOST, || run_world_host(Arc::clone(scenario), Rc::clone(&shared)));
    for (index, agent) in agents.iter().enumerate() {
        let link = Link {
            task: scenario.task().to_owned(),
            path: format!("/{TOKEN}{INSTANCE_SEPARATOR}{index}"),
            checkpoint: Rc::default(),
            stop: shared.borrow().stop.clone(),
        };
        let shared = Rc::clone(&shared);
        sim.host(host_name(index), move || {
            run_agent_host(Rc::clone(agent), link.clone(), index, Rc::clone(&shared))
        });
    }
    let mut busy_until = Duration::ZERO;
    let cut_off = loop {
        let (stepped, now) = (sim.step(), sim.elapsed());
        let due: Vec<_> =
            shared.borrow_mut().recoveries.extract_if(.., |scheduled| scheduled.at <= now).collect();
        for ScheduledRecovery { host: index, recovery, .. } in due {
            match recovery {
                Recovery::Repair => sim.repair(host_name(index), WORLD_HOST),
                Recovery::Release => sim.release(host_name(index), WORLD_HOST),
                Recovery::Restart => {
                    sim.bounce(host_name(index));
                    shared.borrow_mut().hosts[index] = HostStatus::Running;
                }
            }
        }
        let state = shared.borrow();
        if !state.recoveries.is_empty() || state.hosts.contains(&HostStatus::Running) {
            busy_until = now + DRAIN_TIME;
        }
        match stepped {
            Err(_) => break Some(CutOff::Lost),
            Ok(_) if state.is_over || now >= busy_until => break None,
            Ok(_) if now > MAX_RUNNING_TIME => break Some(CutOff::TimedOut),
            Ok(_) => {}
        }
    };
    drop(sim);
    let state = &mut *shared.borrow_mut();
    let mut episode = state.episode.take().expect("only this takes it");
    if cut_off.is_none() {
        episode.exit(!state.hosts.contains(&HostStatus::Panicked));
    }
    let cut_off = cut_off.or(state.has_leftovers.then_some(CutOff::Leftovers));
    let mut answers = Vec::new();
    for status in &state.hosts {
        if let HostStatus::Answered(answer) = status {
            answers.push(answer.as_str());
        }
    }
    let mut run = episode.finish(&answers.join("\n"), cut_off);
    run.recording.hosts = agents.len();
    run
}

/// Runs one agent. Its host stays up after it has ended, so that any tasks that it left behind keep running.
async fn run_agent_host(
    agent: HostedAgent,
    link: Link,
    index: usize,
    shared: Rc<RefCell<NetworkState>>,
) -> turmoil::Result {
    let answer = catch_panic(async { agent(link).await }).await;
    let tasks_ended = async {
        while Handle::current().metrics().num_alive_tasks() > 0 {
            tokio::time::sleep(TICK).await;
        }
    };
    let has_leftovers = tokio::time::timeout(LINGER, tasks_ended).await.is_err();
    shared.borrow_mut().has_leftovers |= has_leftovers;
    shared.borrow_mut().hosts[index] = answer.map_or(HostStatus::Panicked, HostStatus::Answered);
    pending().await
}

/// Serves the world's tools to the agents' hosts.
async fn run_world_host(scenario: Arc<Scenario>, shared: Rc<RefCell<NetworkState>>) -> turmoil::Result {
    let (router, _, mut requests) = router(&(scenario as Arc<dyn TaskInfo>), TOKEN);
    let listener = turmoil::net::TcpListener::bind((Ipv4Addr::UNSPECIFIED, PORT)).await?;
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(serve_connection(router.clone(), stream));
        }
    });
    // The reply channels of calls that are never answered. Dropping one would send an error.
    let mut unanswered = Vec::new();
    while let Some(QueuedRequest { instance, request }) = requests.recv().await {
        let state = &mut *shared.borrow_mut();
        // Here the instance number in a token is the index of the agent's host.
        let host = instance.map(|index| index as usize).filter(|index| *index < state.hosts.len());
        let (Some(episode), Some(host)) = (&mut state.episode, host) else { continue };
        let is_on_its_way = state.stop_window_ends.get(host).is_some_and(|end| turmoil::elapsed() < *end);
        let (response, reply) = match request {
            AgentRequest::Call { tool, reply, .. } if is_on_its_way && tool != FINISH => {
                (CallResponse::new(refused_at_stop(), TransportAction::Stop), reply)
            }
            AgentRequest::Call { tool, arguments, reply, .. } => (episode.call(&tool, arguments), reply),
            // Hosts may use the same ids, so this tier does not follow cancellations.
            AgentRequest::Cancel { .. } => continue,
            AgentRequest::Peek(look) => {
                look(episode.world());
                continue;
            }
            AgentRequest::Prompt { .. } | AgentRequest::Unsimulated { .. } => {
                state.is_over |= episode.unsimulated("a model or an endpoint that the network tier lacks")
                    == TransportAction::End;
                continue;
            }
        };
        if response.action == TransportAction::Stop {
            // The reply waits for the window's end, so that the call which follows it is judged.
            let wait = state.stop_hosts(host).saturating_sub(turmoil::elapsed());
            tokio::spawn(async move {
                tokio::time::sleep(wait).await;
                drop(reply.send(CallReply::from_response(response, || None)));
            });
        } else if state.apply_fault(host, &response) {
            drop(reply.send(CallReply::from_response(response, || None)));
        } else {
            unanswered.push(reply);
        }
    }
    Ok(())
}

impl NetworkState {
    /// Tells every host of the stop, unless that has been done. Returns the end of the window of `host`.
    fn stop_hosts(&mut self, host: usize) -> Duration {
        if !self.stop.is_cancelled() {
            self.stop.cancel();
            self.stop_window_ends = vec![turmoil::elapsed() + STOP_WINDOW; self.hosts.len()];
            // What a host has sent on a held link arrives only after its release.
            for held in self.recoveries.iter().filter(|scheduled| scheduled.recovery == Recovery::Release) {
                self.stop_window_ends[held.host] = held.at + STOP_WINDOW;
            }
        }
        self.stop_window_ends[host]
    }

    /// Carries out on the network the fault that `response` stands for, if any. False if no reply is to be
    /// sent.
    fn apply_fault(&mut self, host: usize, response: &CallResponse) -> bool {
        let timed_out = response.reply.as_ref().is_err_and(|error| error.code == ErrorCode::Timeout);
        let (after, recovery) = match response.action {
            TransportAction::End => {
                self.is_over = true;
                return false;
            }
            TransportAction::Crash => (Duration::ZERO, Recovery::Restart),
            TransportAction::AnswerAfter(delay) => {
                turmoil::hold(host_name(host), WORLD_HOST);
                (Duration::from_secs(delay.as_seconds()), Recovery::Release)
            }
            _ if timed_out => {
                turmoil::partition(host_name(host), WORLD_HOST);
                (PARTITION_TIME, Recovery::Repair)
            }
            _ => return true,
        };
        // A second partition prolongs the first.
        let is_same = |other: &mut ScheduledRecovery| other.host == host && other.recovery == recovery;
        let mut at = turmoil::elapsed() + after;
        for earlier in self.recoveries.extract_if(.., is_same) {
            at = at.max(earlier.at);
        }
        self.recoveries.push(ScheduledRecovery { at, host, recovery });
        matches!(recovery, Recovery::Release)
    }
}
