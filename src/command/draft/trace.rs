//! The part of `dryworld draft` that reads a trace of an incident.

use dryworld_draft::Draft;

use super::DraftRequest;
use crate::exit::CliError;

/// The flags that apply only to a trace.
#[derive(clap::Args)]
#[group(id = "trace_options")]
pub(super) struct Options {}

impl Options {
    pub(super) fn draft(&self, request: &DraftRequest) -> Result<Draft, CliError> {
        Err(request.source.error("this JSON has no `openapi` key. Pass an OpenAPI 3 file.").into())
    }
}
