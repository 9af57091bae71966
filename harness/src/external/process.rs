//! dryworld's side of the supervisor: starts an agent's process tree, reads its output and reports, and kills it.

use std::io::{self, PipeReader};
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::process::{ChildStderr, ChildStdout};
use tokio::time::timeout;
use tracing::info;

use super::output::CapturedOutput;
use super::procfs;
use super::stderr_log::StderrLog;
use super::supervisor::{SupervisorCommand, SupervisorReport};
use crate::isolated::SandboxNetwork;
use crate::log_filter::{LogFilter, PROCESS_LOG};

/// How long a killed tree may take to end. Only a process that is stuck in the kernel takes that long.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);

/// Something that has happened in a [`ProcessTree`].
pub(super) enum ProcessEvent {
    Report(SupervisorReport),
    /// There is more on standard output.
    Printed,
    /// Standard output is over its limit.
    Flooded,
    /// The supervisor ended without a last report.
    Lost,
}

/// A supervisor process that has not started its program yet, with our end of its socket. It belongs to no async
/// runtime, so one run can leave it to the next. Dropping it kills it.
pub(super) struct Supervisor(Option<(Child, std::os::unix::net::UnixStream)>);

impl Supervisor {
    /// Spawns `command` in a process group of its own, so that the terminal's Ctrl-C reaches only dryworld.
    pub(super) fn start(mut command: Command) -> io::Result<Self> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        Ok(Self(Some((command.spawn()?, ours))))
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        if let Some((mut unused, _)) = self.0.take() {
            let _ = unused.kill().and_then(|()| unused.wait());
        }
    }
}

/// A supervisor that a fork server has forked, with our ends of its socket and of the agent's output.
pub(super) struct ForkedSupervisor {
    pub(super) pid: u32,
    pub(super) socket: std::os::unix::net::UnixStream,
    pub(super) stdout: PipeReader,
    pub(super) stderr: PipeReader,
}

/// A running agent's main process and all its descendants, controlled through their supervisor. Dropping it closes the
/// supervisor's socket, on which the supervisor kills them all.
pub(super) struct ProcessTree {
    supervisor_pid: u32,
    /// `None` if the supervisor is a fork server's child.
    supervisor: Option<Child>,
    commands: OwnedWriteHalf,
    reports: Lines<BufReader<OwnedReadHalf>>,
    /// `None` once the pipe has ended.
    stdout: Option<ChildStdout>,
    stderr: StderrPipe,
    /// `None` until the supervisor has reported the start.
    main_pid: Option<i32>,
    /// The process that got the stop, which may be beneath a launcher.
    signalled_pid: Option<i32>,
    /// Whether the end of that process is reported as the main one's.
    is_signalled_main: bool,
    /// Whether it has neither been killed nor been reported empty. Only the log needs this.
    is_running: bool,
    /// Whether the supervisor has reported that nothing is left.
    is_empty: bool,
}

impl ProcessTree {
    /// Has `supervisor` start its program with these environment `variables`, inside `network` if there is one.
    pub(super) async fn start(
        mut supervisor: Supervisor,
        variables: Vec<(&str, String)>,
        network: Option<&Arc<SandboxNetwork>>,
    ) -> io::Result<Self> {
        let (mut supervisor, socket) = supervisor.0.take().expect("it is taken only here and when dropped");
        let mut process =
            Self::new(supervisor.id(), socket, supervisor.stdout.take(), supervisor.stderr.take())?;
        process.supervisor = Some(supervisor);
        let variables = variables.into_iter().map(|(name, value)| (name.to_owned(), value));
        let sandbox = network.map(|network| network.sandbox_id());
        process.send(&SupervisorCommand::Start { variables: variables.collect(), sandbox }).await;
        if let Some(network) = network {
            process.intercept(network, process.supervisor_pid).await?;
        }
        Ok(process)
    }

    /// Takes charge of an agent that has been forked, and that enters `network` if there is one.
    pub(super) async fn adopt(
        forked: ForkedSupervisor,
        network: Option<&Arc<SandboxNetwork>>,
    ) -> io::Result<Self> {
        let ForkedSupervisor { pid, socket, stdout, stderr } = forked;
        let (stdout, stderr) = (OwnedFd::from(stdout).into(), OwnedFd::from(stderr).into());
        let mut process = Self::new(pid, socket, Some(stdout), Some(stderr))?;
        let line = process.reports.next_line().await?.unwrap_or_default();
        let Some(SupervisorReport::Started(agent)) = process.parse_report(&line) else {
            return Err(io::Error::other("the agent could not be forked"));
        };
        process.main_pid = Some(agent);
        if let Some(network) = network {
            process.intercept(network, agent.unsigned_abs()).await?;
        }
        Ok(process)
    }

