//! The options that name the agent under test, and say how to reach it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, FromArgMatches};
use dryworld_agents::LLM;
use dryworld_audit::redacted_json;
use dryworld_gateway::parse_local_url;
use dryworld_harness::{
    AgentHost, AgentUnderTest, Credentials, ExternalAgent, HarnessError, Models, Program, Service,
};
use dryworld_input::{FieldError, read_text};
use regex::Regex;
use serde_json::Value;

use super::isolation::IsolationOptions;
use super::model::{ModelOptions, RunPurpose};
use super::options::{GuardOptions, StoreOptions, seconds_up_to};
use crate::exit::CliError;
use crate::project::{self, AgentSpec, Project};
use crate::report::terminal::warn;
use crate::report::text::{Invocation, shell_quoted, shell_quoted_path};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const DEFAULT_LINGER: Duration = Duration::from_secs(2);
const MAX_WAIT: Duration = Duration::from_secs(86_400);
pub(super) const MAX_SYSTEM_PROMPT_BYTES: u64 = 1 << 20;

/// The flags that say how an agent is run, and not which agent it is.
pub(super) const RUNTIME_FLAGS: &[&str] = &[
    "listen",
    "timeout",
    "linger",
    "until_idle",
    "pass_env",
    "isolate",
    "allow",
    "ignore_host",
    "upstream",
    "fresh",
    "mask",
    "local_tool",
    "wraps",
    "price",
    "max_cost",
    "max_tokens",
];

#[derive(clap::Args)]
#[command(next_help_heading = "The agent")]
pub(super) struct AgentOptions {
    /// A built-in agent, such as careful, naive or llm (see `dryworld list agents`)
    #[arg(long, value_name = "NAME", conflicts_with_all = ["command", "url"])]
    agent: Option<String>,
    /// The model of the llm agent. Write anthropic:NAME for Anthropic's Messages
    #[arg(long, value_name = "NAME", requires = "agent")]
    model: Option<String>,
    /// The system prompt of the llm agent
    #[arg(long, value_name = "FILE", requires = "model")]
    system: Option<PathBuf>,
    /// Start your program once, and give it each run as a line of JSON
    #[arg(long, conflicts_with_all = ["agent", "url"])]
    warm: bool,
    /// Your program never exits: end its turn once it has made no call for this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds, conflicts_with_all = ["agent", "url", "warm"])]
    until_idle: Option<Duration>,
    /// Your agent is an HTTP service: post each run to this URL. With a COMMAND, it is started in isolation for each run
    #[arg(long, value_name = "URL", value_parser = web_url)]
    url: Option<String>,
    /// What to post to --url, with {task}, {user}, {run} or {id} in its texts
    #[arg(long, value_name = "JSON", requires = "url", value_parser = json)]
    url_body: Option<Value>,
    /// Where to post in order to cancel a run. Without it, the service is never stopped
    #[arg(long, value_name = "URL", requires = "url", value_parser = web_url)]
    stop_url: Option<String>,
    /// Serve every run at http://127.0.0.1:PORT/TOKEN, for an agent whose URLs are fixed
    #[arg(long, value_name = "URL", value_parser = parse_local_url, conflicts_with = "agent")]
    listen: Option<(u16, String)>,
    /// How long your agent may go without making a call or ending [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// How long to watch for what your agent has left running [default: 2]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    linger: Option<Duration>,
    /// Give your agent this variable, though it looks like a credential. Repeatable
    #[arg(long, value_name = "NAME")]
    pass_env: Vec<String>,
    /// Your own agent: a program and its arguments
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    pub(super) isolation: IsolationOptions,
    #[command(flatten)]
    pub(super) models: ModelOptions,
}

fn seconds(text: &str) -> Result<Duration, String> {
    seconds_up_to(MAX_WAIT, text)
}

fn web_url(text: &str) -> Result<String, &'static str> {
    let sound = text.starts_with("http://") || text.starts_with("https://");
    sound.then(|| text.to_owned()).ok_or("write it like http://127.0.0.1:8000/run")
}

