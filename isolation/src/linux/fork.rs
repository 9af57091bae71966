//! Sandboxes for an agent that is forked from a running process, and so cannot be started by [`crate::spawn_in`].
//!
//! That fork server lives in a sandbox of its own. Each run's sandbox shares its user namespace, so a fork can move there.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::thread::{
    CapabilitySet, ThreadNameSpaceType, capabilities, configure_capability_in_ambient_set, set_capabilities,
};

use super::spawn::{KEPT_CAPABILITIES, enter};
use super::{Context, Sandbox, filter};
use crate::ForkEntry;

/// What a fork needs in order to enter another sandbox, and then to give up its capabilities.
const NEEDED_CAPABILITIES: [CapabilitySet; 4] =
    [CapabilitySet::SYS_ADMIN, CapabilitySet::SYS_CHROOT, CapabilitySet::SYS_PTRACE, CapabilitySet::SETPCAP];

/// Turns this process into `command`, inside the sandbox whose [`Sandbox::id`] is `sandbox`. It returns only on an error.
///
/// No system call is intercepted there, because each fork must install a filter of its own.
pub fn exec_fork_server(sandbox: u32, command: &[OsString]) -> io::Result<()> {
    let (program, arguments) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    enter(sandbox)?;
    // Without root, only ambient capabilities outlive an `exec`.
    let mut sets = capabilities(None)?;
    sets.inheritable = NEEDED_CAPABILITIES.into_iter().collect();
    set_capabilities(None, sets).context("keeping capabilities")?;
    for capability in NEEDED_CAPABILITIES {
        configure_capability_in_ambient_set(capability, true).context("keeping capabilities")?;
    }
    Err(Command::new(program).args(arguments).exec())
}

impl Sandbox {
    /// How a fork enters this sandbox, which must have been started beside its fork server's.
    pub fn fork_entry(&self) -> io::Result<ForkEntry> {
        let namespaces = ThreadNameSpaceType::MOUNT
            | ThreadNameSpaceType::NETWORK
            | ThreadNameSpaceType::INTER_PROCESS_COMMUNICATION;
        let listener = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        Ok(ForkEntry {
            holder: self.id(),
            namespaces: namespaces.bits(),
            kept_capabilities: KEPT_CAPABILITIES.bits(),
            seccomp_call: libc::SYS_seccomp as u32,
            filter_flags: [listener | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, listener]
                .map(|flags| flags as u32),
            filter: filter::program_bytes()?,
        })
    }
}