    fn new(
        supervisor_pid: u32,
        socket: std::os::unix::net::UnixStream,
        stdout: Option<std::process::ChildStdout>,
        stderr: Option<std::process::ChildStderr>,
    ) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let (reports, commands) = UnixStream::from_std(socket)?.into_split();
        Ok(Self {
            supervisor_pid,
            supervisor: None,
            commands,
            reports: BufReader::new(reports).lines(),
            stdout: stdout.map(ChildStdout::from_std).transpose()?,
            stderr: StderrPipe { pipe: stderr.map(ChildStderr::from_std).transpose()?, log: None },
            main_pid: None,
            signalled_pid: None,
            is_signalled_main: false,
            is_running: true,
            is_empty: false,
        })
    }

    /// Waits until the process `entering` is in the sandbox, has `network` answer its system calls, and lets it go on.
    async fn intercept(&mut self, network: &Arc<SandboxNetwork>, entering: u32) -> io::Result<()> {
        let line = self.reports.next_line().await?.unwrap_or_default();
        match serde_json::from_str(&line) {
            Ok(SupervisorReport::Entered(descriptor)) => {
                network.intercept(self.supervisor_pid, entering, descriptor)?
            }
            Ok(SupervisorReport::NotStarted(problem)) => return Err(io::Error::other(problem)),
            _ => return Err(io::Error::other("the supervisor ended before it had entered the sandbox")),
        }
        self.send(&SupervisorCommand::Proceed).await;
        Ok(())
    }

    /// From now on, logs standard error through `filter`, as well as capturing it.
    pub(super) fn log_stderr(&mut self, filter: LogFilter) {
        match &mut self.stderr.log {
            Some(log) => log.set_filter(filter),
            None => self.stderr.log = Some(StderrLog::new(filter)),
        }
    }

    /// Collects output until something happens. It is cancel safe.
    pub(super) async fn next_event(&mut self, output: &mut CapturedOutput) -> ProcessEvent {
        while !output.is_flooded() {
            tokio::select! {
                biased;
                () = read(&mut self.stdout, &mut output.stdout), if self.stdout.is_some() => return ProcessEvent::Printed,
                line = self.reports.next_line() => match self.parse_report(&line.ok().flatten().unwrap_or_default()) {
                    Some(SupervisorReport::Started(pid)) => self.main_pid = Some(pid),
                    Some(report) => return ProcessEvent::Report(report),
                    None => {
                        info!(target: PROCESS_LOG, pid = self.main_pid, "supervisor lost");
                        return ProcessEvent::Lost;
                    }
                },
                () = self.stderr.read(&mut output.stderr), if self.stderr.is_open() => output.trim_stderr(),
            }
        }
        ProcessEvent::Flooded
    }

    /// Reads what has already been written to standard error, without waiting for more.
    pub(super) async fn read_pending_stderr(&mut self, output: &mut CapturedOutput) {
        tokio::task::yield_now().await;
        tokio::select! {
            biased;
            () = self.stderr.read(&mut output.stderr) => output.trim_stderr(),
            () = std::future::ready(()) => {}
        }
    }

    /// Whether the main process has ended, though the supervisor may not have reported it yet.
    pub(super) fn has_ended(&self) -> bool {
        self.signalled_pid.filter(|_| self.is_signalled_main).or(self.main_pid).is_some_and(procfs::has_ended)
    }

    /// Whether the process that got the stop has ended, even if a launcher above it has not.
    pub(super) fn has_signalled_process_ended(&self) -> bool {
        self.signalled_pid.is_some_and(procfs::has_ended)
    }

    /// Whether every thread of the main process is certainly asleep.
    pub(super) fn is_asleep(&self) -> bool {
        self.main_pid.is_some_and(procfs::is_asleep)
    }

    /// Whether the main process is the only one that is running.
    pub(super) fn has_only_main(&self) -> bool {
        self.main_pid.is_some_and(|main| procfs::is_only_descendant(main, self.supervisor_pid.cast_signed()))
    }

    /// The use of the processor by the process that got the stop, where that can be read.
    pub(super) fn cpu_use(&self) -> Option<procfs::CpuUse> {
        procfs::cpu_use(self.signalled_pid.or(self.main_pid)?)
    }

    /// The agent's main process, and every process below the supervisor.
    pub(super) fn pids(&self) -> Vec<Pid> {
        let supervisor = Pid::from_raw(self.supervisor_pid.cast_signed());
        let mut pids = supervisor.map(procfs::descendants).unwrap_or_default();
        pids.extend(self.main_pid.and_then(Pid::from_raw));
        pids
    }

    /// Sends `command` to the supervisor. If that has ended, the next event is [`ProcessEvent::Lost`].
    pub(super) async fn send(&mut self, command: &SupervisorCommand) {
        let line = serde_json::to_string(command).expect("a command is plain data") + "\n";
        let _ = self.commands.write_all(line.as_bytes()).await;
    }

    /// Kills whatever is left, waits until it has ended, and reads the rest of its output.
    pub(super) async fn kill_and_wait(mut self, output: &mut CapturedOutput) {
        self.log_kill();
        // The supervisor kills the tree at the end of its commands. This fails only if it has ended already.
        let _ = self.commands.shutdown().await;
        let ended = async {
            // The socket closes as the supervisor exits, so the `wait` below does not block for long.
            while let Ok(Some(line)) = self.reports.next_line().await {
                self.parse_report(&line);
            }
            let has_cleaned_up = match &mut self.supervisor {
                Some(child) => child.wait().is_ok_and(|status| status.success()),
                None => self.is_empty,
            };
            // With the supervisor dead, the agent's own process group is all that can still be found.
            if !has_cleaned_up && let Some(group) = self.main_pid.and_then(Pid::from_raw) {
                let _ = kill_process_group(group, Signal::KILL);
            }
            while self.stdout.is_some() && !output.is_flooded() {
                read(&mut self.stdout, &mut output.stdout).await;
            }
            while self.stderr.is_open() {
                self.stderr.read(&mut output.stderr).await;
                output.trim_stderr();
            }
        };
        let _ = timeout(KILL_TIMEOUT, ended).await;
    }

    /// Parses one line from the supervisor, and logs it.
    fn parse_report(&mut self, line: &str) -> Option<SupervisorReport> {
        let report = serde_json::from_str(line).ok()?;
        let pid = self.main_pid;
        match &report {
            SupervisorReport::Entered(_) => {}
            SupervisorReport::Started(pid) => info!(target: PROCESS_LOG, pid, "agent started"),
            SupervisorReport::NotStarted(_) => {
                self.is_running = false;
                // The reason quotes the agent's command, so it is left to the run's report.
                info!(target: PROCESS_LOG, "agent could not be started");
            }
            &SupervisorReport::Signalled { pid, is_main } => {
                self.signalled_pid = Some(pid);
                self.is_signalled_main = is_main;
                info!(target: PROCESS_LOG, pid, "agent signalled with SIGTERM");
            }
            SupervisorReport::Exited { wait_status, .. } => {
                info!(target: PROCESS_LOG, pid, "agent exited ({})", ExitStatus::from_raw(*wait_status));
            }
            SupervisorReport::Empty => {
                self.is_running = false;
                self.is_empty = true;
            }
        }
        Some(report)
    }

    fn log_kill(&mut self) {
        if self.is_running {
            self.is_running = false;
            info!(target: PROCESS_LOG, pid = self.main_pid, "agent killed, with all that it started");
        }
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.log_kill();
    }
}

/// The agent's standard error, and the log that gets a copy of it.
struct StderrPipe {
    /// `None` once the pipe has ended.
    pipe: Option<ChildStderr>,
    log: Option<StderrLog>,
}

impl StderrPipe {
    fn is_open(&self) -> bool {
        self.pipe.is_some()
    }

    /// Waits for more bytes, appends them to `into`, and logs them. It is cancel safe.
    async fn read(&mut self, into: &mut Vec<u8>) {
        let start = into.len();
        read(&mut self.pipe, into).await;
        if let Some(log) = &mut self.log {
            log.write(&into[start..]);
        }
    }
}

/// Waits for more bytes and appends them to `into`. At the pipe's end, it sets `pipe` to `None`.
async fn read(pipe: &mut Option<impl AsyncRead + Unpin>, into: &mut Vec<u8>) {
    into.reserve(4 << 10);
    if let Some(open) = pipe
        && !open.read_buf(into).await.is_ok_and(|length| length > 0)
    {
        *pipe = None;
    }
}
