//! The settings of a test.

use std::path::PathBuf;
use std::sync::Arc;

use dryworld_harness::{AgentUnderTest, IsolationSettings, Jobs, ModelGrader, Surroundings};
use dryworld_sim::{Faults, KindSet, Scenario};

/// The configuration of a test: which agent runs which scenarios under which faults, and where the runs are stored.
/// The caller has already checked these against each other.
pub struct RunConfig {
    /// The scenarios, in the order in which they run.
    pub scenarios: Vec<Arc<Scenario>>,
    /// The agent to test.
    pub agent: AgentUnderTest,
    /// The agent's name in the store. It must hold no secret.
    pub agent_label: String,
    /// The command-line arguments that run this agent again, for the store. They must hold no secret.
    pub agent_args: String,
    /// A shell command that starts the user's own guard, in place of ours.
    pub guard_command: Option<String>,
    /// The isolation that the user asked for. A scenario may also demand isolation for itself.
    pub isolation: IsolationSettings,
    /// The faults of a sweep: the kinds that seeds draw from, or a fixed list.
    pub faults: Faults,
    /// The kinds of fault that the user asked for by name. If none of them ever strikes, the test is not a pass.
    pub requested_kinds: KindSet,
    /// The invariants that some run must exercise, or else the test is not a pass.
    pub required_invariants: Vec<String>,
    /// The model that judges what the agent says.
    pub grader: Option<Arc<ModelGrader>>,
    /// The user's own backend, and the model that plays the user.
    pub surroundings: Surroundings,
    /// How many runs are made in parallel.
    pub jobs: Jobs,
    /// Whether to stop at the first sign that one of the agent's tools acts on a real service.
    pub check_connection: bool,
    /// The folder of the store, the repro files and the corpus.
    pub store_folder: PathBuf,
}

impl RunConfig {
    /// Whether a run starts no process, and so takes microseconds.
    pub fn runs_in_process(&self) -> bool {
        matches!(self.agent, AgentUnderTest::InProcess(_))
            && self.guard_command.is_none()
            && self.grader.is_none()
            && self.surroundings.is_empty()
    }

    /// The kinds of fault that seeds draw from. Empty if the faults are a fixed list.
    pub fn drawn_kinds(&self) -> KindSet {
        if let Faults::Drawn(kinds) = self.faults { kinds } else { KindSet::default() }
    }
}
