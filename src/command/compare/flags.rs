//! Derives the flags of `compare` from those of `run`, so that each is declared, and obeyed, in one place.
//!
//! `compare` takes flags that contradict each other, like `--agent` and `--url`, because they are for different releases.
//! So its parser drops clap's rules about which flags go together, and [`check_combination`] applies them to each release.

use clap::builder::Resettable::Reset;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command};

use crate::command::agent::{AgentOptions, REQUIRED_FLAGS};
use crate::command::options::GuardOptions;
use crate::command::run_options::RunOptions;

/// The flags of `run` that `compare` lacks, or declares for itself.
const LEFT_OUT: [&str; 5] = ["inject", "trail", "export", "json", "junit"];
/// The position in `--help` of the first flag of `run`, which puts those after the flags of `compare` itself.
const FIRST_DISPLAY_ORDER: usize = 100;
/// The help of the flags that mean something else in `compare` than in `run`.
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

fn empty_parser() -> Command {
    Command::new("compare").no_binary_name(true).disable_help_flag(true)
}

/// The arguments of `command`, without the rules about which of them require or exclude others.
fn args_without_rules(command: &Command) -> impl Iterator<Item = Arg> {
    command.get_arguments().map(|arg| arg.clone().requires(Reset).conflicts_with(Reset))
}

/// Adds `--candidate` and the flags of `run` to the `compare` command.
pub(super) fn add_release_flags(command: Command) -> Command {
    let candidate = Arg::new("candidate")
        .long("candidate")
        .value_name("NAME=COMMAND")
        .action(ArgAction::Append)
        .help_heading("The agent")
        .help("A release to compare, under a name: a command, like 'v2=python3 v2.py', or flags, like 'v2=--warm -- python3 v2.py'. Repeatable");
    let mut command = command.arg(candidate);
    let run = RunOptions::augment_args(empty_parser());
    let kept = args_without_rules(&run).filter(|arg| !LEFT_OUT.contains(&arg.get_id().as_str()));
    for (index, arg) in kept.enumerate() {
        let mut arg = arg.display_order(FIRST_DISPLAY_ORDER + index);
        if let Some((_, help)) = HELP.iter().find(|(id, _)| arg.get_id() == id) {
            arg = arg.help(help);
        }
        command = command.arg(match arg.get_id().as_str() {
            "agent" | "model" | "url" => arg.action(ArgAction::Append),
            // A comparison always asks the model afresh.
            "fresh" => arg.hide(true),
            _ => arg,
        });
    }
    command
}

/// The parser of what follows `NAME=` in a `--candidate`: the flags of an agent, its model and its guard.
pub(super) fn candidate_parser() -> Command {
    let strict = AgentOptions::augment_args(GuardOptions::augment_args(empty_parser()));
    empty_parser().args(args_without_rules(&strict))
}

/// The ids of the arguments that the user wrote, in the order in which they first appear.
pub(super) fn given_ids(matches: &ArgMatches) -> Vec<String> {
    let given =
        matches.ids().filter(|id| matches.value_source(id.as_str()) == Some(ValueSource::CommandLine));
    let mut ids: Vec<String> = given.map(ToString::to_string).collect();
    ids.sort_by_key(|id| matches.index_of(id));
    ids
}

/// The message of a clap error, on one line and without its usage text.
pub(super) fn one_line(error: &clap::Error) -> String {
    let text = error.to_string();
    let message = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    message.split_whitespace().collect::<Vec<_>>().join(" ") + "."
}

/// Why the flags of one release cannot be used together. The wording is clap's, as `run` would give it.
#[derive(Debug, thiserror::Error)]
pub(super) enum CombinationError {
    #[error("the argument '{0}' cannot be used with '{1}'.")]
    Conflict(String, String),
    #[error("the argument '{}' cannot be used with: {}.", .0, .1.join(" "))]
    Conflicts(String, Vec<String>),
    #[error("the following required arguments were not provided: {}.", .0.join(" "))]
    Missing(Vec<String>),
}

/// Checks that `run` would accept together the arguments with the ids `given`.
pub(super) fn check_combination(given: &[String]) -> Result<(), CombinationError> {
    let mut run = RunOptions::augment_args(empty_parser());
    // An argument can be displayed only once its command is built.
    run.build();
    let find = |id: &str| run.get_arguments().find(|arg| arg.get_id() == id);
    let given: Vec<&Arg> = given.iter().filter_map(|id| find(id)).collect();
    let given_that_conflict_with = |arg: &Arg| {
        let conflicts = |other: &Arg| {
            run.get_arg_conflicts_with(arg).contains(&other)
                || run.get_arg_conflicts_with(other).contains(&arg)
        };
        given.iter().filter(|other| conflicts(other)).map(ToString::to_string).collect::<Vec<_>>()
    };

    for arg in &given {
        match given_that_conflict_with(arg).as_slice() {
            [] => {}
            [other] => return Err(CombinationError::Conflict(arg.to_string(), other.clone())),
            others => return Err(CombinationError::Conflicts(arg.to_string(), others.to_vec())),
        }
    }

    let mut missing: Vec<&Arg> = Vec::new();
    for arg in &given {
        for required in requirements(arg.get_id().as_str()).into_iter().filter_map(find) {
            if !given.contains(&required) && !missing.contains(&required) {
                missing.push(required);
            }
        }
    }
    // Like clap, do not insist on a flag that would conflict with one that was given.
    if missing.iter().any(|required| given_that_conflict_with(required).is_empty()) {
        return Err(CombinationError::Missing(missing.iter().map(ToString::to_string).collect()));
    }
    Ok(())
}

/// The ids of the flags that the flag `id` requires, directly or through another. The most basic is first.
fn requirements(id: &str) -> Vec<&'static str> {
    let mut all = Vec::new();
    let mut last = id;
    // Two flags may require each other.
    while let Some((_, required)) =
        REQUIRED_FLAGS.iter().find(|(flag, required)| *flag == last && *required != id)
    {
        all.insert(0, *required);
        last = required;
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This also holds [`REQUIRED_FLAGS`] to the `requires` attributes of the flags.
    #[test]
    fn the_flags_of_a_release_are_refused_exactly_when_run_refuses_them() {
        let flags = [
            "--agent=careful",
            "--model=m",
            "--system=f",
            "--warm",
            "--preload",
            "--until-idle=1",
            "--url=http://127.0.0.1:1/",
            "--url-body=\"{task}\"",
            "--stop-url=http://127.0.0.1:1/",
            "--listen=http://127.0.0.1:1/a-token-for-this-test",
            "-- true",
        ];
        for chosen in 0..1 << flags.len() {
            let is_chosen = |index: &usize| chosen & (1 << index) != 0;
            let words: Vec<&str> =
                (0..flags.len()).filter(is_chosen).flat_map(|index| flags[index].split(' ')).collect();
            if words.len() > 4 {
                continue;
            }
            let expected = AgentOptions::augment_args(empty_parser()).try_get_matches_from(&words).err();
            let found = check_combination(&given_ids(&candidate_parser().get_matches_from(&words))).err();
            assert_eq!(found.map(|error| error.to_string()), expected.as_ref().map(one_line), "{words:?}");
        }
    }
}
