//! `dryworld init`: writes the files of a new project, for an example agent or the user's own.

mod files;
mod node;
mod own_agent;
mod package_json;
mod project_file;
mod summary;
mod templates;

use dryworld_harness::{HarnessError, check_isolation};
use dryworld_report::shell::own_command;
use dryworld_report::terminal::{print_text, table, warn};

use super::agent::AgentOptions;
use super::isolation::ISOLATION_HELP;
use crate::exit::{CliError, Exit};
use crate::project;
use files::NewFiles;
use node::NodeProject;
use templates::Template;

/// The ids of the agent's flags that `init` refuses, or has no need of.
pub(super) const UNUSED_FLAGS: &[&str] = &[
    "agent",
    "model",
    "system",
    "warm",
    "listen",
    "isolate",
    "fresh",
    "mask",
    "local_tool",
    "wraps",
    "price",
    "max_cost",
];

#[derive(clap::Args)]
#[command(after_help = "\
With a COMMAND, it runs your agent in isolation, and drafts a scenario from what that tries to do.
Without one, it writes an example agent and its scenario.

Example:  dryworld init --task 'Refund order 1042.' -- python3 agent.py")]
pub(super) struct Args {
    /// What your agent is asked to do. It gets this on standard input
    #[arg(long, value_name = "TEXT", requires = "command")]
    task: Option<String>,
    /// Keep the personal details in the task, as for an agent that looks them up in its own files
    #[arg(long, requires = "task")]
    keep_personal: bool,
    #[command(flatten)]
    agent: AgentOptions,
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        let agent = &self.agent;
        if agent.is_built_in() || agent.warm || agent.listen.is_some() || agent.models.has_flags_for_runs() {
            return Err(CliError::usage(
                "one of these flags is not for `init`, which takes those that `dryworld init --help` lists. Give it to `dryworld run` afterwards.",
            ));
        }
        if !agent.command.is_empty() {
            return self.start_with_own_agent();
        }
        if !project_file::settings(agent).is_empty() {
            return Err(CliError::usage(
                "these flags describe your own agent, which `init` must start itself. Add its command after `--`.",
            ));
        }
        start_with_example()
    }
}

fn start_with_example() -> Result<Exit, CliError> {
    // This comes first, so that nothing is written beside a package.json that cannot be read.
    let node = NodeProject::in_current_folder()?;
    let isolation = std::env::current_exe().map_err(HarnessError::from).and_then(|own| check_isolation(&own));
    let templates = if node.is_some() { templates::NODE } else { templates::PYTHON };
    let mut files = NewFiles::default();
    let mut written = write_example(templates, isolation.is_ok(), &mut files);
    if let (Ok(()), Some(node)) = (&written, &node) {
        written = node.save().map(|row| files.rows.push(row));
    }
    print_text(&table("  ", &files.rows));
    written?;
    if let Err(error) = isolation {
        warn("note", &format!("`isolate` is switched off in {}, because {error}", project::FILE));
        eprint!("{ISOLATION_HELP}");
    }
    let next = node.map_or_else(|| format!("{} run", own_command()), |node| node.next_command());
    print_text(&format!("\nNext: {next}\n"));
    Ok(Exit::Passed)
}

/// Writes the schemas and the templates, until one cannot be written.
fn write_example(templates: &[Template], can_isolate: bool, files: &mut NewFiles) -> Result<(), CliError> {
    files.write_schemas()?;
    for Template { path, purpose, text } in templates {
        if can_isolate {
            files.write(path, purpose, text)?;
        } else {
            files.write(path, purpose, &text.replace("  isolate: true", "  # isolate: true"))?;
        }
    }
    Ok(())
}
