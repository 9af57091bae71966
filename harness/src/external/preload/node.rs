//! Starts a Node agent with the module that gives it the run's clock. Node cannot fork, so its lives share a compile
//! cache instead.

use std::{env, io};

use tempfile::TempDir;

use super::helper_files;
use crate::Program;

/// Node 22.1 and later keep compiled modules in the folder that this names.
const COMPILE_CACHE_VARIABLE: &str = "NODE_COMPILE_CACHE";

/// The helper's files and the compile cache of one Node agent.
pub(in crate::external) struct NodeLauncher {
    /// The agent's program, with the helper required.
    pub(super) program: Program,
    folder: TempDir,
}

impl NodeLauncher {
    pub(super) fn new(program: &Program) -> io::Result<Self> {
        let folder = helper_files::write()?;
        let mut command = program.command.clone();
        command.splice(1..1, ["--require".into(), folder.path().join(helper_files::NODE_PRELOAD).into()]);
        let supervisor_path = program.supervisor_path.clone();
        Ok(Self {
            program: Program { supervisor_path, command, warm: false, preload: Default::default() },
            folder,
        })
    }

    /// The variables that a life gets besides those of its job. A cache that the user has named is kept.
    pub(super) fn variables(&self, life_folder: String, seed: String) -> [(&'static str, String); 3] {
        let own_cache = || self.folder.path().join("compile-cache").display().to_string();
        [
            ("DRYWORLD_LIFE_FOLDER", life_folder),
            ("DRYWORLD_LIFE_SEED", seed),
            (COMPILE_CACHE_VARIABLE, env::var(COMPILE_CACHE_VARIABLE).unwrap_or_else(|_| own_cache())),
        ]
    }
}
