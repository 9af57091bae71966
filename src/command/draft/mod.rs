//! `dryworld draft`: writes a scenario from an OpenAPI file, or from a trace of an incident.

mod openapi;
mod source;
mod trace;

use std::path::PathBuf;

use dryworld_draft::{Draft, Privacy};
use dryworld_report::shell::{own_command, shell_quoted_path, suggested_command};
use dryworld_report::terminal::{print_text, sanitize};
use dryworld_runner::catalog;

use self::source::{Source, SourceKind};
use super::draft_file::{DraftFile, PrivacyOptions};
use crate::exit::{CliError, Exit};

/// The terminal shows this many remarks. The file has them all.
const MAX_REMARKS_SHOWN: usize = 15;

#[derive(clap::Args)]
#[command(after_help = "Example:  dryworld draft orders.yaml --from openapi.json")]
pub(super) struct Args {
    /// The scenario file to write. It must not exist yet
    file: PathBuf,
    /// An OpenAPI 3 file in YAML or JSON, or a trace in JSON, of up to 64 MiB
    #[arg(long, value_name = "SOURCE")]
    from: PathBuf,
    /// What the agent is asked to do
    #[arg(long, value_name = "TEXT")]
    task: Option<String>,
    #[command(flatten)]
    privacy: PrivacyOptions,
    #[command(flatten)]
    openapi: openapi::OpenApiOptions,
    #[command(flatten)]
    trace: trace::Options,
}

/// What a draft is made from, whatever the kind of source.
struct DraftRequest {
    source: Source,
    /// The new file's name without its extension, from which the scenario's name is made.
    name: String,
    /// The value of `--task`.
    task: Option<String>,
    privacy: Privacy,
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        if self.task.as_ref().is_some_and(|task| task.trim().is_empty()) {
            return Err(CliError::usage(
                "--task is empty. Say what the agent is asked to do, or drop the flag.",
            ));
        }
        let request = DraftRequest {
            source: Source::read(&self.from)?,
            name: self.file.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            task: self.task.clone(),
            privacy: self.privacy.privacy(),
        };
        let Draft { text, remarks, complete } = match request.source.kind()? {
            SourceKind::OpenApi => self.openapi.draft(&request)?,
            SourceKind::Trace => {
                self.openapi.refuse_if_given()?;
                self.trace.draft(&request)?
            }
        };
        let mut file = DraftFile::create(&self.file)?;
        file.write(&text)?;
        let scenario = catalog::load(&self.file).map_err(|error| {
            CliError::NotJudged(format!("the draft would not load, so it was not kept. {error}"))
        })?;
        file.keep(&shortened(remarks));

        print_text("\n");
        if let Some(gaps) = scenario.spec().draft_gaps() {
            let file = self.file.to_string_lossy();
            print_text(&format!(
                "Next, fill in {} at the end of {}. Then run it.\n\n",
                gaps.keys,
                sanitize(&file)
            ));
        }
        let command = format!("{} run {} -- YOUR-AGENT", own_command(), shell_quoted_path(&self.file));
        print_text(&suggested_command("Run", &command));
        Ok(if complete { Exit::Passed } else { Exit::NotJudged })
    }
}

/// The first of `remarks`, and a line that says where the others are.
fn shortened(mut remarks: Vec<String>) -> Vec<String> {
    if remarks.len() > MAX_REMARKS_SHOWN + 1 {
        let left_out = remarks.split_off(MAX_REMARKS_SHOWN).len();
        remarks.push(format!("The top of the file has {left_out} more things to check."));
    }
    remarks
}
