//! The project file, `dryworld.yaml`, which has the scenarios and the agent to use when the command line
//! names none.

use std::path::{Path, PathBuf};

use dryworld_input::{Document, FieldError, InputError, Json, SlipRules};
use dryworld_sim::{FaultError, Schedule};
use schemars::JsonSchema;
use serde::Deserialize;

/// The file's name. It is looked for only in the current folder, so its paths mean what they would on the
/// command line.
pub(crate) const FILE: &str = "dryworld.yaml";
const FORMAT_VERSION: u32 = 1;
/// The keys that may be blank can only permit less.
pub(crate) const PROJECT_SLIPS: SlipRules = SlipRules {
    may_be_blank: &["scenarios"],
    never_bounds: &["agent.allow", "agent.ignore_host", "agent.pass_env", "agent.url_body"],
    needs_text: &["backend", "plan", "require"],
    lists_of_names: &["agent.allow", "agent.ignore_host", "agent.pass_env", "require"],
    lists_of_phrases: &[],
};

/// What `dryworld run`, `fuzz` and `replay` use when the command line names nothing.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProjectSpec {
    /// The version of this format: 1.
    #[serde(rename = "version")]
    _version: u32,
    /// Scenario files, folders of them, or built-in names.
    #[serde(default)]
    pub(crate) scenarios: Vec<PathBuf>,
    /// The agent under test.
    pub(crate) agent: Option<AgentSpec>,
    /// The plan that the guard enforces on that agent.
    pub(crate) plan: Option<PathBuf>,
    /// Which kinds of fault the seeds of `run` draw: 1 for those of the first release, 2 for all.
    schedule: Option<u32>,
    /// The invariants that some run must exercise, as with --require.
    #[serde(default)]
    pub(crate) require: Vec<String>,
    /// Your own server, as with --backend. It is the world of every scenario.
    pub(crate) backend: Option<String>,
    /// Send real writes to that server although it is not on this machine.
    #[serde(default)]
    pub(crate) remote_backend: bool,
    /// The model that plays a scenario's `played_user`.
    pub(crate) user_model: Option<String>,
    /// That model's endpoint.
    pub(crate) user_url: Option<String>,
}

/// A program or a service. Each key but `command` means what the flag of that name does.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct AgentSpec {
    /// A program and its arguments. They are split as a shell would, and nothing is expanded.
    pub(crate) command: Option<String>,
    /// Start the program once, and give it each run as a line of JSON.
    #[serde(default)]
    pub(crate) warm: bool,
    /// Import a Python agent's packages once, and fork it for each run, with the run's clock and seeded randomness.
    #[serde(default)]
    pub(crate) preload: bool,
    /// The HTTP service to which each run is posted. With a `command` and `isolate`, it is started for each run.
    pub(crate) url: Option<String>,
    /// What to post there, with {task}, {user}, {run} or {id} in its texts.
    pub(crate) url_body: Option<Json>,
    /// Where to post in order to cancel a run.
    pub(crate) stop_url: Option<String>,
    /// Serve every run at http://127.0.0.1:PORT/TOKEN, for an agent whose URLs are fixed.
    pub(crate) listen: Option<String>,
    /// How many seconds the agent may go without making a call or ending.
    pub(crate) timeout: Option<String>,
    /// How many seconds to watch for what the agent has left running.
    pub(crate) linger: Option<String>,
    /// For a program that never exits: after how many seconds without a call its turn ends.
    pub(crate) until_idle: Option<String>,
    /// The server of its model. A replay does not use it, and takes the saved answers.
    pub(crate) upstream: Option<String>,
    /// Variables that the agent gets, though they look like credentials.
    #[serde(default)]
    pub(crate) pass_env: Vec<String>,
    /// Give the agent no network but the simulated one, and throw away what it writes to files.
    #[serde(default)]
    pub(crate) isolate: bool,
    /// Real places, each as HOST:PORT, to which an isolated agent's connections are passed through.
    #[serde(default)]
    pub(crate) allow: Vec<String>,
    /// Telemetry hosts, each as HOST or HOST:PORT. What an isolated agent sends there is dropped.
    #[serde(default)]
    pub(crate) ignore_host: Vec<String>,
}

/// A project file that has been read, with its source text so that an error can give a line number.
pub(crate) struct Project {
    pub(crate) spec: ProjectSpec,
    document: Document,
}

impl Project {
    /// The project in the current folder, if there is one.
    pub(crate) fn in_current_folder() -> Result<Option<Self>, InputError> {
        let path = Path::new(FILE);
        if path.symlink_metadata().is_err() {
            return Ok(None);
        }
        let document = Document::open(path)?;
        document.check_version(FORMAT_VERSION)?;
        let project = Self { spec: document.read_without_slips(&PROJECT_SLIPS)?, document };
        if project.spec.plan.is_some() && project.spec.agent.is_none() {
            let message =
                "this plan is for the project's agent, and there is none. Add `agent`, or use --plan.";
            return Err(project.locate(FieldError::new("plan", message)));
        }
        Ok(Some(project))
    }

    /// The schedule that it names, if any.
    pub(crate) fn schedule(&self) -> Result<Option<Schedule>, InputError> {
        let parsed = self.spec.schedule.map(|number| number.to_string().parse()).transpose();
        parsed.map_err(|error: FaultError| self.locate(FieldError::new("schedule", error.to_string())))
    }

    /// Adds the file's name and the line to an error in one of its values.
    pub(crate) fn locate(&self, error: FieldError) -> InputError {
        self.document.locate(error)
    }
}
