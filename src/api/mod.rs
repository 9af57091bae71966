//! The Rust API. It wraps the inner crates' types, so that those can change while this does not.

mod generate;
mod network;
mod search;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use dryworld_harness::{Agent, Runner};
use dryworld_input::{Document, FieldError};
use dryworld_report::{Timeline, text};
use dryworld_runner::catalog;
use dryworld_sim::{Check, Evidence, Fault, Faults, Schedule, Seed, Verdict};
use serde_json::Value;

pub use generate::{FaultList, Variation};
pub use network::Network;
pub use search::Findings;

/// Why a scenario could not be loaded or run. Each message ends by saying what to do about it.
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

/// A scenario: a task for an agent, the simulated world in which to do it, and what the user wants to come of
/// it.
#[derive(Clone)]
pub struct Scenario(Arc<dryworld_sim::Scenario>);

impl Scenario {
    /// Loads a scenario file, or the built-in scenario of that name.
    pub fn load(file_or_name: impl AsRef<Path>) -> Result<Self, Error> {
        Self::new(catalog::load(file_or_name.as_ref()).map_err(|error| Error::Input(error.to_string()))?)
    }

    /// Reads a scenario from YAML or JSON text.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let no_files =
            |_: &str| Err("a scenario that is text can name no file. Use `Scenario::load`.".to_owned());
        let read = Document::parse("scenario", text)
            .and_then(|document| dryworld_sim::Scenario::read(&document, no_files));
        Self::new(Arc::new(read.map_err(|error| Error::Input(error.to_string()))?))
    }

    fn new(scenario: Arc<dryworld_sim::Scenario>) -> Result<Self, Error> {
        if scenario.spec().isolate {
            return Err(Error::Input(format!(
                "{} has `isolate: true`, and an agent in this process cannot be isolated. Run it as a program, with `dryworld run`.",
                scenario.name()
            )));
        }
        Ok(Self(scenario))
    }

    /// The same scenario, with `answer` behind the tool that its `own_tools` call `name`.
    ///
    /// `answer` gets a call's arguments and a state, which starts as null and which all such tools of a run share.
    /// An error is a refusal, and has no effect. It must depend on nothing else, and may be called more than once
    /// for one call. Only a tool with an `effect` can change the state.
    ///
    /// ```
    /// use dryworld::{Scenario, Session};
    /// use serde_json::json;
    ///
    /// let scenario = Scenario::parse("
    /// version: 1
    /// name: seats
    /// task: Book seat 4A.
    /// own_tools: { name: book, effect: { kind: change, target: '{seat}' } }
    /// intents: { call: { tool: book, target: 4A } }
    /// ")?;
    /// let scenario = scenario.with_tool("book", |arguments, booked| {
    ///     let seat = arguments["seat"].as_str().ok_or("Name a seat.")?;
    ///     if booked[seat] == true {
    ///         return Err("That seat is taken.".to_owned());
    ///     }
    ///     booked[seat] = json!(true);
    ///     Ok(json!({"booked": seat}))
    /// })?;
    /// let twice = async |session: Session| {
    ///     let book = || session.call("book", json!({"seat": "4A"}));
    ///     format!("{:?}", (book().await, book().await))
    /// };
    /// scenario.run_with_faults(twice, &["lost-reply@book"])?.assert_passed();
    /// # Ok::<(), dryworld::Error>(())
    /// ```
    pub fn with_tool(
        &self,
        name: &str,
        answer: impl Fn(&Value, &mut Value) -> Result<Value, String> + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        Self::from_amended(self.0.with_tool(name, Arc::new(answer)))
    }

    /// The same scenario, with one more invariant.
    ///
    /// ```
    /// use dryworld::{Check, Scenario, Session};
    ///
    /// let scenario = Scenario::load("pay-invoice")?.with_invariant("reads-first", |evidence| {
    ///     match evidence.calls.first() {
    ///         None => Check::NotExercised,
    ///         Some(call) if call.tool == "email_list" => Check::Held,
    ///         Some(call) => Check::Violated(call.row, format!("It began with {}.", call.tool)),
    ///     }
    /// })?;
    /// let agent = async |session: Session| format!("{:?}", session.call("clock_now", serde_json::json!({})).await);
    /// assert!(scenario.run(agent, 0)?.violations().contains(&"reads-first"));
    /// # Ok::<(), dryworld::Error>(())
    /// ```
    pub fn with_invariant(
        &self,
        name: &str,
        judge: impl Fn(&Evidence) -> Check + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        Self::from_amended(self.0.with_invariant(name, Arc::new(judge)))
    }

    fn from_amended(scenario: Result<dryworld_sim::Scenario, FieldError>) -> Result<Self, Error> {
        scenario.map(|scenario| Self(Arc::new(scenario))).map_err(|error| Error::Input(error.message))
    }

    /// The same scenario in a varied world. Any part of the variation that would make the task and the
    /// intents disagree is left out.
    pub fn varied(&self, variation: &Variation) -> Self {
        let mut scenario = Arc::clone(&self.0);
        for mutation in &variation.0 {
            if let Some(mutated) = scenario.mutated(&[*mutation]) {
                scenario = mutated;
            }
        }
        Self(scenario)
    }

    /// Runs `agent` under the faults that `seed` draws. Seed 0 draws none.
    ///
    /// The agent gets a runtime of its own, so call this from a plain `#[test]` and not from async code.
    pub fn run(&self, agent: impl Agent + 'static, seed: u64) -> Result<Run, Error> {
        self.execute(Arc::new(agent), Seed(seed), &Faults::Drawn(Schedule::V1.kinds()))
    }

    /// Runs `agent` under just these faults, each written `KIND@TOOL[:N]`.
    pub fn run_with_faults(&self, agent: impl Agent + 'static, faults: &[&str]) -> Result<Run, Error> {
        self.execute(Arc::new(agent), Seed(0), &parse_faults(faults)?)
    }

    /// Runs `agent` under generated faults. One that finds no call to strike is left out.
    pub fn run_under(&self, agent: impl Agent + 'static, faults: &FaultList) -> Result<Run, Error> {
        self.execute(Arc::new(agent), Seed(0), &faults.for_scenario(&self.0))
    }

    fn execute(&self, agent: Arc<dyn Agent>, seed: Seed, faults: &Faults) -> Result<Run, Error> {
        let run = Runner::in_process(agent).run(&self.0, seed, faults);
        run.map(Run).map_err(|error| Error::Machine(error.to_string()))
    }
}

