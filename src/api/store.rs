//! Adds a Rust agent's runs to the store that the command reads.

use std::path::Path;

use dryworld_runner::store::{CommandNote, Store, StoreError, WriteOptions};
use dryworld_sim::{Faults, Verdict};

use super::{Error, Run};

impl Run {
    /// Adds it to the run store in `folder`, as a run of the agent called `agent_name`. `dryworld show` and `dryworld report`
    /// read the store in `.dryworld`, or in the folder that `--out` names.
    ///
    /// It needs the `store` feature, which is on by default.
    pub fn store(&self, folder: impl AsRef<Path>, agent_name: &str) -> Result<(), Error> {
        self.add_to_store(folder.as_ref(), agent_name).map_err(|error| Error::Machine(error.to_string()))
    }

    fn add_to_store(&self, folder: &Path, agent_name: &str) -> Result<(), StoreError> {
        let mut store = Store::create(folder)?;
        store.start_command(agent_name, "")?;
        let faults = Faults::Required(self.inner.recording.faults.clone());
        let sweep = store.begin_sweep(&self.inner.scenario, agent_name, &faults)?;
        store.add_runs(WriteOptions::keeping_all(sweep), [&self.inner])?;

        // A replay that proves no fix must not be shown as a pass.
        let downgrade = self.remark.as_deref().filter(|_| self.verdict != self.inner.verdict);
        let notes = Vec::from_iter(downgrade.map(|remark| CommandNote::new(self.verdict, remark)));
        let exit_code = match self.verdict {
            Verdict::Passed => 0,
            Verdict::Failed => 1,
            Verdict::NotJudged => 3,
        };
        store.end_command(exit_code, &notes)
    }
}
