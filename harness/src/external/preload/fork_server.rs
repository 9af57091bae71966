//! dryworld's side of the fork server: the Python process that has imported an agent's installed packages.
//!
//! Under isolation it has a sandbox of its own, so an import can reach no more than the agent could.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, IoSlice, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use dryworld_isolation::{FORK_SERVER_COMMAND, ForkEntry, Sandbox};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tempfile::TempDir;
use tracing::info;

use super::command::PythonCommand;
use super::helper_files;
use crate::external::job::Job;
use crate::isolated::sandbox_without_hosts;
use crate::log_filter::PROCESS_LOG;
use crate::{ExternalAgent, Interrupt, Program};

/// How often a wait for the server looks for an interrupt.
const INTERRUPT_POLL: Duration = Duration::from_millis(50);
const HASH_SEED_VARIABLE: &str = "PYTHONHASHSEED";

/// What a life needs besides its file descriptors.
#[derive(Serialize)]
pub(super) struct ForkRequest<'a> {
    pub(super) variables: Vec<(&'a str, String)>,
    /// The life's folder, as the agent sees it.
    pub(super) folder: &'a str,
    pub(super) seed: &'a str,
    pub(super) sandbox: Option<ForkEntry>,
}

/// What a life has imported that was not preloaded.
#[derive(Serialize, Deserialize)]
pub(super) struct LateImports {
    /// The installed modules, in order.
    modules: Vec<String>,
    /// The environment variables that it changed, perhaps before it imported them.
    variables: Vec<String>,
    /// The module and name of each pydantic class whose schema it built.
    models: Vec<(String, String)>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Request<'a> {
    Fork(ForkRequest<'a>),
    /// Import these too, and reply `Ready`.
    Learn(LateImports),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reply {
    /// It has imported all that it was to.
    Ready,
    /// A sentence for the user, about a package that is not safe to preload.
    Note(String),
    /// The pid of the life's supervisor.
    Forked(u32),
}

/// Why the fork server cannot be used.
#[derive(Debug, thiserror::Error)]
pub(super) enum ForkServerError {
    #[error("interrupted")]
    Interrupted,
    #[error("its imports took longer than --timeout")]
    TimedOut,
    #[error("the process that preloads it has ended. That needs Python 3.11 or later")]
    Ended,
}

/// A running fork server. Dropping it kills it.
pub(in crate::external) struct ForkServer {
    /// `None` if the interpreter could not be started.
    process: Option<Child>,
    channel: Mutex<Channel>,
    timeout: Duration,
    on_note: fn(&str),
    sandbox: Option<Sandbox>,
    _helper_folder: TempDir,
}

/// The server's socket. It takes one request at a time.
struct Channel {
    socket: BufReader<UnixStream>,
    /// The start of a reply whose rest has yet to come.
    line: Vec<u8>,
    /// Whether [`Reply::Ready`] is awaited.
    is_importing: bool,
}

impl ForkServer {
    /// Starts the server, and does not wait for its imports.
    pub(super) fn start(
        agent: &ExternalAgent,
        program: &Program,
        python: &PythonCommand,
        is_isolated: bool,
    ) -> io::Result<Self> {
        let helper_folder = helper_files::write()?;
        let executable = &program.supervisor_path;
        let sandbox = is_isolated.then(|| sandbox_without_hosts(executable, &agent.isolation)).transpose()?;
        // With a fixed seed, a set of texts has the same order in a replay as in its recording.
        let sets_hash_seed = std::env::var_os(HASH_SEED_VARIABLE).is_none();
        let settings = json!({
            "supervisor": executable.to_string_lossy(),
            "is_module": python.is_module,
            "sets_hash_seed": sets_hash_seed,
            "run_variables": Job::variable_names(),
        });

        let mut words: Vec<OsString> = Vec::new();
        if let Some(sandbox) = &sandbox {
            words.extend([executable.into(), FORK_SERVER_COMMAND.into(), sandbox.id().to_string().into()]);
        }
        words.extend(python.interpreter.iter().cloned());
        words.extend([
            helper_folder.path().join(helper_files::PYTHON_START).into(),
            settings.to_string().into(),
        ]);
        words.extend(python.program.iter().cloned());
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).envs(sets_hash_seed.then_some((HASH_SEED_VARIABLE, "0")));
        program.set_environment(&mut command, &agent.models.credentials, is_isolated);

        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(INTERRUPT_POLL))?;
        // Nothing is read from the pipes. Python sets its streams up by what they are, and a life's are pipes.
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let process = command.spawn().ok();
        info!(target: PROCESS_LOG, pid = process.as_ref().map(Child::id), "fork server started");
        Ok(Self {
            process,
            channel: Mutex::new(Channel {
                socket: BufReader::new(ours),
                line: Vec::new(),
                is_importing: true,
            }),
            timeout: agent.timeout,
            on_note: program.preload.on_note,
            sandbox,
            _helper_folder: helper_folder,
        })
    }

