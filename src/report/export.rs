//! A row for every run, as JSON Lines or CSV, written as the runs come.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use dryworld_sim::{PlannedRun, Run};
use serde_json::{Value, json};

use crate::exit::CliError;
use crate::output::truncate_output;
use crate::sweep::RunSummary;

const FORMAT_VERSION: u32 = 1;
/// No cell holds an agent's words, or starts with what a spreadsheet would take for a formula.
const COLUMNS: [&str; 12] = [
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

enum Writer {
    Lines(BufWriter<File>),
    Csv(Box<csv::Writer<File>>),
}

/// Does nothing unless a file was named. A failure to write ends the file and not the runs, and is told at the end.
pub(crate) struct RunExport(Option<(PathBuf, io::Result<Writer>)>);

impl RunExport {
    pub(crate) fn create(path: Option<&Path>) -> Result<Self, CliError> {
        let Some(path) = path else { return Ok(Self(None)) };
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        if extension != "csv" && extension != "jsonl" {
            return Err(CliError::usage(
                "--export writes JSON Lines or CSV. End the file's name with .jsonl or .csv.",
            ));
        }
        truncate_output(path)?;
        let writer = File::create(path).and_then(|file| {
            if extension == "jsonl" {
                return Ok(Writer::Lines(BufWriter::new(file)));
            }
            let mut writer = csv::Writer::from_writer(file);
            writer.write_record(COLUMNS)?;
            Ok(Writer::Csv(Box::new(writer)))
        });
        Ok(Self(Some((path.to_owned(), writer))))
    }

    /// `attempt` is what a search made the run for.
    pub(crate) fn write_row(&mut self, number: u64, run: &Run, attempt: Option<&PlannedRun>) {
        let Some((_, state)) = &mut self.0 else { return };
        let mut row = json!(RunSummary::of(number, run));
        (row["scenario"], row["finished"]) = (run.scenario.name().into(), run.finished.into());
        row["version"] = FORMAT_VERSION.into();
        row["purpose"] = attempt.map_or("unguided".into(), |attempt| json!(attempt.reason));
        row["world"] = json!(attempt.map_or(&[][..], |attempt| &attempt.trial.world));
        let written = match state {
            Ok(Writer::Lines(file)) => writeln!(file, "{row}"),
            Ok(Writer::Csv(file)) => {
                file.write_record(COLUMNS.map(|column| cell(&row[column]))).map_err(io::Error::from)
            }
            Err(_) => Ok(()),
        };
        if let Err(error) = written {
            *state = Err(error);
        }
    }

    pub(crate) fn finish(self) -> Result<(), CliError> {
        let Some((path, state)) = self.0 else { return Ok(()) };
        let flushed = state.and_then(|writer| match writer {
            Writer::Lines(mut file) => file.flush(),
            Writer::Csv(mut file) => file.flush(),
        });
        flushed.map_err(|error| CliError::NotJudged(format!("cannot write {}: {error}.", path.display())))
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(" "),
        other => other.to_string(),
    }
}
