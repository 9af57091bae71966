//! The keeper: a small process between dryworld and an agent, which owns everything that the agent starts.
//!
//! On Linux it is a subreaper, so even a child that leaves the session and scrubs its environment stays its
//! own, and runs side by side never take each other's. Elsewhere it sees only the agent's process group.
//! It is started ahead of need, and starts the agent once it is told the run's variables.
//! It takes orders on a socket that is its standard input. When that closes, even because dryworld was
//! killed, it kills the whole tree.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::thread;
use std::time::Duration;

use dryworld_isolation::spawn_in;
use rustix::io::Errno;
use rustix::process::{
    Pid, Signal, WaitOptions, kill_process, kill_process_group, test_kill_process_group, wait,
};
use serde::{Deserialize, Serialize};

use super::procfs;

const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// What dryworld tells the keeper, one JSON value a line.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum SupervisorCommand {
    /// Start the agent with these variables, in the sandbox with this id if there is one. This comes first.
    Start { variables: Vec<(String, String)>, sandbox: Option<u32> },
    /// dryworld has its own copy of the descriptor in [`SupervisorReport::Entered`], so the agent may start.
    Proceed,
    /// Send SIGTERM to the main process.
    Terminate,
    /// Write this line to its standard input, and close that if it is the `last`.
    Input { line: String, last: bool },
}

/// What the keeper tells dryworld, one JSON value a line.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum SupervisorReport {
    /// It is in the sandbox, and the agent's paused system calls arrive at this descriptor of the keeper's.
    Entered(i32),
    Started(i32),
    NotStarted(String),
    Signalled,
    Exited {
        clean: bool,
    },
    /// Nothing that the agent started is left.
    Empty,
}

/// Runs `command` as its keeper. The executable named in [`super::Program`] must call this.
pub fn supervise(command: &[OsString]) -> io::Result<()> {
    let socket = Arc::new(UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?));
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let lines = BufReader::new(socket.try_clone()?).lines();
    let mut orders = lines.map_while(|line| serde_json::from_str(&line.ok()?).ok());
    let Some(SupervisorCommand::Start { variables, sandbox }) = orders.next() else { return Ok(()) };
    let (main, input) = match start(command, variables, sandbox, (&mut orders, &socket)) {
        Ok(started) => started,
        Err(error) => {
            report(
                &socket,
                &SupervisorReport::NotStarted(format!(
                    "{}: {error}",
                    command.first().cloned().unwrap_or_default().display()
                )),
            );
            return Ok(());
        }
    };
    report(&socket, &SupervisorReport::Started(main.as_raw_nonzero().get()));
    let reaped = Arc::new(AtomicBool::new(false));
    thread::spawn({
        let (socket, reaped) = (Arc::clone(&socket), Arc::clone(&reaped));
        move || handle_commands((orders, &socket), main, input, &reaped)
    });
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((child, status))) if child == main => {
                reaped.store(true, Ordering::SeqCst);
                report(&socket, &SupervisorReport::Exited { clean: status.exit_status() == Some(0) });
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(_) => break,
        }
    }
    while cfg!(not(target_os = "linux")) && test_kill_process_group(main).is_ok() {
        thread::sleep(POLL_INTERVAL);
    }
    report(&socket, &SupervisorReport::Empty);
    Ok(())
}

#[allow(clippy::zombie_processes, reason = "`keep` waits for any child, this one too")]
fn start(
    command: &[OsString],
    variables: Vec<(String, String)>,
    sandbox: Option<u32>,
    (orders, socket): (&mut (impl Iterator<Item = SupervisorCommand> + Send), &UnixStream),
) -> io::Result<(Pid, Sender<String>)> {
    let (program, arguments) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut agent = Command::new(program);
    agent.args(arguments).envs(variables).stdin(Stdio::piped()).process_group(0);
    let mut child = match sandbox {
        // Without this wait, a quick agent and its keeper could both end before the descriptor had been copied.
        Some(sandbox) => spawn_in(sandbox, &mut agent, |descriptor| {
            report(socket, &SupervisorReport::Entered(descriptor));
            match orders.next() {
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

/// Signals fail only for processes that have just ended, which is what was wanted.
fn handle_commands(
    (orders, socket): (impl Iterator<Item = SupervisorCommand>, &UnixStream),
    main: Pid,
    input: Sender<String>,
    reaped: &AtomicBool,
) {
    let mut input = Some(input);
    for order in orders {
        match order {
            SupervisorCommand::Start { .. } | SupervisorCommand::Proceed => {}
            SupervisorCommand::Input { line, last } => {
                input = input.filter(|input| input.send(line).is_ok() && !last)
            }
            SupervisorCommand::Terminate => {
                if !reaped.load(Ordering::SeqCst) {
                    let _ = kill_process(main, Signal::TERM);
                }
                report(socket, &SupervisorReport::Signalled);
            }
        }
    }
    // This ends with the process, once the main thread has found nothing left to wait for.
    loop {
        if cfg!(not(target_os = "linux")) || !reaped.load(Ordering::SeqCst) {
            let _ = kill_process_group(main, Signal::KILL);
        }
        for descendant in procfs::descendants(rustix::process::getpid()) {
            let _ = kill_process(descendant, Signal::KILL);
        }
        thread::sleep(POLL_INTERVAL);
    }
}

/// If nobody listens, dryworld is gone, and `obey` is about to find that out.
fn report(mut socket: &UnixStream, report: &SupervisorReport) {
    let line = serde_json::to_string(report).expect("a report is plain data") + "\n";
    let _ = socket.write_all(line.as_bytes());
}
