//! Works out which releases a `compare` command line names, and the options of each.

use std::path::PathBuf;

use clap::{ArgMatches, Args, Command, FromArgMatches};
use dryworld_agents::LLM;
use dryworld_audit::redacted;

use super::flags::{add_release_flags, candidate_parser, check_combination, given_ids, one_line};
use crate::command::agent::AgentOptions;
use crate::command::judging::{GraderOptions, RequireOptions};
use crate::command::options::{FaultOptions, GuardOptions, JobOptions, ReportOptions, StoreOptions};
use crate::command::run_options::RunOptions;
use crate::exit::CliError;

/// The placeholder in a command that stands for each `--model`.
const MODEL_PLACEHOLDER: &str = "{model}";
/// The ids of the arguments that name a release or its model. They are not shared among the releases.
const NAMING_IDS: [&str; 5] = ["agent", "url", "candidate", "command", "model"];

/// One release, with the options that `dryworld run` would need to test it.
pub(super) struct ReleaseOptions {
    pub(super) name: String,
    pub(super) options: RunOptions,
}

/// An argument of `compare` that names one release.
enum ReleaseArgument {
    Agent(String),
    Url(String),
    /// The unparsed `NAME=COMMAND` or `NAME=FLAGS` of a `--candidate`.
    Candidate(String),
}

/// The part of a `compare` command line that names the releases, with the options that they share.
pub(super) struct Candidates {
    /// In the order in which they were written. A command after `--` is in `shared`, and is the last release.
    arguments: Vec<ReleaseArgument>,
    models: Vec<String>,
    shared: RunOptions,
    /// The ids of the shared arguments that were given, in order.
    shared_ids: Vec<String>,
}

impl Candidates {
    /// The releases, in the order in which they were written.
    pub(super) fn releases(&self) -> Result<Vec<ReleaseOptions>, CliError> {
        let partial = self.for_each_model(self.named_releases()?)?;
        for id in &self.shared_ids {
            if !partial.iter().any(|release| release.agent.can_use_flag(id)) {
                let flag = id.replace('_', "-");
                return Err(CliError::Usage(format!("--{flag} applies to none of these releases. Drop it.")));
            }
        }
        let releases: Vec<ReleaseOptions> =
            partial.into_iter().map(|release| self.add_shared_options(release)).collect::<Result<_, _>>()?;
        for (index, ReleaseOptions { name, .. }) in releases.iter().enumerate() {
            if releases[..index].iter().any(|other| other.name == *name) {
                return Err(CliError::Usage(format!(
                    "two releases are called `{name}`. Give one another name with --candidate NAME=COMMAND."
                )));
            }
        }
        Ok(releases)
    }

    fn named_releases(&self) -> Result<Vec<PartialRelease>, CliError> {
        let mut releases = Vec::new();
        for argument in &self.arguments {
            releases.push(match argument {
                ReleaseArgument::Agent(name) => PartialRelease::built_in(name),
                ReleaseArgument::Url(url) => PartialRelease::unnamed(
                    "url",
                    AgentOptions { url: Some(url.clone()), ..AgentOptions::default() },
                ),
                ReleaseArgument::Candidate(text) => PartialRelease::parse_candidate(text)?,
            });
        }
        if !self.shared.agent.command.is_empty() {
            let agent =
                AgentOptions { command: self.shared.agent.command.clone(), ..AgentOptions::default() };
            releases.push(PartialRelease::unnamed("command", agent));
        }
        Ok(releases)
    }

