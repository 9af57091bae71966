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
//!
//! A preloaded agent is forked instead, from a process that [`exec_fork_server`] started, and follows a [`ForkEntry`].

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod platform;

use std::net::SocketAddr;
use std::path::PathBuf;

pub use platform::{Interceptor, Sandbox, check, exec_fork_server, hold, spawn_in};

/// The command-line argument with which [`Sandbox::start`] starts its executable, which must then call
/// [`hold`]. The id of another sandbox may follow it.
pub const HOLD_COMMAND: &str = "hold-sandbox";

/// The command-line argument after which an executable must pass a sandbox's id and a command to [`exec_fork_server`].
pub const FORK_SERVER_COMMAND: &str = "exec-fork-server";

/// All that a fork needs to know to put itself into a sandbox, as [`spawn_in`] would have.
#[derive(Debug, serde::Serialize)]
pub struct ForkEntry {
    /// The process whose namespaces it enters.
    pub holder: u32,
    /// Which of them, as flags for `setns`.
    pub namespaces: u32,
    /// The capabilities that it keeps if it runs as root, as a mask.
    pub kept_capabilities: u64,
    /// The number of the `seccomp` system call.
    pub seccomp_call: u32,
    /// The flags with which to try that call, in order.
    pub filter_flags: [u32; 2],
    /// The filter, as an array of `sock_filter`.
    pub filter: Vec<u8>,
}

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
