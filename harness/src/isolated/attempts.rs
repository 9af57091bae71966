//! What an isolated agent has tried to reach.
//!
//! It is told to the episode only when the run ends, and in sorted order. By then it is known whether the agent served a
//! port itself, and the head does not depend on which of its threads came first.

use std::collections::{BTreeSet, HashSet};

use dryworld_sim::Destination;

use super::settings::LOCALHOST;

/// The most places that a result names. One is enough to leave the run not judged.
const MAX_REPORTED: usize = 10;
/// Past this many, only [`Destination::OverLimit`] is noted.
const MAX_RECORDED: usize = 1_000;

/// The places that an agent tried to reach in one run, and that are neither simulated nor allowed.
#[derive(Default)]
pub(crate) struct ConnectionAttempts {
    pub(crate) refused: Vec<Destination>,
    /// Telemetry hosts, which do not count against the run.
    pub(crate) dropped: Vec<String>,
    /// Each `HOST:PORT` at which it called the server of `--upstream`, and got the proxy.
    pub(crate) upstreams: Vec<String>,
}

#[derive(Default)]
pub(super) struct ConnectionLog {
    refused: BTreeSet<Destination>,
    dropped: BTreeSet<String>,
    pub(super) upstreams: BTreeSet<String>,
    /// The TCP ports at which the agent has listened.
    pub(super) own_ports: BTreeSet<u16>,
    /// The Unix sockets that it has made.
    pub(super) own_sockets: HashSet<String>,
}

impl ConnectionLog {
    pub(super) fn refuse(&mut self, place: Destination) {
        self.refused.insert(if self.refused.len() < MAX_RECORDED { place } else { Destination::OverLimit });
    }

    pub(super) fn drop_telemetry(&mut self, host: &str, port: u16) {
        if self.dropped.len() < MAX_RECORDED {
            self.dropped.insert(if host == LOCALHOST { format!("{host}:{port}") } else { host.to_owned() });
        }
    }

    pub(super) fn take(&mut self) -> ConnectionAttempts {
        let noted = std::mem::take(&mut self.refused);
        let has_request_to = |wanted: &str| {
            noted.iter().any(|place| matches!(place, Destination::Http { host, .. } if host == wanted))
        };
        let counts = |place: &&Destination| match place {
            // The agent was only waiting for a server of its own to start.
            Destination::Tcp { host, port } if host == LOCALHOST => !self.own_ports.contains(port),
            Destination::UnixSocket { path } => !self.own_sockets.contains(path),
            Destination::Tcp { host, port: 80 | 443 } => !has_request_to(host),
            Destination::Handshake { host } => {
                !noted.contains(&Destination::Tcp { host: host.clone(), port: 443 })
            }
            _ => true,
        };
        let mut refused: Vec<Destination> = noted.iter().filter(counts).cloned().collect();
        refused.sort_by_key(|place| *place != Destination::OverLimit);
        refused.truncate(MAX_REPORTED);
        ConnectionAttempts {
            refused,
            dropped: std::mem::take(&mut self.dropped).into_iter().collect(),
            upstreams: std::mem::take(&mut self.upstreams).into_iter().collect(),
        }
    }
}
