//! Reads the state of processes from `/proc`. On a system without `/proc`, it finds nothing.

use std::fs;

use rustix::process::Pid;

/// Two fields of `/proc/PID/stat`.
struct ProcessStatus {
    /// A letter, such as `Z` for a zombie.
    state: char,
    parent: i32,
}

fn status(pid: i32) -> Option<ProcessStatus> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The process's name comes before these fields, in parentheses, and may hold any bytes.
    let mut fields = std::str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?.split_whitespace();
    Some(ProcessStatus { state: fields.next()?.chars().next()?, parent: fields.next()?.parse().ok()? })
}

/// Whether `pid` has certainly ended, even if its parent has not reaped it yet.
pub(super) fn has_ended(pid: i32) -> bool {
    cfg!(target_os = "linux") && status(pid).is_none_or(|status| matches!(status.state, 'Z' | 'X'))
}

/// Every process below `root`, parents before their children.
pub(super) fn descendants(root: Pid) -> Vec<Pid> {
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