/// A URL for a command line that is printed and stored: with no password or token, and no fixed value in its query.
fn without_secrets(url: &str) -> String {
    let secret = Regex::new(r"(//(?:[^/@:]*:)?)[^/@]*(@)|([?&][^=&]*=)[^&{]+").expect("the pattern is valid");
    shell_quoted(&secret.replace_all(url, "${1}${3}HIDDEN${2}"))
}

fn json(text: &str) -> Result<Value, String> {
    let body: Value = serde_json::from_str(text).map_err(|error| format!("this is not JSON: {error}"))?;
    text.contains("{task}")
        .then_some(body)
        .ok_or(r#"the agent would never get its task. Write it like {"message": "{task}"}"#.to_owned())
}

/// A service that dryworld starts has a loopback of its own, so runs side by side can use one port.
fn check_started_service(service: &Service, is_isolated: bool) -> Result<(), CliError> {
    if !is_isolated {
        return Err(CliError::usage(
            "a service is started only in isolation. Add --isolate, or start it yourself and drop the command.",
        ));
    }
    let is_local = |url: &String| {
        let rest =
            ["http://127.0.0.1", "http://localhost"].into_iter().find_map(|start| url.strip_prefix(start));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '/']))
    };
    if is_local(&service.url) && service.stop_url.iter().all(is_local) {
        return Ok(());
    }
    Err(CliError::usage(
        "a service that is started listens on loopback. Write its URL like http://127.0.0.1:8000/chat.",
    ))
}

impl AgentOptions {
    pub(super) fn is_named(&self) -> bool {
        self.agent.is_some() || self.url.is_some() || !self.command.is_empty()
    }

    /// If no agent is named, takes the project's and its plan, and says so. Flags win over the file.
    pub(super) fn fill_from_project(
        &mut self,
        guard: &mut GuardOptions,
        project: &Project,
    ) -> Result<(), CliError> {
        let Some(spec) = &project.spec.agent else { return Ok(()) };
        if self.is_named() {
            // Another program on the project's scenarios is likely to call the same real services.
            if spec.isolate && !self.command.is_empty() {
                self.isolation.add(spec).map_err(|mistake| project.locate(mistake.nested_under("agent")))?;
                warn("note", &format!("isolation from {}", project::FILE));
            }
            return Ok(());
        }
        let file =
            Self::from_project(spec).map_err(|mistake| project.locate(mistake.nested_under("agent")))?;
        (self.command, self.warm) = (file.command, self.warm || file.warm);
        (self.url, self.url_body, self.stop_url) = (file.url, file.url_body, file.stop_url);
        self.listen = self.listen.take().or(file.listen);
        (self.timeout, self.linger) = (self.timeout.or(file.timeout), self.linger.or(file.linger));
        self.until_idle = self.until_idle.or(file.until_idle);
        self.pass_env.extend(file.pass_env);
        self.isolation.add(spec).map_err(|mistake| project.locate(mistake.nested_under("agent")))?;
        warn("note", &format!("agent from {}: {}", project::FILE, self.label()));
        if let (None, Some(plan)) = (&guard.plan, &project.spec.plan) {
            warn("note", &format!("plan from {}: {}", project::FILE, shell_quoted_path(plan)));
            guard.plan = Some(plan.clone());
        }
        Ok(())
    }

