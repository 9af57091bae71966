//! Estimates from `/proc` whether this machine's memory can hold another run.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::getpid;

use crate::external::descendants;

/// A run is taken to need at least this much, since a sample can miss its peak and does not see its files.
const MIN_RUN_BYTES: u64 = 256 << 20;
/// The memory that is left to everything else.
const RESERVED_BYTES: u64 = 512 << 20;
/// A sample reads a file for each process of the machine, so it is not taken more often.
const SAMPLE_INTERVAL: Duration = Duration::from_millis(200);

/// The files in which one version of cgroups keeps a group's memory figures.
struct CgroupFiles {
    mount: &'static str,
    /// The controller's name in `/proc/self/cgroup`.
    controller: &'static str,
    limit: &'static str,
    usage: &'static str,
    /// The field of `memory.stat` with the cached files that the kernel would drop first.
    reclaimable: &'static str,
}

const CGROUP_VERSIONS: [CgroupFiles; 2] = [
    CgroupFiles {
        mount: "/sys/fs/cgroup",
        controller: "",
        limit: "memory.max",
        usage: "memory.current",
        reclaimable: "inactive_file",
    },
    CgroupFiles {
        mount: "/sys/fs/cgroup/memory",
        controller: "memory",
        limit: "memory.limit_in_bytes",
        usage: "memory.usage_in_bytes",
        reclaimable: "total_inactive_file",
    },
];

/// The latest sample of the memory that runs use and that is free. All figures are bytes.
#[derive(Default)]
pub(super) struct MemoryGauge {
    sampled_at: Option<Instant>,
    /// What all the processes that dryworld has started hold.
    resident: u64,
    /// `None` if it cannot be read.
    available: Option<u64>,
    /// The most that a run has held, as the mean over the runs of one sample.
    peak_per_run: u64,
}

impl MemoryGauge {
    /// Takes a sample while `live_runs` are in progress, unless the last one is recent.
    pub(super) fn sample(&mut self, live_runs: usize) {
        if self.sampled_at.is_some_and(|time| time.elapsed() < SAMPLE_INTERVAL) {
            return;
        }
        let resident_kib = |pid| read_field(format!("/proc/{pid}/status"), "VmRSS:");
        let pids = descendants(getpid()).into_iter().map(|pid| pid.as_raw_nonzero());
        self.resident = 1024 * pids.filter_map(resident_kib).sum::<u64>();
        self.available = available_bytes();
        self.peak_per_run = self.peak_per_run.max(self.resident / live_runs.max(1) as u64);
        self.sampled_at = Some(Instant::now());
    }

    /// Whether so many `runs`, those in progress included, could all reach their peak at once.
    pub(super) fn has_room_for(&self, runs: usize) -> bool {
        let needed = self.peak_per_run.max(MIN_RUN_BYTES) * runs as u64 + RESERVED_BYTES;
        self.available.is_none_or(|available| needed <= available.saturating_add(self.resident))
    }
}

/// The free memory of the machine, or what the limit of a container leaves if that is less.
fn available_bytes() -> Option<u64> {
    let mut available = 1024 * read_field("/proc/meminfo", "MemAvailable:")?;
    let memberships = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    for files in &CGROUP_VERSIONS {
        // A line is `ID:CONTROLLER:PATH`.
        let separator = format!(":{}:/", files.controller);
        let Some((_, path)) = memberships.lines().find_map(|line| line.split_once(&separator)) else {
            continue;
        };
        for group in Path::new(path).ancestors() {
            if let Some(left) = left_in_cgroup(&Path::new(files.mount).join(group), files) {
                available = available.min(left);
            }
        }
    }
    Some(available)
}

/// What the limit of the cgroup in `folder` leaves, if it has one.
fn left_in_cgroup(folder: &Path, files: &CgroupFiles) -> Option<u64> {
    let read_number = |name| fs::read_to_string(folder.join(name)).ok()?.trim().parse::<u64>().ok();
    let reclaimable = read_field(folder.join("memory.stat"), files.reclaimable).unwrap_or(0);
    let used = read_number(files.usage)?.saturating_sub(reclaimable);
    Some(read_number(files.limit)?.saturating_sub(used))
}

/// The number on the line of the file at `path` whose first word is `name`.
fn read_field(path: impl AsRef<Path>, name: &str) -> Option<u64> {
    let text = fs::read_to_string(path).ok()?;
    let line = text.lines().find(|line| line.split_whitespace().next() == Some(name))?;
    line.split_whitespace().nth(1)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const GIB: u64 = 1 << 30;

    #[test]
    fn runs_in_progress_keep_room_to_grow_to_their_peak() {
        let gauge =
            MemoryGauge { resident: GIB, available: Some(4 * GIB), peak_per_run: GIB, sampled_at: None };
        assert!(gauge.has_room_for(4));
        assert!(!gauge.has_room_for(5));
    }

    #[test]
    fn a_cgroup_leaves_its_limit_less_what_cannot_be_reclaimed() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name, text| fs::write(folder.path().join(name), text).unwrap();
        write("memory.current", "700\n");
        write("memory.stat", "anon 500\ninactive_file 200\n");
        write("memory.max", "1000\n");
        assert_eq!(left_in_cgroup(folder.path(), &CGROUP_VERSIONS[0]), Some(500));
        write("memory.max", "max\n");
        assert_eq!(left_in_cgroup(folder.path(), &CGROUP_VERSIONS[0]), None);
    }
}