    /// Replaces each release that needs a model by one for each `--model`. If there are models and only built-in agents
    /// that take none, the `llm` agent is added for them.
    fn for_each_model(&self, mut releases: Vec<PartialRelease>) -> Result<Vec<PartialRelease>, CliError> {
        let needs_model = releases.iter().any(PartialRelease::needs_model);
        if self.models.is_empty() {
            if needs_model {
                return Err(CliError::usage(
                    "the llm agent, or {model} in a command, needs a model. Name one with --model.",
                ));
            }
            if releases.is_empty() {
                return Err(CliError::usage(
                    "name the releases to compare, like `--agent careful --agent naive`, `--candidate 'old=python3 v1.py' --candidate 'new=python3 v2.py'` or `--model A --model B`.",
                ));
            }
        } else if !needs_model {
            if !releases.iter().all(|release| release.agent.is_built_in()) {
                return Err(CliError::usage(
                    "--model would go unused. Put {model} in your command, like `-- python3 agent.py {model}`, or add --agent llm.",
                ));
            }
            releases.push(PartialRelease::built_in(LLM));
        }

        let mut expanded = Vec::new();
        for release in releases {
            if release.needs_model() {
                expanded.extend(self.models.iter().map(|model| release.with_model(model)));
            } else {
                expanded.push(release);
            }
        }
        Ok(expanded)
    }

    /// Gives `release` each shared option that it can use, unless it has its own.
    fn add_shared_options(&self, release: PartialRelease) -> Result<ReleaseOptions, CliError> {
        let PartialRelease { name, model, agent, guard, own_ids } = release;
        let inherited = self.shared_ids.iter().filter(|id| agent.can_use_flag(id) && !own_ids.contains(id));
        let all_ids: Vec<String> = inherited.chain(&own_ids).cloned().collect();
        check_combination(&all_ids).map_err(|error| {
            CliError::Usage(format!("{}: {error}", name.as_deref().unwrap_or("a release")))
        })?;

        let mut options = self.shared.clone();
        options.agent = agent.or(&self.shared.agent);
        options.guard = guard.or(&self.shared.guard);
        // Runs that shared a model's answers would be only one sample of it, and every interval would be too narrow.
        options.agent.models.fresh = true;
        let name = match (name, model) {
            (Some(name), Some(model)) => format!("{name}/{model}"),
            (Some(name), None) | (None, Some(name)) => name,
            (None, None) => default_name(&options.agent),
        };
        Ok(ReleaseOptions { name, options })
    }
}

/// The name of a release that the user did not name: its built-in agent, its URL or its command.
fn default_name(agent: &AgentOptions) -> String {
    let label = agent.label();
    let url = label.strip_prefix("--url ").and_then(|rest| rest.split(" --").next());
    redacted(url.unwrap_or(label.trim_start_matches("--warm -- ")))
}

/// A release with only its own options, before it gets those that all releases share.
#[derive(Clone)]
struct PartialRelease {
    /// The name from `--candidate`, if it came from one.
    name: Option<String>,
    /// The `--model` that it was given, if it needed one.
    model: Option<String>,
    agent: AgentOptions,
    guard: GuardOptions,
    /// The ids of its own arguments, in order.
    own_ids: Vec<String>,
}

impl PartialRelease {
    /// A release that is named by just one argument, with this `id`.
    fn unnamed(id: &str, agent: AgentOptions) -> Self {
        Self { name: None, model: None, agent, guard: GuardOptions::default(), own_ids: vec![id.to_owned()] }
    }

    fn built_in(name: &str) -> Self {
        Self::unnamed("agent", AgentOptions { agent: Some(name.to_owned()), ..AgentOptions::default() })
    }

