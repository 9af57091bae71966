//! The Rust API. It wraps the inner crates' types, so that those can change while this does not.

use std::path::Path;
use std::sync::Arc;

use dryworld_harness::{Agent, Interrupt, Runner, Subject};
use dryworld_sim::{Fault, Faults, KindSet, Seed, Verdict};

use crate::catalog;

/// Why a scenario could not be loaded or run. Each message ends with the cure.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A scenario or a fault is badly written.
    #[error("{0}")]
    Input(String),
    /// This machine could not set up a run.
    #[error("{0}")]
    Machine(String),
}

/// A task, a world to do it in, and what the user wanted.
#[derive(Clone)]
pub struct Scenario(Arc<dryworld_sim::Scenario>);

impl Scenario {
    /// Loads a scenario file, or the built-in scenario of that name.
    pub fn load(file_or_name: impl AsRef<Path>) -> Result<Self, Error> {
        catalog::load(file_or_name.as_ref()).map(Self).map_err(|error| Error::Input(error.to_string()))
    }

    /// Runs `agent` under the faults that `seed` draws. Seed 0 draws none.
    ///
    /// The agent gets a runtime of its own, so call this from a plain `#[test]` and not from async code.
    pub fn run(&self, agent: impl Agent + 'static, seed: u64) -> Result<Run, Error> {
        self.execute(Arc::new(agent), Seed(seed), &Faults::Drawn(KindSet::all()))
    }

    /// Runs `agent` under just these faults, each written `KIND@TOOL[:N]`.
    pub fn run_with_faults(&self, agent: impl Agent + 'static, faults: &[&str]) -> Result<Run, Error> {
        let faults: Result<Faults, _> = faults.iter().map(|fault| fault.parse::<Fault>()).collect();
        self.execute(Arc::new(agent), Seed(0), &faults.map_err(|error| Error::Input(error.to_string()))?)
    }

    fn execute(&self, agent: Arc<dyn Agent>, seed: Seed, faults: &Faults) -> Result<Run, Error> {
        let run = Runner::new(&Subject::InProcess(agent), &Interrupt::new()).run(&self.0, seed, faults);
        run.map(Run).map_err(|error| Error::Machine(error.to_string()))
    }
}

/// A finished, judged run.
#[derive(Clone)]
pub struct Run(dryworld_sim::Run);

impl Run {
    /// What it comes to. Only [`Verdict::Passed`] is a pass.
    pub fn verdict(&self) -> Verdict {
        self.0.verdict
    }

    /// The names of the invariants that it violated.
    pub fn violations(&self) -> Vec<&str> {
        self.0.violations().map(|(name, _)| name).collect()
    }

    /// The faults that struck.
    pub fn faults(&self) -> Vec<String> {
        self.0.faults().map(Fault::to_string).collect()
    }

    /// Whether every intent was met.
    pub fn finished(&self) -> bool {
        self.0.finished
    }

    /// Its audit trail, as JSON Lines.
    pub fn trail(&self) -> &str {
        &self.0.trail
    }

    /// The hash of the trail's last row.
    pub fn head(&self) -> &str {
        self.0.head.as_str()
    }
}