    /// A project's agent, held to the rules of the flags.
    fn from_project(spec: &AgentSpec) -> Result<Self, FieldError> {
        fn read<T, E: ToString>(
            key: &str,
            text: Option<&String>,
            parse: impl Fn(&str) -> Result<T, E>,
        ) -> Result<Option<T>, FieldError> {
            let wrong =
                |why: E| FieldError::new(key, format!("`{key}`: {}.", why.to_string().trim_end_matches('.')));
            text.map(|text| parse(text).map_err(wrong)).transpose()
        }
        let split = |text: &str| {
            shlex::split(text)
                .filter(|words| !words.is_empty())
                .ok_or("write it like python3 agent.py, and close every quote")
        };
        match (&spec.command, &spec.url) {
            (Some(_), Some(_)) if !spec.isolate => Err(FieldError::new(
                "",
                "an agent has a `command` or a `url`. Give one of them, or add `isolate: true` to have the service started.",
            )),
            (None, None) => {
                Err(FieldError::new("", "an agent has a `command` or a `url`. Give one of them."))
            }
            (_, Some(_)) if spec.warm => {
                Err(FieldError::new("warm", "only a `command` can be warm. Remove this."))
            }
            (_, None) if spec.url_body.is_some() || spec.stop_url.is_some() => {
                Err(FieldError::new("", "`url_body` and `stop_url` go with a `url`. Remove them."))
            }
            _ => Ok(()),
        }?;
        let no_flags = Self::augment_args(clap::Command::new("")).get_matches_from([""]);
        let command = read("command", spec.command.as_ref(), split)?;
        Ok(Self {
            command: command.into_iter().flatten().map(Into::into).collect(),
            warm: spec.warm,
            url: read("url", spec.url.as_ref(), web_url)?,
            url_body: read("url_body", spec.url_body.as_ref().map(|body| body.0.to_string()).as_ref(), json)?,
            stop_url: read("stop_url", spec.stop_url.as_ref(), web_url)?,
            listen: read("listen", spec.listen.as_ref(), parse_local_url)?,
            timeout: read("timeout", spec.timeout.as_ref(), seconds)?,
            linger: read("linger", spec.linger.as_ref(), seconds)?,
            until_idle: read("until_idle", spec.until_idle.as_ref(), seconds)?,
            pass_env: spec.pass_env.clone(),
            ..Self::from_arg_matches(&no_flags).expect("no flag is required")
        })
    }

    /// The agent, if one was named.
    pub(super) fn subject(&self, purpose: RunPurpose) -> Result<Option<AgentUnderTest>, CliError> {
        self.subject_for(purpose, false)
    }

    /// The same, where `demands_isolation` says whether any of its scenarios or recordings does.
    pub(super) fn subject_for(
        &self,
        purpose: RunPurpose,
        demands_isolation: bool,
    ) -> Result<Option<AgentUnderTest>, CliError> {
        let mut isolation = self.isolation.settings(demands_isolation)?;
        if self.until_idle.is_some() && (self.warm || self.url.is_some()) {
            return Err(CliError::usage(
                "--until-idle is for a program that is started for each run. Drop it.",
            ));
        }
        if self.warm && self.command.is_empty() {
            return Err(CliError::usage("--warm is for a program. Name yours after `--`."));
        }
        let keeper = || std::env::current_exe().map_err(HarnessError::from);
        let host = match (self.agent.as_deref(), &self.model, &self.url) {
            (Some(name), model, _) if name.eq_ignore_ascii_case(LLM) => {
                let model = model
                    .as_ref()
                    .ok_or_else(|| CliError::usage("the llm agent needs a model. Name one with --model."))?;
                self.system.iter().try_for_each(|path| read_text(path, MAX_SYSTEM_PROMPT_BYTES).map(drop))?;
                let command = [keeper()?.into(), LLM.into(), "--".into(), model.into()]
                    .into_iter()
                    .chain(self.system.clone().map(Into::into));
                AgentHost::Program(Program { keeper: keeper()?, command: command.collect(), warm: false })
            }
            (Some(_), Some(_), _) => {
                return Err(CliError::usage("only the llm agent takes --model. Write --agent llm."));
            }
            (Some(name), None, _) => {
                return Ok(Some(AgentUnderTest::InProcess(
                    dryworld_agents::by_name(name).map_err(CliError::Usage)?,
                )));
            }
            (None, _, Some(url)) => {
                let service = Service {
                    url: url.clone(),
                    body: self.url_body.clone(),
                    stop_url: self.stop_url.clone(),
                };
                if self.command.is_empty() {
                    AgentHost::Service(service)
                } else {
                    isolation.always |= demands_isolation;
                    check_started_service(&service, isolation.always)?;
                    AgentHost::StartedService(
                        Program { keeper: keeper()?, command: self.command.clone(), warm: false },
                        service,
                    )
                }
            }
            _ if self.command.is_empty() => return Ok(None),
            _ => AgentHost::Program(Program {
                keeper: keeper()?,
                command: self.command.clone(),
                warm: self.warm,
            }),
        };
        let credentials = Credentials::find(std::env::vars_os(), &self.pass_env);
        let withheld: Vec<&str> = credentials.withheld().collect();
        if !withheld.is_empty() && !self.command.is_empty() {
            let names = withheld.join(", ");
            warn(
                "note",
                &format!(
                    "the agent gets placeholders for {names}. A model's key is put back by the proxy; --pass-env NAME passes any other on."
                ),
            );
        }
        let outside = ExternalAgent {
            host,
            timeout: self.timeout.unwrap_or(DEFAULT_TIMEOUT),
            linger: self.linger.unwrap_or(DEFAULT_LINGER),
            until_idle: self.until_idle,
            listen: self.listen.clone(),
            models: Arc::new(Models::new(self.models.settings(purpose)?, credentials)),
            isolation,
        };
        if outside.isolation.always || demands_isolation {
            outside.check_isolation()?;
        }
        Ok(Some(AgentUnderTest::External(outside)))
    }

