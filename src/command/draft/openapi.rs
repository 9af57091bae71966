//! The part of `dryworld draft` that reads an OpenAPI file.

use dryworld_draft::Draft;

use super::DraftRequest;
use crate::exit::CliError;

/// The flags that apply only to an OpenAPI file.
#[derive(clap::Args)]
pub(super) struct OpenApiOptions {}

impl OpenApiOptions {
    pub(super) fn draft(&self, request: &DraftRequest) -> Result<Draft, CliError> {
        Err(request.source.error("OpenAPI files cannot be read yet.").into())
    }

    /// Refuses these flags, for a source that is not an OpenAPI file.
    pub(super) fn refuse_if_given(&self) -> Result<(), CliError> {
        Ok(())
    }
}
