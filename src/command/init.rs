//! `dryworld init`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use clap::ValueEnum;
use dryworld_harness::{HarnessError, check_isolation};

use super::isolation::ISOLATION_HELP;
use crate::exit::{CliError, Exit};
use crate::project;
use crate::report::terminal::{print_text, table, warn};
use crate::schema::Format;

/// Each file's path, what it is for, and its text. The project file is last, so that it never names what
/// could not be written.
const TEMPLATES: [(&str, &str, &str); 5] = [
    (
        "scenarios/pay-supplier.yaml",
        "a task, its world, and what should come of it",
        include_str!("../../templates/scenario.yaml"),
    ),
    ("example_agent.py", "an agent with one bug", include_str!("../../templates/example_agent.py")),
    ("plan.yaml", "the bounds that the guard can hold it to", include_str!("../../templates/plan.yaml")),
    (".github/workflows/dryworld.yml", "a CI job", include_str!("../../templates/workflow.yml")),
    (project::FILE, "what a bare `dryworld run` tests", include_str!("../../templates/dryworld.yaml")),
];

pub(super) fn execute() -> Result<Exit, CliError> {
    let schemas = Format::value_variants()
        .iter()
        .map(|format| (format!("schemas/{}", format.file_name()), "for your editor", format.schema()));
    let isolation = std::env::current_exe().map_err(HarnessError::from).and_then(|own| check_isolation(&own));
    let templates = TEMPLATES.map(|(path, purpose, text)| match isolation {
        Ok(()) => (path.to_owned(), purpose, text.to_owned()),
        Err(_) => (path.to_owned(), purpose, text.replace("  isolate: true", "  # isolate: true")),
    });
    let mut rows = Vec::new();
    let written = schemas.chain(templates).try_for_each(|(path, purpose, text)| {
        let is_new = create(Path::new(&path), &text).map_err(|error| {
            CliError::Usage(format!(
                "cannot write {path}: {error}. Clear the way, and run `dryworld init` again."
            ))
        })?;
        let (verb, remark) = if is_new { ("wrote", purpose) } else { ("kept", "it was already there") };
        rows.push(vec![verb.to_owned(), path, remark.to_owned()]);
        Ok::<(), CliError>(())
    });
    print_text(&table("  ", &rows));
    written?;
    if let Err(error) = isolation {
        warn("note", &format!("`isolate` is switched off in {}, because {error}", project::FILE));
        eprint!("{ISOLATION_HELP}");
    }
    print_text("\nNext: dryworld run\n");
    Ok(Exit::Passed)
}

/// Writes the file and says so, unless anything at all has that path, even a link that leads nowhere.
fn create(path: &Path, text: &str) -> io::Result<bool> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = match File::create_new(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
        created => created?,
    };
    // Half a file would be kept by the next attempt.
    file.write_all(text.as_bytes()).map(|()| true).inspect_err(|_| drop(fs::remove_file(path)))
}
