//! Reads the state of processes from `/proc`. On a system without `/proc`, it finds nothing.

use std::fs;
use std::time::Duration;

use rustix::process::{Pid, Signal};

/// Some fields of `/proc/PID/stat`.
struct ProcessStatus {
    /// A letter, such as `Z` for a zombie.
    state: char,
    parent: i32,
    cpu_time: Duration,
}

fn status(pid: i32) -> Option<ProcessStatus> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The process's name comes before these fields, in parentheses, and may hold any bytes.
    let mut fields = std::str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?.split_whitespace();
    let (state, parent) = (fields.next()?.chars().next()?, fields.next()?.parse().ok()?);
    // The time in user mode and in the kernel, in hundredths of a second.
    let ticks: u64 = fields.skip(9).take(2).filter_map(|ticks| ticks.parse::<u64>().ok()).sum();
    Some(ProcessStatus { state, parent, cpu_time: Duration::from_millis(10 * ticks) })
}

/// A process's use of the processor.
pub(super) struct CpuUse {
    /// How much it has had.
    pub(super) time: Duration,
    /// Whether one of its threads has work to do: it is runnable, waits for the disk, or has been suspended.
    pub(super) is_waiting: bool,
}

pub(super) fn cpu_use(pid: i32) -> Option<CpuUse> {
    let mut states = threads(pid).into_iter().filter_map(status);
    Some(CpuUse {
        is_waiting: states.any(|thread| matches!(thread.state, 'R' | 'D' | 'T')),
        time: status(pid)?.cpu_time,
    })
}

/// Whether every thread of `pid` is asleep until something wakes it.
pub(super) fn is_asleep(pid: i32) -> bool {
    let sleeps = |thread: i32| {
        let stat = fs::read(format!("/proc/{pid}/task/{thread}/stat")).unwrap_or_default();
        stat.rsplit(|byte| *byte == b')').next().is_some_and(|fields| fields.starts_with(b" S"))
    };
    // The main thread is usually the one at work.
    sleeps(pid) && threads(pid).into_iter().all(sleeps)
}

/// Whether `main` is the only process below `supervisor`, apart from children that have ended.
pub(super) fn is_only_descendant(main: i32, supervisor: i32) -> bool {
    let lists = [supervisor, main].into_iter().flat_map(|pid| {
        threads(pid)
            .into_iter()
            .map(move |thread| fs::read_to_string(format!("/proc/{pid}/task/{thread}/children")))
    });
    let below: Vec<i32> = match lists.collect::<Result<Vec<_>, _>>() {
        Ok(lists) => lists.join(" ").split_whitespace().filter_map(|pid| pid.parse().ok()).collect(),
        // Not every kernel has those lists, and this way is slower.
        Err(_) => Pid::from_raw(supervisor)
            .map(descendants)
            .unwrap_or_default()
            .iter()
            .map(|pid| pid.as_raw_nonzero().get())
            .collect(),
    };
    below.into_iter().all(|pid| pid == main || has_ended(pid))
}

fn threads(pid: i32) -> Vec<i32> {
    let entries = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten();
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect()
}

/// Whether `pid` has certainly ended, even if its parent has not reaped it yet.
pub(super) fn has_ended(pid: i32) -> bool {
    cfg!(target_os = "linux") && status(pid).is_none_or(|status| matches!(status.state, 'Z' | 'X'))
}

/// Whether `pid` has been suspended by a signal.
pub(super) fn is_suspended(pid: i32) -> bool {
    status(pid).is_some_and(|status| matches!(status.state, 'T' | 't'))
}

/// The raw status that `wait` will give for `pid`, which has ended. `None` if it has been reaped.
pub(super) fn wait_status(pid: i32) -> Option<i32> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // It is the 52nd field, and the 50th after the name.
    String::from_utf8_lossy(&stat).rsplit(')').next()?.split_whitespace().nth(49)?.parse().ok()
}

/// The program of `pid`, and its arguments.
pub(super) fn command_line(pid: i32) -> Vec<String> {
    let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&line).split_terminator('\0').map(str::to_owned).collect()
}

/// Whether `pid` has a handler for `signal`.
pub(super) fn catches(pid: i32, signal: Signal) -> bool {
    let status = fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let mask =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigCgt:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask & (1 << (signal.as_raw() - 1)) != 0)
}

/// Whether the standard input of `pid` is `/dev/null`.
pub(super) fn reads_null(pid: i32) -> bool {
    fs::read_link(format!("/proc/{pid}/fd/0")).is_ok_and(|file| file.ends_with("dev/null"))
}

/// Whether `pid` has an established TCP connection.
pub(super) fn has_tcp_connection(pid: i32) -> bool {
    const ESTABLISHED: &str = "01";
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    let files: Vec<_> = descriptors.filter_map(|descriptor| fs::read_link(descriptor.path()).ok()).collect();
    ["tcp", "tcp6"].into_iter().any(|table| {
        let sockets = fs::read_to_string(format!("/proc/{pid}/net/{table}")).unwrap_or_default();
        sockets.lines().any(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, _, _, ESTABLISHED, _, _, _, _, _, inode, ..] => {
                files.contains(&format!("socket:[{inode}]").into())
            }
            _ => false,
        })
    })
}

/// The children of `parent` that have not ended.
pub(super) fn children(parent: i32) -> Vec<i32> {
    let all = pids_with_parents().into_iter();
    all.filter(|&(pid, its_parent)| its_parent == parent && !has_ended(pid)).map(|(pid, _)| pid).collect()
}

fn pids_with_parents() -> Vec<(i32, i32)> {
    let pids = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    pids.filter_map(|pid| Some((pid, status(pid)?.parent))).collect()
}

/// Every process below `root`, parents before their children.
pub(crate) fn descendants(root: Pid) -> Vec<Pid> {
    let mut pids_with_parents = pids_with_parents();
    let mut found = vec![root.as_raw_nonzero().get()];
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        found.extend(
            pids_with_parents.extract_if(.., |(_, its_parent)| *its_parent == parent).map(|(pid, _)| pid),
        );
        next += 1;
    }
    found.into_iter().skip(1).filter_map(Pid::from_raw).collect()
}
