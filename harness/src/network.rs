//! The network tier: agents on hosts of their own talk real HTTP to the usual router, over turmoil's network.
//!
//! Faults are drawn as in any run, and the network then does them for real. A timeout is a partition, a slow reply
//! is a held link, and a crash restarts the host. So the agent's own client and its own timeouts are under test,
//! and the trail and the invariants are those of any run.

use std::cell::RefCell;
use std::future::pending;
use std::net::Ipv4Addr;

use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;

use std::time::{Duration, SystemTime};

use dryworld_sim::{CutOff, Episode, Faults, Response, Run, Scenario, Seed, Then};
use dryworld_world::ErrorCode;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime::Handle;

use crate::Brief;
use crate::in_process::unless_it_panics;
use crate::line::{Delivered, Incoming};
use crate::listener::converse;
use crate::server::{LIFE_MARK, router};

const WORLD: &str = "world";
const PORT: u16 = 80;
const TOKEN: &str = "run";
/// turmoil steps through idle time, so a finer tick would be most of a run's cost.
const TICK: Duration = Duration::from_millis(50);
const MAX_LATENCY: Duration = Duration::from_millis(400);
const PARTITION: Duration = Duration::from_secs(30);
/// How long the tasks that an agent has spawned may outlive it.
const LINGER: Duration = Duration::from_secs(600);
/// After the last agent has ended: for calls on their way, and for local tasks, which cannot be counted.
const DRAINING: Duration = Duration::from_secs(60);
const MAX_LIFE: Duration = Duration::from_secs(4 * 3_600);

/// An agent on a host. It is called again when its host restarts.
pub type HostedAgent = Rc<dyn Fn(Link) -> Pin<Box<dyn Future<Output = String>>>>;

/// What an agent on a host is told.
#[derive(Clone)]
pub struct Link {
    task: String,
    path: String,
    checkpoint: Rc<RefCell<Value>>,
}

impl Link {
    /// What the user asks for.
    pub fn task(&self) -> &str {
        &self.task
    }

    /// Opens a TCP connection to the world.
    pub async fn connect(&self) -> std::io::Result<impl AsyncRead + AsyncWrite + Send + Unpin + use<>> {
        turmoil::net::TcpStream::connect((WORLD, PORT)).await
    }

