//! The supervisor: a small process between dryworld and an agent, which owns everything that the agent
//! starts.
//!
//! On Linux it is a subreaper. So even a child that leaves the session and clears its environment stays its
//! descendant, and parallel runs never confuse their processes. On other systems it sees only the agent's
//! process group.
//!
//! It is started ahead of time, and starts the agent once it is sent the run's variables. Its standard input
//! is a socket, on which it gets commands and sends reports. When that socket closes, even because dryworld
//! was killed, it kills the whole process tree.
//!
//! A preloaded Python agent is forked, with the process that then becomes its supervisor. The agent itself sends the
//! reports up to its start.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Once};
use std::thread;
use std::time::Duration;

use dryworld_isolation::spawn_in;
use rustix::io::Errno;
use rustix::process::{
    Pid, Signal, WaitOptions, kill_process, kill_process_group, test_kill_process_group, wait,
};
use serde::{Deserialize, Serialize};

use super::launch_chain::LaunchChain;
use super::procfs;

const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// A message from dryworld to the supervisor, sent as one line of JSON.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum SupervisorCommand {
    /// Start the agent with these variables, in the sandbox with this id if there is one. This comes first.
    Start { variables: Vec<(String, String)>, sandbox: Option<u32> },
    /// dryworld has its own copy of the descriptor in [`SupervisorReport::Entered`], so the agent may start.
    Proceed,
    /// Send SIGTERM to the agent, beneath any launchers.
    Terminate,
    /// Write this line to its standard input, and close that if it is the `last`.
    Input { line: String, last: bool },
}

/// A message from the supervisor to dryworld, sent as one line of JSON.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum SupervisorReport {
    /// The sender is in the sandbox. The agent's paused system calls arrive at this file descriptor of the
    /// sender's.
    Entered(i32),
    /// The agent's main process has started, with this pid.
    Started(i32),
    /// The agent could not be started, for this reason.
    NotStarted(String),
    /// [`SupervisorCommand::Terminate`] has been carried out.
    Signalled {
        /// The process that got the signal.
        pid: i32,
        /// Whether that process is the main one from now on, in place of the launcher that was started.
        is_main: bool,
    },
    /// The main process has ended.
    Exited {
        /// Whether its exit code was 0.
        clean: bool,
        /// Its raw status, as `wait` gives it.
        wait_status: i32,
    },
    /// Nothing that the agent started is left.
    Empty,
}

/// The process that the supervisor has started, as its threads share it.
struct StartedProcess {
    pid: Pid,
    is_reaped: AtomicBool,
    /// Reports only the first end: that of this process, or of a stopped agent beneath it.
    exit_report: Once,
}

impl StartedProcess {
    fn report_exit(&self, socket: &UnixStream, wait_status: i32) {
        self.exit_report
            .call_once(|| report(socket, &SupervisorReport::Exited { clean: wait_status == 0, wait_status }));
    }
}

/// Runs `command` as its supervisor, until the whole process tree has ended. The executable that
/// [`super::Program`] names must call this.
pub fn supervise(argv: &[OsString]) -> io::Result<()> {
    let socket = Arc::new(UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?));
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let mut commands = read_commands(socket.try_clone()?);
    let Some(SupervisorCommand::Start { variables, sandbox }) = commands.next() else { return Ok(()) };
    let (main_pid, input) = match start(argv, variables, sandbox, &mut commands, &socket) {
        Ok(started) => started,
        Err(error) => {
            report(
                &socket,
                &SupervisorReport::NotStarted(format!(
                    "{}: {error}",
                    argv.first().cloned().unwrap_or_default().display()
                )),
            );
            return Ok(());
        }
    };
    report(&socket, &SupervisorReport::Started(main_pid.as_raw_nonzero().get()));
    watch(&socket, commands, main_pid, Some(input));
    Ok(())
}

/// Supervises the agent with this `pid`, which this process forked as a subreaper before it became dryworld.
pub fn supervise_fork(pid: u32) -> io::Result<()> {
    let main_pid = i32::try_from(pid).ok().and_then(Pid::from_raw).ok_or(io::ErrorKind::InvalidInput)?;
    let socket = Arc::new(UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?));
    watch(&socket, read_commands(socket.try_clone()?), main_pid, None);
    Ok(())
}

fn read_commands(socket: UnixStream) -> impl Iterator<Item = SupervisorCommand> + Send {
    BufReader::new(socket).lines().map_while(|line| serde_json::from_str(&line.ok()?).ok())
}

