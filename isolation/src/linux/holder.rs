//! The holder: the process that makes a sandbox's namespaces, and keeps them until its standard input ends.
//!
//! It also opens sockets for the parent, which has threads and so cannot enter a user namespace. Each request is a
//! line on standard input. Each reply is a line on standard output: a number, or else the text of an error.

use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use rustix::net::{AddressFamily, SocketFlags, SocketType, ipproto, socket_with};
use rustix::thread::{ThreadNameSpaceType, move_into_thread_name_spaces};

use super::sandbox::process_handle;
use super::{Context, files, filter, network, sys};

/// The request to set up the files and the network. The parent sends it once it has mapped the users.
pub(super) const SET_UP: &str = "set-up";
/// The request to install a seccomp filter on a spare thread, to test that this machine allows it.
pub(super) const TRY_FILTER: &str = "try-filter";

/// Runs the holder. The executable that is given to [`crate::Sandbox::start`] must call this before it starts a thread.
/// `beside` is the id of the sandbox whose user namespace it shares, if there is one.
pub fn hold(beside: Option<u32>) -> io::Result<()> {
    reply(make_namespaces(beside).context("making namespaces").map(|()| 0))?;
    // Only the latest descriptor need stay open, because the parent copies it before its next request.
    let mut latest: Option<OwnedFd> = None;
    for request in io::stdin().lines() {
        let opened = match request?.as_str() {
            SET_UP => {
                reply(network::set_up().and_then(|()| files::set_up()).map(|()| 0))?;
                continue;
            }
            TRY_FILTER => std::thread::spawn(filter::install).join().expect("it does not panic"),
            socket => open_socket(socket),
        };
        reply(opened.map(|descriptor| latest.insert(descriptor).as_raw_fd()))?;
    }
    Ok(())
}

fn make_namespaces(beside: Option<u32>) -> io::Result<()> {
    if let Some(other) = beside {
        move_into_thread_name_spaces(process_handle(other)?.as_fd(), ThreadNameSpaceType::USER)?;
    }
    sys::unshare_namespaces(beside.is_none())
}

/// `request` is a kind of socket and a version of IP, such as `Tcp 4`.
fn open_socket(request: &str) -> io::Result<OwnedFd> {
    let (kind, version) = request.split_once(' ').ok_or(io::ErrorKind::InvalidInput)?;
    let (family, icmp) = if version == "4" {
        (AddressFamily::INET, ipproto::ICMP)
    } else {
        (AddressFamily::INET6, ipproto::ICMPV6)
    };
    let (socket_type, protocol) = match kind {
        "Tcp" | "TcpClient" => (SocketType::STREAM, None),
        "Udp" => (SocketType::DGRAM, None),
        _ => (SocketType::RAW, Some(icmp)),
    };
    socket_with(family, socket_type, SocketFlags::NONBLOCK, protocol).context("opening a socket")
}

fn reply(outcome: io::Result<i32>) -> io::Result<()> {
    match outcome {
        Ok(number) => writeln!(io::stdout(), "{number}"),
        Err(error) => writeln!(io::stdout(), "{}", error.to_string().replace('\n', " ")),
    }
}
