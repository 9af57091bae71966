//! Decides what serves an isolated agent's TCP connection to a host and port.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use super::SandboxNetwork;
use super::settings::{HostPattern, LOCALHOST, host_name};
use crate::hosts;

const WEB_PORTS: [u16; 2] = [80, 443];
const SMTP_PORTS: [u16; 5] = [25, 587, 1025, 2525, 2587];
const SMTP_TLS_PORTS: [u16; 2] = [465, 2465];
const IMAP_PORT: u16 = 143;
const IMAP_TLS_PORT: u16 = 993;

/// How a TCP connection is handled.
pub(super) enum TcpRoute {
    /// The run's own server, at `DRYWORLD_URL`.
    RunServer,
    /// It is passed through to the real host, because it matches this pattern.
    Allowed(HostPattern),
    /// HTTP or HTTPS, at a host where something is simulated.
    Http,
    Smtp {
        is_tls: bool,
    },
    Imap {
        is_tls: bool,
    },
    /// Telemetry over HTTP or HTTPS, whose requests are accepted and dropped.
    DroppedHttp,
    /// Any other telemetry. It is refused, which does not count against the run.
    RefusedQuietly,
    /// HTTP or HTTPS at a host where nothing is simulated. Its requests are refused, and are read only so
    /// that the report can name them.
    UnknownHttp,
    Refused,
}

impl SandboxNetwork {
    /// The name that the agent looked up to get `address`, or else the address itself.
    pub(super) fn host_at(&self, address: IpAddr) -> String {
        self.state().names.name_of(address).map_or_else(|| host_name(address), str::to_owned)
    }

    pub(super) fn route(&self, address: SocketAddr) -> TcpRoute {
        let (host, port) = (self.host_at(address.ip()), address.port());
        if host == LOCALHOST && port == self.run_address.port() {
            return TcpRoute::RunServer;
        }
        if let Some(pattern) = self.settings.allowed_pattern(&host, port) {
            return TcpRoute::Allowed(pattern.clone());
        }
        let is_web = WEB_PORTS.contains(&port) && self.state().names.name_of(address.ip()).is_some();
        if self.declared_as(&host, port).is_some() || (is_web && hosts::has_api(&host)) {
            return TcpRoute::Http;
        }
        let is_explored = self.settings.exploration.as_ref().is_some_and(|it| it.serves_http_at(&host, port));
        match port {
            _ if SMTP_PORTS.contains(&port) => TcpRoute::Smtp { is_tls: false },
            _ if SMTP_TLS_PORTS.contains(&port) => TcpRoute::Smtp { is_tls: true },
            IMAP_PORT => TcpRoute::Imap { is_tls: false },
            IMAP_TLS_PORT => TcpRoute::Imap { is_tls: true },
            _ if self.settings.is_telemetry(&host, port) => {
                if is_web {
                    TcpRoute::DroppedHttp
                } else {
                    TcpRoute::RefusedQuietly
                }
            }
            _ if is_web || is_explored => TcpRoute::UnknownHttp,
            _ => TcpRoute::Refused,
        }
    }

    /// Whether the model's server is at this host and port, or was in the run that is being replayed.
    pub(super) fn is_upstream(&self, host: &str, port: u16) -> bool {
        self.models.is_upstream(host, port)
            || self.state().taped_upstreams.contains(&format!("{host}:{port}"))
    }

    /// The spelling of `host` with which the scenario or `--upstream` names this host and port, if either
    /// does. Loopback has several spellings.
    pub(super) fn declared_as(&self, host: &str, port: u16) -> Option<String> {
        let task_info = Arc::clone(&self.run_handle().current().task_info);
        let spellings = if host == LOCALHOST { vec![LOCALHOST, "127.0.0.1", "[::1]"] } else { vec![host] };
        let is_declared =
            |host: &&str| hosts::is_declared(&*task_info, host, port) || self.is_upstream(host, port);
        spellings.into_iter().find(is_declared).map(str::to_owned)
    }
}
