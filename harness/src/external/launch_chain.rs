//! Finds the agent beneath its launchers, and delivers a stop to it alone.
//!
//! A launcher cannot be trusted with the signal. A shell dies of it and leaves the agent running, and tsx kills an agent
//! that is slow to acknowledge it. So the launchers are suspended until the agent has ended. Until then they can neither
//! send a second signal nor start anything, and the agent's own exit status can be read.
//!
//! What the agent has started is never signalled: stopping that is the agent's job.

use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::launcher_names::{LauncherKind, file_name};
use super::procfs;

const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// How long a launcher may take to be suspended. Only one that is stuck in the kernel takes that long.
const SUSPEND_TIMEOUT: Duration = Duration::from_secs(2);

/// A shell script whose call is made by one of these is the agent itself, and no wrapper.
const HTTP_CLIENTS: &[&str] = &["curl", "http", "wget"];

/// The processes from the one that dryworld started down to the agent.
pub(super) struct LaunchChain {
    /// Each is the parent of the next, and the last is the agent's.
    launchers: Vec<(i32, LauncherKind)>,
    pub(super) agent: i32,
}

impl LaunchChain {
    /// The agent is the first process from `started` down that is no launcher. Where it is not clear which child a
    /// launcher is waiting for, the launcher counts as the agent, so that no worker is stopped on the agent's behalf.
    pub(super) fn find(started: Pid) -> Self {
        let mut chain = Self { launchers: Vec::new(), agent: started.as_raw_nonzero().get() };
        while let Some(kind) = LauncherKind::of(&procfs::command_line(chain.agent))
            && let Some(child) = launched_child(chain.agent, kind)
        {
            chain.launchers.push((chain.agent, kind));
            chain.agent = child;
        }
        // In `timeout 10 curl ...`, the agent is the script that has this line.
        if is_http_client(chain.agent)
            && let Some(shell) = chain.launchers.iter().rposition(|&(_, kind)| kind == LauncherKind::Shell)
        {
            chain.agent = chain.launchers[shell].0;
            chain.launchers.truncate(shell);
        }
        // A subshell, as in `reply=$(curl ...)`, is a part of the script that forked it.
        while let Some(&(parent, LauncherKind::Shell)) = chain.launchers.last()
            && procfs::command_line(parent) == procfs::command_line(chain.agent)
        {
            chain.launchers.pop();
            chain.agent = parent;
        }
        chain
    }

    pub(super) fn has_launchers(&self) -> bool {
        !self.launchers.is_empty()
    }

    /// Whether a shell above the agent has a trap, in which it may still report on the stop.
    pub(super) fn has_trap(&self) -> bool {
        self.launchers
            .iter()
            .any(|&(pid, kind)| kind == LauncherKind::Shell && procfs::catches(pid, Signal::TERM))
    }

    /// Suspends the launchers, and sends SIGTERM to the agent.
    pub(super) fn terminate_agent(&self) {
        let deadline = Instant::now() + SUSPEND_TIMEOUT;
        for &(pid, _) in &self.launchers {
            send(pid, Signal::STOP);
            while !procfs::is_suspended(pid) && !procfs::has_ended(pid) && Instant::now() < deadline {
                thread::sleep(POLL_INTERVAL);
            }
        }
        send(self.agent, Signal::TERM);
    }

    /// Waits until the agent has ended. Returns its raw status, unless its parent has taken that already.
    pub(super) fn wait_for_agent(&self) -> Option<i32> {
        while !procfs::has_ended(self.agent) {
            thread::sleep(POLL_INTERVAL);
        }
        procfs::wait_status(self.agent)
    }

    /// Lets the launchers end. Shells get SIGTERM, so that they run their traps but not their next command. The others do
    /// not, since some would pass it on to all that the agent has left behind.
    pub(super) fn resume_launchers(&self) {
        for &(pid, kind) in self.launchers.iter().rev() {
            if kind == LauncherKind::Shell {
                send(pid, Signal::TERM);
            }
            send(pid, Signal::CONT);
        }
    }
}

/// The child that `launcher` has started as its command, if that is clear.
fn launched_child(launcher: i32, kind: LauncherKind) -> Option<i32> {
    let mut children = procfs::children(launcher);
    if kind == LauncherKind::Shell {
        // A shell gives `/dev/null` to what it starts with `&`. Such a job is the script's own to stop.
        children.retain(|&child| !procfs::reads_null(child));
    }
    if children.len() > 1 {
        // As in `agent | tee log`. A stop comes during a call, so the agent or a child of it has a connection.
        children.retain(|&child| has_connection_at_or_below(child));
    }
    match children.as_slice() {
        &[child] => Some(child),
        _ => None,
    }
}

fn is_http_client(pid: i32) -> bool {
    procfs::command_line(pid).first().is_some_and(|program| HTTP_CLIENTS.contains(&file_name(program)))
}

fn has_connection_at_or_below(pid: i32) -> bool {
    procfs::has_tcp_connection(pid) || procfs::children(pid).into_iter().any(has_connection_at_or_below)
}

/// An error is ignored, because it only means that the process has just ended.
fn send(pid: i32, signal: Signal) {
    if let Some(pid) = Pid::from_raw(pid) {
        let _ = kill_process(pid, signal);
    }
}
