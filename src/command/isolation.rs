//! The options of isolation.

use dryworld_harness::{HostPattern, IsolationSettings};
use dryworld_input::FieldError;

use crate::exit::CliError;
use crate::project::AgentSpec;
use crate::report::network;
use crate::report::text::shell_quoted;

/// What to do on a machine that cannot isolate.
pub(super) const ISOLATION_HELP: &str = "  In Docker, start the container with: --security-opt seccomp=unconfined --security-opt apparmor=unconfined
  On Ubuntu 24.04 and GitHub's runners, run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
  On macOS, run dryworld in a Linux container or virtual machine, such as Docker Desktop's or Lima's.
";

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Isolation")]
pub(super) struct IsolationOptions {
    /// Give your agent no network but the simulated one, and throw away what it writes to files
    #[arg(long)]
    pub(super) isolate: bool,
    /// Pass an isolated agent's connections to this real place through, like 127.0.0.1:5432. Repeatable
    #[arg(long, value_name = "HOST:PORT", value_parser = one_place)]
    allow: Vec<HostPattern>,
    /// Drop what an isolated agent sends to this telemetry host, like '*.metrics.example'. Repeatable
    #[arg(long, value_name = "HOST[:PORT]", value_parser = telemetry_place)]
    ignore_host: Vec<HostPattern>,
}

fn one_place(text: &str) -> Result<HostPattern, &'static str> {
    let place: HostPattern = text.parse()?;
    if place.port.is_none() || place.host.contains('*') {
        return Err("name one host and its port, like db.test:5432 or 127.0.0.1:5432");
    }
    Ok(place)
}

fn telemetry_place(text: &str) -> Result<HostPattern, &'static str> {
    let place: HostPattern = text.parse()?;
    if !place.host.contains(char::is_alphanumeric) {
        return Err("that would hide every request. Name a host or its domain, like '*.metrics.example'");
    }
    Ok(place)
}

impl IsolationOptions {
    /// Adds what the project file says.
    pub(super) fn add(&mut self, spec: &AgentSpec) -> Result<(), FieldError> {
        self.isolate |= spec.isolate;
        self.allow.extend(read_places("allow", &spec.allow, one_place)?);
        self.ignore_host.extend(read_places("ignore_host", &spec.ignore_host, telemetry_place)?);
        Ok(())
    }

    /// `demanded` says whether a scenario or a recording demands isolation for itself.
    pub(super) fn settings(&self, demanded: bool) -> Result<IsolationSettings, CliError> {
        let has_exceptions = !self.allow.is_empty() || !self.ignore_host.is_empty();
        if has_exceptions && !self.isolate && !demanded {
            return Err(CliError::usage(
                "--allow and --ignore-host are for an isolated agent. Add --isolate.",
            ));
        }
        Ok(IsolationSettings {
            always: self.isolate,
            allowed: self.allow.clone(),
            ignored: self.ignore_host.clone(),
        })
    }

    /// The agent's network with its exceptions, as evidence names it. `demanded` is as for [`Self::settings`].
    pub(super) fn network(&self, demanded: bool) -> String {
        if !self.isolate && !demanded {
            return network::name(false).to_owned();
        }
        let mut parts = vec![network::name(true).to_owned()];
        parts.extend(self.allow.iter().map(|place| format!("passing {place} through")));
        parts.extend(self.ignore_host.iter().map(|place| format!("dropping what goes to {place}")));
        parts.join(", ")
    }

    /// The same as flags, each with a space after it.
    pub(super) fn flags(&self) -> String {
        let mut flags = String::from(if self.isolate { "--isolate " } else { "" });
        for (flag, places) in [("allow", &self.allow), ("ignore-host", &self.ignore_host)] {
            flags
                .extend(places.iter().map(|place| format!("--{flag} {} ", shell_quoted(&place.to_string()))));
        }
        flags
    }
}

fn read_places(
    key: &str,
    texts: &[String],
    read: impl Fn(&str) -> Result<HostPattern, &'static str>,
) -> Result<Vec<HostPattern>, FieldError> {
    let place = |(index, text): (usize, &String)| {
        read(text).map_err(|cure| FieldError::new(format!("{key}.{index}"), format!("`{text}`: {cure}.")))
    };
    texts.iter().enumerate().map(place).collect()
}
