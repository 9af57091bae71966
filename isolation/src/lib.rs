//! A sandbox for an agent's processes, made of Linux namespaces. It needs no root and no daemon.
//!
//! The namespaces contain the agent: their only network is loopback, and writes to files go to memory. A
//! seccomp filter observes it: each system call that could reach outside is paused until the parent process
//! has decided on it. This crate makes no such decisions itself, and knows nothing of scenarios or runs.
//!
//! Three processes take part:
//! - the parent, which owns the [`Sandbox`] and answers its [`Interceptor`];
//! - the holder, which runs [`hold`]. It makes the namespaces and keeps them alive, with their files, while
//!   the agent is restarted;
//! - a supervisor for each start of the agent, which calls [`spawn_in`].

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod platform;

use std::net::SocketAddr;
use std::path::PathBuf;

pub use platform::{Interceptor, Sandbox, check, hold, spawn_in};

/// The command-line argument with which [`Sandbox::start`] starts its executable, which must then call
/// [`hold`].
pub const HOLD_COMMAND: &str = "hold-sandbox";

/// A folder inside every sandbox, for files that the parent puts there.
pub const PRIVATE_FOLDER: &str = "/dev/.dryworld";

/// The first three bytes of the addresses that names may resolve to inside a sandbox. The block was withdrawn from
/// use (RFC 7526) but is not private, so an agent that refuses private addresses still connects.
pub const ADDRESS_BLOCK: [u8; 3] = [192, 88, 99];

/// The error for a machine that cannot make a sandbox, with the step that failed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(String);

/// The sockets that the parent can open inside a sandbox.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SocketKind {
    /// A TCP listener.
    Tcp,
    /// A TCP socket that is yet to be connected.
    TcpClient,
    /// A UDP socket.
    Udp,
    /// A raw socket that receives ICMP, or ICMPv6 if its address is an IPv6 one.
    Icmp,
}

/// The address of a Unix socket.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum UnixAddress {
    /// An absolute path inside the sandbox, with the links in it followed.
    Path(PathBuf),
    /// A name in the abstract namespace, of which each sandbox has its own.
    Abstract(String),
}

/// What a paused system call would do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Intercepted {
    /// Open a connection. Any stream protocol counts as TCP.
    Tcp(SocketAddr),
    /// Send a datagram.
    UdpSend(SocketAddr),
    /// Choose where later datagrams go. This alone sends nothing.
    UdpConnect(SocketAddr),
    /// Connect or send to a Unix socket.
    Unix(UnixAddress),
    /// Accept connections at this TCP port.
    Listen(u16),
    /// Make a new Unix socket.
    BindUnix(UnixAddress),
    /// Signal a process that is not one of the agent's own.
    SignalOutside,
    /// Read a file in the way that OpenSSL reads a list of certificates.
    Read(PathBuf),
    /// Use an address of another family, such as VSOCK, or one that could not be read.
    OtherAddress,
}

/// The parent's decision on a paused system call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Decision {
    /// It goes ahead.
    Continue,
    /// It fails, as a refused connection or a signal that is not permitted.
    Refuse,
    /// It opens a file with these bytes, in place of the one that it named.
    ReadInstead(Vec<u8>),
}
