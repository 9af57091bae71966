//! Reads what a paused system call would do, and carries out the parent's decision on it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::mem::offset_of;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use libc::{c_long, seccomp_notif, seccomp_notif_resp};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{MemfdFlags, Mode, OFlags, ResolveFlags, memfd_create, open, openat2};
use rustix::net::{SocketType, getsockname, sockopt};

use super::filter::SYS_OPEN;
use super::sandbox::copy_descriptor;
use super::{Sandbox, sys};
use crate::{Decision, Intercepted, UnixAddress};

/// The most messages that one `sendmmsg` sends.
const MAX_MESSAGES: u64 = 1024;

/// The parent's end of the seccomp filter on one agent's processes.
pub struct Interceptor {
    listener: OwnedFd,
    /// The process that started the agent. All of the agent's processes descend from it.
    supervisor: u32,
    /// The sandbox's root folder.
    root: OwnedFd,
}

impl Interceptor {
    /// Copies the `descriptor` that [`crate::spawn_in`] announced, or that a fork got, from the process `owner`.
    /// `supervisor` must be a subreaper.
    pub fn attach(sandbox: &Sandbox, supervisor: u32, owner: u32, descriptor: RawFd) -> io::Result<Self> {
        let root =
            open(sandbox.path_from_outside(Path::new("/")), OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        Ok(Self { listener: copy_descriptor(owner, descriptor)?, supervisor, root })
    }

    /// Passes the next paused call to `decide`, and carries the decision out. It fails with `WouldBlock` if
    /// no call is waiting, and with `BrokenPipe` once all the agent's processes have ended.
    pub fn answer_next(&self, mut decide: impl FnMut(Intercepted) -> Decision) -> io::Result<()> {
        let mut polled = [PollFd::new(&self.listener, PollFlags::IN)];
        poll(&mut polled, Some(&Timespec::default()))?;
        if !polled[0].revents().contains(PollFlags::IN) {
            let has_ended = polled[0].revents().contains(PollFlags::HUP);
            return Err(if has_ended { io::ErrorKind::BrokenPipe } else { io::ErrorKind::WouldBlock }.into());
        }
        let listener = self.listener.as_fd();
        // This fails only if the call was interrupted in the meantime.
        let Ok(call) = sys::receive_notification(listener) else { return Ok(()) };
        let actions = self.read(&call).unwrap_or_else(|_| vec![Intercepted::OtherAddress]);
        if !sys::is_still_paused(listener, call.id) {
            return Ok(());
        }
        let decision = actions.into_iter().map(&mut decide).find(|decision| *decision != Decision::Continue);
        let mut response = seccomp_notif_resp { id: call.id, val: 0, error: 0, flags: 0 };
        match decision.unwrap_or(Decision::Continue) {
            Decision::Continue => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Decision::Refuse
                if matches!(c_long::from(call.data.nr), libc::SYS_kill | libc::SYS_pidfd_open) =>
            {
                response.error = -libc::EPERM;
            }
            Decision::Refuse => response.error = -libc::ECONNREFUSED,
            Decision::ReadInstead(bytes) => match self.open_instead(call.id, &bytes) {
                Ok(()) => return Ok(()),
                Err(_) => response.error = -libc::EMFILE,
            },
        }
        // This fails only if the process has been killed.
        let _ = sys::respond(listener, response);
        Ok(())
    }

    /// Completes a paused `open` with a file in memory that holds `bytes`.
    fn open_instead(&self, id: u64, bytes: &[u8]) -> io::Result<()> {
        let mut file = File::from(memfd_create("certificates", MemfdFlags::CLOEXEC)?);
        file.write_all(bytes)?;
        file.rewind()?;
        sys::respond_with_file(self.listener.as_fd(), id, file.as_fd())
    }

    /// What `call` would do. That is nothing for a harmless call, and may be several things for `sendmmsg`.
    fn read(&self, call: &seccomp_notif) -> io::Result<Vec<Intercepted>> {
        let thread = call.pid;
        let arguments = call.data.args;
        let action = match c_long::from(call.data.nr) {
            libc::SYS_connect => self.destination(call, arguments[1], arguments[2])?,
            libc::SYS_sendto => self.destination(call, arguments[4], arguments[5])?,
            libc::SYS_sendmsg => self.message_destination(call, arguments[1])?,
            libc::SYS_sendmmsg => {
                let count = u64::from(arguments[2] as u32).min(MAX_MESSAGES);
                let headers = (0..count)
                    .map(|index| arguments[1].wrapping_add(index * size_of::<libc::mmsghdr>() as u64));
                return headers
                    .filter_map(|header| self.message_destination(call, header).transpose())
                    .collect();
            }
            libc::SYS_bind => match read_address(thread, arguments[1], arguments[2])? {
                Address::Unix(name) => self.new_unix_socket(thread, &name).map(Intercepted::BindUnix),
                Address::Other => Some(Intercepted::OtherAddress),
                Address::Ip(_) | Address::Harmless => None,
            },
            libc::SYS_listen => {
                let address = socket_of(call).and_then(|socket| Ok(getsockname(socket)?));
                let address = address.ok().and_then(|address| SocketAddr::try_from(address).ok());
                address.map(|address| Intercepted::Listen(address.port()))
            }
            libc::SYS_kill | libc::SYS_pidfd_open => {
                self.is_outside(arguments[0] as i32).then_some(Intercepted::SignalOutside)
            }
            libc::SYS_openat => read_path(thread, arguments[1]).map(Intercepted::Read),
            SYS_OPEN => read_path(thread, arguments[0]).map(Intercepted::Read),
            _ => None,
        };
        Ok(action.into_iter().collect())
    }

    /// Where the `msghdr` at `header` goes, if it has an address of its own.
    fn message_destination(&self, call: &seccomp_notif, header: u64) -> io::Result<Option<Intercepted>> {
        let header = sys::read_memory(call.pid, header, size_of::<libc::msghdr>())?;
        let pointer = u64::from_ne_bytes(field(&header, offset_of!(libc::msghdr, msg_name))?);
        let length = u32::from_ne_bytes(field(&header, offset_of!(libc::msghdr, msg_namelen))?);
        self.destination(call, pointer, length.into())
    }

    /// Where `call` connects or sends to, given the `sockaddr` at `pointer` in its process.
    fn destination(
        &self,
        call: &seccomp_notif,
        pointer: u64,
        length: u64,
    ) -> io::Result<Option<Intercepted>> {
        Ok(Some(match read_address(call.pid, pointer, length)? {
            Address::Harmless => return Ok(None),
            Address::Other => Intercepted::OtherAddress,
            Address::Unix(name) => Intercepted::Unix(self.unix_address(call.pid, &name)),
            Address::Ip(address) if sockopt::socket_type(socket_of(call)?)? != SocketType::DGRAM => {
                Intercepted::Tcp(address)
            }
            Address::Ip(address) if c_long::from(call.data.nr) == libc::SYS_connect => {
                Intercepted::UdpConnect(address)
            }
            Address::Ip(address) => Intercepted::UdpSend(address),
        }))
    }

    /// Resolves `name`, the `sun_path` of an address, as `thread` would.
    fn unix_address(&self, thread: u32, name: &[u8]) -> UnixAddress {
        if let [0, name @ ..] = name {
            return UnixAddress::Abstract(String::from_utf8_lossy(name).into_owned());
        }
        let folder = fs::read_link(format!("/proc/{thread}/cwd")).unwrap_or_default();
        let path = folder.join(up_to_nul(name));
        let in_real_folder = || Some(self.resolve(path.parent()?)?.join(path.file_name()?));
        let resolved = self.resolve(&path).or_else(in_real_folder);
        UnixAddress::Path(
            resolved.unwrap_or_else(|| path.components().filter(|part| *part != Component::CurDir).collect()),
        )
    }

    /// The address of the socket that a `bind` would make. `None` if a file is there already: the `bind` then
    /// fails, and that file may be a socket of the real machine.
    fn new_unix_socket(&self, thread: u32, name: &[u8]) -> Option<UnixAddress> {
        match self.unix_address(thread, name) {
            UnixAddress::Path(path) if self.resolve(&path).is_some() => None,
            address => Some(address),
        }
    }

    /// `path` inside the sandbox with its links followed, if there is such a file.
    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let file = openat2(&self.root, path, flags, Mode::empty(), ResolveFlags::IN_ROOT).ok()?;
        fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()
    }

