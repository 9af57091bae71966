//! One life of a preloaded agent: its seed, the folder that it shares with dryworld, and its start.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use dryworld_units::Moment;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;

use super::Launcher;
use super::clock::AgentClock;
use super::fork_server::{ForkRequest, ForkServer};
use crate::external::cache::SlotState;
use crate::external::job::Job;
use crate::external::process::{ForkedSupervisor, ProcessTree};
use crate::external::supervisor::SupervisorCommand;
use crate::isolated::SandboxNetwork;
use crate::{Credentials, Interrupt};

/// The file in which a Python life lists what it has had to import itself.
const IMPORTS_FILE: &str = "imports";
/// The file in which the Python lives of a run log their date, from which they work out the times of files.
const DATES_FILE: &str = "dates";

/// One life of a preloaded agent.
pub(in crate::external) struct Life {
    launcher: Arc<Launcher>,
    seed: String,
    folder: TempDir,
    /// The same folder, as the agent sees it.
    agents_folder: String,
    interrupt: Interrupt,
}

impl Life {
    /// `run_folder` is shared by the lives of the run. The path is as the agent sees it.
    pub(in crate::external) fn new(
        launcher: &Arc<Launcher>,
        slot: &SlotState,
        run_folder: &Path,
        seed: String,
        interrupt: &Interrupt,
    ) -> io::Result<Self> {
        let (folder, agents_folder) = slot.new_folder("life")?;
        std::os::unix::fs::symlink(run_folder.join(DATES_FILE), folder.path().join(DATES_FILE))?;
        Ok(Self {
            launcher: Arc::clone(launcher),
            seed,
            folder,
            agents_folder: agents_folder.display().to_string(),
            interrupt: interrupt.clone(),
        })
    }

    /// Gives the life a clock that starts at `now`. Without one, it has the real time. This comes before its start.
    pub(in crate::external) fn open_clock(&self, now: Moment) -> io::Result<AgentClock> {
        AgentClock::open(self.folder.path(), now)
    }

    /// Starts the agent on `job`, inside `network` if there is one.
    pub(in crate::external) async fn start(
        &self,
        job: &Job<'_>,
        credentials: &Credentials,
        network: Option<&Arc<SandboxNetwork>>,
    ) -> io::Result<ProcessTree> {
        match &*self.launcher {
            Launcher::Python(server) => self.fork(server, job, network).await,
            Launcher::Node(node) => {
                let supervisor = node.program.start_supervisor(credentials, network.is_some())?;
                let mut variables = job.variables();
                variables.extend(node.variables(self.agents_folder.clone(), self.seed.clone()));
                let mut process = ProcessTree::start(supervisor, variables, network).await?;
                process.send(&SupervisorCommand::Input { line: job.turn.task.clone(), last: true }).await;
                Ok(process)
            }
        }
    }

    async fn fork(
        &self,
        server: &ForkServer,
        job: &Job<'_>,
        network: Option<&Arc<SandboxNetwork>>,
    ) -> io::Result<ProcessTree> {
        let (socket, their_socket) = UnixStream::pair()?;
        let (their_stdin, stdin) = io::pipe()?;
        let (stdout, their_stdout) = io::pipe()?;
        let (stderr, their_stderr) = io::pipe()?;
        let request = ForkRequest {
            variables: job.variables(),
            folder: &self.agents_folder,
            seed: &self.seed,
            sandbox: network.map(|network| network.fork_entry()).transpose()?,
        };
        let theirs = [their_socket.as_fd(), their_stdin.as_fd(), their_stdout.as_fd(), their_stderr.as_fd()];
        let pid = server.fork(request, &theirs, &self.interrupt).map_err(io::Error::other)?;
        drop((their_socket, their_stdin, their_stdout, their_stderr));

        let mut stdin = pipe::Sender::from_owned_fd(stdin.into())?;
        let task = format!("{}\n", job.turn.task);
        // An agent need not read its input, so this may block or fail without harm.
        tokio::spawn(async move { stdin.write_all(task.as_bytes()).await });
        ProcessTree::adopt(ForkedSupervisor { pid, socket, stdout, stderr }, network).await
    }

    /// Has the fork server import what this life had to, now that it has ended.
    pub(in crate::external) fn end(self) {
        if let Launcher::Python(server) = &*self.launcher
            && let Ok(text) = fs::read(self.folder.path().join(IMPORTS_FILE))
            && let Ok(imports) = serde_json::from_slice(&text)
        {
            server.learn(imports, &self.interrupt);
        }
    }
}
