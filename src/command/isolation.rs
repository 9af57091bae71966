//! The options that isolate an agent from the real network and the real files.

use dryworld_harness::{HostPattern, IsolationSettings};
use dryworld_input::FieldError;
use dryworld_report::text::shell_quoted;
use dryworld_runner::results::describe_network;

use super::options::own_or_shared;
use crate::exit::CliError;
use crate::project::AgentSpec;

/// Advice for a user whose machine cannot isolate an agent.
pub(super) const ISOLATION_HELP: &str = "  In Docker, start the container with: --security-opt seccomp=unconfined --security-opt apparmor=unconfined
  On Ubuntu 24.04 and GitHub's runners, run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
  On macOS, run dryworld in a Linux container or virtual machine, such as Docker Desktop's or Lima's.
";

/// The flags that isolate an agent, and make exceptions for certain hosts.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Isolation")]
pub(super) struct IsolationOptions {
    /// Give your agent no network but the simulated one, and throw away what it writes to files
    #[arg(long)]
    pub(super) isolate: bool,
    /// Pass an isolated agent's connections to this real place through, like 127.0.0.1:5432. Repeatable
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',', value_parser = parse_allowed_host)]
    allow: Vec<HostPattern>,
    /// Drop what an isolated agent sends to this telemetry host, like '*.metrics.example'. Repeatable
    #[arg(long, value_name = "HOST[:PORT]", value_delimiter = ',', value_parser = parse_telemetry_host)]
    ignore_host: Vec<HostPattern>,
}

fn parse_allowed_host(text: &str) -> Result<HostPattern, &'static str> {
    let pattern: HostPattern = text.parse()?;
    if pattern.port.is_none() || pattern.host.contains('*') {
        return Err("name one host and its port, like db.test:5432 or 127.0.0.1:5432");
    }
    Ok(pattern)
}

fn parse_telemetry_host(text: &str) -> Result<HostPattern, &'static str> {
    let pattern: HostPattern = text.parse()?;
    if !pattern.host.contains(char::is_alphanumeric) {
        return Err("that would hide every request. Name a host or its domain, like '*.metrics.example'");
    }
    Ok(pattern)
}

impl IsolationOptions {
    /// Adds the isolation that the project file asks for.
    pub(super) fn add_from_project(&mut self, spec: &AgentSpec) -> Result<(), FieldError> {
        self.isolate |= spec.isolate;
        self.allow.extend(parse_hosts("allow", &spec.allow, parse_allowed_host)?);
        self.ignore_host.extend(parse_hosts("ignore_host", &spec.ignore_host, parse_telemetry_host)?);
        Ok(())
    }

    /// These options, with each flag that was not given taken from `shared`.
    pub(super) fn or(self, shared: &Self) -> Self {
        Self {
            isolate: self.isolate || shared.isolate,
            allow: own_or_shared(self.allow, &shared.allow),
            ignore_host: own_or_shared(self.ignore_host, &shared.ignore_host),
        }
    }

    /// Refuses exceptions to an isolation that will not happen. `demanded` says whether a scenario or a recording demands
    /// isolation for itself.
    pub(super) fn check(&self, demanded: bool) -> Result<(), CliError> {
        let has_exceptions = !self.allow.is_empty() || !self.ignore_host.is_empty();
        if has_exceptions && !self.isolate && !demanded {
            return Err(CliError::usage(
                "--allow and --ignore-host are for an isolated agent. Add --isolate.",
            ));
        }
        Ok(())
    }

    pub(super) fn settings(&self) -> IsolationSettings {
        IsolationSettings {
            always: self.isolate,
            allowed: self.allow.clone(),
            ignored: self.ignore_host.clone(),
            exploration: None,
        }
    }

    /// The agent's network with its exceptions, as evidence names it. `demanded` is as for [`Self::check`].
    pub(super) fn network(&self, demanded: bool) -> String {
        describe_network(&self.settings(), demanded)
    }

    /// These options as flags for a command line, each with a space after it.
    pub(super) fn flags(&self) -> String {
        let mut flags = String::from(if self.isolate { "--isolate " } else { "" });
        for host in &self.allow {
            flags += &format!("--allow {} ", shell_quoted(&host.to_string()));
        }
        for host in &self.ignore_host {
            flags += &format!("--ignore-host {} ", shell_quoted(&host.to_string()));
        }
        flags
    }
}

/// Parses the list under `key` in the project file, with the parser of the matching flag.
fn parse_hosts(
    key: &str,
    texts: &[String],
    parse: impl Fn(&str) -> Result<HostPattern, &'static str>,
) -> Result<Vec<HostPattern>, FieldError> {
    let mut hosts = Vec::new();
    for (index, text) in texts.iter().enumerate() {
        let invalid = |advice| FieldError::new(format!("{key}.{index}"), format!("`{text}`: {advice}."));
        hosts.push(parse(text).map_err(invalid)?);
    }
    Ok(hosts)
}
