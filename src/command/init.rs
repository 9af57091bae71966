//! `dryworld init`: writes the files of a new project.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use clap::ValueEnum;
use dryworld_harness::{HarnessError, check_isolation};

use super::isolation::ISOLATION_HELP;
use crate::exit::{CliError, Exit};
use crate::project;
use crate::schema::Format;
use dryworld_report::terminal::{print_text, row, table, warn};

/// A file that `init` writes.
struct Template {
    path: &'static str,
    /// What it is for, as `init` prints it.
    purpose: &'static str,
    text: &'static str,
}

/// The project file is last, so that it never names a file that could not be written.
const TEMPLATES: [Template; 5] = [
    Template {
        path: "scenarios/pay-supplier.yaml",
        purpose: "a task, its world, and what should come of it",
        text: include_str!("../../templates/scenario.yaml"),
    },
    Template {
        path: "example_agent.py",
        purpose: "an agent with one bug",
        text: include_str!("../../templates/example_agent.py"),
    },
    Template {
        path: "plan.yaml",
        purpose: "the bounds that the guard can hold it to",
        text: include_str!("../../templates/plan.yaml"),
    },
    Template {
        path: ".github/workflows/dryworld.yml",
        purpose: "a CI job",
        text: include_str!("../../templates/workflow.yml"),
    },
    Template {
        path: project::FILE,
        purpose: "what a bare `dryworld run` tests",
        text: include_str!("../../templates/dryworld.yaml"),
    },
];

pub(super) fn execute() -> Result<Exit, CliError> {
    let isolation = std::env::current_exe().map_err(HarnessError::from).and_then(|own| check_isolation(&own));
    let mut rows = Vec::new();
    let written = write_files(isolation.is_ok(), &mut rows);
    print_text(&table("  ", &rows));
    written?;
    if let Err(error) = isolation {
        warn("note", &format!("`isolate` is switched off in {}, because {error}", project::FILE));
        eprint!("{ISOLATION_HELP}");
    }
    print_text("\nNext: dryworld run\n");
    Ok(Exit::Passed)
}

/// Writes the schemas and the templates, and adds a row to `rows` for each, until one cannot be written.
fn write_files(can_isolate: bool, rows: &mut Vec<Vec<String>>) -> Result<(), CliError> {
    let mut write = |path: &str, purpose: &str, text: &str| -> Result<(), CliError> {
        let is_new = create(Path::new(path), text).map_err(|error| {
            CliError::Usage(format!(
                "cannot write {path}: {error}. Clear the way, and run `dryworld init` again."
            ))
        })?;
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
    for Template { path, purpose, text } in TEMPLATES {
        if can_isolate {
            write(path, purpose, text)?;
        } else {
            write(path, purpose, &text.replace("  isolate: true", "  # isolate: true"))?;
        }
    }
    Ok(())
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
