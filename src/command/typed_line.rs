//! Writes this process's command line as text for the store, so that a report can say which command gave a result.

use std::ffi::OsString;

use clap::CommandFactory;
use dryworld_report::shell::shell_quoted;

use super::Cli;
use super::command_text::Argument;

/// The flags whose values are shown. Any other value may hold a secret, as a URL, a header or a guard's command can.
const FLAGS_WITH_PLAIN_VALUES: [&str; 17] = [
    "agent", "baseline", "faults", "forms", "inject", "jobs", "linger", "model", "out", "plan", "require",
    "runs", "schedule", "seed", "shard", "time", "timeout",
];
const LEFT_OUT: &str = "…";

/// The command as it was typed, such as `dryworld run pay-invoice --runs 5 --url …`. It is for reading, not for running.
pub(super) fn typed_line() -> String {
    describe(&std::env::args_os().skip(1).collect::<Vec<_>>())
}

fn describe(arguments: &[OsString]) -> String {
    let own_count = arguments.iter().position(|argument| argument == "--").unwrap_or(arguments.len());
    let (own, agent_command) = arguments.split_at(own_count);
    let cli = Cli::command();
    let subcommand = own.iter().find_map(|word| cli.find_subcommand(word));
    let is_hidden = |flag: &str| !FLAGS_WITH_PLAIN_VALUES.contains(&flag);
    let is_switch = |flag: &str| {
        let mut known =
            cli.get_arguments().chain(subcommand.into_iter().flat_map(clap::Command::get_arguments));
        known.any(|known| known.get_long() == Some(flag) && !known.get_action().takes_values())
    };

    let mut words = vec!["dryworld".to_owned()];
    let mut hides_next = false;
    for word in own.iter().map(|word| word.to_string_lossy()) {
        if std::mem::take(&mut hides_next) {
            words.push(LEFT_OUT.to_owned());
            continue;
        }
        let flag = word.strip_prefix("--");
        match flag.and_then(|flag| flag.split_once('=')) {
            Some((flag, _)) if is_hidden(flag) => words.push(format!("--{flag}={LEFT_OUT}")),
            Some(_) => words.push(word.into_owned()),
            None => {
                hides_next = flag.is_some_and(|flag| is_hidden(flag) && !is_switch(flag));
                words.push(readable(&word));
            }
        }
    }
    words
        .extend(Argument::of_command(agent_command).iter().map(|word| readable(&word.with_secrets_hidden())));
    words.join(" ")
}

/// `word`, in quotes only if it would not be read as one word.
fn readable(word: &str) -> String {
    if word.is_empty() || word.contains(char::is_whitespace) { shell_quoted(word) } else { word.to_owned() }
}
