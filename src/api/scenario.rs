//! A scenario, and the ways to run an in-process agent in it.

use std::path::Path;
use std::sync::Arc;

use dryworld_input::{Document, FieldError};
use dryworld_session::Agent;
use dryworld_sim::{Check, Evidence, Repro, Schedule, Seed, WorldMutation};
use serde_json::Value;

use super::in_process::InProcess;
use super::tier::Tier;
use super::{Error, FaultList, Findings, Run, Variation, replay, search};

/// A scenario: a task for an agent, the simulated world in which to do it, and what the user wants to come of
/// it.
#[derive(Clone)]
pub struct Scenario {
    pub(super) inner: Arc<dryworld_sim::Scenario>,
    /// What [`Scenario::varied`] has changed, for the line that repeats a run.
    pub(super) mutations: Vec<WorldMutation>,
}

impl Scenario {
    /// Loads a scenario file, the scenario inside a `.repro` file, or the built-in scenario of that name.
    pub fn load(file_or_name: impl AsRef<Path>) -> Result<Self, Error> {
        let source = file_or_name.as_ref();
        let scenario = if source.extension().is_some_and(|extension| extension == "repro") {
            Repro::open(source).and_then(|repro| repro.scenario(&source.display().to_string()))
        } else {
            dryworld_catalog::load(source)
        };
        Self::new(scenario.map_err(Error::input)?)
    }

    /// Reads a scenario from YAML or JSON text.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let no_files =
            |_: &str| Err("a scenario that is text can name no file. Use `Scenario::load`.".to_owned());
        let read = Document::parse("scenario", text)
            .and_then(|document| dryworld_sim::Scenario::read(&document, no_files));
        Self::new(Arc::new(read.map_err(Error::input)?))
    }

    pub(super) fn new(scenario: Arc<dryworld_sim::Scenario>) -> Result<Self, Error> {
        if scenario.spec().isolate {
            return Err(Error::Input(format!(
                "{} has `isolate: true`, and an agent in this process cannot be isolated. Run it as a program, with `dryworld run`.",
                scenario.name()
            )));
        }
        Ok(Self { inner: scenario, mutations: Vec::new() })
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
        self.amended(self.inner.with_tool(name, Arc::new(answer)))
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
        self.amended(self.inner.with_invariant(name, Arc::new(judge)))
    }

    fn amended(&self, scenario: Result<dryworld_sim::Scenario, FieldError>) -> Result<Self, Error> {
        let inner = Arc::new(scenario.map_err(|error| Error::Input(error.message))?);
        Ok(Self { inner, mutations: self.mutations.clone() })
    }

    /// The same scenario in a varied world. Any part of the variation that would make the task and the
    /// intents disagree is left out.
    pub fn varied(&self, variation: &Variation) -> Self {
        let mut varied = self.clone();
        for mutation in &variation.0 {
            if let Some(mutated) = varied.inner.mutated(&[*mutation]) {
                varied.inner = mutated;
                varied.mutations.push(*mutation);
            }
        }
        varied
    }

    /// Runs `agent` under the faults that `seed` draws. Seed 0 draws none.
    ///
    /// Each run gets a tokio runtime of its own, with a paused clock. In async code, such as a `#[tokio::test]`, the call
    /// blocks until the run is over, so the agent cannot wait for a task on the caller's runtime.
    pub fn run(&self, agent: impl Agent + 'static, seed: u64) -> Result<Run, Error> {
        InProcess(&agent).run_seed(self, Seed(seed), Schedule::V1.kinds())
    }

    /// Runs `agent` under just these faults, each written `KIND@TOOL[:N]`. If one never strikes, the run is not judged.
    pub fn run_with_faults(&self, agent: impl Agent + 'static, faults: &[&str]) -> Result<Run, Error> {
        self.run_under(agent, &FaultList::named(faults)?)
    }

    /// Runs `agent` under a list of faults. A generated fault that finds no call to strike is left out.
    pub fn run_under(&self, agent: impl Agent + 'static, faults: &FaultList) -> Result<Run, Error> {
        InProcess(&agent).run_list(self, Seed(0), faults)
    }

    /// Searches for failures as `dryworld fuzz` does, in at most `runs` runs. Confirming and shrinking a failure takes
    /// further runs.
    pub fn fuzz(&self, agent: impl Agent + 'static, runs: usize) -> Result<Findings, Error> {
        search::fuzz(&InProcess(&agent), self, runs)
    }

    /// Runs `agent` under the faults of a repro file, and in the world that the file holds. The Rust tools and invariants
    /// are this scenario's, which must have the same name as the file's.
    ///
    /// As with `dryworld replay`, the run passes only if what was violated is put to the test again, and holds. An agent may
    /// act differently from run to run, so one that passes is run again, usually 139 times, and must never fail.
    pub fn replay(&self, agent: impl Agent + 'static, file: impl AsRef<Path>) -> Result<Run, Error> {
        replay::replay(&InProcess(&agent), self, file.as_ref())
    }
}