    /// What every path starts with: `GET {path}/tools`, `POST {path}/tools/NAME`, `POST {path}/mcp`.
    pub fn path(&self) -> &str {
        &self.path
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

#[derive(Clone, Copy, PartialEq)]
enum Mending {
    Repair,
    Release,
    Restart,
}

struct Shared {
    /// Gone once the run is over.
    episode: Option<Episode>,
    /// For each host, its answer once it has ended, which is `None` after a panic.
    endings: Vec<Option<Option<String>>>,
    /// When, to which host, and what.
    due: Vec<(Duration, usize, Mending)>,
    over: bool,
    has_leftovers: bool,
}

fn host_name(index: usize) -> String {
    format!("agent-{index}")
}

/// One run of all the `agents` side by side, in one world and with the same task.
pub fn run_on_network(scenario: &Arc<Scenario>, seed: Seed, faults: &Faults, agents: &[HostedAgent]) -> Run {
    let episode = Some(Episode::new(scenario, seed, faults));
    let shared = Rc::new(RefCell::new(Shared {
        episode,
        endings: vec![None; agents.len()],
        due: Vec::new(),
        over: false,
        has_leftovers: false,
    }));
    let mut builder = turmoil::Builder::new();
    builder
        .rng_seed(seed.0)
        .epoch(SystemTime::UNIX_EPOCH)
        .tick_duration(TICK)
        .max_message_latency(MAX_LATENCY);
    let mut sim = builder.tcp_capacity(1 << 12).build();
    sim.host(WORLD, || serve(Arc::clone(scenario), Rc::clone(&shared)));
    for (index, agent) in agents.iter().enumerate() {
        let link = Link {
            task: scenario.task().to_owned(),
            path: format!("/{TOKEN}{LIFE_MARK}{index}"),
            checkpoint: Rc::default(),
        };
        let shared = Rc::clone(&shared);
        sim.host(host_name(index), move || attend(Rc::clone(agent), link.clone(), index, Rc::clone(&shared)));
    }
    let mut busy_until = Duration::ZERO;
    let cut_off = loop {
        let (stepped, now) = (sim.step(), sim.elapsed());
        let due: Vec<_> = shared.borrow_mut().due.extract_if(.., |(at, ..)| *at <= now).collect();
        for (_, index, mending) in due {
            match mending {
                Mending::Repair => sim.repair(host_name(index), WORLD),
                Mending::Release => sim.release(host_name(index), WORLD),
                Mending::Restart => {
                    sim.bounce(host_name(index));
                    shared.borrow_mut().endings[index] = None;
                }
            }
        }
        let state = shared.borrow();
        if !state.due.is_empty() || state.endings.contains(&None) {
            busy_until = now + DRAINING;
        }
        match stepped {
            Err(_) => break Some(CutOff::Lost),
            Ok(_) if state.over || now >= busy_until => break None,
            Ok(_) if now > MAX_LIFE => break Some(CutOff::TimedOut),
            Ok(_) => {}
        }
    };
    drop(sim);
    let state = &mut *shared.borrow_mut();
    let mut episode = state.episode.take().expect("only this takes it");
    if cut_off.is_none() {
        episode.exit(!state.endings.contains(&Some(None)));
    }
    let cut_off = cut_off.or(state.has_leftovers.then_some(CutOff::Leftovers));
    episode.finish(&state.endings.iter().flatten().flatten().cloned().collect::<Vec<_>>().join("\n"), cut_off)
}

/// The host stays up after its agent has ended, so that what that left running goes on.
async fn attend(
    agent: HostedAgent,
    link: Link,
    index: usize,
    shared: Rc<RefCell<Shared>>,
) -> turmoil::Result {
    let said = unless_it_panics(async { agent(link).await }).await;
    let alone = async {
        while Handle::current().metrics().num_alive_tasks() > 0 {
            tokio::time::sleep(TICK).await;
        }
    };
    let has_leftovers = tokio::time::timeout(LINGER, alone).await.is_err();
    shared.borrow_mut().has_leftovers |= has_leftovers;
    shared.borrow_mut().endings[index] = Some(said);
    pending().await
}

async fn serve(scenario: Arc<Scenario>, shared: Rc<RefCell<Shared>>) -> turmoil::Result {
    let (router, _, mut incoming) = router(&(scenario as Arc<dyn Brief>), TOKEN);
    let listener = turmoil::net::TcpListener::bind((Ipv4Addr::UNSPECIFIED, PORT)).await?;
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(converse(router.clone(), stream));
        }
    });
    // No reply to these is ever sent.
    let mut owed = Vec::new();
    while let Some((host, request)) = incoming.recv().await {
        let state = &mut *shared.borrow_mut();
        let (Some(episode), Some(host)) =
            (&mut state.episode, host.map(|host| host as usize).filter(|host| *host < state.endings.len()))
        else {
            continue;
        };
        let (response, reply) = match request {
            Incoming::Call { tool, arguments, reply } => (episode.call(&tool, arguments), reply),
            Incoming::Peek(look) => {
                look(episode.world());
                continue;
            }
            Incoming::Prompt { .. } | Incoming::Unsimulated { .. } => {
                state.over |=
                    episode.unsimulated("a model or an endpoint that the network tier lacks") == Then::End;
                continue;
            }
        };
        if state.disturb(host, &response) {
            drop(reply.send(Delivered::of(response, || None)));
        } else {
            owed.push(reply);
        }
    }
    Ok(())
}

impl Shared {
    /// Does to the network what `response` stands for. False if no reply is to be sent.
    fn disturb(&mut self, host: usize, response: &Response) -> bool {
        let timed_out = response.reply.as_ref().is_err_and(|error| error.code == ErrorCode::Timeout);
        let (after, mending) = match response.then {
            Then::End => {
                self.over = true;
                return false;
            }
            Then::Crash => (Duration::ZERO, Mending::Restart),
            Then::AnswerAfter(delay) => {
                turmoil::hold(host_name(host), WORLD);
                (Duration::from_secs(delay.as_seconds()), Mending::Release)
            }
            _ if timed_out => {
                turmoil::partition(host_name(host), WORLD);
                (PARTITION, Mending::Repair)
            }
            _ => return true,
        };
        // A second partition prolongs the first.
        let same = self.due.extract_if(.., |(_, other, earlier)| (*other, *earlier) == (host, mending));
        let at = same.map(|(at, ..)| at).fold(turmoil::elapsed() + after, Duration::max);
        self.due.push((at, host, mending));
        matches!(mending, Mending::Release)
    }
}
