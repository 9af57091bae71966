//! One life of an agent's process tree, seen from dryworld's side of the keeper.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::process::{ChildStderr, ChildStdout};
use tokio::time::timeout;

use super::procfs;
use super::supervisor::{SupervisorCommand, SupervisorReport};
use crate::isolated::SandboxNetwork;

/// The longest answer.
pub(super) const MAX_STDOUT_BYTES: usize = 1 << 20;
/// How much of the end of standard error is kept.
const MAX_STDERR_BYTES: usize = 8 << 10;
/// How long a killed tree may take to go. Only a process stuck in the kernel takes that long.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);

/// What the agent has printed, over all its lives.
#[derive(Default)]
pub(super) struct CapturedOutput {
    pub(super) stdout: Vec<u8>,
    pub(super) stderr: Vec<u8>,
}

impl CapturedOutput {
    pub(super) fn is_flooded(&self) -> bool {
        self.stdout.len() > MAX_STDOUT_BYTES
    }

    /// Takes both of the streams in `other` for logs.
    pub(super) fn log_all(&mut self, other: Self) {
        self.log(&other.stdout);
        self.log(&other.stderr);
    }

    pub(super) fn log(&mut self, bytes: &[u8]) {
        self.stderr.extend(bytes);
        keep_tail(&mut self.stderr);
    }
}

pub(super) enum ProcessEvent {
    Report(SupervisorReport),
    /// There is more on standard output.
    Printed,
    Flooded,
    /// The keeper went without a word.
    Lost,
}

/// A keeper that has not started its program yet. It belongs to no runtime, so one run can leave it to the next.
pub(super) struct Supervisor(Option<(Child, std::os::unix::net::UnixStream)>);

impl Supervisor {
    /// Starts `keeper`, in a group of its own so that the terminal's Ctrl-C reaches only dryworld.
    pub(super) fn start(mut keeper: Command) -> io::Result<Self> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        keeper.stdin(OwnedFd::from(theirs)).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        Ok(Self(Some((keeper.spawn()?, ours))))
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        if let Some((mut unused, _)) = self.0.take() {
            let _ = unused.kill().and_then(|()| unused.wait());
        }
    }
}

pub(super) struct ProcessTree {
    supervisor: Child,
    commands: OwnedWriteHalf,
    reports: Lines<BufReader<OwnedReadHalf>>,
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
    main_pid: Option<i32>,
}

impl ProcessTree {
    /// Has `keeper` start its program, inside `network` if there is one.
    pub(super) async fn start(
        mut keeper: Supervisor,
        variables: Vec<(&str, String)>,
        network: Option<&Arc<SandboxNetwork>>,
    ) -> io::Result<Self> {
        let (mut keeper, socket) = keeper.0.take().expect("it is taken only here and when dropped");
        socket.set_nonblocking(true)?;
        let (reports, orders) = UnixStream::from_std(socket)?.into_split();
        let stdout = keeper.stdout.take().map(ChildStdout::from_std).transpose()?;
        let stderr = keeper.stderr.take().map(ChildStderr::from_std).transpose()?;
        let reports = BufReader::new(reports).lines();
        let mut process =
            Self { supervisor: keeper, commands: orders, reports, stdout, stderr, main_pid: None };
        let variables = variables.into_iter().map(|(name, value)| (name.to_owned(), value));
        let sandbox = network.map(|network| network.sandbox_id());
        process.send(&SupervisorCommand::Start { variables: variables.collect(), sandbox }).await;
        if let Some(network) = network {
            let line = process.reports.next_line().await?.unwrap_or_default();
            match serde_json::from_str(&line) {
                Ok(SupervisorReport::Entered(descriptor)) => {
                    network.intercept(process.supervisor.id(), descriptor)?
                }
                Ok(SupervisorReport::NotStarted(problem)) => return Err(io::Error::other(problem)),
                _ => return Err(io::Error::other("the keeper ended before it had entered the sandbox")),
            }
            process.send(&SupervisorCommand::Proceed).await;
        }
        Ok(process)
    }

    /// Collects output until there is news. Nothing is lost if the future is dropped.
    pub(super) async fn next_event(&mut self, output: &mut CapturedOutput) -> ProcessEvent {
        while !output.is_flooded() {
            tokio::select! {
                biased;
                () = read(&mut self.stdout, &mut output.stdout), if self.stdout.is_some() => return ProcessEvent::Printed,
                line = self.reports.next_line() => match line.ok().flatten().and_then(|line| serde_json::from_str(&line).ok()) {
                    Some(SupervisorReport::Started(pid)) => self.main_pid = Some(pid),
                    Some(report) => return ProcessEvent::Report(report),
                    None => return ProcessEvent::Lost,
                },
                () = read(&mut self.stderr, &mut output.stderr), if self.stderr.is_some() => keep_tail(&mut output.stderr),
            }
        }
        ProcessEvent::Flooded
    }

    /// Takes what it has already written to standard error.
    pub(super) async fn read_pending_stderr(&mut self, output: &mut CapturedOutput) {
        tokio::task::yield_now().await;
        tokio::select! {
            biased;
            () = read(&mut self.stderr, &mut output.stderr) => keep_tail(&mut output.stderr),
            () = std::future::ready(()) => {}
        }
    }

    /// Whether the main process has ended, though the keeper may not have said so yet.
    pub(super) fn has_ended(&self) -> bool {
        self.main_pid.is_some_and(procfs::has_ended)
    }

    /// If the keeper is gone, the next news says so.
    pub(super) async fn send(&mut self, order: &SupervisorCommand) {
        let line = serde_json::to_string(order).expect("an order is plain data") + "\n";
        let _ = self.commands.write_all(line.as_bytes()).await;
    }

    /// Kills whatever is left, waits until it is gone, and takes the rest of its output.
    pub(super) async fn kill_and_wait(self, output: &mut CapturedOutput) {
        let Self {
            supervisor: mut keeper,
            commands: orders,
            mut reports,
            mut stdout,
            mut stderr,
            main_pid: main,
        } = self;
        drop(orders);
        let gone = async {
            // The socket closes as the keeper exits, so the wait does not block for long.
            while let Ok(Some(_)) = reports.next_line().await {}
            if !keeper.wait().is_ok_and(|status| status.success()) {
                // With the keeper dead, the agent's own group is all that can still be found.
                let group = main.and_then(rustix::process::Pid::from_raw);
                let _ = group
                    .map(|group| rustix::process::kill_process_group(group, rustix::process::Signal::KILL));
            }
            while stdout.is_some() && !output.is_flooded() {
                read(&mut stdout, &mut output.stdout).await;
            }
            while stderr.is_some() {
                read(&mut stderr, &mut output.stderr).await;
                keep_tail(&mut output.stderr);
            }
        };
        let _ = timeout(KILL_TIMEOUT, gone).await;
    }
}

/// Reads what there is, and lets go of the pipe at its end.
async fn read(pipe: &mut Option<impl AsyncRead + Unpin>, into: &mut Vec<u8>) {
    into.reserve(4 << 10);
    if let Some(open) = pipe
        && !open.read_buf(into).await.is_ok_and(|length| length > 0)
    {
        *pipe = None;
    }
}

fn keep_tail(bytes: &mut Vec<u8>) {
    bytes.drain(..bytes.len().saturating_sub(MAX_STDERR_BYTES));
}
