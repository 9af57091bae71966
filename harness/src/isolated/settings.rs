//! The user's isolation settings, and the check that this machine can isolate an agent.

use std::fmt;
use std::net::IpAddr;
use std::path::Path;
use std::str::FromStr;
use std::sync::OnceLock;

use dryworld_units::glob_matches;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use url::Host;

use super::Exploration;
use crate::HarnessError;

/// The host name that is used for every loopback address.
pub(super) const LOCALHOST: &str = "localhost";

/// Hosts that only take in traces, metrics and errors. Frameworks send to them by default.
const TELEMETRY: &[&str] = &[
    "api.smith.langchain.com",
    "*.api.smith.langchain.com",
    "telemetry.crewai.com",
    "cloud.langfuse.com",
    "*.cloud.langfuse.com",
    "logfire-*.pydantic.dev",
    "otlp.agentops.ai",
    "api.agentops.ai",
    "*.i.posthog.com",
    "api.segment.io",
    "*.ingest.sentry.io",
    "*.ingest.*.sentry.io",
    "*.agent.datadoghq.com",
    "*intake*.datadoghq.com",
    "statsig.anthropic.com",
];

/// Where local collectors listen: OpenTelemetry's two ports, StatsD and Datadog's agent.
const LOCAL_TELEMETRY_PORTS: [u16; 4] = [4317, 4318, 8125, 8126];

/// The settings for isolation: when an agent is isolated, and which hosts are not refused.
#[derive(Debug, Clone, Default)]
pub struct IsolationSettings {
    /// Whether every run is isolated. Otherwise a run is isolated only if its scenario or its recording
    /// demands it.
    pub always: bool,
    /// The real hosts to which connections are passed through.
    pub allowed: Vec<HostPattern>,
    /// More hosts to treat as telemetry, whose traffic is dropped.
    pub ignored: Vec<HostPattern>,
    /// If this is set, an HTTP request that nothing simulates is recorded there, and gets an empty answer.
    pub exploration: Option<Exploration>,
}

impl IsolationSettings {
    pub(super) fn allowed_pattern(&self, host: &str, port: u16) -> Option<&HostPattern> {
        self.allowed.iter().find(|pattern| pattern.covers(host, port))
    }

    pub(super) fn is_telemetry(&self, host: &str, port: u16) -> bool {
        TELEMETRY.iter().any(|pattern| glob_matches(pattern, host))
            || (host == LOCALHOST && LOCAL_TELEMETRY_PORTS.contains(&port))
            || self.ignored.iter().any(|pattern| pattern.covers(host, port))
    }
}

/// A pattern for a host and, optionally, one port, as a user writes it: `db.test:5432`, `[::1]:6379` or
/// `*.metrics.example`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostPattern {
    /// A name, a pattern of names, or an address. An IPv6 address has its brackets.
    pub host: String,
    /// With none, it covers every port.
    pub port: Option<u16>,
}

impl HostPattern {
    fn covers(&self, host: &str, port: u16) -> bool {
        let own = self.host.trim_matches(['[', ']']).parse().map_or(self.host.clone(), host_name);
        glob_matches(&own, host) && self.port.is_none_or(|own| own == port)
    }
}

impl FromStr for HostPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let advice = "write a host and a port with no scheme or path, like db.test:5432 or 127.0.0.1:5432";
        let text = text.trim();
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().ok().filter(|port| *port > 0).ok_or(advice)?)),
            None => (text, None),
        };
        Ok(Self { host: Host::parse(host.trim_end_matches('.')).map_err(|_| advice)?.to_string(), port })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            Some(port) => write!(f, "{}:{port}", self.host),
            None => f.write_str(&self.host),
        }
    }
}

/// An address as the host of a URL.
pub(super) fn host_name(address: IpAddr) -> String {
    match address {
        _ if address.is_loopback() || address.is_unspecified() => LOCALHOST.to_owned(),
        IpAddr::V4(address) => address.to_string(),
        IpAddr::V6(address) => format!("[{address}]"),
    }
}

/// Succeeds if this machine can isolate an agent, using the dryworld at `executable`. The check is made once
/// for each process, and also raises the process's limit on open files.
pub fn check_isolation(executable: &Path) -> Result<(), HarnessError> {
    static PROBLEM: OnceLock<Option<String>> = OnceLock::new();
    let problem = PROBLEM.get_or_init(|| {
        // The usual limit of 1,024 descriptors is too low for several jobs whose agents open all the connections they may.
        let hard_limit = getrlimit(Resource::Nofile).maximum;
        let wanted =
            Some(hard_limit.unwrap_or(u64::MAX).min(65_536)).max(getrlimit(Resource::Nofile).current);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: wanted, maximum: hard_limit });
        dryworld_isolation::check(executable).err().map(|error| error.to_string())
    });
    match problem {
        Some(problem) => Err(HarnessError::NoNamespaces(problem.clone())),
        None => Ok(()),
    }
}
