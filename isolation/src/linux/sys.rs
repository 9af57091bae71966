//! The system calls for which rustix has no safe wrapper. This is the only unsafe code in the project.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};

use libc::{c_long, seccomp_notif, seccomp_notif_addfd, seccomp_notif_resp, sock_filter};
use rustix::thread::UnshareFlags;

fn checked(result: impl Into<c_long>) -> io::Result<c_long> {
    match result.into() {
        -1 => Err(io::Error::last_os_error()),
        value => Ok(value),
    }
}

/// Moves this process into new mount, network and IPC namespaces, and first into a user namespace if `is_new_user`.
pub(super) fn unshare_namespaces(is_new_user: bool) -> io::Result<()> {
    let mut flags = UnshareFlags::NEWNS | UnshareFlags::NEWNET | UnshareFlags::NEWIPC;
    flags.set(UnshareFlags::NEWUSER, is_new_user);
    // SAFETY: only `UnshareFlags::FILES` is unsafe, and it is not among these.
    Ok(unsafe { rustix::thread::unshare_unsafe(flags) }?)
}

/// Makes the mount at `path`, and every mount beneath it, read-only.
pub(super) fn make_read_only(path: &CStr) -> io::Result<()> {
    let change =
        libc::mount_attr { attr_set: libc::MOUNT_ATTR_RDONLY, attr_clr: 0, propagation: 0, userns_fd: 0 };
    // SAFETY: both pointers are valid for the call, and the size is that of `change`.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            libc::AT_RECURSIVE,
            &raw const change,
            size_of_val(&change),
        )
    };
    checked(result).map(drop)
}

/// Installs the seccomp `program` for this thread and everything that it starts. Returns the descriptor at
/// which its notifications arrive.
pub(super) fn install_filter(program: &[sock_filter], flags: libc::c_ulong) -> io::Result<OwnedFd> {
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    // SAFETY: the kernel only reads `program`, which points to `len` instructions.
    let result =
        unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) };
    let descriptor = checked(result)? as RawFd;
    // SAFETY: with NEW_LISTENER the result is a new descriptor, which nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor) })
}

/// The next paused system call. This blocks if there is none.
pub(super) fn receive_notification(listener: BorrowedFd<'_>) -> io::Result<seccomp_notif> {
    let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
    let mut notification = seccomp_notif { id: 0, pid: 0, flags: 0, data };
    // SAFETY: this request writes one `seccomp_notif`.
    checked(unsafe {
        libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut notification)
    })?;
    Ok(notification)
}

/// Whether the system call is still paused, which it is not if its process has been killed.
pub(super) fn is_still_paused(listener: BorrowedFd<'_>, id: u64) -> bool {
    // SAFETY: this request reads one `u64`.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &raw const id) == 0 }
}

/// Lets a paused system call go on, or makes it fail.
pub(super) fn respond(listener: BorrowedFd<'_>, mut response: seccomp_notif_resp) -> io::Result<()> {
    // SAFETY: this request reads one `seccomp_notif_resp`.
    checked(unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut response) })
        .map(drop)
}

/// Ends a paused `open` with a copy of `file` as its result.
pub(super) fn respond_with_file(listener: BorrowedFd<'_>, id: u64, file: BorrowedFd<'_>) -> io::Result<()> {
    let flags = libc::SECCOMP_ADDFD_FLAG_SEND as u32;
    let request = seccomp_notif_addfd { id, flags, srcfd: file.as_raw_fd() as u32, newfd: 0, newfd_flags: 0 };
    // SAFETY: this request reads one `seccomp_notif_addfd`.
    checked(unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const request) })
        .map(drop)
}

/// Up to `length` bytes at `address` in another process. There are fewer if its memory ends before that.
pub(super) fn read_memory(pid: u32, address: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    let local = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: length };
    let remote = libc::iovec { iov_base: address as *mut libc::c_void, iov_len: length };
    // SAFETY: the kernel writes at most `length` bytes to `bytes`. It checks `remote` itself.
    let read = unsafe { libc::process_vm_readv(pid as i32, &raw const local, 1, &raw const remote, 1, 0) };
    bytes.truncate(checked(read as c_long)? as usize);
    Ok(bytes)
}
