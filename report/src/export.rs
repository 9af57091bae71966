//! The file that `--export` names: a row for every run, as JSON Lines or CSV, written as the runs finish.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use dryworld_runner::results::RunSummary;
use dryworld_sim::{PlannedRun, Run, RunReason, WorldMutation};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::json::{self, FORMAT_VERSION, RunJson};

/// The fields of a row that a CSV file has, in order. `reason` is left out, so that no cell holds an agent's words or
/// starts with something that a spreadsheet would take for a formula.
const CSV_COLUMNS: [&str; 12] = [
    "scenario",
    "run",
    "id",
    "seed",
    "purpose",
    "verdict",
    "finished",
    "violations",
    "faults",
    "world",
    "head",
    "version",
];

/// Why runs could not be exported.
#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    /// The file's extension names no format that we write.
    #[error("--export writes JSON Lines or CSV. End the file's name with .jsonl or .csv.")]
    UnknownFormat,
    /// The file at this path could not be created. No run has been made yet.
    #[error("cannot write {}: {}. Choose another path.", .0.display(), .1)]
    Create(PathBuf, io::Error),
    /// Writing to the file at this path failed, so it lacks some runs.
    #[error("cannot write {}: {}.", .0.display(), .1)]
    Write(PathBuf, io::Error),
}

/// One run in an export.
#[derive(Serialize, JsonSchema)]
pub(crate) struct ExportRow<'a> {
    version: u32,
    scenario: &'a str,
    #[serde(flatten)]
    run: RunJson,
    finished: bool,
    /// Why a search made the run. A sweep's runs are all `unguided`.
    #[schemars(with = "String")]
    purpose: RunReason,
    #[schemars(with = "Vec<String>")]
    world: &'a [WorldMutation],
}

/// An open export file. An error in writing stops the file but not the runs, and is returned by [`Self::finish`].
pub struct RunExport {
    path: PathBuf,
    /// The first error replaces the writer.
    writer: io::Result<Writer>,
}

enum Writer {
    JsonLines(BufWriter<File>),
    Csv(Box<csv::Writer<File>>),
}

impl RunExport {
    /// Creates or empties the file at `path`, and any folders above it. Its extension chooses the format.
    pub fn create(path: &Path) -> Result<Self, ExportError> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        if extension != "csv" && extension != "jsonl" {
            return Err(ExportError::UnknownFormat);
        }
        let cannot_create = |error| ExportError::Create(path.to_owned(), error);
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).map_err(cannot_create)?;
        }
        let file = File::create(path).map_err(cannot_create)?;
        let writer =
            if extension == "csv" { Writer::csv(file) } else { Ok(Writer::JsonLines(BufWriter::new(file))) };
        Ok(Self { path: path.to_owned(), writer })
    }

    /// Writes the row of the run with this `number`. In a search, `plan` says why the run was made.
    pub fn write_row(&mut self, number: u64, run: &Run, plan: Option<&PlannedRun>) {
        let Ok(writer) = &mut self.writer else { return };
        let row = ExportRow {
            version: FORMAT_VERSION,
            scenario: run.scenario.name(),
            run: RunJson::from(&RunSummary::of(number, run)),
            finished: run.finished,
            purpose: plan.map_or(RunReason::Unguided, |plan| plan.reason),
            world: plan.map_or(&[], |plan| &plan.trial.world),
        };
        if let Err(error) = writer.write(&row) {
            self.writer = Err(error);
        }
    }

    /// Flushes the file, and returns the first error in writing it.
    pub fn finish(self) -> Result<(), ExportError> {
        let flushed = self.writer.and_then(|writer| match writer {
            Writer::JsonLines(mut file) => file.flush(),
            Writer::Csv(mut file) => file.flush(),
        });
        flushed.map_err(|error| ExportError::Write(self.path, error))
    }
}

impl Writer {
    fn csv(file: File) -> io::Result<Self> {
        let mut writer = csv::Writer::from_writer(file);
        writer.write_record(CSV_COLUMNS)?;
        Ok(Self::Csv(Box::new(writer)))
    }

    fn write(&mut self, row: &ExportRow<'_>) -> io::Result<()> {
        let row = json::redacted_document(row);
        match self {
            Self::JsonLines(file) => writeln!(file, "{row}"),
            Self::Csv(file) => Ok(file.write_record(CSV_COLUMNS.map(|column| csv_cell(&row[column])))?),
        }
    }
}

/// A string without its quotes, or the items of a list with spaces between.
fn csv_cell(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(csv_cell).collect::<Vec<_>>().join(" "),
        other => other.to_string(),
    }
}
