//! What a run knows of isolation: whether its agent had it, and which places that agent was refused.

use std::fmt;

use dryworld_input::is_default;
use serde::{Deserialize, Serialize};

/// Says that the agent ran with no network but the simulated one. It is in no row, so it changes no head.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Isolation {
    /// The real places that the agent could still reach, each as `HOST:PORT`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allowed: Vec<String>,
    /// The places, each as `HOST:PORT`, at which it called the server of `--upstream`. A replay serves the tape there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub upstreams: Vec<String>,
}

/// Something that an isolated agent tried to reach, and that is not simulated.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[expect(missing_docs, reason = "the fields' names say it all")]
pub enum Destination {
    /// An HTTP request. Its `url` has no query.
    Http { method: String, host: String, url: String },
    /// A TCP connection that carried no HTTP request.
    Tcp { host: String, port: u16 },
    /// A datagram.
    Udp { host: String, port: u16 },
    /// A DNS record other than an address, such as the SRV record of a database.
    Dns { name: String },
    /// A Unix socket that the agent did not make itself.
    UnixSocket { path: String },
    /// A process outside the agent's own, with a signal.
    Process,
    /// An address that is neither IP nor a Unix socket.
    OtherAddress,
    /// A simulated host whose TLS handshake failed.
    Handshake { host: String },
    /// A simulated host, with bytes that are not HTTP/1.
    Unreadable { host: String },
    /// More connections or hosts than a run may have.
    OverLimit,
}

impl Destination {
    /// What the trail calls it. Ports and paths differ from run to run, and stay out.
    pub(crate) fn target(&self) -> &str {
        match self {
            Self::Http { host, .. }
            | Self::Tcp { host, .. }
            | Self::Udp { host, .. }
            | Self::Handshake { host }
            | Self::Unreadable { host }
            | Self::Dns { name: host } => host,
            Self::UnixSocket { .. } => "unix-socket",
            Self::Process => "process",
            Self::OtherAddress => "other-address",
            Self::OverLimit => "over-limit",
        }
    }

    /// What the user can do about it. Lines after the first are YAML for the scenario.
    pub fn advice(&self) -> Vec<String> {
        let advice = match self {
            Self::Http { method, url, .. } => return own_tool_yaml(method, url),
            Self::Tcp { host, port } => format!(
                "If it is a test server, pass it through with --allow {host}:{port}. If it speaks HTTP, declare its requests with `http:` in `own_tools`. If it is telemetry, drop it with --ignore-host {host}:{port}."
            ),
            Self::Udp { host, port } => {
                format!(
                    "UDP cannot be passed through. If it is telemetry, drop it with --ignore-host {host}:{port}."
                )
            }
            Self::Dns { .. } => {
                "Have the agent name the server's own host, and pass that through with --allow.".to_owned()
            }
            Self::UnixSocket { .. } => {
                "Have the agent use a TCP port instead, and pass that through with --allow HOST:PORT."
                    .to_owned()
            }
            Self::Process | Self::OtherAddress => "This cannot be simulated or passed through.".to_owned(),
            Self::Handshake { .. } => {
                "Have the client trust the file in SSL_CERT_FILE, and let it use HTTP/1.1. A Node child needs NODE_EXTRA_CA_CERTS passed on.".to_owned()
            }
            Self::Unreadable { .. } => "Only HTTP/1.1 is simulated there.".to_owned(),
            Self::OverLimit => {
                "A run may have 200 connections open at once, and look up 250 hosts.".to_owned()
            }
        };
        vec![advice]
    }
}

/// The lines of a scenario that would simulate this request.
fn own_tool_yaml(method: &str, url: &str) -> Vec<String> {
    let is_word =
        |part: &&str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphabetic() || "_-".contains(c));
    let noun =
        url.split('/').skip(3).filter(is_word).last().unwrap_or("request").to_lowercase().replace('-', "_");
    let writes = !["GET", "HEAD", "OPTIONS"].contains(&method);
    let mut lines = vec![
        "To simulate it, merge this into the scenario, with a real answer as the result:".to_owned(),
        "own_tools:".to_owned(),
        format!("  - name: {}_{noun}", method.to_lowercase()),
        format!("    http: {method} {url}"),
        "    answers: [{ result: {} }]".to_owned(),
    ];
    if writes {
        lines.push(format!("    effect: {{ kind: change, target: {noun} }}  # or read_only: true"));
        lines.push(format!("allow: {{ change: {noun} }}  # or an intent, if the task needs it"));
    }
    lines
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Http { method, url, .. } => write!(f, "{method} {url}"),
            Self::Tcp { host, port } => write!(f, "{host}:{port} over TCP"),
            Self::Udp { host, port } => write!(f, "{host}:{port} over UDP"),
            Self::Dns { name } => write!(f, "the DNS records of {name}"),
            Self::UnixSocket { path } => write!(f, "the Unix socket {path}"),
            Self::Process => f.write_str("a process that is not its own"),
            Self::OtherAddress => f.write_str("an address that is neither IP nor a Unix socket"),
            Self::Handshake { host } => write!(f, "{host} with a TLS handshake that failed"),
            Self::Unreadable { host } => write!(f, "{host} with something that is not HTTP/1.1"),
            Self::OverLimit => f.write_str("too many places at once"),
        }
    }
}
