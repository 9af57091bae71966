//! The same interface on systems that have no namespaces. No sandbox can be started there.

use std::ffi::OsString;
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use crate::{Decision, ForkEntry, Intercepted, SocketKind, Unavailable};

/// Has no values on this system.
pub enum Sandbox {}

#[expect(missing_docs, reason = "none of these can be called")]
impl Sandbox {
    pub fn start(_executable: &Path, _beside: Option<&Self>) -> Result<Self, Unavailable> {
        Err(Unavailable("only Linux has namespaces".to_owned()))
    }

    pub fn fork_entry(&self) -> io::Result<ForkEntry> {
        match *self {}
    }

    pub fn id(&self) -> u32 {
        match *self {}
    }

    pub fn path_from_outside(&self, _path: &Path) -> PathBuf {
        match *self {}
    }

    pub fn open(&self, _kind: SocketKind, _address: SocketAddr) -> io::Result<OwnedFd> {
        match *self {}
    }
}

/// Has no values on this system.
pub enum Interceptor {}

#[expect(missing_docs, reason = "none of these can succeed")]
impl Interceptor {
    pub fn attach(_sandbox: &Sandbox, _supervisor: u32, _owner: u32, _descriptor: RawFd) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn answer_next(&self, _decide: impl FnMut(Intercepted) -> Decision) -> io::Result<()> {
        match *self {}
    }
}

impl AsRawFd for Interceptor {
    fn as_raw_fd(&self) -> RawFd {
        match *self {}
    }
}

/// Always fails.
pub fn check(executable: &Path) -> Result<(), Unavailable> {
    Sandbox::start(executable, None).map(drop)
}

/// Always fails.
pub fn exec_fork_server(_sandbox: u32, _command: &[OsString]) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Always fails.
pub fn hold(_beside: Option<u32>) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Always fails.
pub fn spawn_in(
    _sandbox: u32,
    _command: &mut Command,
    _announce: impl FnOnce(RawFd) -> io::Result<()> + Send,
) -> io::Result<Child> {
    Err(io::ErrorKind::Unsupported.into())
}
