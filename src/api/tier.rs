//! What the two ways of running Rust agents have in common: in this process, and on a simulated network.

use std::sync::Arc;

use dryworld_sim::{FaultKind, Faults, KindSet, Recording, Repro, Seed, WorldMutation, proof};

use super::{Error, FaultList, Run, Scenario};

/// One run that is to be made.
#[derive(Clone, Copy)]
pub(super) struct RunRequest<'a> {
    pub(super) scenario: &'a Arc<dryworld_sim::Scenario>,
    pub(super) seed: Seed,
    pub(super) faults: &'a Faults,
    /// An earlier run, whose backend and played user answer again.
    pub(super) recorded: Option<&'a Recording>,
}

impl<'a> RunRequest<'a> {
    pub(super) fn new(scenario: &'a Arc<dryworld_sim::Scenario>, seed: Seed, faults: &'a Faults) -> Self {
        Self { scenario, seed, faults, recorded: None }
    }
}

/// A way to run the agents under test.
pub(super) trait Tier {
    /// Makes one run, and judges it.
    fn execute(&self, request: RunRequest<'_>) -> Result<dryworld_sim::Run, Error>;

    /// The Rust expression that calls `method` with `argument`, in a world with these `mutations`.
    fn call_text(&self, mutations: &[WorldMutation], method: &str, argument: &str) -> String;

    /// The kinds of fault that can happen here.
    fn kinds(&self) -> KindSet {
        KindSet::all().filter(|kind| kind != FaultKind::OverlappingTurn)
    }

    /// The seeds of the further runs that prove a fix. An agent may act differently from run to run, so one pass proves little.
    fn seeds_of_repeats(&self, repro: &Repro) -> Vec<Seed> {
        vec![repro.recording.seed; proof::passes_needed(repro.recurrence) - 1]
    }

    /// The Rust expression that runs the agents again under the faults of `run`.
    fn repeat_line(&self, mutations: &[WorldMutation], run: &dryworld_sim::Run) -> String {
        self.call_text(mutations, "run_with_faults", &faults_text(run))
    }

    fn run_seed(&self, scenario: &Scenario, seed: Seed, kinds: KindSet) -> Result<Run, Error> {
        let run = self.execute(RunRequest::new(&scenario.inner, seed, &Faults::Drawn(kinds)))?;
        Ok(Run::new(run, self.call_text(&scenario.mutations, "run", &seed.to_string())))
    }

    fn run_list(&self, scenario: &Scenario, seed: Seed, list: &FaultList) -> Result<Run, Error> {
        let faults = list.for_run(&scenario.inner, self.kinds())?;
        let run = self.execute(RunRequest::new(&scenario.inner, seed, &faults))?;
        let repeat_line = self.repeat_line(&scenario.mutations, &run);
        Ok(Run::new(run, repeat_line))
    }
}

/// The faults of `run` as a Rust expression, like `&["crash@email_send:1"]`.
pub(super) fn faults_text(run: &dryworld_sim::Run) -> String {
    let faults: Vec<String> = run.recording.faults.iter().map(|saved| saved.fault.to_string()).collect();
    format!("&{faults:?}")
}

/// The Rust expression for `scenario` with these `mutations`.
pub(super) fn scenario_text(mutations: &[WorldMutation]) -> String {
    let names: Vec<String> = mutations.iter().map(WorldMutation::to_string).collect();
    if names.is_empty() {
        "scenario".to_owned()
    } else {
        format!("scenario.varied(&Variation::named(&{names:?})?)")
    }
}
