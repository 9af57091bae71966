//! Starts a program inside a sandbox.

use std::os::fd::{AsFd, IntoRawFd, RawFd};
use std::process::{Child, Command};
use std::{env, io, thread};

use rustix::io::Errno;
use rustix::thread::{
    CapabilitySet, ThreadNameSpaceType, move_into_thread_name_spaces, remove_capability_from_bounding_set,
};

use super::sandbox::process_handle;
use super::{Context, filter};

/// The capabilities that an agent keeps if it runs as root: enough for its own files and processes, and none
/// that could change the mounts or the network. Any other user's agent has none at all.
pub(super) const KEPT_CAPABILITIES: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::NET_BIND_SERVICE);

/// Moves this process, which must have only one thread, into the sandbox whose [`crate::Sandbox::id`] is `sandbox`,
/// and starts `command` there.
///
/// Before the program starts, `announce` is given the descriptor that the parent must pass to
/// [`crate::Interceptor::attach`], and must return only once the parent has done so. It is not called if the
/// sandbox could not be entered.
pub fn spawn_in(
    sandbox: u32,
    command: &mut Command,
    announce: impl FnOnce(RawFd) -> io::Result<()> + Send,
) -> io::Result<Child> {
    enter(sandbox)?;
    // The filter applies only to this new thread and the program. The other threads must be able to kill the
    // program even when the parent has died, and so answers no paused call.
    let restricted = || {
        drop_capabilities().context("dropping capabilities")?;
        // It stays open for as long as this process lives.
        announce(filter::install()?.into_raw_fd())?;
        command.spawn()
    };
    thread::scope(|scope| {
        scope.spawn(restricted).join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Moves this process into the namespaces of `sandbox`, at the same working folder.
pub(super) fn enter(sandbox: u32) -> io::Result<()> {
    let folder = env::current_dir()?;
    let namespaces = ThreadNameSpaceType::USER
        | ThreadNameSpaceType::MOUNT
        | ThreadNameSpaceType::NETWORK
        | ThreadNameSpaceType::INTER_PROCESS_COMMUNICATION;
    move_into_thread_name_spaces(process_handle(sandbox)?.as_fd(), namespaces)
        .context("entering the sandbox")?;
    env::set_current_dir(folder).context("entering the working folder")
}

fn drop_capabilities() -> io::Result<()> {
    let all = (0..u64::BITS).map(|number| CapabilitySet::from_bits_retain(1 << number));
    for capability in all.filter(|capability| !KEPT_CAPABILITIES.contains(*capability)) {
        match remove_capability_from_bounding_set(capability) {
            // This kernel has no more of them.
            Err(Errno::INVAL) => break,
            removed => removed?,
        }
    }
    Ok(())
}
