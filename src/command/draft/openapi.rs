//! The part of `dryworld draft` that reads an OpenAPI file.

use dryworld_draft::{BaseUrl, Draft, OpenApiFile, OpenApiSettings};

use super::DraftRequest;
use crate::exit::CliError;

const HEADING: &str = "From an OpenAPI file";

/// The flags that apply only to an OpenAPI file.
#[derive(clap::Args)]
pub(super) struct OpenApiOptions {
    /// Keep only the operations with this name, path or tag, such as '/orders*' or 'POST /refunds'
    #[arg(long, value_name = "PATTERN,...", value_delimiter = ',', help_heading = HEADING)]
    only: Vec<String>,
    /// Where your agent calls the API, if that is not the file's first server
    #[arg(long, value_name = "URL", help_heading = HEADING)]
    base_url: Option<BaseUrl>,
    /// The header that your API takes as an idempotency key, if the file does not say
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    key_header: Option<String>,
}

impl OpenApiOptions {
    pub(super) fn draft(&self, request: &DraftRequest) -> Result<Draft, CliError> {
        let settings = OpenApiSettings {
            only: self.only.clone(),
            base_url: self.base_url.clone(),
            key_header: self.key_header.clone(),
        };
        let file = OpenApiFile::parse(&request.source.file, &request.source.text)?;
        Ok(file.draft(&request.name, request.task.as_deref(), &settings, &request.privacy)?)
    }

    /// Refuses these flags, for a source that is not an OpenAPI file.
    pub(super) fn refuse_if_given(&self) -> Result<(), CliError> {
        if self.only.is_empty() && self.base_url.is_none() && self.key_header.is_none() {
            return Ok(());
        }
        Err(CliError::usage(
            "--only, --base-url and --key-header are for an OpenAPI file, and this file has no `openapi` key. Drop them.",
        ))
    }
}