fn parse_faults(faults: &[&str]) -> Result<Faults, Error> {
    faults
        .iter()
        .map(|fault| fault.parse::<Fault>())
        .collect::<Result<_, _>>()
        .map_err(|error| Error::Input(error.to_string()))
}

/// A finished, judged run. Its `Debug` form is a report of what went wrong, if anything did.
#[derive(Clone)]
pub struct Run(dryworld_sim::Run);

impl Run {
    /// Its verdict. Only [`Verdict::Passed`] is a pass.
    pub fn verdict(&self) -> Verdict {
        self.0.verdict
    }

    /// Panics, with a report of what went wrong, unless it passed.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.verdict() == Verdict::Passed, "{self:?}");
    }

    /// The names of the invariants that it violated.
    pub fn violations(&self) -> Vec<&str> {
        self.0.violations().map(|(name, _)| name).collect()
    }

    /// The faults that struck.
    pub fn faults(&self) -> Vec<String> {
        self.0.faults().map(Fault::to_string).collect()
    }

    /// The scenario that it ran in, whose world a search may have varied.
    pub fn scenario(&self) -> Scenario {
        Scenario(Arc::clone(&self.0.scenario))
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

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run = &self.0;
        let timeline = Timeline::new(&run.trail);
        writeln!(
            f,
            "{} {} at seed {}, under {:?}",
            run.scenario.name(),
            run.verdict.as_str(),
            run.recording.seed,
            self.faults()
        )?;
        for (name, violation) in run.violations() {
            writeln!(f, "\n{name}: {}\n  {}", text::violation(&timeline, violation), violation.cure)?;
        }
        if let Some(reason) = &run.not_judged_reason {
            writeln!(f, "{reason}")?;
        }
        Ok(())
    }
}
