//! A sandbox's network: loopback alone, with every address routed to it.
//!
//! So the parent can listen at any address that the agent names, and a datagram to any other comes back as an ICMP
//! error, which the parent sees.

use std::io;
use std::os::fd::OwnedFd;

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketType, recv, send, socket};

use super::Context;
use crate::ADDRESS_BLOCK;

/// The interface number of `lo` in a new network namespace.
const LOOPBACK: u32 = 1;
const HEADER_BYTES: usize = 16;

pub(super) fn set_up() -> io::Result<()> {
    let netlink = socket(AddressFamily::NETLINK, SocketType::RAW, None).context("opening netlink")?;
    request(&netlink, libc::RTM_SETLINK, &link_up()).context("starting loopback")?;
    // With no address but 127.0.0.1, `getaddrinfo` may take the machine to be offline.
    let [a, b, c] = ADDRESS_BLOCK;
    request(&netlink, libc::RTM_NEWADDR, &address([a, b, c, 254])).context("adding an address")?;
    request(&netlink, libc::RTM_NEWROUTE, &local_default_route(libc::AF_INET)).context("adding a route")?;
    // The kernel may have no IPv6, and then the agent has none either.
    let _ = request(&netlink, libc::RTM_NEWROUTE, &local_default_route(libc::AF_INET6));
    Ok(())
}

/// `ip link set lo up`, as an `ifinfomsg`.
fn link_up() -> Vec<u8> {
    let up = (libc::IFF_UP as u32).to_ne_bytes();
    [[0; 4], LOOPBACK.to_ne_bytes(), up, up].concat()
}

/// `ip address add ADDRESS/32 dev lo`, as an `ifaddrmsg`.
fn address(address: [u8; 4]) -> Vec<u8> {
    let head = [libc::AF_INET as u8, 32, 0, libc::RT_SCOPE_UNIVERSE];
    [&head[..], &LOOPBACK.to_ne_bytes(), &attribute(libc::IFA_LOCAL, address)].concat()
}

/// `ip route add local default dev lo`, as an `rtmsg`.
fn local_default_route(family: i32) -> Vec<u8> {
    let head = [
        family as u8,
        0,
        0,
        0,
        libc::RT_TABLE_LOCAL,
        libc::RTPROT_BOOT,
        libc::RT_SCOPE_HOST,
        libc::RTN_LOCAL,
    ];
    [&head[..], &[0; 4], &attribute(libc::RTA_OIF, LOOPBACK.to_ne_bytes())].concat()
}

fn attribute(kind: u16, value: [u8; 4]) -> Vec<u8> {
    [&8u16.to_ne_bytes()[..], &kind.to_ne_bytes(), &value].concat()
}

/// Sends one netlink message, and reads the kernel's acknowledgement.
fn request(netlink: &OwnedFd, kind: u16, body: &[u8]) -> io::Result<()> {
    let length = (HEADER_BYTES + body.len()) as u32;
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_ACK | libc::NLM_F_CREATE) as u16;
    let sequence_and_port = [0; 8];
    let message =
        [&length.to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &sequence_and_port, body];
    send(netlink, &message.concat(), SendFlags::empty())?;
    let mut reply = [0; HEADER_BYTES + 4];
    recv(netlink, &mut reply, RecvFlags::empty())?;
    let [.., a, b, c, d] = reply;
    match i32::from_ne_bytes([a, b, c, d]) {
        0 => Ok(()),
        negative => Err(io::Error::from_raw_os_error(-negative)),
    }
}
