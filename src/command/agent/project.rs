//! Fills in the agent's options from the project file.

use std::ffi::OsString;

use dryworld_input::FieldError;
use dryworld_report::terminal::warn;
use dryworld_report::text::shell_quoted_path;

use super::{AgentOptions, parse_seconds, parse_url_body, parse_web_url};
use crate::command::options::GuardOptions;
use crate::exit::CliError;
use crate::project::{self, AgentSpec, Project};

impl AgentOptions {
    /// If the command line names no agent, takes the project's agent and its plan, and prints a note that says so. Flags
    /// win over the file.
    pub(in crate::command) fn fill_from_project(
        &mut self,
        guard: &mut GuardOptions,
        project: &Project,
    ) -> Result<(), CliError> {
        let Some(spec) = &project.spec.agent else { return Ok(()) };
        let locate = |error: FieldError| project.locate(error.nested_under("agent"));
        if self.is_named() {
            // Another program on the project's scenarios is likely to call the same real services, so it is isolated too.
            if spec.isolate && !self.command.is_empty() {
                self.isolation.add_from_project(spec).map_err(locate)?;
                warn("note", &format!("isolation from {}", project::FILE));
            }
            return Ok(());
        }
        self.add_from_project(spec).map_err(locate)?;
        warn("note", &format!("agent from {}: {}", project::FILE, self.label()));
        if let (None, Some(plan)) = (&guard.plan, &project.spec.plan) {
            warn("note", &format!("plan from {}: {}", project::FILE, shell_quoted_path(plan)));
            guard.plan = Some(plan.clone());
        }
        Ok(())
    }

    /// Takes the agent from `spec`, whose values are parsed like the flags of the same names.
    pub(in crate::command) fn add_from_project(&mut self, spec: &AgentSpec) -> Result<(), FieldError> {
        check_combination(spec)?;
        self.command = parse_key("command", spec.command.as_deref(), split_command)?.unwrap_or_default();
        self.warm |= spec.warm && !self.preload;
        self.preload |= spec.preload && !self.warm;
        self.url = parse_key("url", spec.url.as_deref(), parse_web_url)?;
        let url_body = spec.url_body.as_ref().map(|body| body.0.to_string());
        self.url_body = parse_key("url_body", url_body.as_deref(), parse_url_body)?;
        self.stop_url = parse_key("stop_url", spec.stop_url.as_deref(), parse_web_url)?;
        self.listen = self.listen.take().or(parse_key("listen", spec.listen.as_deref(), str::parse)?);
        self.timeout = self.timeout.or(parse_key("timeout", spec.timeout.as_deref(), parse_seconds)?);
        self.linger = self.linger.or(parse_key("linger", spec.linger.as_deref(), parse_seconds)?);
        self.until_idle =
            self.until_idle.or(parse_key("until_idle", spec.until_idle.as_deref(), parse_seconds)?);
        self.models.project_upstream = parse_key("upstream", spec.upstream.as_deref(), parse_web_url)?;
        self.pass_env.extend(spec.pass_env.iter().cloned());
        self.isolation.add_from_project(spec)
    }
}

/// Refuses keys that contradict each other, as clap does for the flags.
fn check_combination(spec: &AgentSpec) -> Result<(), FieldError> {
    match (&spec.command, &spec.url) {
        (Some(_), Some(_)) if !spec.isolate => Err(FieldError::new(
            "",
            "an agent has a `command` or a `url`. Give one of them, or add `isolate: true` to have the service started.",
        )),
        (None, None) => Err(FieldError::new("", "an agent has a `command` or a `url`. Give one of them.")),
        (_, Some(_)) if spec.warm => {
            Err(FieldError::new("warm", "only a `command` can be warm. Remove this."))
        }
        (_, url) if spec.preload && (url.is_some() || spec.warm) => {
            Err(FieldError::new("preload", "a service or a warm program is not preloaded. Remove this."))
        }
        (_, None) if spec.url_body.is_some() || spec.stop_url.is_some() => {
            Err(FieldError::new("", "`url_body` and `stop_url` go with a `url`. Remove them."))
        }
        _ => Ok(()),
    }
}

/// Parses the value of `key`, if it has one, with the parser of the matching flag.
fn parse_key<T, E: ToString>(
    key: &str,
    text: Option<&str>,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<Option<T>, FieldError> {
    text.map(parse).transpose().map_err(|error| {
        FieldError::new(key, format!("`{key}`: {}.", error.to_string().trim_end_matches('.')))
    })
}

fn split_command(text: &str) -> Result<Vec<OsString>, &'static str> {
    match shlex::split(text) {
        Some(words) if !words.is_empty() => Ok(words.into_iter().map(OsString::from).collect()),
        _ => Err("write it like python3 agent.py, and close every quote"),
    }
}