/// Carries out `commands`, and reports the end of the main process and then that of the whole tree.
fn watch(
    socket: &Arc<UnixStream>,
    commands: impl Iterator<Item = SupervisorCommand> + Send + 'static,
    main_pid: Pid,
    input: Option<Sender<String>>,
) {
    let started = Arc::new(StartedProcess {
        pid: main_pid,
        is_reaped: AtomicBool::new(false),
        exit_report: Once::new(),
    });
    thread::spawn({
        let (socket, started) = (Arc::clone(socket), Arc::clone(&started));
        move || handle_commands(commands, &socket, &started, input)
    });
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((child, status))) if child == main_pid => {
                started.is_reaped.store(true, Ordering::SeqCst);
                started.report_exit(socket, status.as_raw());
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(_) => break,
        }
    }
    while cfg!(not(target_os = "linux")) && test_kill_process_group(main_pid).is_ok() {
        thread::sleep(POLL_INTERVAL);
    }
    report(socket, &SupervisorReport::Empty);
}

/// Starts the agent. Returns its pid, and a channel for lines to write to its standard input.
#[allow(clippy::zombie_processes, reason = "`supervise` waits for any child, this one too")]
fn start(
    argv: &[OsString],
    variables: Vec<(String, String)>,
    sandbox: Option<u32>,
    commands: &mut (impl Iterator<Item = SupervisorCommand> + Send),
    socket: &UnixStream,
) -> io::Result<(Pid, Sender<String>)> {
    let (program, arguments) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut agent = Command::new(program);
    agent.args(arguments).envs(variables).stdin(Stdio::piped()).process_group(0);
    let mut child = match sandbox {
        // Without this wait, a quick agent and its supervisor could both end before dryworld had copied the
        // descriptor.
        Some(sandbox) => spawn_in(sandbox, &mut agent, |descriptor| {
            report(socket, &SupervisorReport::Entered(descriptor));
            match commands.next() {
                Some(SupervisorCommand::Proceed) => Ok(()),
                _ => Err(io::ErrorKind::BrokenPipe.into()),
            }
        })?,
        None => agent.spawn()?,
    };
    let (lines, unwritten) = channel();
    if let Some(mut input) = child.stdin.take() {
        // An agent need not read its input, so this may block or fail without harm.
        thread::spawn(move || {
            unwritten.iter().try_for_each(|line: String| input.write_all((line + "\n").as_bytes()))
        });
    }
    Ok((Pid::from_child(&child), lines))
}

/// Carries out dryworld's commands until the socket closes, and then kills the process tree. Errors of
/// signals are ignored, because they only mean that the process has just ended.
fn handle_commands(
    commands: impl Iterator<Item = SupervisorCommand>,
    socket: &Arc<UnixStream>,
    started: &Arc<StartedProcess>,
    mut input: Option<Sender<String>>,
) {
    for command in commands {
        match command {
            SupervisorCommand::Start { .. } | SupervisorCommand::Proceed => {}
            SupervisorCommand::Input { line, last } => {
                let is_sent = input.as_ref().is_some_and(|input| input.send(line).is_ok());
                if last || !is_sent {
                    // This closes the agent's standard input, once the earlier lines have been written.
                    input = None;
                }
            }
            SupervisorCommand::Terminate => terminate(socket, started),
        }
    }
    // This loop ends when the process exits, which is when the main thread has no child left to wait for.
    loop {
        if cfg!(not(target_os = "linux")) || !started.is_reaped.load(Ordering::SeqCst) {
            let _ = kill_process_group(started.pid, Signal::KILL);
        }
        for descendant in procfs::descendants(rustix::process::getpid()) {
            let _ = kill_process(descendant, Signal::KILL);
        }
        thread::sleep(POLL_INTERVAL);
    }
}

/// Sends SIGTERM to the agent. If it is beneath launchers, a thread waits for its end and then lets them end too.
fn terminate(socket: &Arc<UnixStream>, started: &Arc<StartedProcess>) {
    if started.is_reaped.load(Ordering::SeqCst) {
        let pid = started.pid.as_raw_nonzero().get();
        return report(socket, &SupervisorReport::Signalled { pid, is_main: true });
    }
    let chain = LaunchChain::find(started.pid);
    let is_main = !chain.has_trap();
    chain.terminate_agent();
    report(socket, &SupervisorReport::Signalled { pid: chain.agent, is_main });
    if chain.has_launchers() {
        let (socket, started) = (Arc::clone(socket), Arc::clone(started));
        thread::spawn(move || {
            if let Some(wait_status) = chain.wait_for_agent()
                && is_main
            {
                started.report_exit(&socket, wait_status);
            }
            chain.resume_launchers();
        });
    }
}

/// Sends `report` to dryworld. An error means that dryworld has ended, which `handle_commands` is about to
/// notice.
fn report(mut socket: &UnixStream, report: &SupervisorReport) {
    let line = serde_json::to_string(report).expect("a report is plain data") + "\n";
    let _ = socket.write_all(line.as_bytes());
}
