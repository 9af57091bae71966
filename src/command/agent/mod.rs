//! The options that name the agent under test, and say how to reach it.

mod build;
mod describe;
mod project;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use dryworld_agents::LLM;
use dryworld_gateway::LocalUrl;
use serde_json::Value;

use super::isolation::IsolationOptions;
use super::model::ModelOptions;
use super::options::{InvalidSeconds, own_or_shared, parse_listed_name, seconds_up_to};

pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_WAIT: Duration = Duration::from_secs(86_400);
pub(super) const MAX_SYSTEM_PROMPT_BYTES: u64 = 1 << 20;

/// The ids of the flags that say how an agent is run, and not which agent it is.
pub(super) const RUNTIME_FLAGS: &[&str] = &[
    "preload",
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

/// The id of each flag that has a `requires` attribute below, with the id of the flag that it requires. clap cannot be
/// asked for these, and `compare` needs them to check the flags of each release.
pub(super) const REQUIRED_FLAGS: [(&str, &str); 6] = [
    ("model", "agent"),
    ("system", "model"),
    ("url_body", "url"),
    ("stop_url", "url"),
    ("grader", "grader_url"),
    ("grader_url", "grader"),
];

/// The flags that name the agent under test and say how to run it.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "The agent")]
pub(super) struct AgentOptions {
    /// A built-in agent, such as careful, naive or llm (see `dryworld list agents`)
    #[arg(long, value_name = "NAME", conflicts_with_all = ["command", "url"])]
    pub(super) agent: Option<String>,
    /// The model of the llm agent. Write anthropic:NAME for Anthropic's Messages
    #[arg(long, value_name = "NAME", requires = "agent")]
    pub(super) model: Option<String>,
    /// The system prompt of the llm agent
    #[arg(long, value_name = "FILE", requires = "model")]
    pub(super) system: Option<PathBuf>,
    /// Start your program once, and give it each run as a line of JSON
    #[arg(long, conflicts_with_all = ["agent", "url"])]
    pub(super) warm: bool,
    /// Import a Python agent's packages once, and fork it for each run. Python and Node also get the run's clock and seeded randomness
    #[arg(long, conflicts_with_all = ["agent", "url", "warm"])]
    pub(super) preload: bool,
    /// Your program never exits, or your service answers 202: end its turn once it has made no call for this long
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, conflicts_with_all = ["agent", "warm"])]
    pub(super) until_idle: Option<Duration>,
    /// Your agent is an HTTP service: post each run to this URL. With a COMMAND, it is started in isolation for each run
    #[arg(long, value_name = "URL", value_parser = parse_web_url)]
    pub(super) url: Option<String>,
    /// What to post to --url, with {task}, {user}, {run} or {id} in its texts
    #[arg(long, value_name = "JSON", requires = "url", value_parser = parse_url_body)]
    pub(super) url_body: Option<Value>,
    /// Where to post in order to cancel a run. Without it, the service is never stopped
    #[arg(long, value_name = "URL", requires = "url", value_parser = parse_web_url)]
    pub(super) stop_url: Option<String>,
    /// Serve every run at http://127.0.0.1:PORT/TOKEN, for an agent whose URLs are fixed
    #[arg(long, value_name = "URL", conflicts_with = "agent")]
    pub(super) listen: Option<LocalUrl>,
    /// How long your agent may go without making a call or ending, and a backend without answering [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub(super) timeout: Option<Duration>,
    /// How long to watch for what your agent has left running [default: 2]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub(super) linger: Option<Duration>,
    /// Give your agent this variable, though it looks like a credential. Repeatable
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = parse_listed_name)]
    pub(super) pass_env: Vec<String>,
    /// Your own agent: a program and its arguments
    #[arg(last = true, value_name = "COMMAND")]
    pub(super) command: Vec<OsString>,
    #[command(flatten)]
    pub(super) isolation: IsolationOptions,
    #[command(flatten)]
    pub(super) models: ModelOptions,
}

impl AgentOptions {
    /// Whether these options name an agent.
    pub(super) fn is_named(&self) -> bool {
        self.agent.is_some() || self.url.is_some() || !self.command.is_empty()
    }

    /// Whether the agent was named with `--agent`.
    pub(super) fn is_built_in(&self) -> bool {
        self.agent.is_some()
    }

    pub(super) fn is_llm(&self) -> bool {
        self.agent.as_deref().is_some_and(|name| name.eq_ignore_ascii_case(LLM))
    }

    /// Whether the flag with this `id` means anything for this kind of agent. For example, only a program can be warm.
    pub(super) fn can_use_flag(&self, id: &str) -> bool {
        match id {
            "warm" => !self.command.is_empty() && !self.preload,
            "preload" => !self.command.is_empty() && self.url.is_none() && !self.warm,
            "until_idle" => !self.command.is_empty() || self.url.is_some(),
            "system" => self.model.is_some(),
            "url_body" | "stop_url" => self.url.is_some(),
            "listen" => self.agent.is_none(),
            _ => true,
        }
    }

    /// The same agent, with each flag that it lacks and can use taken from `shared`. This is how a release in a
    /// comparison gets the flags that were given for all of them.
    pub(super) fn or(self, shared: &Self) -> Self {
        let shared = shared.clone();
        let warm = shared.warm && self.can_use_flag("warm");
        let preload = shared.preload && self.can_use_flag("preload");
        let until_idle = shared.until_idle.filter(|_| self.can_use_flag("until_idle"));
        let system = shared.system.filter(|_| self.can_use_flag("system"));
        let url_body = shared.url_body.filter(|_| self.can_use_flag("url_body"));
        let stop_url = shared.stop_url.filter(|_| self.can_use_flag("stop_url"));
        let listen = shared.listen.filter(|_| self.can_use_flag("listen"));
        Self {
            agent: self.agent,
            model: self.model,
            url: self.url,
            command: self.command,
            warm: self.warm || warm,
            preload: self.preload || preload,
            until_idle: self.until_idle.or(until_idle),
            system: self.system.or(system),
            url_body: self.url_body.or(url_body),
            stop_url: self.stop_url.or(stop_url),
            listen: self.listen.or(listen),
            timeout: self.timeout.or(shared.timeout),
            linger: self.linger.or(shared.linger),
            pass_env: own_or_shared(self.pass_env, &shared.pass_env),
            isolation: self.isolation.or(&shared.isolation),
            models: self.models.or(&shared.models),
        }
    }
}

fn parse_seconds(text: &str) -> Result<Duration, InvalidSeconds> {
    seconds_up_to(MAX_WAIT, text)
}

fn parse_web_url(text: &str) -> Result<String, &'static str> {
    if text.starts_with("http://") || text.starts_with("https://") {
        Ok(text.to_owned())
    } else {
        Err("write it like http://127.0.0.1:8000/run")
    }
}

/// Why a text cannot be the body that is posted to a service.
#[derive(Debug, thiserror::Error)]
enum InvalidUrlBody {
    #[error("this is not JSON: {0}")]
    NotJson(#[from] serde_json::Error),
    #[error(r#"the agent would never get its task. Write it like {{"message": "{{task}}"}}"#)]
    NoTaskPlaceholder,
}

fn parse_url_body(text: &str) -> Result<Value, InvalidUrlBody> {
    let body = serde_json::from_str(text)?;
    if text.contains("{task}") { Ok(body) } else { Err(InvalidUrlBody::NoTaskPlaceholder) }
}
