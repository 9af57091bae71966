//! Records what an isolated agent tries to reach.
//!
//! The episode is told only when the run ends, and in sorted order. By then it is known whether the agent
//! served a port itself, and the head does not depend on which of the agent's threads came first.

use std::collections::{BTreeSet, HashSet};

use dryworld_sim::Destination;

use super::settings::LOCALHOST;

/// The most destinations that a result names. One is enough to leave the run not judged.
const MAX_REPORTED: usize = 10;
/// After this many, only [`Destination::OverLimit`] is recorded.
const MAX_RECORDED: usize = 1_000;

/// The summary of what an isolated agent tried to reach in one run.
#[derive(Default)]
pub(crate) struct ConnectionAttempts {
    /// The destinations that are neither simulated nor allowed.
    pub(crate) refused: Vec<Destination>,
    /// Telemetry hosts, which do not count against the run.
    pub(crate) dropped: Vec<String>,
    /// Each `HOST:PORT` at which it called the server of `--upstream`, and was served by the model proxy.
    pub(crate) upstreams: Vec<String>,
}

/// The running record of an agent's connection attempts, and of the sockets that it serves itself.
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
    pub(super) fn refuse(&mut self, destination: Destination) {
        let is_full = self.refused.len() >= MAX_RECORDED;
        self.refused.insert(if is_full { Destination::OverLimit } else { destination });
    }

    pub(super) fn drop_telemetry(&mut self, host: &str, port: u16) {
        if self.dropped.len() < MAX_RECORDED {
            self.dropped.insert(if host == LOCALHOST { format!("{host}:{port}") } else { host.to_owned() });
        }
    }

    /// Summarises the attempts so far, and starts afresh. The agent's own ports and sockets are remembered.
    pub(super) fn take(&mut self) -> ConnectionAttempts {
        let recorded = std::mem::take(&mut self.refused);
        let has_request_to = |wanted: &str| {
            recorded
                .iter()
                .any(|destination| matches!(destination, Destination::Http { host, .. } if host == wanted))
        };
        let is_reported = |destination: &&Destination| match destination {
            // The agent was only waiting for a server of its own to start.
            Destination::Tcp { host, port } if host == LOCALHOST => !self.own_ports.contains(port),
            Destination::UnixSocket { path } => !self.own_sockets.contains(path),
            // Name each host once: by its request if there was one, and by its connection rather than its handshake.
            Destination::Tcp { host, port: 80 | 443 } => !has_request_to(host),
            Destination::Handshake { host } => {
                !recorded.contains(&Destination::Tcp { host: host.clone(), port: 443 })
            }
            _ => true,
        };
        let mut refused: Vec<Destination> = recorded.iter().filter(is_reported).cloned().collect();
        // `OverLimit` goes first, so that it is never cut off.
        refused.sort_by_key(|destination| *destination != Destination::OverLimit);
        refused.truncate(MAX_REPORTED);
        ConnectionAttempts {
            refused,
            dropped: std::mem::take(&mut self.dropped).into_iter().collect(),
            upstreams: std::mem::take(&mut self.upstreams).into_iter().collect(),
        }
    }
}
