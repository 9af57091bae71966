//! Turns one `compare` command line into a `run` command line for each release, so that every flag of `run`
//! is declared, checked and obeyed in one place.

use std::ffi::{OsStr, OsString};

use clap::builder::Resettable::Reset;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use dryworld_agents::LLM;
use dryworld_audit::redacted;

use crate::command::agent::AgentOptions;
use crate::command::campaign::RunOptions;
use crate::command::options::GuardOptions;
use crate::exit::CliError;

/// Stands for each `--model` in a command.
const MODEL: &str = "{model}";
/// The flags of `run` that `compare` lacks, or has for itself.
const LEFT_OUT: [&str; 5] = ["inject", "trail", "export", "json", "junit"];
/// Flags that go only to the releases that have another.
const COMPANIONS: [(&str, &str); 5] = [
    ("warm", "command"),
    ("until_idle", "command"),
    ("system", "model"),
    ("url_body", "url"),
    ("stop_url", "url"),
];
/// Where `--help` starts to list the flags of `run`.
const AFTER_OWN_FLAGS: usize = 100;
const HELP: [(&str, &str); 8] = [
    ("agent", "A built-in agent, as one release (see `dryworld list agents`). Repeatable"),
    (
        "model",
        "A model, as one release: of the llm agent, or in place of {model} in your command. Repeatable",
    ),
    ("url", "An HTTP service, as one release. Repeatable"),
    ("command", "Your own agent, as one release: a program and its arguments"),
    ("warm", "Start each of your programs once, and give it each run as a line of JSON"),
    ("seed", "The first seed. Seed 0 draws no faults [default: 0, or a saved baseline's]"),
    ("max_cost", "Stop a release once it has spent this much on models, like '5.00 USD'"),
    ("max_tokens", "Stop a release once it has used this many tokens"),
];

fn parser() -> Command {
    Command::new("compare").no_binary_name(true).disable_help_flag(true)
}

/// The arguments of `command`, which may now stand in any company.
fn loosened(command: &Command) -> impl Iterator<Item = Arg> {
    command.get_arguments().map(|arg| arg.clone().requires(Reset).conflicts_with(Reset))
}

/// One flag as it was written, or one word of a list that has no flag.
#[derive(Clone)]
struct Word {
    id: String,
    long: Option<String>,
    value: Option<OsString>,
}

impl Word {
    fn flag(long: &str, value: Option<&OsStr>) -> Self {
        Self { id: long.to_owned(), long: Some(long.to_owned()), value: value.map(Into::into) }
    }

    /// What was written for the arguments of `command`, in order.
    fn all(command: &Command, matches: &ArgMatches) -> Vec<Self> {
        let mut words = Vec::new();
        for arg in command.get_arguments() {
            let id = arg.get_id().as_str();
            if matches.value_source(id) == Some(ValueSource::CommandLine) {
                let values = matches.get_raw(id).into_iter().flatten();
                words.extend(matches.indices_of(id).into_iter().flatten().zip(values).map(|(at, value)| {
                    let value = arg.get_action().takes_values().then(|| value.to_owned());
                    (at, Self { id: id.to_owned(), long: arg.get_long().map(str::to_owned), value })
                }));
            }
        }
        words.sort_by_key(|(at, _)| *at);
        words.into_iter().map(|(_, word)| word).collect()
    }

    fn text(&self) -> String {
        self.value.as_deref().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn written(&self) -> OsString {
        let equals = if self.value.is_some() { "=" } else { "" };
        let mut word =
            OsString::from(self.long.as_ref().map_or(String::new(), |long| format!("--{long}{equals}")));
        word.extend(self.value.as_deref());
        word
    }
}

/// A release that is still words.
#[derive(Clone)]
struct Draft {
    /// None if the user gave it none.
    name: Option<String>,
    model: Option<String>,
    words: Vec<Word>,
}

impl Draft {
    fn unnamed(words: Vec<Word>) -> Self {
        Self { name: None, model: None, words }
    }

