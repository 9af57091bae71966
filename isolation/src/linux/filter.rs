//! The seccomp filter: which system calls are paused for the parent to look at.

use std::io;
use std::mem::offset_of;
use std::os::fd::OwnedFd;

use libc::{
    BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, c_long, seccomp_data,
    sock_filter,
};

use super::{Context, sys};

const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
const PAUSE: u32 = libc::SECCOMP_RET_USER_NOTIF;
const NOT_IMPLEMENTED: u32 = libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32;

/// The kernel's `AUDIT_ARCH_*` number for this processor, if it is one that the filter was written for.
const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xC000_003E)
} else if cfg!(all(target_arch = "aarch64", target_endian = "little")) {
    Some(0xC000_00B7)
} else {
    None
};

/// On x86-64, numbers from this one up are the same calls in the x32 ABI.
const FIRST_X32_CALL: u32 = 0x4000_0000;

/// OpenSSL reads certificates with `fopen(path, "r")`, which sets none of these. Python, Node and the dynamic loader
/// always set `O_CLOEXEC`, so the thousands of files that they import cost nothing.
const NOT_A_PLAIN_READ: u32 =
    (libc::O_WRONLY | libc::O_RDWR | libc::O_CLOEXEC | libc::O_DIRECTORY | libc::O_PATH | libc::O_NONBLOCK)
        as u32;

/// musl still uses `open` on x86-64. Newer processors have only `openat`.
#[cfg(target_arch = "x86_64")]
pub(super) const SYS_OPEN: c_long = libc::SYS_open;
#[cfg(not(target_arch = "x86_64"))]
pub(super) const SYS_OPEN: c_long = -1;

/// Installs the filter for this thread and everything that it starts. Returns the descriptor at which paused
/// calls arrive.
pub(super) fn install() -> io::Result<OwnedFd> {
    let program = program(architecture()?);
    rustix::thread::set_no_new_privs(true)?;
    // With this flag, which came in Linux 5.19, a signal cannot make a call fail while the parent looks at it.
    match sys::install_filter(&program, libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV) {
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => sys::install_filter(&program, 0),
        installed => installed,
    }
    .context("installing a seccomp filter")
}

/// The filter as it lies in memory, for a process that installs it itself.
pub(super) fn program_bytes() -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for sock_filter { code, jt, jf, k } in program(architecture()?) {
        bytes.extend(code.to_ne_bytes());
        bytes.extend([jt, jf]);
        bytes.extend(k.to_ne_bytes());
    }
    Ok(bytes)
}

fn architecture() -> io::Result<u32> {
    ARCHITECTURE.ok_or_else(|| io::Error::other("only x86-64 and ARM64 are supported"))
}

/// The filter's BPF program.
fn program(architecture: u32) -> Vec<sock_filter> {
    // System calls of another ABI have other numbers and would not be seen, so they fail.
    let mut program = vec![
        load(offset_of!(seccomp_data, arch)),
        jump(BPF_JEQ, architecture, 1, 0),
        return_action(NOT_IMPLEMENTED),
        load(offset_of!(seccomp_data, nr)),
        jump(BPF_JGE, FIRST_X32_CALL, 0, 1),
        return_action(NOT_IMPLEMENTED),
    ];
    // A connection made through io_uring would not be seen either. Programs fall back to the ordinary calls.
    program.extend(always(libc::SYS_io_uring_setup, NOT_IMPLEMENTED));
    for call in [
        libc::SYS_connect,
        libc::SYS_bind,
        libc::SYS_listen,
        libc::SYS_sendmsg,
        libc::SYS_sendmmsg,
        libc::SYS_pidfd_open,
    ] {
        program.extend(always(call, PAUSE));
    }
    // Pause `sendto` if it has an address, and `kill` unless its signal is 0, which only tests whether the
    // process exists.
    program.extend(by_argument(libc::SYS_sendto, 5, u32::MAX, PAUSE, ALLOW));
    program.extend(by_argument(libc::SYS_kill, 1, u32::MAX, PAUSE, ALLOW));
    program.extend(by_argument(libc::SYS_openat, 2, NOT_A_PLAIN_READ, ALLOW, PAUSE));
    program.extend(by_argument(SYS_OPEN, 1, NOT_A_PLAIN_READ, ALLOW, PAUSE));
    program.push(return_action(ALLOW));
    program
}

/// Instructions that take `action` on every use of `call`.
fn always(call: c_long, action: u32) -> [sock_filter; 2] {
    [jump(BPF_JEQ, call as u32, 0, 1), return_action(action)]
}

/// Instructions that choose an action for `call` by whether the low half of its argument at `index` has any
/// of `bits` set.
fn by_argument(call: c_long, index: usize, bits: u32, if_set: u32, otherwise: u32) -> [sock_filter; 5] {
    [
        jump(BPF_JEQ, call as u32, 0, 4),
        load(offset_of!(seccomp_data, args) + index * size_of::<u64>()),
        jump(BPF_JSET, bits, 0, 1),
        return_action(if_set),
        return_action(otherwise),
    ]
}

fn load(offset: usize) -> sock_filter {
    sock_filter { code: (BPF_LD | BPF_W | BPF_ABS) as u16, jt: 0, jf: 0, k: offset as u32 }
}

fn jump(test: u32, value: u32, skip_if_true: u8, skip_if_false: u8) -> sock_filter {
    sock_filter { code: (BPF_JMP | test | BPF_K) as u16, jt: skip_if_true, jf: skip_if_false, k: value }
}

fn return_action(action: u32) -> sock_filter {
    sock_filter { code: (BPF_RET | BPF_K) as u16, jt: 0, jf: 0, k: action }
}
