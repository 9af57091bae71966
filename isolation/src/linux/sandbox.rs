//! A sandbox as its parent process sees it.

use std::io::{self, BufRead, BufReader, Write};
use std::net::SocketAddr;
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::{fs, thread};

use rustix::net::{bind, listen, sockopt};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, getegid, geteuid, pidfd_getfd, pidfd_open};

use super::Context;
use super::holder::{SET_UP, TRY_FILTER};
use crate::{HOLD_COMMAND, SocketKind, Unavailable};

const BACKLOG: i32 = 4096;

/// A set of namespaces with no network but loopback, in which writes to files go to memory. They last until
/// this is dropped and the processes inside have ended.
pub struct Sandbox {
    /// The holder's pid.
    id: u32,
    /// Taken only when this is dropped.
    holder: Option<Child>,
    /// The socket for requests to the holder, and for its replies.
    channel: Mutex<BufReader<UnixStream>>,
}

/// Succeeds if this machine allows all that a sandbox needs.
pub fn check(executable: &Path) -> Result<(), Unavailable> {
    let sandbox = Sandbox::start(executable, None)?;
    sandbox.descriptor_for(TRY_FILTER).map(drop).map_err(|error| Unavailable(error.to_string()))
}

impl Sandbox {
    /// Makes a sandbox for the current working folder. `executable` must call [`crate::hold`] when it is
    /// given [`HOLD_COMMAND`]. The forks of a server in the sandbox `beside` can enter the new one.
    pub fn start(executable: &Path, beside: Option<&Self>) -> Result<Self, Unavailable> {
        Self::set_up(executable, beside).map_err(|error| Unavailable(error.to_string()))
    }

    fn set_up(executable: &Path, beside: Option<&Self>) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        // In a group of its own, so that the terminal's Ctrl-C reaches only the parent.
        let holder = Command::new(executable)
            .arg(HOLD_COMMAND)
            .args(beside.map(|other| other.id.to_string()))
            .stdin(OwnedFd::from(theirs.try_clone()?))
            .stdout(OwnedFd::from(theirs))
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let mut channel = BufReader::new(ours);
        let unshared = read_reply(&mut channel);
        // This is built before the reply is checked, so that the holder is killed on an error.
        let sandbox = Self { id: holder.id(), holder: Some(holder), channel: Mutex::new(channel) };
        unshared?;
        if beside.is_none() {
            sandbox.map_users().context("mapping the user")?;
        }
        ask(&mut sandbox.channel.lock().unwrap_or_else(PoisonError::into_inner), SET_UP)?;
        Ok(sandbox)
    }

    /// The id to pass to [`crate::spawn_in`].
    pub fn id(&self) -> u32 {
        self.id
    }

    /// The path at which the parent can open the file that has the absolute `path` inside the sandbox.
    pub fn path_from_outside(&self, path: &Path) -> PathBuf {
        Path::new(&format!("/proc/{}/root", self.id)).join(path.strip_prefix("/").unwrap_or(path))
    }

    /// Opens a non-blocking socket at `address` inside, where every address is a local one.
    pub fn open(&self, kind: SocketKind, address: SocketAddr) -> io::Result<OwnedFd> {
        let socket = self.descriptor_for(&format!("{kind:?} {}", if address.is_ipv4() { 4 } else { 6 }))?;
        if address.is_ipv6() && kind != SocketKind::Icmp {
            sockopt::set_ipv6_freebind(&socket, true)?;
        }
        bind(&socket, &address)?;
        if kind == SocketKind::Tcp {
            listen(&socket, BACKLOG)?;
        }
        Ok(socket)
    }

    /// Asks the holder to open something, and copies its descriptor.
    fn descriptor_for(&self, request: &str) -> io::Result<OwnedFd> {
        let mut channel = self.channel.lock().unwrap_or_else(PoisonError::into_inner);
        copy_descriptor(self.id, ask(&mut channel, request)?).context("copying a descriptor")
    }

    /// Maps user and group ids so that they are the same inside as outside. Root can map all of them, and so
    /// can still reach other users' files.
    fn map_users(&self) -> io::Result<()> {
        let file = |name: &str| format!("/proc/{}/{name}", self.id);
        fs::write(file("setgroups"), "deny")?;
        for (map, own) in [("uid_map", geteuid().as_raw()), ("gid_map", getegid().as_raw())] {
            if !geteuid().is_root() || fs::write(file(map), identity_map(map)?).is_err() {
                fs::write(file(map), format!("{own} {own} 1"))?;
            }
        }
        Ok(())
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if let Some(mut holder) = self.holder.take() {
            // The kernel takes milliseconds to remove the mounts, and nothing has to wait for that.
            thread::spawn(move || holder.kill().and_then(|()| holder.wait()));
        }
    }
}

/// Maps each id that this process's own `map` has to itself.
fn identity_map(map: &str) -> io::Result<String> {
    let mut identity = String::new();
    for line in fs::read_to_string(format!("/proc/self/{map}"))?.lines() {
        if let [first, _, count] = line.split_whitespace().collect::<Vec<_>>()[..] {
            identity += &format!("{first} {first} {count}\n");
        }
    }
    Ok(identity)
}

fn ask(channel: &mut BufReader<UnixStream>, request: &str) -> io::Result<i32> {
    channel.get_mut().write_all(format!("{request}\n").as_bytes())?;
    read_reply(channel)
}

fn read_reply(channel: &mut BufReader<UnixStream>) -> io::Result<i32> {
    let mut line = String::new();
    if channel.read_line(&mut line)? == 0 {
        return Err(io::Error::other("the process that holds the namespaces has ended"));
    }
    line.trim().parse().map_err(|_| io::Error::other(line.trim()))
}

pub(super) fn process_handle(pid: u32) -> io::Result<OwnedFd> {
    let pid = Pid::from_raw(pid as i32).ok_or(io::ErrorKind::InvalidInput)?;
    Ok(pidfd_open(pid, PidfdFlags::empty())?)
}

/// Our own copy of a descriptor of the process `pid`.
pub(super) fn copy_descriptor(pid: u32, descriptor: RawFd) -> io::Result<OwnedFd> {
    Ok(pidfd_getfd(process_handle(pid)?, descriptor, PidfdGetfdFlags::empty())?)
}