    /// Parses the `NAME=COMMAND` or `NAME=FLAGS` of a `--candidate`.
    fn parse_candidate(text: &str) -> Result<Self, CliError> {
        let invalid = |why: &str| CliError::Usage(format!("--candidate '{}': {why}", redacted(text)));
        let example = "write it like 'v2=python3 agent.py' or 'v2=--agent careful'.";
        let (name, rest) = text.split_once('=').ok_or_else(|| invalid(example))?;
        let mut words = shlex::split(rest).ok_or_else(|| invalid("a quote is never closed."))?;
        if name.is_empty() || name.contains(char::is_whitespace) || words.is_empty() {
            return Err(invalid(example));
        }
        let is_command = !words[0].starts_with('-');
        if is_command {
            // No shell runs the command, so one like `TRIES=1 python3 agent.py` needs `env` to set its variable.
            if words[0].split_once('=').is_some_and(|(variable, _)| !variable.contains('/')) {
                words.insert(0, "env".to_owned());
            }
            words.insert(0, "--".to_owned());
        }

        let invalid_flags = |error: clap::Error| {
            invalid(&format!(
                "{} A release takes the flags that name an agent, its model or its plan, and a command after `--`.",
                one_line(&error)
            ))
        };
        let matches = candidate_parser().try_get_matches_from(words).map_err(invalid_flags)?;
        Ok(Self {
            name: Some(name.to_owned()),
            model: None,
            agent: AgentOptions::from_arg_matches(&matches).map_err(invalid_flags)?,
            guard: GuardOptions::from_arg_matches(&matches).map_err(invalid_flags)?,
            own_ids: given_ids(&matches),
        })
    }

    fn needs_model(&self) -> bool {
        (self.agent.is_llm() && self.agent.model.is_none())
            || self.agent.command.iter().any(|word| word.to_string_lossy().contains(MODEL_PLACEHOLDER))
    }

    fn with_model(&self, model: &str) -> Self {
        let mut release = Self { model: Some(model.to_owned()), ..self.clone() };
        for word in &mut release.agent.command {
            let text = word.to_string_lossy();
            if text.contains(MODEL_PLACEHOLDER) {
                *word = text.replace(MODEL_PLACEHOLDER, model).into();
            }
        }
        if release.agent.is_llm() {
            release.agent.model = Some(model.to_owned());
            release.own_ids.push("model".to_owned());
        }
        release
    }
}

impl Args for Candidates {
    fn augment_args(command: Command) -> Command {
        add_release_flags(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        add_release_flags(command)
    }
}

impl FromArgMatches for Candidates {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let shared = RunOptions {
            scenarios: all_values(matches, "scenarios"),
            faults: FaultOptions {
                seed: matches.get_one("seed").copied(),
                faults: matches.get_one("faults").copied(),
                inject: Vec::new(),
                forms: all_values(matches, "forms"),
                schedule: matches.get_one("schedule").copied(),
                at_least_once: matches.get_flag("at_least_once"),
            },
            require: RequireOptions::from_arg_matches(matches)?,
            grader: GraderOptions::from_arg_matches(matches)?,
            injections: matches.get_one::<PathBuf>("injections").cloned(),
            jobs: JobOptions::from_arg_matches(matches)?,
            export: None,
            guard: GuardOptions::from_arg_matches(matches)?,
            store: StoreOptions::from_arg_matches(matches)?,
            report: ReportOptions::default(),
            surroundings: FromArgMatches::from_arg_matches(matches)?,
            agent: AgentOptions::from_arg_matches(matches)?,
        };
        let mut shared_ids = given_ids(matches);
        shared_ids.retain(|id| !NAMING_IDS.contains(&id.as_str()));
        Ok(Self {
            arguments: release_arguments(matches),
            models: all_values(matches, "model"),
            shared,
            shared_ids,
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

fn all_values<T: Clone + Send + Sync + 'static>(matches: &ArgMatches, id: &str) -> Vec<T> {
    matches.get_many(id).into_iter().flatten().cloned().collect()
}

/// Every `--agent`, `--url` and `--candidate`, in the order in which they were written.
fn release_arguments(matches: &ArgMatches) -> Vec<ReleaseArgument> {
    let mut by_position = Vec::new();
    let mut add = |id: &str, variant: fn(String) -> ReleaseArgument| {
        let positions = matches.indices_of(id).into_iter().flatten();
        by_position.extend(positions.zip(all_values(matches, id).into_iter().map(variant)));
    };
    add("agent", ReleaseArgument::Agent);
    add("url", ReleaseArgument::Url);
    add("candidate", ReleaseArgument::Candidate);
    by_position.sort_by_key(|(position, _)| *position);
    by_position.into_iter().map(|(_, argument)| argument).collect()
}
