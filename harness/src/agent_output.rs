//! What an agent leaves behind at the end of a run.

use dryworld_session::Ending;
use dryworld_sim::{CutOff, Destination, Isolation, Preloaded, Tape};

use crate::backend::sqlite::DatabaseReadings;

/// What an agent leaves behind at the end of a run, apart from its calls.
#[derive(Default)]
pub struct AgentOutput {
    /// Its last answer to the user.
    pub(crate) answer: String,
    /// Why it was not watched to its end, if it was not.
    pub cut_off: Option<CutOff>,
    /// The end of its standard error.
    pub stderr: String,
    /// The destinations that it tried to reach from isolation, and that are not simulated.
    pub refused: Vec<Destination>,
    /// Whether its main process was ended by SIGTERM.
    pub(crate) died_of_sigterm: bool,
    /// The names of the tools that it offered its model.
    pub(crate) offered_tools: Vec<String>,
    /// The telemetry hosts whose traffic was dropped.
    pub(crate) dropped_hosts: Vec<String>,
    pub(crate) isolation: Option<Isolation>,
    pub(crate) preloaded: Option<Preloaded>,
    /// Its model calls and their answers, if it made any.
    pub(crate) tape: Option<Box<Tape>>,
    pub(crate) model_answer_ids: Vec<u64>,
    /// Its own database, if that is the scenario's state.
    pub(crate) database: Option<DatabaseReadings>,
}

impl From<Ending> for AgentOutput {
    fn from(Ending { answer, cut_off }: Ending) -> Self {
        Self { answer, cut_off, ..Self::default() }
    }
}
