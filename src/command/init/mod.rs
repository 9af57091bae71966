//! `dryworld init`: writes the files of a new project.

mod node;
mod package_json;
mod templates;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use clap::ValueEnum;
use dryworld_harness::{HarnessError, check_isolation};
use dryworld_report::shell::own_command;
use dryworld_report::terminal::{print_text, row, table, warn};

use super::isolation::ISOLATION_HELP;
use crate::exit::{CliError, Exit};
use crate::project;
use crate::schema::Format;
use node::NodeProject;
use templates::Template;

pub(super) fn execute() -> Result<Exit, CliError> {
    // This comes first, so that nothing is written beside a package.json that cannot be read.
    let node = NodeProject::in_current_folder()?;
    let isolation = std::env::current_exe().map_err(HarnessError::from).and_then(|own| check_isolation(&own));
    let templates = if node.is_some() { templates::NODE } else { templates::PYTHON };
    let mut rows = Vec::new();
    let mut written = write_files(templates, isolation.is_ok(), &mut rows);
    if let (Ok(()), Some(node)) = (&written, &node) {
        written = node.save().map(|row| rows.push(row));
    }
    print_text(&table("  ", &rows));
    written?;
    if let Err(error) = isolation {
        warn("note", &format!("`isolate` is switched off in {}, because {error}", project::FILE));
        eprint!("{ISOLATION_HELP}");
    }
    let next = node.map_or_else(|| format!("{} run", own_command()), |node| node.next_command());
    print_text(&format!("\nNext: {next}\n"));
    Ok(Exit::Passed)
}

/// Writes the schemas and the templates, and adds a row to `rows` for each, until one cannot be written.
fn write_files(
    templates: &[Template],
    can_isolate: bool,
    rows: &mut Vec<Vec<String>>,
) -> Result<(), CliError> {
    let mut write = |path: &str, purpose: &str, text: &str| -> Result<(), CliError> {
        let is_new = create(Path::new(path), text).map_err(|error| cannot_write(path, &error))?;
        rows.push(if is_new {
            row(["wrote", path, purpose])
        } else {
            row(["kept", path, "it was already there"])
        });
        Ok(())
    };
    for format in Format::value_variants() {
        write(&format!("schemas/{}", format.file_name()), "for your editor", &format.schema())?;
    }
    for Template { path, purpose, text } in templates {
        if can_isolate {
            write(path, purpose, text)?;
        } else {
            write(path, purpose, &text.replace("  isolate: true", "  # isolate: true"))?;
        }
    }
    Ok(())
}

fn cannot_write(path: &str, error: &io::Error) -> CliError {
    CliError::Usage(format!(
        "cannot write {path}: {error}. Check that path and its permissions, and run `dryworld init` again."
    ))
}

/// Creates the file and returns true. Returns false if anything at all has that path, even a broken link.
fn create(path: &Path, text: &str) -> io::Result<bool> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = match File::create_new(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
        created => created?,
    };
    // Half a file would be kept by the next attempt.
    file.write_all(text.as_bytes()).map(|()| true).inspect_err(|_| drop(fs::remove_file(path)))
}
