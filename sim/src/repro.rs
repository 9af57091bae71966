//! The repro file: every input of one run, standing alone, as JSON that reads well in a diff.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use dryworld_audit::Hash;
use dryworld_guard::{Plan, PlanSpec};
use dryworld_input::{FieldError, InputError, check_json_version, check_supported_version, read_text};
use dryworld_world::WORLD_VERSION;
use serde::{Deserialize, Serialize};

use crate::{Recording, Run, Scenario, ScenarioSpec};

const FORMAT_VERSION: u64 = 1;
const MAX_FILE_BYTES: u64 = 256 << 20;

/// A run that can be replayed, and what it showed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Repro {
    version: u64,
    /// The invariant that a fix must be seen to hold. Without one, that is each of `violations`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invariant: Option<String>,
    /// Every invariant that the run violated.
    pub violations: Vec<String>,
    /// The head that it reached.
    pub head: Hash,
    /// The version of the world that it ran in. Heads compare only within one.
    pub world_version: u64,
    /// How often the failure came back when its agent was run again in the same way. `None` if that was not tried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recurrence: Option<Recurrence>,
    /// Its inputs.
    pub recording: Recording,
    scenario: ScenarioSpec,
    /// The plan that was in force, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<PlanSpec>,
}

/// The result of running an agent again under a failure's faults, several times.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recurrence {
    /// How many runs were made, not counting the one that found the failure.
    pub runs: u32,
    /// How many of them failed in the same way.
    pub failed: u32,
}

impl Repro {
    /// The repro of `run`, saved for `invariant`.
    pub fn of(run: &Run, invariant: &str) -> Self {
        Self { invariant: Some(invariant.to_owned()), ..Self::of_all_violations(run) }
    }

    /// The repro of `run`, whose fix must hold every invariant that it violated.
    pub fn of_all_violations(run: &Run) -> Self {
        let violations = run.violations().map(|(name, _)| name.to_owned()).collect();
        let repro = Self::new(
            run.scenario.spec().clone(),
            run.recording.clone(),
            run.head,
            violations,
            WORLD_VERSION,
        );
        Self { plan: run.scenario.plan().map(|plan| plan.spec().clone()), ..repro }
    }

    /// The repro of a stored run.
    pub fn new(
        scenario: ScenarioSpec,
        recording: Recording,
        head: Hash,
        violations: Vec<String>,
        world_version: u64,
    ) -> Self {
        Self {
            version: FORMAT_VERSION,
            invariant: None,
            violations,
            head,
            world_version,
            recurrence: None,
            recording,
            scenario,
            plan: None,
        }
    }

    /// Reads the repro file at `path`.
    pub fn open(path: &Path) -> Result<Self, InputError> {
        Self::parse(&path.display().to_string(), &read_text(path, MAX_FILE_BYTES)?)
    }

    /// Reads the text of a repro file, which errors call `file`.
    pub fn parse(file: &str, text: &str) -> Result<Self, InputError> {
        #[derive(Deserialize)]
        struct World {
            world_version: u64,
        }
        // The version of the file rises with that of its scenario or plan.
        let versions = ["/version", "/scenario/version", "/plan/version"];
        let bad = |line, problem: &dyn Display| InputError {
            file: file.to_owned(),
            line,
            message: format!(
                "this is not a repro file: {problem}. `dryworld run` saves one for each failure."
            ),
        };
        check_json_version(file, text, &versions, FORMAT_VERSION)?;
        if let Ok(World { world_version }) = serde_json::from_str(text) {
            check_supported_version("its world", world_version, WORLD_VERSION)
                .map_err(|error| InputError::for_file(file, error.to_string()))?;
        }
        match serde_json::from_str(text) {
            Ok(Self { version: 0, .. }) => Err(bad(None, &"versions start at 1")),
            read => read.map_err(|error| bad(Some(error.line()), &error)),
        }
    }

    /// The text of its file.
    pub fn to_text(&self) -> String {
        serde_json::to_string_pretty(self).expect("a repro is plain data") + "\n"
    }

    /// Builds its scenario. Errors call the repro `file`.
    pub fn scenario(&self, file: &str) -> Result<Arc<Scenario>, InputError> {
        let within = |key: &'static str| {
            move |error: FieldError| InputError::for_file(file, error.nested_under(key).to_string())
        };
        let plan = self.plan.clone().map(Plan::new).transpose().map_err(within("plan"))?;
        Scenario::new(self.scenario.clone(), plan.map(Arc::new)).map(Arc::new).map_err(within("scenario"))
    }

    /// The invariants that a fix must be seen to hold.
    pub fn invariants_to_prove(&self) -> &[String] {
        self.invariant.as_ref().map_or(&self.violations, std::slice::from_ref)
    }
}
