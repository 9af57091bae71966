//! Preloading: a Python agent is forked from a process that has imported its packages, and a Python or Node agent
//! gets the run's clock and seeded randomness.
//!
//! A *life* is one instance of such an agent. The code that runs inside the agent is in `harness/preload`.

pub(super) mod clock;
mod command;
mod fork_server;
mod helper_files;
mod life;
mod node;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use dryworld_isolation::Sandbox;

use super::{ExternalAgent, Program};
use crate::{HarnessError, Interrupt};
use command::Interpreter;
use fork_server::{ForkServer, ForkServerError};
use node::NodeLauncher;

pub(super) use life::Life;

/// Whether a program is preloaded, and what has been loaded for it. Clones share that, so one fork server serves
/// all the workers of a command.
#[derive(Clone)]
pub struct Preload {
    /// Whether every run is preloaded. Otherwise a run is only if it repeats one that was.
    always: bool,
    /// Tells the user of anything that starts cold.
    on_note: fn(&str),
    /// By whether the runs are isolated. `None` once it is known that they must start cold.
    launchers: Arc<Mutex<HashMap<bool, Option<Arc<Launcher>>>>>,
}

/// What starts the lives of a preloaded agent.
pub(super) enum Launcher {
    Python(ForkServer),
    Node(NodeLauncher),
}

impl Preload {
    /// With `always`, every run is preloaded, and otherwise only the repeats of runs that were. `on_note` gets a
    /// sentence for the user whenever something has to start cold.
    pub fn new(always: bool, on_note: fn(&str)) -> Self {
        Self { always, on_note, launchers: Arc::default() }
    }
}

impl Default for Preload {
    fn default() -> Self {
        Self::new(false, |_| {})
    }
}

impl std::fmt::Debug for Preload {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Preload").field("always", &self.always).finish_non_exhaustive()
    }
}

impl Launcher {
    /// The sandbox beside which each run's must be made, so that a fork can enter it.
    pub(super) fn sandbox(&self) -> Option<&Sandbox> {
        match self {
            Self::Python(server) => server.sandbox(),
            Self::Node(_) => None,
        }
    }
}

impl ExternalAgent {
    /// The launcher for a run of `program`, once it is ready. `None` if the run starts cold.
    pub(super) fn launcher(
        &self,
        program: &Program,
        repeats_preloaded_run: bool,
        is_isolated: bool,
        interrupt: &Interrupt,
    ) -> Result<Option<Arc<Launcher>>, HarnessError> {
        let Preload { always, on_note, launchers } = &program.preload;
        if program.warm || !(*always || repeats_preloaded_run) {
            return Ok(None);
        }
        let start_cold = |reason: &str| {
            on_note(&format!("the agent is not preloaded, and runs on the real clock: {reason}."))
        };
        let mut launchers = launchers.lock().unwrap_or_else(PoisonError::into_inner);
        let launcher = match launchers.get(&is_isolated) {
            Some(known) => known.clone(),
            None => match Interpreter::of(&program.command) {
                Ok(interpreter) => Some(Arc::new(self.start_launcher(program, interpreter, is_isolated)?)),
                Err(reason) => {
                    start_cold(reason);
                    None
                }
            },
        };
        launchers.insert(is_isolated, launcher.clone());
        let Some(Launcher::Python(server)) = launcher.as_deref() else { return Ok(launcher) };
        match server.wait_until_ready(interrupt) {
            Ok(()) => Ok(launcher),
            Err(ForkServerError::Interrupted) => Err(HarnessError::Interrupted),
            Err(error) => {
                start_cold(&error.to_string());
                launchers.insert(is_isolated, None);
                Ok(None)
            }
        }
    }

    fn start_launcher(
        &self,
        program: &Program,
        interpreter: Interpreter,
        is_isolated: bool,
    ) -> Result<Launcher, HarnessError> {
        if is_isolated {
            self.check_isolation()?;
        }
        Ok(match interpreter {
            Interpreter::Python(command) => {
                Launcher::Python(ForkServer::start(self, program, &command, is_isolated)?)
            }
            Interpreter::Node => Launcher::Node(NodeLauncher::new(program)?),
        })
    }
}
