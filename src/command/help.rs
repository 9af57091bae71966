//! What `-h` shows: the commands grouped by job, and for each command the few flags that most people need.
//! `--help` shows every flag.

use std::fmt::Write;

use clap::builder::StyledStr;
use clap::{Command, CommandFactory};

use super::Cli;

/// Every command that is not hidden, under the job that it serves.
const GROUPS: [(&str, &[&str]); 6] = [
    ("Set up", &["init", "draft", "record"]),
    ("Find failures", &["run", "fuzz"]),
    ("Understand and fix a failure", &["show", "report", "replay", "list"]),
    ("Test a release", &["compare", "check", "verify", "marks"]),
    ("Enforce a plan in production", &["guard", "keygen"]),
    ("Other", &["serve", "mcp", "merge", "prune", "schema", "completions"]),
];

/// The short help of a command that has many flags.
struct ShortHelp {
    /// The command's name, after its parent's if it has one.
    command: &'static str,
    /// The flags that `-h` shows. It always shows the positional arguments.
    flags: &'static [&'static str],
    /// Arguments that follow the command's name. Empty if the command declares examples of its own.
    examples: &'static [&'static str],
}

const SHORT_HELP: [ShortHelp; 12] = [
    ShortHelp { command: "init", flags: &["task", "upstream", "url", "until-idle"], examples: &[] },
    ShortHelp {
        command: "run",
        flags: &["runs", "seed", "inject", "agent", "isolate", "json"],
        examples: &[
            "refund.yaml --isolate -- python3 agent.py",
            "pay-invoice --agent naive --inject lost-reply@payments_send",
        ],
    },
    ShortHelp {
        command: "fuzz",
        flags: &["runs", "time", "fail-fast", "agent", "isolate", "json"],
        examples: &["refund.yaml --time 5m --isolate -- python3 agent.py"],
    },
    ShortHelp {
        command: "replay",
        flags: &["project", "update", "agent", "isolate", "json"],
        examples: &[".dryworld/failures -- python3 agent.py"],
    },
    ShortHelp {
        command: "compare",
        flags: &["candidate", "baseline", "save", "runs", "agent", "model", "isolate", "json"],
        examples: &[],
    },
    ShortHelp {
        command: "record",
        flags: &["server", "task", "forward-writes", "reads", "backend"],
        examples: &[],
    },
    ShortHelp { command: "serve", flags: &["port", "seed", "inject"], examples: &["pay-invoice --seed 9"] },
    ShortHelp {
        command: "verify",
        flags: &["head", "key", "json"],
        examples: &[".dryworld/evidence/sandbox --key owner.key.pub"],
    },
    ShortHelp {
        command: "guard",
        flags: &["plan", "identity", "workload", "listen", "models", "state"],
        examples: &[],
    },
    ShortHelp {
        command: "check sandbox",
        flags: &["plan", "guard", "starter", "sign", "json"],
        examples: &["--plan plan.yaml"],
    },
    ShortHelp {
        command: "check assay",
        flags: &["release", "draft", "only", "estimate", "agent", "isolate", "grader", "json"],
        examples: &["--release release.yaml --isolate -- python3 agent.py"],
    },
    ShortHelp {
        command: "check air",
        flags: &["release", "only", "plan", "agent", "isolate", "json"],
        examples: &["--agent careful"],
    },
];

const GETTING_STARTED: &str = "\
Test your own agent:   dryworld init -- python3 agent.py
See an example:        dryworld run pay-invoice --agent careful+new-key-on-retry
A command's flags:     dryworld run -h, or --help for all of them

Exit codes: 0 everything held; 1 something was violated; 2 bad usage or input; 3 could not judge.";

/// The parser of the command line, with its help arranged for a newcomer.
pub(super) fn command() -> Command {
    let root = Cli::command();
    let template = format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{}\n{{options}}{{after-help}}",
        grouped_commands(&root).ansi()
    );
    root.help_template(template).after_help(GETTING_STARTED).mut_subcommands(|command| shorten(command, ""))
}