    pub(super) fn sandbox(&self) -> Option<&Sandbox> {
        self.sandbox.as_ref()
    }

    pub(super) fn wait_until_ready(&self, interrupt: &Interrupt) -> Result<(), ForkServerError> {
        self.ready_channel(interrupt).map(drop)
    }

    /// Forks a life, and returns the pid of its supervisor. `descriptors` are the supervisor's socket, and the agent's
    /// standard input, output and error.
    pub(super) fn fork(
        &self,
        request: ForkRequest<'_>,
        descriptors: &[BorrowedFd<'_>],
        interrupt: &Interrupt,
    ) -> Result<u32, ForkServerError> {
        let mut channel = self.ready_channel(interrupt)?;
        channel.send(&Request::Fork(request), descriptors).map_err(|_| ForkServerError::Ended)?;
        // This is not interrupted, or the next request would get its reply.
        match self.next_reply(&mut channel, &Interrupt::new())? {
            Reply::Forked(supervisor) => Ok(supervisor),
            Reply::Ready | Reply::Note(_) => Err(ForkServerError::Ended),
        }
    }

    /// Has the server import these too, for later lives. If that fails, the next run finds out.
    pub(super) fn learn(&self, imports: LateImports, interrupt: &Interrupt) {
        if let Ok(mut channel) = self.ready_channel(interrupt) {
            channel.is_importing = true;
            let _ = channel.send(&Request::Learn(imports), &[]);
        }
    }

    fn ready_channel(&self, interrupt: &Interrupt) -> Result<MutexGuard<'_, Channel>, ForkServerError> {
        let mut channel = self.channel.lock().unwrap_or_else(PoisonError::into_inner);
        while channel.is_importing {
            match self.next_reply(&mut channel, interrupt)? {
                Reply::Ready => {
                    info!(target: PROCESS_LOG, "fork server ready");
                    channel.is_importing = false;
                }
                Reply::Note(note) => (self.on_note)(&note),
                Reply::Forked(_) => return Err(ForkServerError::Ended),
            }
        }
        Ok(channel)
    }

    fn next_reply(&self, channel: &mut Channel, interrupt: &Interrupt) -> Result<Reply, ForkServerError> {
        let deadline = Instant::now() + self.timeout;
        while let Err(error) = channel.socket.read_until(b'\n', &mut channel.line) {
            if error.kind() != io::ErrorKind::WouldBlock {
                return Err(ForkServerError::Ended);
            }
            if interrupt.is_cancelled() {
                return Err(ForkServerError::Interrupted);
            }
            if Instant::now() >= deadline {
                return Err(ForkServerError::TimedOut);
            }
        }
        serde_json::from_slice(&std::mem::take(&mut channel.line)).map_err(|_| ForkServerError::Ended)
    }
}

impl Channel {
    fn send(&mut self, request: &Request<'_>, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
        let body = serde_json::to_vec(request)?;
        let length = u32::try_from(body.len()).map_err(io::Error::other)?.to_le_bytes();
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        if !descriptors.is_empty() {
            attached.push(SendAncillaryMessage::ScmRights(descriptors));
        }
        let socket = self.socket.get_mut();
        sendmsg(&*socket, &[IoSlice::new(&length)], &mut attached, SendFlags::empty())?;
        socket.write_all(&body)
    }
}

impl Drop for ForkServer {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            let _ = process.kill().and_then(|()| process.wait());
        }
    }
}
