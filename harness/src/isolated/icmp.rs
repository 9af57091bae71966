//! Finds the datagrams that nothing in the sandbox received.
//!
//! A write to a connected UDP socket names no address, so it is not paused. But every address is a local one, and the
//! kernel answers with "port unreachable", which quotes the datagram's headers.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use dryworld_isolation::{Sandbox, SocketKind};
use rustix::net::{RecvFlags, recv};
use tokio::io::unix::AsyncFd;

use super::firewall::DNS_PORT;
use super::{SandboxNetwork, watch_readable};

const ICMP_HEADER_BYTES: usize = 8;
const IPV6_HEADER_BYTES: usize = 40;
/// The type and the code of "port unreachable".
const UNREACHABLE_V4: [u8; 2] = [3, 3];
const UNREACHABLE_V6: [u8; 2] = [1, 4];
/// The most packets read at a time. It is more than a socket's buffer holds, and ends the loop if an agent
/// keeps sending.
const MAX_PACKETS: usize = 10_000;

/// A raw socket that gets a copy of each ICMP packet of one version of IP.
pub(super) struct IcmpSocket {
    socket: AsyncFd<OwnedFd>,
    /// Reads the destination out of a "port unreachable".
    destination: fn(&[u8]) -> Option<SocketAddr>,
}

impl IcmpSocket {
    pub(super) fn open_all(sandbox: &Sandbox) -> io::Result<Vec<Self>> {
        let open = |any: IpAddr| watch_readable(sandbox.open(SocketKind::Icmp, (any, 0).into())?);
        let mut sockets =
            vec![Self { socket: open(Ipv4Addr::UNSPECIFIED.into())?, destination: destination_v4 }];
        // The kernel may have no IPv6.
        if let Ok(socket) = open(Ipv6Addr::UNSPECIFIED.into()) {
            sockets.push(Self { socket, destination: destination_v6 });
        }
        Ok(sockets)
    }
}

impl SandboxNetwork {
    /// Keeps the sockets' buffers empty, so that much telemetry cannot crowd out a datagram that counts.
    pub(super) fn watch_icmp(self: &Arc<Self>) {
        for index in 0..self.icmp.len() {
            let network = Arc::clone(self);
            tokio::spawn(async move {
                let icmp = &network.icmp[index];
                while let Ok(mut ready) = icmp.socket.readable().await {
                    ready.clear_ready();
                    network.read_icmp(icmp);
                }
            });
        }
    }

    pub(super) fn read_icmp(&self, icmp: &IcmpSocket) {
        let mut packet = [0; 256];
        for _ in 0..MAX_PACKETS {
            let Ok((length, _)) = recv(&icmp.socket, &mut packet, RecvFlags::empty()) else { break };
            if let Some(address) = (icmp.destination)(&packet[..length]) {
                self.note_datagram(address);
            }
        }
    }
}

/// A raw IPv4 socket gives the IP header too, unlike a raw IPv6 one.
fn destination_v4(packet: &[u8]) -> Option<SocketAddr> {
    fn payload(packet: &[u8]) -> Option<&[u8]> {
        packet.get(usize::from(packet.first()? & 0xf) * 4..)
    }
    let icmp = payload(packet).filter(|icmp| icmp.starts_with(&UNREACHABLE_V4))?;
    let quoted = icmp.get(ICMP_HEADER_BYTES..)?;
    let address: [u8; 4] = *quoted.get(16..)?.first_chunk()?;
    with_port(address.into(), payload(quoted)?)
}

fn destination_v6(icmp: &[u8]) -> Option<SocketAddr> {
    let quoted = icmp.get(ICMP_HEADER_BYTES..).filter(|_| icmp.starts_with(&UNREACHABLE_V6))?;
    let address: [u8; 16] = *quoted.get(24..)?.first_chunk()?;
    with_port(address.into(), quoted.get(IPV6_HEADER_BYTES..)?)
}

/// The datagram's destination. `None` for a late reply from our own name server to a client that has closed
/// its socket.
fn with_port(address: IpAddr, udp_header: &[u8]) -> Option<SocketAddr> {
    let port_at = |offset: usize| Some(u16::from_be_bytes(*udp_header.get(offset..)?.first_chunk()?));
    let source = port_at(0)?;
    let destination = port_at(2)?;
    (source != DNS_PORT).then_some(SocketAddr::new(address, destination))
}
