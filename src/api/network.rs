//! The part of the Rust API that runs agents on a simulated network.

use std::path::Path;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;

use dryworld_harness::{HostedAgent, Link, run_on_network};
use dryworld_session::outside_async_runtime;
use dryworld_sim::{FaultKind, Faults, KindSet, Repro, Schedule, Seed, WorldMutation};

use super::tier::{RunRequest, Tier, faults_text, scenario_text};
use super::{Error, FaultList, Findings, Run, Scenario, replay, search};

/// How many further seeds of latencies a replay tries.
const OTHER_LATENCIES: u64 = 20;

/// A simulated network, on which each agent has a host of its own and brings its own HTTP client. All share
/// one world. It needs the `network` feature, which is on by default.
///
/// Each agent gets its connections from [`Link::connect`]. The seed sets the latencies as well as the faults.
/// A timeout is a partition of 30 seconds, `slow` holds the link, `crash` restarts the host, and `stop` is told to every
/// host by [`Link::is_stopped`].
#[derive(Clone)]
pub struct Network {
    scenario: Scenario,
    hosts: Vec<Host>,
    /// The seed of the latencies, in a run whose faults are listed.
    seed: Seed,
}

type SendAgent = Arc<dyn Fn(Link) -> Pin<Box<dyn Future<Output = String>>> + Send + Sync>;

#[derive(Clone)]
enum Host {
    /// An agent that must stay on the caller's thread.
    Local(HostedAgent),
    Send(SendAgent),
}

impl Host {
    fn agent(&self) -> HostedAgent {
        match self.clone() {
            Self::Local(agent) => agent,
            Self::Send(agent) => Rc::new(move |link| agent(link)),
        }
    }

    fn send_agent(&self) -> Option<SendAgent> {
        if let Self::Send(agent) = self { Some(Arc::clone(agent)) } else { None }
    }
}

fn check_one_turn(scenario: &dryworld_sim::Scenario) -> Result<(), Error> {
    match scenario.turn(1) {
        Some(_) => Err(Error::input("the network tier gives only the first task. Remove `turns`.")),
        None => Ok(()),
    }
}

impl Network {
    /// A network with the world of `scenario` on it, which must have just one turn.
    pub fn new(scenario: &Scenario) -> Result<Self, Error> {
        check_one_turn(&scenario.inner)?;
        Ok(Self { scenario: scenario.clone(), hosts: Vec::new(), seed: Seed(0) })
    }