    /// Reads `NAME=COMMAND` or `NAME=FLAGS`.
    fn named(text: &str) -> Result<Self, CliError> {
        let wrong = |why: &str| CliError::Usage(format!("--candidate '{}': {why}", redacted(text)));
        let form = "write it like 'v2=python3 agent.py' or 'v2=--agent careful'.";
        let (name, agent) = text.split_once('=').ok_or_else(|| wrong(form))?;
        let mut words = shlex::split(agent).ok_or_else(|| wrong("a quote is never closed."))?;
        if name.is_empty() || name.contains(char::is_whitespace) || words.is_empty() {
            return Err(wrong(form));
        } else if !words[0].starts_with('-') {
            let sets_variable = words[0].split_once('=').is_some_and(|(name, _)| !name.contains('/'));
            words.splice(..0, ["--"].into_iter().chain(sets_variable.then_some("env")).map(str::to_owned));
        }
        let own = parser().args(loosened(&AgentOptions::augment_args(GuardOptions::augment_args(parser()))));
        let cure =
            "A release takes the flags that name an agent, its model or its plan, and a command after `--`.";
        let matches = own
            .clone()
            .try_get_matches_from(words)
            .map_err(|error| wrong(&format!("{} {cure}", gist(&error))))?;
        Ok(Self { name: Some(name.to_owned()), model: None, words: Word::all(&own, &matches) })
    }

    fn has(&self, id: &str) -> bool {
        self.words.iter().any(|word| word.id == id)
    }

    fn is_llm(&self) -> bool {
        self.words.iter().any(|word| word.id == "agent" && word.text().eq_ignore_ascii_case(LLM))
    }

    fn wants_model(&self) -> bool {
        (self.is_llm() && !self.has("model"))
            || self.words.iter().any(|word| word.id == "command" && word.text().contains(MODEL))
    }

    fn with_model(&self, model: &Word) -> Self {
        let mut words = self.words.clone();
        for word in words.iter_mut().filter(|word| word.id == "command" && word.text().contains(MODEL)) {
            word.value = Some(word.text().replace(MODEL, &model.text()).into());
        }
        words.extend(self.is_llm().then(|| model.clone()));
        Self { name: self.name.clone(), model: Some(model.text()), words }
    }

    fn takes(&self, shared: &Word) -> bool {
        let companion = COMPANIONS.iter().find(|(id, _)| *id == shared.id);
        companion.is_none_or(|(_, needed)| self.has(needed)) && !(shared.id == "listen" && self.has("agent"))
    }

