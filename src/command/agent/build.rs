//! Turns the agent's options into the agent that the harness runs.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use dryworld_agents::LLM;
use dryworld_harness::{
    AgentHost, AgentUnderTest, Credentials, ExternalAgent, HarnessError, Models, Preload, Program, Service,
};
use dryworld_input::read_text;
use dryworld_report::terminal::warn;

use super::{AgentOptions, DEFAULT_TIMEOUT, MAX_SYSTEM_PROMPT_BYTES};
use crate::command::model::RunPurpose;
use crate::exit::CliError;

const DEFAULT_LINGER: Duration = Duration::from_secs(2);

impl AgentOptions {
    /// The agent under test, or `None` if none was named.
    pub(in crate::command) fn subject(
        &self,
        purpose: RunPurpose,
    ) -> Result<Option<AgentUnderTest>, CliError> {
        self.build_agent(purpose, false)
    }

    /// The agent under test, or `None` if none was named. `demands_isolation` says whether any of the scenarios or
    /// recordings that it will run demands isolation.
    pub(in crate::command) fn build_agent(
        &self,
        purpose: RunPurpose,
        demands_isolation: bool,
    ) -> Result<Option<AgentUnderTest>, CliError> {
        self.isolation.check(demands_isolation)?;
        if self.until_idle.is_some() && self.warm {
            return Err(CliError::usage(
                "--until-idle is for a program that is started for each run, or a service that answers 202. Drop it.",
            ));
        }
        if self.warm && self.command.is_empty() {
            return Err(CliError::usage("--warm is for a program. Name yours after `--`."));
        }

        if self.preload && (self.command.is_empty() || self.url.is_some()) {
            return Err(CliError::usage("--preload is for a program. Name yours after `--`."));
        }

        let mut isolation = self.isolation.settings();
        let host = if self.is_llm() {
            AgentHost::Program(program(self.llm_command()?, false)?)
        } else if let Some(name) = &self.agent {
            if self.model.is_some() {
                return Err(CliError::usage("only the llm agent takes --model. Write --agent llm."));
            }
            let agent = dryworld_agents::by_name(name).map_err(|error| CliError::Usage(error.to_string()))?;
            return Ok(Some(AgentUnderTest::InProcess(agent)));
        } else if let Some(url) = &self.url {
            let service =
                Service { url: url.clone(), body: self.url_body.clone(), stop_url: self.stop_url.clone() };
            if self.command.is_empty() {
                AgentHost::Service(service)
            } else {
                isolation.always |= demands_isolation;
                check_started_service(&service, isolation.always)?;
                AgentHost::StartedService(program(self.command.clone(), false)?, service)
            }
        } else if !self.command.is_empty() {
            let preload = Preload::new(self.preload, |note| warn("note", note));
            AgentHost::Program(Program { preload, ..program(self.command.clone(), self.warm)? })
        } else {
            return Ok(None);
        };

        let credentials = Credentials::find(std::env::vars_os(), &self.pass_env);
        if !self.command.is_empty() {
            warn_of_placeholders(&credentials);
        }
        let agent = ExternalAgent {
            host,
            timeout: self.timeout.unwrap_or(DEFAULT_TIMEOUT),
            linger: self.linger.unwrap_or(DEFAULT_LINGER),
            until_idle: self.until_idle,
            listen: self.listen.clone().map(|url| (url.port, url.token)),
            models: Arc::new(Models::new(self.models.settings(purpose)?, credentials)),
            isolation,
        };
        if agent.isolation.always || demands_isolation {
            agent.check_isolation()?;
        }
        Ok(Some(AgentUnderTest::External(agent)))
    }

    /// The command of the `llm` agent, which is this executable's hidden subcommand of that name.
    fn llm_command(&self) -> Result<Vec<OsString>, CliError> {
        let Some(model) = &self.model else {
            return Err(CliError::usage("the llm agent needs a model. Name one with --model."));
        };
        let mut command = vec![own_executable()?.into(), LLM.into(), "--".into(), model.into()];
        if let Some(path) = &self.system {
            // The agent reads the file itself. Reading it here too finds a bad one before any run is made.
            read_text(path, MAX_SYSTEM_PROMPT_BYTES)?;
            command.push(path.into());
        }
        Ok(command)
    }
}

fn own_executable() -> Result<PathBuf, HarnessError> {
    Ok(std::env::current_exe()?)
}

/// A program that runs with this executable as its supervisor.
fn program(command: Vec<OsString>, warm: bool) -> Result<Program, HarnessError> {
    Ok(Program { supervisor_path: own_executable()?, command, warm, preload: Preload::default() })
}

fn warn_of_placeholders(credentials: &Credentials) {
    let withheld: Vec<&str> = credentials.withheld().collect();
    if !withheld.is_empty() {
        let note = format!(
            "the agent gets placeholders for {}. A model's key is put back by the proxy; --pass-env NAME passes any other on.",
            withheld.join(", ")
        );
        warn("note", &note);
    }
}

/// A service that dryworld starts must be isolated and listen on loopback. Each run then has a loopback of its own, so
/// parallel runs can use the same port.
fn check_started_service(service: &Service, is_isolated: bool) -> Result<(), CliError> {
    if !is_isolated {
        return Err(CliError::usage(
            "a service is started only in isolation. Add --isolate, or start it yourself and drop the command.",
        ));
    }
    if is_loopback(&service.url) && service.stop_url.as_deref().is_none_or(is_loopback) {
        return Ok(());
    }
    Err(CliError::usage(
        "a service that is started listens on loopback. Write its URL like http://127.0.0.1:8000/chat.",
    ))
}

fn is_loopback(url: &str) -> bool {
    let rest = url.strip_prefix("http://127.0.0.1").or_else(|| url.strip_prefix("http://localhost"));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '/']))
}