    pub(super) fn is_built_in(&self) -> bool {
        self.agent.is_some()
    }

    /// The agent's name, its URL or its command, and how it was reached.
    pub(super) fn label(&self) -> String {
        self.naming_args().trim_start_matches("--agent ").trim_start_matches("-- ").to_owned()
    }

    /// What names the agent on a command line.
    pub(super) fn naming_args(&self) -> String {
        let named = [
            ("agent", self.agent.clone()),
            ("model", self.model.as_deref().map(shell_quoted)),
            ("system", self.system.as_deref().map(shell_quoted_path)),
            ("url", self.url.as_deref().map(without_secrets)),
            ("url-body", self.url_body.as_ref().map(|body| shell_quoted(&redacted_json(body).to_string()))),
            ("stop-url", self.stop_url.as_deref().map(without_secrets)),
        ];
        let mut words: Vec<String> =
            named.into_iter().filter_map(|(name, value)| Some(format!("--{name} {}", value?))).collect();
        words.extend(self.warm.then(|| "--warm".to_owned()));
        words.extend((!self.command.is_empty()).then(|| "--".to_owned()));
        words.extend(self.command.iter().map(|word| shell_quoted(&word.to_string_lossy())));
        words.join(" ")
    }

    pub(super) fn invocation(&self, store: &StoreOptions, guard: &GuardOptions) -> Invocation {
        Invocation { agent: self.replay_flags(guard) + &self.naming_args(), out: store.flag() }
    }

    /// What the store calls the agent.
    pub(super) fn stored_label(&self) -> String {
        self.hide_secrets(&self.label())
    }

    /// What runs this agent again.
    pub(super) fn stored_args(&self, guard: &GuardOptions) -> String {
        self.hide_secrets(&(self.replay_flags(guard) + &self.naming_args()))
    }

    /// A store is shared, so it gets neither the token of `--listen` nor a credential, wherever the line repeats them.
    fn hide_secrets(&self, line: &str) -> String {
        let assigned = Regex::new(r#"(\w+)=([^\s'"]+)"#).expect("the pattern is valid");
        let assigned = assigned.captures_iter(line).map(|found| (found[1].into(), found[2].into()));
        let credentials = Credentials::find(std::env::vars_os().chain(assigned), &[]);
        let token =
            self.listen.iter().map(|(port, token)| (format!(":{port}/{token}"), format!(":{port}/TOKEN")));
        let secrets = credentials.secrets().map(|(secret, _)| (secret, "HIDDEN".to_owned()));
        token.chain(secrets).fold(line.to_owned(), |line, (secret, mask)| line.replace(&secret, &mask))
    }

    /// The flags that a replay needs beside the agent's name, each with a space after it.
    fn replay_flags(&self, guard: &GuardOptions) -> String {
        let seconds = |limit: Option<Duration>| limit.map(|limit| limit.as_secs_f64().to_string());
        let settings = [
            ("guard", guard.guard.clone()),
            ("timeout", seconds(self.timeout)),
            ("linger", seconds(self.linger)),
            ("until-idle", seconds(self.until_idle)),
            ("listen", self.listen.as_ref().map(|(port, token)| format!("http://127.0.0.1:{port}/{token}"))),
        ];
        let settings =
            settings.into_iter().chain(self.pass_env.iter().map(|name| ("pass-env", Some(name.clone()))));
        let flags = settings.filter_map(|(name, value)| Some(format!("--{name} {} ", shell_quoted(&value?))));
        flags.chain([self.isolation.flags()]).collect()
    }
}