    /// Its own flags win over those that are `shared`.
    fn finish(self, shared: &[Word]) -> Result<(String, RunOptions), CliError> {
        let shared = shared.iter().filter(|word| self.takes(word) && !self.has(&word.id));
        let (command, flags): (Vec<&Word>, Vec<&Word>) = shared
            .chain(&self.words)
            .filter(|word| word.id != "fresh")
            .partition(|word| word.id == "command");
        // Runs that shared a model's answers would be one sample of it, and every interval too narrow.
        let words = flags.into_iter().map(Word::written).chain(["--fresh".into(), "--".into()]);
        let words = words.chain(command.into_iter().map(Word::written));
        let matches = RunOptions::augment_args(parser()).try_get_matches_from(words);
        let campaign =
            matches.and_then(|matches| RunOptions::from_arg_matches(&matches)).map_err(|error| {
                CliError::Usage(format!("{}: {}", self.name.as_deref().unwrap_or("a release"), gist(&error)))
            })?;
        let name = match (self.name, self.model) {
            (Some(name), Some(model)) => format!("{name}/{model}"),
            (Some(name), None) | (None, Some(name)) => name,
            (None, None) => {
                let label = campaign.label();
                let url = label.strip_prefix("--url ").and_then(|rest| rest.split(" --").next());
                redacted(url.unwrap_or(label.trim_start_matches("--warm -- ")))
            }
        };
        Ok((name, campaign))
    }
}

/// What clap objects to, on one line.
fn gist(error: &clap::Error) -> String {
    let text = error.to_string();
    let first = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    first.split_whitespace().collect::<Vec<_>>().join(" ") + "."
}

/// The scenarios, the releases, and the flags that they share.
pub(super) struct Candidates(Vec<Word>);

impl Candidates {
    /// Each release's name and campaign, in the order written.
    pub(super) fn releases(&self) -> Result<Vec<(String, RunOptions)>, CliError> {
        let (mut drafts, mut command, mut models, mut shared) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for word in self.0.iter().cloned() {
            match word.id.as_str() {
                "agent" | "url" => drafts.push(Draft::unnamed(vec![word])),
                "candidate" => drafts.push(Draft::named(&word.text())?),
                "command" => command.push(word),
                "model" => models.push(word),
                _ => shared.push(word),
            }
        }
        drafts.extend((!command.is_empty()).then(|| Draft::unnamed(command)));
        match (models.is_empty(), drafts.iter().any(Draft::wants_model)) {
            (true, true) => {
                return Err(CliError::usage(
                    "the llm agent, or {model} in a command, needs a model. Name one with --model.",
                ));
            }
            (false, false) if drafts.iter().all(|draft| draft.has("agent")) => {
                drafts.push(Draft::unnamed(vec![Word::flag("agent", Some(LLM.as_ref()))]));
            }
            (false, false) => {
                return Err(CliError::usage(
                    "--model would go unused. Put {model} in your command, like `-- python3 agent.py {model}`, or add --agent llm.",
                ));
            }
            _ if drafts.is_empty() => {
                return Err(CliError::usage(
                    "name the releases to compare, like `--agent careful --agent naive`, `--candidate 'old=python3 v1.py' --candidate 'new=python3 v2.py'` or `--model A --model B`.",
                ));
            }
            _ => {}
        }
        let each_model = |draft: Draft| match draft.wants_model() {
            true => models.iter().map(|model| draft.with_model(model)).collect(),
            false => vec![draft],
        };
        let drafts: Vec<Draft> = drafts.into_iter().flat_map(each_model).collect();
        if let Some(unused) = shared.iter().find(|word| !drafts.iter().any(|draft| draft.takes(word))) {
            let flag = unused.long.as_deref().unwrap_or_default();
            return Err(CliError::Usage(format!("--{flag} fits none of these releases. Drop it.")));
        }
        let releases: Vec<_> =
            drafts.into_iter().map(|draft| draft.finish(&shared)).collect::<Result<_, _>>()?;
        for (at, (name, _)) in releases.iter().enumerate() {
            if releases[..at].iter().any(|(other, _)| other == name) {
                return Err(CliError::Usage(format!(
                    "two releases are called `{name}`. Give one another name with --candidate NAME=COMMAND."
                )));
            }
        }
        Ok(releases)
    }
}

impl Args for Candidates {
    fn augment_args(command: Command) -> Command {
        let campaign = RunOptions::augment_args(parser());
        let adapt = |(at, arg): (usize, Arg)| {
            let arg = arg.display_order(AFTER_OWN_FLAGS + at);
            let help = HELP.iter().find(|(id, _)| arg.get_id() == id);
            let arg = help.into_iter().fold(arg, |arg, (_, help)| arg.help(help));
            match arg.get_id().as_str() {
                "agent" | "model" | "url" => arg.action(ArgAction::Append),
                "fresh" => arg.hide(true),
                _ => arg,
            }
        };
        let candidate = Arg::new("candidate")
            .long("candidate")
            .value_name("NAME=COMMAND")
            .action(ArgAction::Append)
            .help_heading("The agent")
            .help("A release to compare, under a name: a command, like 'v2=python3 v2.py', or flags, like 'v2=--warm -- python3 v2.py'. Repeatable");
        let kept = loosened(&campaign).filter(|arg| !LEFT_OUT.contains(&arg.get_id().as_str()));
        command.arg(candidate).args(kept.enumerate().map(adapt))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Candidates {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(Word::all(&Self::augment_args(parser()), matches)))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|lineup| *self = lineup)
    }
}