    /// Whether the `target` of a `kill` is a process, or a group's leader, that is not one of the agent's.
    fn is_outside(&self, target: i32) -> bool {
        let mut process = match target {
            0 => return false,
            -1 => return true,
            _ => target.unsigned_abs(),
        };
        // A process that is gone cannot be harmed.
        while let Some(parent) = status_number(process, "PPid:") {
            if parent == self.supervisor || parent == 0 {
                return parent == 0;
            }
            process = parent;
        }
        false
    }
}

impl AsRawFd for Interceptor {
    fn as_raw_fd(&self) -> RawFd {
        self.listener.as_raw_fd()
    }
}

/// A `sockaddr`, read from the agent's memory.
enum Address {
    Ip(SocketAddr),
    /// Its `sun_path`.
    Unix(Vec<u8>),
    /// No address, or one that cannot leave the network namespace.
    Harmless,
    Other,
}

fn read_address(thread: u32, pointer: u64, length: u64) -> io::Result<Address> {
    let length = (length as u32 as usize).min(size_of::<libc::sockaddr_storage>());
    if pointer == 0 || length == 0 {
        return Ok(Address::Harmless);
    }
    let bytes = sys::read_memory(thread, pointer, length)?;
    let at_port = |ip: IpAddr| -> io::Result<Address> {
        let port = u16::from_be_bytes(field(&bytes, offset_of!(libc::sockaddr_in, sin_port))?);
        Ok(Address::Ip(SocketAddr::new(ip.to_canonical(), port)))
    };
    match i32::from(u16::from_ne_bytes(field(&bytes, 0)?)) {
        libc::AF_INET => at_port(field::<4>(&bytes, offset_of!(libc::sockaddr_in, sin_addr))?.into()),
        libc::AF_INET6 => at_port(field::<16>(&bytes, offset_of!(libc::sockaddr_in6, sin6_addr))?.into()),
        libc::AF_UNIX => Ok(Address::Unix(bytes[offset_of!(libc::sockaddr_un, sun_path)..].to_vec())),
        libc::AF_UNSPEC | libc::AF_NETLINK | libc::AF_ALG => Ok(Address::Harmless),
        _ => Ok(Address::Other),
    }
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> io::Result<[u8; N]> {
    let field = bytes.get(offset..).and_then(<[u8]>::first_chunk);
    field.copied().ok_or_else(|| io::ErrorKind::InvalidData.into())
}

fn read_path(thread: u32, pointer: u64) -> Option<PathBuf> {
    let bytes = sys::read_memory(thread, pointer, libc::PATH_MAX as usize).ok()?;
    Some(up_to_nul(&bytes).to_owned())
}

fn up_to_nul(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes.split(|byte| *byte == 0).next().unwrap_or_default()))
}

/// A copy of the socket that is the first argument of `call`.
fn socket_of(call: &seccomp_notif) -> io::Result<OwnedFd> {
    let process = status_number(call.pid, "Tgid:").ok_or(io::ErrorKind::NotFound)?;
    copy_descriptor(process, call.data.args[0] as RawFd)
}

/// The number on the line of `/proc/PID/status` that starts with `label`.
fn status_number(pid: u32, label: &str) -> Option<u32> {
    let status = fs::read(format!("/proc/{pid}/status")).ok()?;
    String::from_utf8_lossy(&status).lines().find_map(|line| line.strip_prefix(label))?.trim().parse().ok()
}
