//! What `/proc` says about processes. Where there is no `/proc`, it says nothing.

use std::fs;

use rustix::process::Pid;

/// The state letter and the parent of a process.
fn status(pid: i32) -> Option<(char, i32)> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name before them is in brackets, and may hold anything.
    let mut fields = std::str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?.split_whitespace();
    Some((fields.next()?.chars().next()?, fields.next()?.parse().ok()?))
}

/// Whether `pid` has surely ended, even if its parent has not yet been told.
pub(super) fn has_ended(pid: i32) -> bool {
    cfg!(target_os = "linux") && status(pid).is_none_or(|(state, _)| matches!(state, 'Z' | 'X'))
}

/// Every process below `root`, parents before their children.
pub(super) fn descendants(root: Pid) -> Vec<Pid> {
    let pids = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let mut others: Vec<(i32, i32)> = pids.filter_map(|pid| Some((pid, status(pid)?.1))).collect();
    let mut family = vec![root.as_raw_nonzero().get()];
    let mut next = 0;
    while let Some(&parent) = family.get(next) {
        family.extend(others.extract_if(.., |(_, its_parent)| *its_parent == parent).map(|(pid, _)| pid));
        next += 1;
    }
    family.into_iter().skip(1).filter_map(Pid::from_raw).collect()
}
