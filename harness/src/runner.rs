//! Runs an agent of either kind, one run after another on one thread.

use std::io;
use std::sync::Arc;

use dryworld_sim::{Episode, Faults, Run, Scenario, Seed};

use crate::in_process::InProcess;
use crate::{Aftermath, Agent, Brief, Counterpart, GuardProgram, Interrupt, Program};

/// The agent under test.
#[derive(Clone)]
pub enum Subject {
    /// Async Rust, on a paused clock.
    InProcess(Arc<dyn Agent>),
    /// Any program, started once for each run.
    Program(Program),
}

/// Why there is no run. Whatever the agent itself does ends in a run, not in one of these.
#[derive(Debug, thiserror::Error)]
pub enum HarnessError {
    /// The user interrupted it.
    #[error("interrupted")]
    Interrupted,
    /// This machine refused a socket, a folder or a process.
    #[error("this machine could not set up a run: {0}")]
    Machine(#[from] io::Error),
}

/// Makes runs of one agent. Each thread needs its own, and it must not be used inside an async runtime.
pub struct Runner {
    subject: Subject,
    interrupt: Interrupt,
    in_process: InProcess,
    guard: Option<String>,
}

impl Runner {
    /// A runner that gives up once `interrupt` is cancelled.
    pub fn new(subject: &Subject, interrupt: &Interrupt) -> Self {
        // A token has a lock, and with a child of its own no thread waits for another's.
        Self {
            subject: subject.clone(),
            interrupt: interrupt.child_token(),
            in_process: InProcess::default(),
            guard: None,
        }
    }

    /// The same runner, with the user's own guard, started by this shell command for each run, in place of ours.
    pub fn guarded_by(self, command: Option<&str>) -> Self {
        Self { guard: command.map(str::to_owned), ..self }
    }

    /// One whole run.
    pub fn run(
        &mut self,
        scenario: &Arc<Scenario>,
        seed: Seed,
        faults: &Faults,
    ) -> Result<Run, HarnessError> {
        let guard = self.guard.as_deref().map(GuardProgram::start).transpose()?;
        let episode = Episode::with_guard(scenario, seed, faults, guard.map(|guard| Box::new(guard) as _));
        let (episode, Aftermath { answer, cut_off, stderr }) =
            self.attend(&(Arc::clone(scenario) as _), episode)?;
        let mut run = episode.finish(&answer, cut_off);
        run.stderr = stderr;
        Ok(run)
    }

    /// Has the agent work on `brief` until it is gone, with `counterpart` answering its calls.
    pub fn attend<C: Counterpart>(
        &mut self,
        brief: &Arc<dyn Brief>,
        mut counterpart: C,
    ) -> Result<(C, Aftermath), HarnessError> {
        if self.interrupt.is_cancelled() {
            return Err(HarnessError::Interrupted);
        }
        match &self.subject {
            Subject::InProcess(agent) => Ok(self.in_process.run(&**agent, brief, counterpart)?),
            Subject::Program(program) => program
                .run(brief, &mut counterpart, &self.interrupt)
                .map(|aftermath| (counterpart, aftermath)),
        }
    }
}
