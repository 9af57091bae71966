//! The flags for what surrounds the agent besides the simulated world: the user's own backend, and a model that plays the user.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use dryworld_harness::{BackendAddress, BackendServer, BindError, Surroundings, UserModel};
use dryworld_input::{Document, FieldError, InputError};
use dryworld_report::text::warn_of_stderr_from;
use dryworld_sim::Scenario;

use super::agent::{AgentOptions, DEFAULT_TIMEOUT};
use super::command_text::{Argument, ShellCommand};
use super::judging::model_client;
use crate::exit::CliError;
use crate::interrupt::install_interrupt_handler;
use crate::project::Project;

const USER_KEY_VARIABLE: &str = "DRYWORLD_USER_KEY";

/// The flags that name a backend.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Your own world")]
pub(super) struct BackendOptions {
    /// Use your own test server as the world: an MCP server's command in quotes or its URL, or ORIGIN=URL for an HTTP test server
    #[arg(long, value_name = "SERVER")]
    pub(super) backend: Option<String>,
    /// Send real writes to that server although it is not on this machine
    #[arg(long)]
    remote_backend: bool,
}

/// The flags that name the model which plays a scenario's `played_user`.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Your own world")]
pub(super) struct UserOptions {
    /// The model that plays the user, where a scenario has a `played_user`
    #[arg(long, value_name = "MODEL")]
    user_model: Option<String>,
    /// Its endpoint, like https://api.openai.com/v1. Its key, if any, is in DRYWORLD_USER_KEY
    #[arg(long, value_name = "URL")]
    user_url: Option<String>,
}

/// Both groups of flags.
#[derive(clap::Args, Clone, Default)]
pub(super) struct SurroundingsOptions {
    #[command(flatten)]
    pub(super) backend: BackendOptions,
    #[command(flatten)]
    user: UserOptions,
}

impl BackendOptions {
    /// The backend, if one was named. It is not started yet.
    pub(super) fn server(&self, timeout: Option<Duration>) -> Result<Option<Arc<BackendServer>>, CliError> {
        let Some(text) = &self.backend else { return Ok(None) };
        let address: BackendAddress =
            text.parse().map_err(|error| CliError::Usage(format!("--backend: {error}.")))?;
        if let Some(host) = address.remote_host().filter(|_| !self.remote_backend) {
            return Err(CliError::Usage(format!(
                "--backend: {host} is not this machine, and a backend gets real writes, some of them twice. Run a test server on 127.0.0.1, or insist with --remote-backend."
            )));
        }
        Ok(Some(BackendServer::new(
            address,
            timeout.unwrap_or(DEFAULT_TIMEOUT),
            &install_interrupt_handler(),
        )))
    }

    /// These options as the first arguments of a suggested command.
    pub(super) fn flags(&self) -> ShellCommand {
        let mut command = ShellCommand::default();
        if let Some(text) = &self.backend {
            let is_url = text.trim_start().starts_with("http");
            command
                .push_flag("backend", &if is_url { Argument::of_url(text) } else { Argument::of_text(text) });
        }
        if self.remote_backend {
            command.push_verbatim("--remote-backend");
        }
        command
    }
}

impl SurroundingsOptions {
    /// Takes from the project file what the command line leaves out.
    pub(super) fn fill_from_project(&mut self, project: &Project) -> Result<(), InputError> {
        let spec = &project.spec;
        if let (None, Some(text)) = (&self.backend.backend, &spec.backend) {
            text.parse::<BackendAddress>().map_err(|error| {
                project.locate(FieldError::new("backend", format!("`backend`: {error}.")))
            })?;
            self.backend.backend = Some(text.clone());
            self.backend.remote_backend |= spec.remote_backend;
        }
        self.user.user_model = self.user.user_model.take().or_else(|| spec.user_model.clone());
        self.user.user_url = self.user.user_url.take().or_else(|| spec.user_url.clone());
        Ok(())
    }

    /// Whether any of these flags was given.
    pub(super) fn is_given(&self) -> bool {
        self.backend.backend.is_some() || self.user.user_model.is_some()
    }

    /// What the flags name. No server is started or called yet.
    pub(super) fn build(&self, agent: &AgentOptions) -> Result<Surroundings, CliError> {
        let user = match (&self.user.user_model, &self.user.user_url) {
            (Some(model), Some(url)) => Some(UserModel::new(
                model_client(model, url, USER_KEY_VARIABLE, "--user-url")?,
                agent.models.fresh,
            )),
            (None, None) => None,
            _ => return Err(CliError::usage("--user-model and --user-url go together. Give both.")),
        };
        Ok(Surroundings { backend: self.backend.server(agent.timeout)?, user })
    }
}

/// `scenario`, which was read from `file`, made ready for its first run: with its backend's tools and goal, if it has one.
pub(super) fn prepare_scenario(
    scenario: &Arc<Scenario>,
    file: &Path,
    surroundings: &Surroundings,
) -> Result<Arc<Scenario>, CliError> {
    let unfit = |path: &str, message: &str| Err(locate(file, FieldError::new(path, message)));
    if scenario.spec().played_user.is_some() && surroundings.user.is_none() {
        return unfit("played_user", "a model plays this user. Name it with --user-model and --user-url.");
    }
    match &surroundings.backend {
        Some(server) => bind(server, scenario, file),
        None if scenario.awaits_backend() => {
            let key = if scenario.spec().backend.is_some() { "backend" } else { "solution" };
            unfit(
                key,
                "this scenario needs your own server. Name it with --backend, like --backend 'python3 server.py'.",
            )
        }
        None if scenario.has_agents_database() => {
            scenario.with_agents_database().map(Arc::new).map_err(|error| locate(file, error))
        }
        None => Ok(Arc::clone(scenario)),
    }
}

/// `scenario`, which was read from `file`, with the tools of `server` and the goal of its solution.
pub(super) fn bind(
    server: &Arc<BackendServer>,
    scenario: &Scenario,
    file: &Path,
) -> Result<Arc<Scenario>, CliError> {
    server.bind(scenario).map(Arc::new).map_err(|error| bind_error(error, scenario.name(), file))
}

/// The command's error for `error`, which concerns the scenario called `name` in `file`. It prints the backend's standard error.
pub(super) fn bind_error(error: BindError, name: &str, file: &Path) -> CliError {
    match error {
        BindError::Scenario(mistake) => locate(file, mistake),
        BindError::Backend { failure, stderr } => {
            warn_of_stderr_from("backend", &stderr);
            CliError::NotJudged(format!("{name}: {failure}"))
        }
    }
}

/// `mistake` with its line, if `file` is a scenario file.
fn locate(file: &Path, mistake: FieldError) -> CliError {
    match Document::open(file) {
        Ok(document) if document.has("task") => document.locate(mistake).into(),
        _ => InputError::for_file(file.display(), mistake.to_string()).into(),
    }
}
