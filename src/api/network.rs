//! The part of the Rust API that runs agents on a simulated network.

use std::rc::Rc;
use std::sync::Arc;

use dryworld_harness::{HostedAgent, Link, run_on_network};
use dryworld_sim::{FaultKind, Faults, Schedule, Seed};

use super::{Error, Run, Scenario, parse_faults};

/// A simulated network, on which each agent has a host of its own and brings its own HTTP client. All share
/// one world.
///
/// Each agent gets its connections from [`Link::connect`]. The seed sets the latencies as well as the faults.
/// A timeout is a partition of 30 seconds, `slow` holds the link, and `crash` restarts the host.
#[derive(Clone)]
pub struct Network {
    scenario: Arc<dryworld_sim::Scenario>,
    agents: Vec<HostedAgent>,
}

/// Whether a fault of this kind can happen on the network, where no host can be told to stop and none has a
/// model.
fn is_possible(kind: FaultKind) -> bool {
    kind != FaultKind::Stop && !kind.needs_model()
}

impl Network {
    /// A network with the world of `scenario` on it, which must have just one turn.
    pub fn new(scenario: &Scenario) -> Result<Self, Error> {
        if scenario.0.turn(1).is_some() {
            return Err(Error::Input(
                "the network tier gives only the first task. Remove `turns`.".to_owned(),
            ));
        }
        Ok(Self { scenario: Arc::clone(&scenario.0), agents: Vec::new() })
    }

    /// The same network, with `agent` on one more host. It returns its answer to the user.
    pub fn with_host<Work: Future<Output = String> + 'static>(
        mut self,
        agent: impl Fn(Link) -> Work + 'static,
    ) -> Self {
        self.agents.push(Rc::new(move |link| Box::pin(agent(link))));
        self
    }

    /// Runs the agents under the faults that `seed` draws. Seed 0 draws none.
    pub fn run(&self, seed: u64) -> Run {
        Run(run_on_network(
            &self.scenario,
            Seed(seed),
            &Faults::Drawn(Schedule::V1.kinds().filter(is_possible)),
            &self.agents,
        ))
    }

    /// Runs them under just these faults, each written `KIND@TOOL[:N]`.
    pub fn run_with_faults(&self, faults: &[&str]) -> Result<Run, Error> {
        match parse_faults(faults)? {
            Faults::Required(faults) if faults.iter().any(|saved| !is_possible(saved.fault.kind())) => {
                Err(Error::Input(
                    "the network tier has no `stop` and no model. Use `Scenario::run_with_faults`."
                        .to_owned(),
                ))
            }
            faults => Ok(Run(run_on_network(&self.scenario, Seed(0), &faults, &self.agents))),
        }
    }
}