/// The list of commands under the headings of [`GROUPS`], and then the heading of the options.
fn grouped_commands(root: &Command) -> StyledStr {
    let (heading, literal) = (root.get_styles().get_header(), root.get_styles().get_literal());
    let mut list = StyledStr::new();
    for (job, names) in GROUPS {
        let _ = writeln!(list, "{heading}{job}:{heading:#}");
        for command in names.iter().filter_map(|name| root.find_subcommand(name)) {
            let about = command.get_about().cloned().unwrap_or_default();
            let _ = writeln!(list, "  {literal}{:<12}{literal:#} {about}", command.get_name());
        }
        list.push_str("\n");
    }
    let _ = write!(list, "{heading}Options:{heading:#}");
    list
}

/// Applies [`SHORT_HELP`] to `command` and its subcommands. `prefix` is the name of its parent and a space.
fn shorten(command: Command, prefix: &str) -> Command {
    let name = format!("{prefix}{}", command.get_name());
    let command = command.mut_subcommands(|inner| shorten(inner, &format!("{name} ")));
    let Some(short) = SHORT_HELP.iter().find(|short| short.command == name) else {
        return command;
    };
    let command = command.mut_args(|arg| {
        let is_rare = arg.get_long().is_some_and(|flag| !short.flags.contains(&flag));
        arg.hide_short_help(is_rare)
    });
    if short.examples.is_empty() {
        return command;
    }
    let examples: Vec<String> =
        short.examples.iter().map(|rest| format!("  dryworld {name} {rest}")).collect();
    command.after_help(format!("For example:\n{}", examples.join("\n")))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAX_SHORT_HELP_FLAGS: usize = 10;

    /// Each command that users see, under its full name.
    fn all_commands(parent: &Command, prefix: &str) -> Vec<(String, Command)> {
        let mut all = Vec::new();
        for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
            let name = format!("{prefix}{}", command.get_name());
            all.extend(all_commands(command, &format!("{name} ")));
            all.push((name, command.clone()));
        }
        all
    }

    #[test]
    fn every_command_is_in_exactly_one_group() {
        let mut grouped: Vec<&str> = GROUPS.iter().flat_map(|(_, names)| names.iter().copied()).collect();
        let root = command();
        let mut shown: Vec<&str> =
            root.get_subcommands().filter(|command| !command.is_hide_set()).map(Command::get_name).collect();
        grouped.sort_unstable();
        shown.sort_unstable();
        assert_eq!(grouped, shown);
    }

    #[test]
    fn short_help_has_few_flags_and_long_help_has_them_all() {
        for (name, mut command) in all_commands(&command(), "") {
            let flags: Vec<String> = command
                .get_arguments()
                .filter(|arg| !arg.is_hide_set())
                .filter_map(|arg| arg.get_long().map(|flag| format!("      --{flag}")))
                .collect();
            let (short, long) = (command.render_help().to_string(), command.render_long_help().to_string());
            let in_short_help = flags
                .iter()
                .filter(|flag| short.contains(&format!("{flag} ")) || short.contains(&format!("{flag}\n")));
            assert!(in_short_help.count() <= MAX_SHORT_HELP_FLAGS, "add `{name}` to SHORT_HELP:\n{short}");
            assert!(flags.iter().all(|flag| long.contains(flag)), "{long}");
        }
    }

    #[test]
    fn short_help_names_real_flags_and_its_examples_parse() {
        let commands = all_commands(&command(), "");
        for short in SHORT_HELP {
            let (_, described) = commands.iter().find(|(name, _)| name == short.command).unwrap();
            for flag in short.flags {
                let exists = described.get_arguments().any(|arg| arg.get_long() == Some(flag));
                assert!(exists, "`{}` has no --{flag}", short.command);
            }
            for example in short.examples {
                let line = format!("dryworld {} {example}", short.command);
                command()
                    .try_get_matches_from(line.split(' '))
                    .unwrap_or_else(|error| panic!("{line}: {error}"));
            }
        }
    }
}
