//! The reference page of every command and flag, generated from clap's tree of commands.

use clap::builder::StyledStr;
use clap::{Arg, ArgAction, Command, CommandFactory};

use super::markdown::{code, codes, link, sentences, table, text};

/// A flag that this many commands have, in the same words, is described once.
const SHARED_BY: usize = 3;
const NO_HEADING: &str = "Other shared flags";

/// The documentation of one flag or positional argument.
struct FlagDoc {
    /// Such as `--out`.
    name: String,
    /// Such as `--out DIR`.
    usage: String,
    /// Its help, choices and default, in Markdown.
    meaning: String,
    /// The heading that `--help` lists it under.
    heading: String,
}

impl FlagDoc {
    fn new(arg: &Arg) -> Self {
        let takes_value = arg.get_action().takes_values();
        let repeats = matches!(arg.get_action(), ArgAction::Append);
        let value = arg
            .get_value_names()
            .map_or_else(|| arg.get_id().as_str().to_uppercase(), |names| names.join(" "));
        let (name, usage) = match arg.get_long() {
            Some(long) if takes_value => (format!("--{long}"), format!("--{long} {value}")),
            Some(long) => (format!("--{long}"), format!("--{long}")),
            None => {
                let dashes = if arg.is_last_set() { "-- " } else { "" };
                let usage = format!("{dashes}{value}{}", if repeats { "..." } else { "" });
                (usage.clone(), usage)
            }
        };
        let help = unstyled(arg.get_long_help().or(arg.get_help()));
        let (help, default_in_help) = help.split_once(" [default: ").unwrap_or((&help, ""));
        let (mut default, mut choices) = (text(&default_in_help.replacen(']', "", 1)), String::new());
        if takes_value {
            default += &codes(arg.get_default_values().iter().map(|value| value.to_string_lossy()));
            let values = arg.get_possible_values();
            choices = codes(values.iter().filter(|value| !value.is_hide_set()).map(|value| value.get_name()));
        }
        let prefixed =
            |prefix: &str, rest: String| if rest.is_empty() { rest } else { format!("{prefix} {rest}") };
        let global = if arg.is_global_set() { "Its subcommands take it too" } else { "" };
        let meaning = sentences([
            text(help),
            prefixed("One of", choices),
            prefixed("Default:", default),
            global.to_owned(),
        ]);
        Self { name, usage, meaning, heading: arg.get_help_heading().unwrap_or(NO_HEADING).to_owned() }
    }

    fn has_same_wording(&self, other: &Self) -> bool {
        self.usage == other.usage && self.meaning == other.meaning
    }

    fn row(&self) -> [String; 2] {
        [code(&self.usage), self.meaning.clone()]
    }
}

/// The documentation of one command that can be run.
struct CommandDoc {
    name: String,
    about: String,
    usage: String,
    flags: Vec<FlagDoc>,
}

fn unstyled(styled: Option<&StyledStr>) -> String {
    styled.map(ToString::to_string).unwrap_or_default()
}

/// The subcommands of `parent`, each followed by its own subcommands. `prefix` goes before their names.
fn command_docs(parent: &Command, prefix: &str) -> Vec<CommandDoc> {
    let mut all = Vec::new();
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let name = format!("{prefix}{}", command.get_name());
        if command.get_name() == "help" {
            continue;
        }
        let mut args: Vec<&Arg> =
            command.get_arguments().filter(|arg| !arg.is_hide_set() && arg.get_id() != "help").collect();
        args.retain(|arg| prefix.is_empty() || !arg.is_global_set());
        args.sort_by_key(|arg| (arg.is_last_set(), !arg.is_positional()));
        let mut usage = format!("dryworld {name}");
        for arg in args.iter().filter(|arg| arg.is_positional() || arg.is_required_set()) {
            let (open, close) = if arg.is_required_set() { ("", "") } else { ("[", "]") };
            usage += &format!(" {open}{}{close}", FlagDoc::new(arg).usage);
        }
        let inner = command_docs(command, &format!("{name} "));
        if !command.is_subcommand_required_set() {
            let about = sentences([text(&unstyled(command.get_long_about().or(command.get_about())))]);
            all.push(CommandDoc { name, about, usage, flags: args.into_iter().map(FlagDoc::new).collect() });
        }
        all.extend(inner);
    }
    all
}

/// The flags that are described once for all commands, grouped by heading. Where commands word a flag
/// differently, only the commonest wording is shared.
fn shared_flags(commands: &[CommandDoc]) -> Vec<Vec<&FlagDoc>> {
    let all = || commands.iter().flat_map(|command| &command.flags);
    let uses = |flag: &FlagDoc| all().filter(|other| other.has_same_wording(flag)).count();
    let mut groups: Vec<Vec<&FlagDoc>> = Vec::new();
    for flag in all().filter(|flag| flag.name.starts_with("--") && uses(flag) >= SHARED_BY) {
        let listed = groups.iter().flatten().any(|other| other.name == flag.name);
        if listed || all().any(|other| other.name == flag.name && uses(other) > uses(flag)) {
            continue;
        }
        match groups.iter_mut().find(|group| group[0].heading == flag.heading) {
            Some(group) => group.push(flag),
            None => groups.push(vec![flag]),
        }
    }
    groups.sort_by_key(|group| group[0].heading == NO_HEADING);
    groups
}

/// The section of one command: its own flags in a table, and links to the shared flags that it takes.
fn section(command: &CommandDoc, shared: &[Vec<&FlagDoc>]) -> String {
    let own = command
        .flags
        .iter()
        .filter(|flag| !shared.iter().flatten().any(|other| other.has_same_wording(flag)));
    let mut out = format!("## {}\n\n{}\n\n{}\n\n", command.name, code(&command.usage), command.about);
    out += &table(["Argument", "Meaning"], own.map(FlagDoc::row));
    let mut also = Vec::new();
    for group in shared {
        let heading = &group[0].heading;
        let taken: Vec<_> = group
            .iter()
            .filter(|flag| command.flags.iter().any(|other| other.has_same_wording(flag)))
            .collect();
        if taken.len() == group.len() {
            also.push(format!("every flag under {}", link(heading, heading)));
        } else if !taken.is_empty() {
            also.push(link(&codes(taken.iter().map(|flag| &flag.name)), heading));
        }
    }
    if !also.is_empty() {
        out += &format!("Also {}.\n\n", also.join("; "));
    }
    // A heading that only this command has changes what the flags under it mean, so it is shown.
    for flags in command.flags.chunk_by(|one, next| one.heading == next.heading) {
        if shared.iter().all(|group| group[0].heading != flags[0].heading) {
            let names = codes(flags.iter().map(|flag| &flag.name));
            out += &format!("{}: {names}.\n\n", text(&flags[0].heading));
        }
    }
    out
}

pub(super) fn page() -> String {
    let mut root = crate::command::Cli::command();
    // Until it is built, an argument does not know its action or its default.
    root.build();
    let commands = command_docs(&root, "");
    let shared = shared_flags(&commands);
    let mut out =
        "`-h` shows the flags of a command that most people need, and `--help` shows them all. [Commands](../commands.md) has the exit codes and the JSON.\n\n"
            .to_owned();
    let overview =
        commands.iter().map(|command| [link(&code(&command.name), &command.name), command.about.clone()]);
    out += &table(["Command", "Job"], overview);
    out.extend(commands.iter().map(|command| section(command, &shared)));
    out += "## Shared flags\n\n";
    for group in &shared {
        out += &format!("### {}\n\n", group[0].heading);
        out += &table(["Flag", "Meaning"], group.iter().map(|flag| flag.row()));
    }
    out
}