    /// The same network, with `agent` on one more host. It returns its answer to the user.
    ///
    /// In async code, such as a `#[tokio::test]`, use [`Self::with_send_host`]. This network would have to run on the test's own
    /// thread, where tokio panics with "Cannot start a runtime from within a runtime".
    pub fn with_host<Work: Future<Output = String> + 'static>(
        mut self,
        agent: impl Fn(Link) -> Work + 'static,
    ) -> Self {
        self.hosts.push(Host::Local(Rc::new(move |link| Box::pin(agent(link)))));
        self
    }

    /// Like [`Self::with_host`], for an agent that may be called on another thread. Its future need not be `Send`. A network with
    /// only such hosts also runs in async code.
    pub fn with_send_host<Work: Future<Output = String> + 'static>(
        mut self,
        agent: impl Fn(Link) -> Work + Send + Sync + 'static,
    ) -> Self {
        self.hosts.push(Host::Send(Arc::new(move |link| Box::pin(agent(link)))));
        self
    }

    /// The same network, on which [`Self::run_with_faults`] and [`Self::run_under`] have the latencies of `seed`, and not of 0.
    pub fn with_seed(&self, seed: u64) -> Self {
        Self { seed: Seed(seed), ..self.clone() }
    }

    /// The same hosts in the world of `scenario`, which is usually a [varied](Scenario::varied) one.
    pub fn with_scenario(&self, scenario: &Scenario) -> Result<Self, Error> {
        Ok(Self { scenario: Self::new(scenario)?.scenario, ..self.clone() })
    }

    /// Runs the agents under the faults that `seed` draws. Seed 0 draws none, and no seed draws `stop`.
    pub fn run(&self, seed: u64) -> Run {
        let kinds = Schedule::V1.kinds().filter(|kind| kind != FaultKind::Stop && !kind.needs_model());
        self.run_seed(&self.scenario, Seed(seed), kinds).expect("only a listed fault can be refused")
    }

    /// Runs them under just these faults, each written `KIND@TOOL[:N]`. If one never strikes, the run is not judged.
    pub fn run_with_faults(&self, faults: &[&str]) -> Result<Run, Error> {
        self.run_under(&FaultList::named(faults)?)
    }

    /// Runs them under a list of faults. A generated fault that finds no call to strike is left out.
    pub fn run_under(&self, faults: &FaultList) -> Result<Run, Error> {
        self.run_list(&self.scenario, self.seed, faults)
    }

    /// Searches for failures and shrinks them, as [`Scenario::fuzz`] does.
    pub fn fuzz(&self, runs: usize) -> Result<Findings, Error> {
        search::fuzz(self, &self.scenario, runs)
    }

    /// Runs the agents under the faults and the latencies of a repro file, as [`Scenario::replay`] does. If
    /// they pass, they must not fail under 20 other seeds of latencies either.
    pub fn replay(&self, file: impl AsRef<Path>) -> Result<Run, Error> {
        replay::replay(self, &self.scenario, file.as_ref())
    }

    /// The Rust expression for this network in a world with these `mutations`.
    fn expression(mutations: &[WorldMutation]) -> String {
        if mutations.is_empty() {
            "network".to_owned()
        } else {
            format!("network.with_scenario(&{})?", scenario_text(mutations))
        }
    }
}

impl Tier for Network {
    fn execute(
        &self,
        RunRequest { scenario, seed, faults, .. }: RunRequest<'_>,
    ) -> Result<dryworld_sim::Run, Error> {
        check_one_turn(scenario)?;
        if let Faults::Required(faults) = faults
            && faults.iter().any(|saved| saved.fault.kind().needs_model())
        {
            return Err(Error::input("the network tier has no model. Use `Scenario::run_with_faults`."));
        }
        let run_hosts = |hosts: &[Host]| {
            run_on_network(scenario, seed, faults, &hosts.iter().map(Host::agent).collect::<Vec<_>>())
        };
        Ok(match self.hosts.iter().map(Host::send_agent).collect::<Option<Vec<_>>>() {
            Some(agents) => {
                outside_async_runtime(|| run_hosts(&agents.into_iter().map(Host::Send).collect::<Vec<_>>()))
            }
            None => {
                assert!(
                    !dryworld_session::is_in_async_runtime(),
                    "in async code, such as a #[tokio::test], add each host with `with_send_host` in place of `with_host`"
                );
                run_hosts(&self.hosts)
            }
        })
    }

    fn call_text(&self, mutations: &[WorldMutation], method: &str, argument: &str) -> String {
        format!("{}.{method}({argument})", Self::expression(mutations))
    }

    /// A change to an agent can move a race to other latencies without mending it.
    fn seeds_of_repeats(&self, repro: &Repro) -> Vec<Seed> {
        (1..=OTHER_LATENCIES).map(|offset| Seed(repro.recording.seed.0.wrapping_add(offset))).collect()
    }

    fn kinds(&self) -> KindSet {
        KindSet::all().filter(|kind| kind != FaultKind::OverlappingTurn && !kind.needs_model())
    }

    fn repeat_line(&self, mutations: &[WorldMutation], run: &dryworld_sim::Run) -> String {
        let seed = run.recording.seed;
        let with_seed = if seed == Seed(0) { String::new() } else { format!(".with_seed({seed})") };
        format!("{}{with_seed}.run_with_faults({})", Self::expression(mutations), faults_text(run))
    }
}
