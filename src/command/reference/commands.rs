//! Every command and flag, from clap's tree.

use clap::builder::StyledStr;
use clap::{Arg, ArgAction, Command, CommandFactory};

use super::markdown::{code, codes, link, sentences, table, text};

/// A flag that this many commands have, in the same words, is described once.
const SHARED_BY: usize = 3;
const NO_HEADING: &str = "Other shared flags";

struct FlagDoc {
    name: String,
    usage: String,
    meaning: String,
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
        let help = plain(arg.get_long_help().or(arg.get_help()));
        let (help, said_default) = help.split_once(" [default: ").unwrap_or((&help, ""));
        let (mut default, mut choices) = (text(&said_default.replacen(']', "", 1)), String::new());
        if takes_value {
            default += &codes(arg.get_default_values().iter().map(|value| value.to_string_lossy()));
            let values = arg.get_possible_values();
            choices = codes(values.iter().filter(|value| !value.is_hide_set()).map(|value| value.get_name()));
        }
        let led = |lead: &str, rest: String| if rest.is_empty() { rest } else { format!("{lead} {rest}") };
        let global = if arg.is_global_set() { "Its subcommands take it too" } else { "" };
        let meaning =
            sentences([text(help), led("One of", choices), led("Default:", default), global.to_owned()]);
        Self { name, usage, meaning, heading: arg.get_help_heading().unwrap_or(NO_HEADING).to_owned() }
    }

    fn has_same_wording(&self, other: &Self) -> bool {
        self.usage == other.usage && self.meaning == other.meaning
    }

    fn row(&self) -> [String; 2] {
        [code(&self.usage), self.meaning.clone()]
    }
}

struct CommandDoc {
    name: String,
    about: String,
    usage: String,
    flags: Vec<FlagDoc>,
}

fn plain(styled: Option<&StyledStr>) -> String {
    styled.map(ToString::to_string).unwrap_or_default()
}

/// The commands under `parent`, each followed by its own.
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
            let about = sentences([text(&plain(command.get_long_about().or(command.get_about())))]);
            all.push(CommandDoc { name, about, usage, flags: args.into_iter().map(FlagDoc::new).collect() });
        }
        all.extend(inner);
    }
    all
}

/// The commonest wording of each flag that enough commands share, by heading.
fn shared(entries: &[CommandDoc]) -> Vec<Vec<&FlagDoc>> {
    let all = || entries.iter().flat_map(|entry| &entry.flags);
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

fn section(entry: &CommandDoc, shared: &[Vec<&FlagDoc>]) -> String {
    let own =
        entry.flags.iter().filter(|flag| !shared.iter().flatten().any(|other| other.has_same_wording(flag)));
    let mut out = format!("## {}\n\n{}\n\n{}\n\n", entry.name, code(&entry.usage), entry.about);
    out += &table(["Argument", "Meaning"], own.map(FlagDoc::row));
    let mut also = Vec::new();
    for group in shared {
        let heading = &group[0].heading;
        let taken: Vec<_> = group
            .iter()
            .filter(|flag| entry.flags.iter().any(|other| other.has_same_wording(flag)))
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
    // A heading of the command's own changes what the flags under it mean.
    for flags in entry.flags.chunk_by(|one, next| one.heading == next.heading) {
        if shared.iter().all(|group| group[0].heading != flags[0].heading) {
            let names = codes(flags.iter().map(|flag| &flag.name));
            out += &format!("{}: {names}.\n\n", text(&flags[0].heading));
        }
    }
    out
}

pub(super) fn page() -> String {
    let mut root = crate::command::Command::command();
    // Until it is built, an argument does not know its action or its default.
    root.build();
    let entries = command_docs(&root, "");
    let shared = shared(&entries);
    let mut out =
        "Every command takes `--help`. [Commands](../commands.md) has the exit codes and the JSON.\n\n"
            .to_owned();
    let overview = entries.iter().map(|entry| [link(&code(&entry.name), &entry.name), entry.about.clone()]);
    out += &table(["Command", "Job"], overview);
    out.extend(entries.iter().map(|entry| section(entry, &shared)));
    out += "## Shared flags\n\n";
    for group in &shared {
        out += &format!("### {}\n\n", group[0].heading);
        out += &table(["Flag", "Meaning"], group.iter().map(|flag| flag.row()));
    }
    out
}
