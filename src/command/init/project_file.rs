//! The text of the project file for the user's own agent.

use std::time::Duration;

use dryworld_audit::without_known_keys;
use dryworld_sim::Destination;
use serde_json::{Value, json};

use crate::command::agent::AgentOptions;
use crate::command::command_text::Argument;
use crate::exit::CliError;
use crate::project;

const HEADING: &str = "\
# yaml-language-server: $schema=schemas/project.schema.json
# What `dryworld run`, `fuzz` and `replay` use when the command line names nothing.
version: 1
scenarios: [scenarios]
# Seeds draw every kind of fault.
schedule: 2
# To also fail an agent that gives up after one error or timeout:
# require: [recovers]
agent:
";
const ISOLATE: &str = "  # No network but the simulated one, and what it writes to files is thrown away.
  isolate: true
";
const PRELOAD: &str = "  # For faster runs of a Python or Node program, whose sleeps then take no real time:
  # preload: true
";
const ALLOW_WARNING: &str =
    "  # The agent tried to reach these places, and was refused. Allow only a test server:
  # what the agent does there is real, is not seen, and is not undone.
";

/// The whole file, for an `agent` that was `refused` these destinations.
pub(super) fn text(agent: &AgentOptions, refused: &[&Destination]) -> Result<String, CliError> {
    let mut text = format!("{HEADING}  command: {}\n", Value::from(command(agent)?));
    for line in settings(agent) {
        text += &format!("  {line}\n");
    }
    text += ISOLATE;
    if agent.url.is_none() && !agent.preload {
        text += PRELOAD;
    }
    let mut places = Vec::new();
    for destination in refused {
        if let Destination::Tcp { host, port } = destination {
            places.push(without_known_keys(&format!("{host}:{port}")));
        }
    }
    if !places.is_empty() {
        text += &format!("{ALLOW_WARNING}  # allow: {}\n", json!(places));
    }
    Ok(text)
}

/// The lines under `agent` that stand for the flags which were given.
pub(super) fn settings(agent: &AgentOptions) -> Vec<String> {
    let seconds = |limit: Option<Duration>| limit.map(|limit| limit.as_secs_f64().to_string());
    let text = |text: &Option<String>| text.as_ref().map(|text| json!(text).to_string());
    let list = |items: Vec<String>| (!items.is_empty()).then(|| json!(items).to_string());
    let isolation = agent.isolation.settings();
    let keys = [
        ("url", text(&agent.url)),
        ("url_body", agent.url_body.as_ref().map(Value::to_string)),
        ("stop_url", text(&agent.stop_url)),
        ("upstream", text(&agent.models.upstream)),
        ("timeout", seconds(agent.timeout)),
        ("linger", seconds(agent.linger)),
        ("until_idle", seconds(agent.until_idle)),
        ("preload", agent.preload.then(|| "true".to_owned())),
        ("pass_env", list(agent.pass_env.clone())),
        ("allow", list(isolation.allowed.iter().map(ToString::to_string).collect())),
        ("ignore_host", list(isolation.ignored.iter().map(ToString::to_string).collect())),
    ];
    keys.into_iter().filter_map(|(key, value)| Some(format!("{key}: {}", value?))).collect()
}

/// The agent's command as the file has it. The file is meant to be committed, so a secret in the command or a flag is refused.
pub(super) fn command(agent: &AgentOptions) -> Result<String, CliError> {
    let mut arguments = Argument::of_command(&agent.command);
    arguments.extend(
        settings(agent)
            .iter()
            .filter(|line| !line.starts_with("pass_env"))
            .map(|line| Argument::of_text(line)),
    );
    if arguments
        .iter()
        .any(|argument| without_known_keys(&argument.with_secrets_hidden()) != argument.unredacted())
    {
        return Err(CliError::Usage(format!(
            "the command or a flag seems to hold a secret, which would be saved in {}. Export it as an environment variable instead, and run this again.",
            project::FILE
        )));
    }
    let words: Option<Vec<&str>> = agent.command.iter().map(|word| word.to_str()).collect();
    words.and_then(|words| shlex::try_join(words).ok()).ok_or_else(|| {
        CliError::Usage(format!(
            "the command is not UTF-8, so {} cannot hold it. Put it in a script, and name that after `--`.",
            project::FILE
        ))
    })
}
