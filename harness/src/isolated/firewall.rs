//! Decides on each system call by which an isolated agent could reach outside.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use dryworld_isolation::{Decision, Intercepted, SocketKind, UnixAddress};
use dryworld_sim::Destination;
use tracing::info;

use super::route::TcpRoute;
use super::settings::LOCALHOST;
use super::{SandboxNetwork, trust};
use crate::log_filter::PROCESS_LOG;

pub(super) const DNS_PORT: u16 = 53;
/// Mail is simulated at any address, so without a limit an agent could make us open any number of listeners.
const MAX_LISTENERS: usize = 1_000;
const MAX_RESOLVERS: usize = 16;

/// The C library tries these sockets by itself, to look up users and hosts or to write a log. They are
/// refused, but that does not count against the run.
const SYSTEM_SOCKETS: [&str; 10] = [
    "/run/nscd",
    "/var/run/nscd",
    "/run/nslcd",
    "/run/systemd/userdb",
    "/run/systemd/resolve",
    "/run/systemd/machine",
    "/run/systemd/journal",
    "/run/avahi-daemon",
    "/var/lib/sss/pipes",
    "/dev/log",
];

impl SandboxNetwork {
    pub(super) fn decide(self: &Arc<Self>, call: Intercepted) -> Decision {
        match call {
            Intercepted::Tcp(address) => self.connect(effective_address(address)),
            Intercepted::UdpSend(address) | Intercepted::UdpConnect(address)
                if address.port() == DNS_PORT =>
            {
                self.resolve_at(effective_address(address))
            }
            // Programs connect a UDP socket just to learn their own address. If a datagram follows, ICMP
            // reveals it.
            Intercepted::UdpConnect(address) if !is_multicast_or_broadcast(address) => Decision::Continue,
            Intercepted::UdpSend(address) if self.host_at(address.ip()) == LOCALHOST => Decision::Continue,
            Intercepted::UdpSend(address) | Intercepted::UdpConnect(address) => {
                self.note_datagram(address);
                Decision::Refuse
            }
            Intercepted::Unix(address) => self.connect_unix(address),
            Intercepted::Listen(port) => {
                info!(target: PROCESS_LOG, port, "agent ready and listening");
                self.state().log.own_ports.insert(port);
                Decision::Continue
            }
            Intercepted::BindUnix(address) => {
                self.state().log.own_sockets.insert(unix_name(&address));
                Decision::Continue
            }
            Intercepted::Read(path) => match trust::certificates_in_place_of(&path, &self.settings) {
                Some(certificates) => Decision::ReadInstead(certificates.into()),
                None => Decision::Continue,
            },
            Intercepted::SignalOutside => self.refuse(Destination::Process),
            Intercepted::OtherAddress => self.refuse(Destination::OtherAddress),
        }
    }

    /// Records an attempt that leaves the run not judged.
    pub(super) fn refuse(&self, destination: Destination) -> Decision {
        self.log_connection("refused", &destination);
        self.state().log.refuse(destination);
        Decision::Refuse
    }

    /// Records telemetry, which goes nowhere and does not count against the run.
    pub(super) fn drop_telemetry(&self, host: &str, port: u16) {
        self.log_connection("dropped telemetry to", format_args!("{host}, port {port}"));
        self.state().log.drop_telemetry(host, port);
    }

    /// Records a datagram that nothing received.
    pub(super) fn note_datagram(&self, address: SocketAddr) {
        let (host, port) = (self.host_at(address.ip()), address.port());
        if self.settings.is_telemetry(&host, port) {
            self.drop_telemetry(&host, port);
        } else {
            self.refuse(Destination::Udp { host, port });
        }
    }

    /// Decides on a TCP connection, and opens a listener for it if it is to go ahead.
    fn connect(self: &Arc<Self>, address: SocketAddr) -> Decision {
        let (host, port) = (self.host_at(address.ip()), address.port());
        if host == LOCALHOST && self.state().log.own_ports.contains(&port) {
            return Decision::Continue;
        }
        match self.route(address) {
            TcpRoute::Refused => return self.refuse(Destination::Tcp { host, port }),
            TcpRoute::RefusedQuietly => {
                self.drop_telemetry(&host, port);
                return Decision::Refuse;
            }
            TcpRoute::DroppedHttp => self.drop_telemetry(&host, port),
            // The connection is recorded as refused, but goes ahead so that its request can be reported in
            // its place.
            TcpRoute::UnknownHttp => {
                self.refuse(Destination::Tcp { host: host.clone(), port });
            }
            TcpRoute::RunServer
            | TcpRoute::Allowed(_)
            | TcpRoute::Http
            | TcpRoute::Smtp { .. }
            | TcpRoute::Imap { .. } => {}
        }
        if self.state().listening.contains(&address) {
            return Decision::Continue;
        }
        if self.state().listening.len() >= MAX_LISTENERS {
            return self.refuse(Destination::OverLimit);
        }
        match self.sandbox.open(SocketKind::Tcp, address).and_then(|socket| self.accept_on(socket.into())) {
            Ok(()) => {
                self.state().listening.insert(address);
                Decision::Continue
            }
            Err(_) => self.refuse(Destination::Tcp { host, port }),
        }
    }

    /// Starts our name server at `address`, so that it answers whichever server the agent asks.
    fn resolve_at(self: &Arc<Self>, address: SocketAddr) -> Decision {
        if self.state().resolvers.contains(&address) {
            return Decision::Continue;
        }
        let opened = if self.state().resolvers.len() < MAX_RESOLVERS {
            self.sandbox.open(SocketKind::Udp, address).and_then(|socket| self.serve_dns(socket.into()))
        } else {
            Err(io::ErrorKind::QuotaExceeded.into())
        };
        if opened.is_err() {
            self.note_datagram(address);
            return Decision::Refuse;
        }
        self.state().resolvers.insert(address);
        Decision::Continue
    }

    fn connect_unix(&self, address: UnixAddress) -> Decision {
        let path = unix_name(&address);
        if self.state().log.own_sockets.contains(&path) {
            return Decision::Continue;
        }
        match address {
            UnixAddress::Path(path) if SYSTEM_SOCKETS.iter().any(|folder| path.starts_with(folder)) => {
                Decision::Refuse
            }
            _ => self.refuse(Destination::UnixSocket { path }),
        }
    }
}

/// Linux treats a connection to `0.0.0.0` or `::` as one to loopback.
fn effective_address(address: SocketAddr) -> SocketAddr {
    match address {
        SocketAddr::V4(_) if address.ip().is_unspecified() => (Ipv4Addr::LOCALHOST, address.port()).into(),
        SocketAddr::V6(_) if address.ip().is_unspecified() => (Ipv6Addr::LOCALHOST, address.port()).into(),
        _ => address,
    }
}

/// No ICMP error comes back for a multicast or a broadcast.
fn is_multicast_or_broadcast(address: SocketAddr) -> bool {
    address.ip().is_multicast() || address.ip() == Ipv4Addr::BROADCAST
}

fn unix_name(address: &UnixAddress) -> String {
    match address {
        UnixAddress::Path(path) => path.display().to_string(),
        UnixAddress::Abstract(name) => format!("@{name}"),
    }
}
