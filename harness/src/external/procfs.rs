//! Reads the state of processes from `/proc`. On a system without `/proc`, it finds nothing.

use std::fs;
use std::time::Duration;

use rustix::process::Pid;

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

/// Every process below `root`, parents before their children.
pub(crate) fn descendants(root: Pid) -> Vec<Pid> {
    let pids = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let mut pids_with_parents: Vec<(i32, i32)> =
        pids.filter_map(|pid| Some((pid, status(pid)?.parent))).collect();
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
