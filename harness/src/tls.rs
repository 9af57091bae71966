//! TLS for the simulated hosts, from a certificate authority that exists only in this process's memory.
#![allow(dead_code)]

use std::io;

use tokio::io::{AsyncRead, AsyncWrite};

/// The bytes of a connection, in plain text or after TLS.
pub(crate) trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// A connection that an isolated agent has made to a simulated host.
pub(crate) struct Connection {
    pub(crate) stream: Box<dyn Stream>,
    /// The name that the agent looked up, or else the address.
    pub(crate) host: String,
    pub(crate) is_tls: bool,
}

impl Connection {
    /// Makes the server's side of a TLS handshake, as after `STARTTLS`.
    pub(crate) async fn start_tls(self) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
