//! The part of `dryworld draft` that reads a trace of an incident.

use dryworld_draft::{Draft, TraceSettings};
use dryworld_input::InputError;

use super::DraftRequest;
use crate::exit::CliError;

/// The flags that apply only to a trace.
#[derive(clap::Args)]
#[group(id = "trace_options")]
pub(super) struct Options {
    /// For a file with several traces: the id of the one to draft from, or the start of that id
    #[arg(long, value_name = "ID")]
    trace: Option<String>,
}

impl Options {
    pub(super) fn draft(&self, request: &DraftRequest) -> Result<Draft, CliError> {
        let settings = TraceSettings {
            name: &request.name,
            task: request.task.as_deref(),
            trace_id: self.trace.as_deref(),
            privacy: &request.privacy,
        };
        Draft::from_trace(&request.source.text, &settings).map_err(|error| {
            InputError { line: error.line(), ..request.source.error(error.to_string()) }.into()
        })
    }
}
